"""From panels to a finished report."""

from collections.abc import Sequence

from dustcast.analysis.replay import report
from dustcast.analysis.replay.forecasts import Forecasts, make_forecasts
from dustcast.analysis.replay.study import Study, default_start
from dustcast.analysis.replay.sweep import Trial
from dustcast.core.render.page import Report
from dustcast.settings.load import Settings
from dustcast_models.data.panel import Panel
from dustcast_models.modelling.accelerator import resolve_device
from dustcast_models.modelling.forecaster import Progress


def run_replay(
    settings: Settings,
    panels: Sequence[Panel],
    start: float | None,
    schedule: Sequence[int],
    trials: Sequence[Trial],
    trip_cost: float,
    progress: Progress,
) -> Report:
    study = Study(settings, panels, default_start(panels) if start is None else start)
    device, configured = resolve_device(settings.device), settings.model.under_penalty
    forecasts = make_forecasts(settings, panels, study.start, configured, device, progress)
    comparison = study.compare(forecasts, schedule, progress)

    def forecasts_for(penalty: float) -> Forecasts:
        if penalty == configured:
            return forecasts
        return make_forecasts(settings, panels, study.start, penalty, device, progress)

    sweep = report.Sweep(trials, study.sweep(trials, forecasts_for, progress), trip_cost) if trials else None
    return report.page(study, forecasts, comparison, sweep)
