"""One shard's part of a cycle: forecast, decide, score."""

from collections import Counter

from dustcast.alerts.deciding import Decider
from dustcast.buckets.panels import LivePanels
from dustcast.forecasting.live_surroundings import weather_coverage
from dustcast.forecasting.scoring import score_forecast
from dustcast.forecasting.serving_models import ServingModels
from dustcast.forecasting.shard_forecast import ShardForecast, forecast_shard
from dustcast.forecasting.weather.standing import COVERAGES
from dustcast.operations.runtime import Runtime
from dustcast.store.stats import Name


def run_shard(runtime: Runtime, models: ServingModels, live: LivePanels, shard: int) -> Counter[str]:
    """Returns how many sites were forecast, and how many were stale."""
    totals, now = Counter[str](), live.now
    latest, decider, made = runtime.roster.all([shard]), Decider(runtime.changes), []
    with runtime.leases.forecasts(shard):
        for each in forecast_shard(models, live, shard, latest) if latest else ():
            made.append(each)
            runtime.forecasts.publish(shard, each.panel, each.issued, now)
            decider.decide(each)
            counts: dict[Name, float] = {
                ("forecasts", name): count for name, count in Counter(each.issued.models).items()
            }
            runtime.stats.add(counts | {"model_failures": len(each.issued.failures)})
            forecast = len(each.issued.origins.rows)
            totals.update(forecast=forecast, stale=len(each.panel.sites) - forecast)
        decider.decide_unseen(shard, live, made)
    _note_weather(runtime, shard, made)
    # Last, so that a full disk costs no alert.
    for each in made:
        score_forecast(runtime.skill, live.settings, each)
        runtime.forecasts.record(shard, each.panel, each.issued, now)
    return totals


def _note_weather(runtime: Runtime, shard: int, made: list[ShardForecast]) -> None:
    sites = sum((weather_coverage(each.panel, each.issued.origins.rows, each.now) for each in made), Counter[str]())
    runtime.stats.set({("weather_sites", coverage, str(shard)): sites[coverage] for coverage in COVERAGES})
