"""From panels to a replay's results."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dustcast.alerts.road_times import RoadTimes
from dustcast.analysis.replay import TRIP_COST
from dustcast.analysis.replay.budget import DailyBudget, Fit, fit_budget
from dustcast.analysis.replay.curves import PLANNER, REACTIVE, SCHEDULE, Curves, draw_curves
from dustcast.analysis.replay.fleets import usual_sizes
from dustcast.analysis.replay.forecasts import Forecasts, make_forecasts
from dustcast.analysis.replay.log import Log, logged_part, logged_records
from dustcast.analysis.replay.record import Record
from dustcast.analysis.replay.scores import Score
from dustcast.analysis.replay.study import Study, default_start
from dustcast.analysis.replay.sweep import PENALTY, Trial
from dustcast.core.words import translatable
from dustcast.settings.load import Settings
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import from_seconds
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import Progress, no_progress

LOG, ROUNDS = translatable("your log"), translatable("your rounds alone")
MATCHED, BEST_HOURS = translatable("schedule, same trips"), translatable("best hours, same trips")
_USUAL_SCHEDULE = (9 * 3600, 15 * 3600)


@dataclass(frozen=True)
class Request:
    """A `log` narrows the replay to its own days. A `stored_log` is used only if it spans the replay."""

    start: float | None = None
    schedule: Sequence[int] | None = None
    log: Log | None = None
    stored_log: Log | None = None
    sizes: Sequence[int] | None = None
    curves: bool = True
    budget: DailyBudget | None = None
    trials: Sequence[Trial] = ()
    trip_cost: float = TRIP_COST

    @property
    def hours(self) -> Sequence[int]:
        return self.schedule or _USUAL_SCHEDULE


@dataclass(frozen=True)
class Replay:
    """`records` are by policy, then in the order of the study's sites. `swept` has a score for each trial."""

    request: Request
    study: Study
    forecasts: Forecasts
    records: dict[str, list[Record]]
    curves: Curves | None
    fit: Fit | None
    swept: list[Score]

    def passes(self) -> pa.Table:
        """Those that the service would have sent, in order of time."""
        pairs = zip(self.study.sites, self.records[PLANNER], strict=True)
        rows = sorted((time, site.site) for site, record in pairs for time in record.times)
        sites, times = pa.array([site for _, site in rows], pa.string()), [round(time) for time, _ in rows]
        return pa.table({"site": sites, "time": from_seconds(np.array(times, dtype=np.int64))})


def run_replay(
    settings: Settings, panels: Sequence[Panel], request: Request, progress: Progress = no_progress
) -> Replay:
    start = default_start(panels) if request.start is None else request.start
    study = Study.of(settings, panels, start, RoadTimes().of(settings.fleet) if settings.fleet else None)
    log = request.stored_log if logged_part(study, request.stored_log or {}) is study else None
    if request.log is not None:
        if not (part := logged_part(study, request.log)):
            raise DustcastError("no pass of the --log is at a replayed site and time; check its ids, and --test-from")
        study, log = part, request.log
    forecasts = make_forecasts(settings, panels, start, settings.model.under_penalty, progress)
    records = play_policies(study, forecasts, request.hours, log, progress)
    sizes = usual_sizes(study) if request.sizes is None else request.sizes
    curves = draw_curves(study, forecasts, records[PLANNER], request.hours, sizes, progress) if request.curves else None
    present, budget = study.score(records[PLANNER]), request.budget
    fit = fit_budget(study, forecasts, present, budget, progress) if budget else None

    scores: dict[int, Score] = {}
    penalties = [trial.get(PENALTY, settings.model.under_penalty) for trial in request.trials]
    for penalty in dict.fromkeys(penalties):
        usual = penalty == settings.model.under_penalty
        own = forecasts if usual else make_forecasts(settings, panels, start, penalty, progress)
        for number in (number for number, other in enumerate(penalties) if other == penalty):
            scores[number] = study.score(study.play(own, request.trials[number]))
            progress("Sweeping", len(scores) / len(penalties))
    return Replay(request, study, forecasts, records, curves, fit, [scores[number] for number in sorted(scores)])


def play_policies(
    study: Study,
    forecasts: Forecasts,
    schedule: Sequence[int],
    log: Log | None = None,
    progress: Progress = no_progress,
) -> dict[str, list[Record]]:
    planned, baselines = study.play(forecasts, progress=progress), study.baselines
    trips = [(own, len(record.trips)) for own, record in zip(baselines, planned, strict=True)]
    has_rounds = any(site.rules.rounds for site in study.sites)
    return {
        PLANNER: planned,
        **({LOG: logged_records(study, log)} if log else {}),
        **({ROUNDS: [own.rounds() for own in baselines]} if has_rounds else {}),
        SCHEDULE: [own.daily(schedule) for own in baselines],
        REACTIVE: [own.reactive() for own in baselines],
        MATCHED: [own.with_trips(count, schedule) for own, count in trips],
        BEST_HOURS: [own.at_best_hours(count) for own, count in trips],
    }
