"""Cover against trips, as each policy is made more or less eager and as the fleet grows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from dustcast.analysis.replay.fleets import with_trucks
from dustcast.analysis.replay.forecasts import Forecasts
from dustcast.analysis.replay.record import Record, SiteHistory
from dustcast.analysis.replay.scores import Score, total
from dustcast.analysis.replay.service import cycle_of
from dustcast.analysis.replay.study import Study
from dustcast.analysis.replay.sweep import Trial
from dustcast.core.words import say, say_count, translatable
from dustcast_models.modelling.forecaster import Progress

PLANNER, REACTIVE, SCHEDULE = "dustcast", translatable("reactive"), translatable("daily schedule")
FLEETS, ONE_RULE = translatable("fleet"), translatable("one rule alone")
# A dozen replays are drawn, so a long history is sampled.
_MOST_BUSY_CYCLES = 5_000
_LEAST_VALUES = (0.03, 0.5, 2, 5)
_LEVELS = (1, 1.5, 2, 3)
_PASSES_A_DAY = (0.5, 1, 2, 3, 4)


class Point(NamedTuple):
    label: str
    score: Score


@dataclass(frozen=True)
class Curves:
    """`weeks` is how many were sampled, or None if all were played. `present` is the score of the settings."""

    lines: dict[str, list[Point]]
    present: Score
    weeks: int | None


def draw_curves(
    study: Study,
    forecasts: Forecasts,
    whole: Sequence[Record],
    schedule: Sequence[int],
    sizes: Sequence[int],
    progress: Progress,
) -> Curves:
    """`whole` is what the planner did in the whole study."""
    parts = study.sample(_MOST_BUSY_CYCLES / max(sum(map(_busy_cycles, study.sites, whole)), 1))
    sampled = parts[0] is not study

    def planned(trial: Trial, part: Study) -> list[Record]:
        return part.play(forecasts, trial)

    def by_trucks(count: int, part: Study) -> list[Record]:
        return with_trucks(part, count).play(forecasts)

    def reacting(level: float, part: Study) -> list[Record]:
        return [own.reactive(level) for own in part.baselines]

    def scheduled(rate: float, part: Study) -> list[Record]:
        pairs = zip(part.sites, part.baselines, strict=True)
        return [own.with_trips(round(rate * site.days), schedule) for site, own in pairs]

    runs: dict[str, dict[str, Callable[[Study], list[Record]]]] = {
        PLANNER: {f"min_pass_value {least:g}": partial(planned, {"min_pass_value": least}) for least in _LEAST_VALUES},
        ONE_RULE: {
            say("fixed rule"): partial(planned, {"rules": ("fixed",)}),
            say("dynamic rule"): partial(planned, {"rules": ("dynamic",)}),
        },
        REACTIVE: {say("over {level} × the threshold", level=level): partial(reacting, level) for level in _LEVELS},
        SCHEDULE: {say("{passes} a day", passes=rate): partial(scheduled, rate) for rate in _PASSES_A_DAY},
        FLEETS: {say_count("{count} truck", "{count} trucks", count): partial(by_trucks, count) for count in sizes},
    }
    present = total(part.score(part.play(forecasts)) for part in parts) if sampled else study.score(whole)
    lines: dict[str, list[Point]] = {PLANNER: [Point(say("as set"), present)]}
    every = [(line, label, run) for line, own in runs.items() for label, run in own.items()]
    for done, (line, label, run) in enumerate(every, 1):
        lines.setdefault(line, []).append(Point(label, total(part.score(run(part)) for part in parts)))
        progress("Trying other settings and fleets", done / len(every))
    lines[PLANNER].sort(key=lambda point: point.score.trips)
    return Curves(lines, present, len(parts) if sampled else None)


def _busy_cycles(site: SiteHistory, record: Record) -> float:
    """Those with an alert open or a round to plan, which are what take the time."""
    spans = [(site.start, site.end)] if site.rules.rounds else record.warnings
    return sum(min(end, site.end) - start for start, end in spans) / cycle_of([site])
