"""From panels to a finished report."""

from collections.abc import Sequence
from typing import NamedTuple

from dustcast.analysis.replay import report
from dustcast.analysis.replay.forecasts import Forecasts, make_forecasts
from dustcast.analysis.replay.study import BOTH, Study, default_start
from dustcast.analysis.replay.sweep import Trial
from dustcast.core.render.page import Report
from dustcast.core.render.tables import Table
from dustcast.settings.load import Settings
from dustcast_models.data.panel import Panel
from dustcast_models.modelling.accelerator import resolve_device
from dustcast_models.modelling.forecaster import Progress


class Result(NamedTuple):
    page: Report
    tables: list[Table]
    advice: str


def run_replay(
    settings: Settings,
    panels: Sequence[Panel],
    start: float | None,
    schedule: Sequence[int],
    trials: Sequence[Trial],
    trip_cost: float,
    progress: Progress,
) -> Result:
    study = Study(settings, panels, default_start(panels) if start is None else start)
    device, configured = resolve_device(settings.device), settings.model.under_penalty
    forecasts = make_forecasts(settings, panels, study.start, configured, device, progress)
    comparison = study.compare(forecasts, schedule, progress)
    tables = report.tables(comparison)
    if not trials:
        return Result(report.page(study, forecasts, comparison, None), tables, "")

    def forecasts_for(penalty: float) -> Forecasts:
        if penalty == configured:
            return forecasts
        return make_forecasts(
            settings,
            panels,
            study.start,
            penalty,
            device,
            lambda stage, share: progress(f"{stage}, λ {penalty:g}", share),
        )

    sweep = report.Sweep(trials, study.sweep(trials, forecasts_for, progress), trip_cost)
    advice = "\n\n".join(sweep.advice(comparison.total(BOTH)))
    return Result(report.page(study, forecasts, comparison, sweep), [*tables, sweep.table()], advice)
