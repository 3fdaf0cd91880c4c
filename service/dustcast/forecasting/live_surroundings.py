"""The weather forecasts and neighbours of a live cycle. Whatever is missing, the forecast goes on without it."""

import logging
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from dustcast.buckets.panels import LivePanels
from dustcast.forecasting.surroundings import has_weather, positions_of, shared_targets, stored_weather
from dustcast.settings.load import Settings
from dustcast.store.shares import Shares
from dustcast.store.stats import Stats
from dustcast.store.weather import WeatherArchive
from dustcast.store.windows import Windows
from dustcast_models.data.arrays import Ints
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.modelling.neighbours import ALSO_READ, LIVE_STEPS, Network, share_of

log = logging.getLogger(__name__)

# The last lead or pass, and the time after it that a model or a hold looks at.
_AHEAD_SECONDS = 2 * DAY


class SurroundedPanels(LivePanels):
    """Every shard must have shared before any is read, since the network is put together only once."""

    def __init__(
        self, windows: Windows, shares: Shares, weather: WeatherArchive, stats: Stats, settings: Settings, now: float
    ) -> None:
        super().__init__(windows, settings, now)
        self._shares, self._weather, self._stats = shares, weather, stats

    def share(self, shard: int) -> None:
        """Sites under maintenance tell their neighbours nothing."""
        shares = []
        for panel in self.recent(shard, {*self.settings.model.targets_for(POLLUTANTS), *ALSO_READ}):
            working = self.settings.alike(panel.sites).each(lambda own: not own.maintenance, bool)
            telling = panel.where((panel.last_measured(POLLUTANTS) >= 0) & working)
            if telling.sites:
                shares.append(share_of(telling, shared_targets(self.settings, [panel]), LIVE_STEPS))
        self._shares.put(shard, shares)

    def of(self, shard: int) -> list[Panel]:
        return [self.around(panel) for panel in super().of(shard)]

    def without_air(self, sites: tuple[str, ...]) -> Panel:
        return self.around(super().without_air(sites))

    def around(self, panel: Panel) -> Panel:
        oldest = panel.ends[-1] - max(
            (own.stale_after_seconds for own in self.settings.alike(panel.sites).rules), default=0
        )
        try:
            weather = stored_weather(self._weather, self.settings, panel.sites, oldest, self.now, _AHEAD_SECONDS)
            panel = replace(panel, weather=weather)
        except (OSError, pa.ArrowException) as error:
            log.error("the weather forecasts cannot be read, so the cycle goes on without them: %s", error)
            self._stats.add({"weather_read_failures": 1})
        return self._network.around(panel)

    @cached_property
    def _network(self) -> Network:
        shares = self._shares.all()
        return Network(shares, positions_of(self.settings, (site for share in shares for site in share.sites)))


def weather_coverage(panel: Panel, rows: Ints, now: float) -> Counter[str]:
    """How many of the sites have a forecast for the coming hours, and how many had one in the last day but have not."""
    hours = np.array([1, 3, 6, 0, -3, -6, -12, -24])
    issued_by = np.full(len(rows), int(now))
    firsts, groups = panel.weather.alike(panel.sites, rows, issued_by)
    known = has_weather(panel, rows[firsts], issued_by[firsts], issued_by[firsts, None] + 3600 * hours)[groups]
    current = known[:, hours > 0].any(axis=1)
    return Counter(current=int(current.sum()), lapsed=int((known.any(axis=1) & ~current).sum()))
