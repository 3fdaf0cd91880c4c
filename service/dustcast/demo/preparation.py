"""What is done before the demo's service starts: history, a trained model, and a record of its forecasts."""

from collections.abc import Sequence

import numpy as np

from dustcast.buckets.history_panels import panels_from_readings
from dustcast.demo.scenario import Scenario
from dustcast.forecasting.scoring import score_forecast
from dustcast.forecasting.shard_forecast import ShardForecast
from dustcast.forecasting.surroundings import surround
from dustcast.operations.runtime import Runtime
from dustcast.store.db import shard_of
from dustcast.store.model_records import Choices, Version
from dustcast.store.private_redis import private_redis
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.accelerator import resolve_device
from dustcast_models.modelling.forecaster import Forecast, Progress
from dustcast_models.serving.issuing import Issued, issue_forecasts

# A short run, so that the first alert comes soon.
_QUICK = Choices(model="e-tsmixer", options={"max_steps": 100, "max_samples": 6000, "members": 2})
_REHEARSED_HOURS = 48


def prepare(runtime: Runtime, scenario: Scenario, until: float, progress: Progress) -> str:
    """Loads the history before `until`, and says which model will serve."""
    progress("Loading history", 0)
    history = [(kind, table) for kind, table in scenario.readings(scenario.begins, until).items() if len(table)]
    runtime.import_readings(history)
    runtime.weather.add(scenario.weather(scenario.begins, until), until)
    progress("Loading history", 1)
    try:
        panels = [panel.before(until) for panel in panels_from_readings(runtime.settings, history)]
        panels = [panel for panel in panels if panel.grid.step_minutes == panels[0].grid.step_minutes]
        panels = surround(runtime.settings, panels, runtime.weather)
        device = resolve_device(runtime.settings.device)
        version = runtime.trainer.train(panels, _QUICK, device=device, progress=progress).version
    except DustcastError as error:
        return f"No model could be trained, so the simple recent-pattern forecaster serves. {error}"
    _rehearse(runtime, panels, version, device)
    return f"Trained {version.recipe.model} on {version.sites} site{'s' * (version.sites > 1)}."


def _rehearse(runtime: Runtime, panels: Sequence[Panel], version: Version, device: str) -> None:
    """Forecasts and scores the last hours, which the model has not learnt from, so that there is skill to show."""
    settings, step = runtime.settings, version.recipe.step_minutes
    model, spec = (
        runtime.serving_models(device).loaded(step).model,
        settings.model.spec(step, *(panel.values for panel in panels)),
    )
    with private_redis(settings.data_dir):
        for whole in panels:
            columns = np.arange(whole.length - 1, -1, -max(60 // step, 1))[:_REHEARSED_HOURS][::-1]
            columns = columns[whole.ends[columns] > version.trained_to.timestamp()]
            shards = np.array([shard_of(site) for site in whole.sites])
            for shard in np.unique(shards).tolist():
                panel = whole.take(np.flatnonzero(shards == shard))
                known = np.any([~np.isnan(panel.channel(target)[:, columns]) for target in spec.targets], axis=0)
                rows, places = np.nonzero(known)
                limits = settings.thresholds(panel.sites, spec.targets)[rows]
                issued = issue_forecasts(model, spec, panel, Origins(rows, columns[places]), limits)
                for column in columns.tolist():
                    now = float(panel.ends[column])
                    score_forecast(
                        runtime.skill,
                        runtime.settings,
                        ShardForecast(shard, now, panel.before(now), _made_at(issued, column)),
                    )


def _made_at(issued: Issued, column: int) -> Issued:
    chosen, forecast = np.flatnonzero(issued.origins.columns == column), issued.forecast
    origins = Origins(issued.origins.rows[chosen], issued.origins.columns[chosen])
    fields = Forecast(forecast.targets, forecast.leads, *forecast.stacked()[:, chosen])
    return Issued(origins, fields, [issued.models[number] for number in chosen])
