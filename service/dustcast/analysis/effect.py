"""What passes did to the air: estimated from the service's own record, and put into words and into JSON."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.buckets.history import by_own_names
from dustcast.buckets.history_panels import NoReadingsError, narrow_panels
from dustcast.core.words import formats, say, say_count
from dustcast.operations.runtime import Runtime
from dustcast.readings.files.pass_log import times_by_site
from dustcast.settings.load import Settings
from dustcast.store.db import SHARDS
from dustcast_models.data.channels import CHANNELS, POLLUTANTS
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.effect import Effect, estimate_effects
from dustcast_models.evaluation.effect.estimate import DUST, LEAST_DAYS, WORTH_SEEING_PERCENT
from dustcast_models.evaluation.effect.stages import HOUR
from dustcast_models.evaluation.effect.trial import LEAST_PASSES, MARGIN_SECONDS, sampled_sites


def stored_panels(
    runtime: Runtime, log: pa.Table | None, seed: int, pollutants: Sequence[str] | None = None
) -> tuple[list[Panel], set[str]]:
    """Only the months, sites and channels that the estimate can use; and the sites that a sample leaves out.

    Without a `log`, the passes are the service's own.
    """
    history, now = runtime.history, runtime.clock()
    if log is None:
        with runtime.redis_running():
            log = pa.concat_tables(runtime.passes.tables(None, None, None)).filter(pc.field("state") == "done")
    passes = times_by_site(by_own_names(log, runtime.settings.aliases()))
    latest = {site: times["air"] for site, times in sorted(history.latest().items()) if "air" in times}
    newest = max(latest.values(), default=now)
    oldest = min((each.earliest for shard in range(SHARDS) for each in history.smoothed.segments(shard)), default=0)
    times = [time for own in passes.values() for time in own] or [newest]
    # A log that misses the readings altogether still gets some, and so its verdict.
    start, end = min(*times, newest) - MARGIN_SECONDS, max(*times, oldest) + MARGIN_SECONDS
    sites = [site for site, time in latest.items() if time >= start]
    step = max((runtime.settings.site(site).grid.step_seconds for site in sites), default=HOUR)
    steps = int(min(end, newest) - max(start, oldest or newest)) // min(step, HOUR)
    rows = sampled_sites(np.array([site in passes for site in sites], bool), steps, np.random.default_rng(seed))
    studied = [sites[row] for row in rows]
    try:
        panels = narrow_panels(history, studied, start, min(end, now), set(pollutants or DUST))
    except NoReadingsError:
        if studied:
            raise _unmeasured(pollutants) from None
        raise
    return panels, set(sites).difference(studied)


def stored_effects(
    runtime: Runtime,
    panels: Sequence[Panel],
    pollutants: Sequence[str] | None = None,
    seed: int = 0,
    only_at: Collection[str] | None = None,
) -> dict[str, Effect]:
    """Of the confirmed passes in the panels' time.

    The hours after an unconfirmed one, or one at a site that is not among `only_at`, are neither wet nor dry.
    """
    ends = [float(end) for panel in panels for end in panel.ends[[0, -1]]]
    sites = {site for panel in panels for site in panel.sites}
    with runtime.redis_running():
        passes = pa.concat_tables(runtime.passes.tables(sites, min(ends) - DAY, max(ends) + DAY))
    studied = (pc.field("state") == "done") & pc.field("site").isin(list(sites if only_at is None else only_at))
    counted = pc.field("state").isin(("done", "unconfirmed"))
    confirmed, doubtful = times_by_site(passes.filter(studied)), times_by_site(passes.filter(counted & ~studied))
    return estimate_effects(panels, confirmed, doubtful=doubtful, pollutants=pollutants, seed=seed)


def logged_effects(
    settings: Settings,
    panels: Sequence[Panel],
    log: pa.Table,
    pollutants: Sequence[str] | None,
    seed: int,
    warn: Callable[[str], None],
    unsampled: Collection[str] = (),
) -> dict[str, Effect]:
    """Of the passes in a table of `site` and `time`."""
    passes = times_by_site(by_own_names(log, settings.aliases()))
    if unknown := sorted(passes.keys() - {site for panel in panels for site in panel.sites} - set(unsampled)):
        note = f"{len(unknown):,} of the {len(passes):,} sites with passes have no readings, such as {unknown[0]!r}"
        if len(unknown) == len(passes):
            raise DustcastError(note)
        warn(f"{note}; their passes are left out.")
    return require_effects(estimate_effects(panels, passes, pollutants=pollutants, seed=seed), pollutants)


def check_pollutants(pollutants: Sequence[str] | None) -> None:
    for name in set(pollutants or ()) - set(POLLUTANTS):
        raise DustcastError(f"--pollutant {name!r} is not one of {', '.join(POLLUTANTS)}")


def require_effects(effects: dict[str, Effect], pollutants: Sequence[str] | None) -> dict[str, Effect]:
    if not effects:
        raise _unmeasured(pollutants)
    return effects


def _unmeasured(pollutants: Sequence[str] | None) -> DustcastError:
    return DustcastError(f"there are no readings of {' or '.join(pollutants or DUST)}")


def effects_as_json(effects: Mapping[str, Effect]) -> dict[str, dict[str, Any]]:
    return {
        name: asdict(effect)
        | {"placebo": effect.placebo and effect.placebo._asdict(), "message": describe_effect(name, effect)}
        for name, effect in effects.items()
    }


def describe_effect(pollutant: str, effect: Effect) -> str:
    """A short paragraph that can stand alone."""
    name = say(CHANNELS[pollutant].label)
    if effect.change_percent is None or effect.low is None or effect.high is None:
        parts = [say("The data cannot tell what the passes did to {pollutant}.", pollutant=name), _obstacle(effect)]
    else:
        parts = [
            _finding(name, effect.verdict, formats.percent(abs(effect.change_percent) / 100, 1)),
            say(
                "From {passes} passes, the change is {change}, with a 95% interval from {low} to {high}.",
                passes=formats.number(effect.passes, 0),
                change=_signed(effect.change_percent),
                low=_signed(effect.low),
                high=_signed(effect.high),
            ),
        ]
    if effect.more_passes:
        parts.append(
            say(
                "It would take about {count} more passes to see a change of {size}.",
                count=formats.number(effect.more_passes, 0),
                size=formats.percent(WORTH_SEEING_PERCENT / 100),
            )
        )
    return formats.sentences(parts)


def _finding(name: str, verdict: str, size: str) -> str:
    if verdict == "lower":
        return say("In the 3 h after a pass, {pollutant} was {size} lower than without one.", pollutant=name, size=size)
    if verdict == "higher":
        return say(
            "In the 3 h after a pass, {pollutant} was {size} higher than without one. "
            "An optical sensor can read spray as dust.",
            pollutant=name,
            size=size,
        )
    if verdict == "no_change":
        return say("The passes made no measurable difference to {pollutant}.", pollutant=name)
    return say("The data cannot yet tell whether the passes changed {pollutant}.", pollutant=name)


def _obstacle(effect: Effect) -> str:
    if effect.placebo:
        return say(
            "The placebo check failed: {passes} made-up passes, at which no water was sprayed, showed a change of "
            "{change}, so an estimate for the real ones could not be trusted.",
            passes=formats.number(effect.placebo_passes, 0),
            change=_signed(effect.placebo.change_percent),
        )
    if effect.verdict == "too_few_passes":
        return say_count(
            "{count} confirmed pass has readings around it; an estimate needs {least}, on at least {days} days.",
            "{count} confirmed passes have readings around them; an estimate needs {least}, on at least {days} days.",
            effect.passes,
            least=LEAST_PASSES,
            days=LEAST_DAYS,
        )
    return {
        "coarse_step": say("The watered sites have daily values, and it takes hourly ones or finer."),
        "no_neighbours": say(
            "No other site measured it at the same time, so there is no unwatered air to compare with."
        ),
        "all_watered": say(
            "Every site was watered at once, so there is no unwatered air to compare with. "
            "Leave some sites dry, or water them at other times."
        ),
        "same_hours": say(
            "The passes come at the same hours nearly every day, so their effect cannot be told from the daily rhythm. "
            "Vary the hours, or add readings from before the watering began."
        ),
        "no_placebo": say("Too few unwatered hours resemble the watered ones for the placebo check to be run."),
    }[effect.verdict]


def _signed(percent: float) -> str:
    shown = round(percent, 1)
    return f"{'+' if shown > 0 else '−' if shown < 0 else ''}{formats.percent(abs(shown) / 100, 1)}"
