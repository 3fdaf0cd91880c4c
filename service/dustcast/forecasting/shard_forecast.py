"""Forecasts a shard's sites from their windows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dustcast.buckets.panels import LivePanels
from dustcast.forecasting.serving_models import ServingModels
from dustcast.planning.freshness import are_recent, heard_at
from dustcast.settings.load import Settings
from dustcast.store.roster import Latest
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.serving.issuing import Issued, issue_forecasts


@dataclass(frozen=True)
class ShardForecast:
    """The air sites of one shard and grid.

    `panel` is measured and fused, not cleaned, and ends with the latest closed bucket. A row that is not among the
    origins of `issued` is stale, or has no closed bucket yet.
    """

    shard: int
    now: float
    panel: Panel
    issued: Issued


def forecast_shard(models: ServingModels, live: LivePanels, shard: int, latest: Latest) -> Iterator[ShardForecast]:
    """One for each grid that has a site with a pollutant."""
    settings, now = live.settings, live.now
    for whole in live.of(shard):
        panel = whole.where(whole.last_measured(POLLUTANTS) >= 0)
        if not panel.sites:
            continue
        spec = settings.model.spec(panel.grid.step_minutes, panel.values)
        origins = live_origins(settings, panel, latest, now)
        thresholds = settings.thresholds(panel.sites, spec.targets)[origins.rows]
        issued = issue_forecasts(models.for_step(spec.step_minutes), spec, panel, origins, thresholds)
        yield ShardForecast(shard, now, panel, issued)


def live_origins(settings: Settings, panel: Panel, latest: Latest, now: float) -> Origins:
    """Each site's latest bucket with a measured target, unless the site is stale."""
    columns = panel.last_measured(settings.model.targets_for(panel.values))
    times = np.minimum(panel.ends[columns], [heard_at(latest.get(site, {})) for site in panel.sites])
    rows = np.flatnonzero((columns >= 0) & are_recent(*settings.alike(panel.sites), times, now))
    return Origins(rows, columns[rows])
