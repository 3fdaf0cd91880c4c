"""From corrected buckets to the panels that models, rules and pages see, live and offline alike."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from operator import attrgetter

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.buckets.history import History
from dustcast.settings.load import Settings
from dustcast.store.db import by_shard
from dustcast.store.windows import Windows, split_by_grid
from dustcast_models.data.fusion import TRAFFIC_COLUMNS, WEATHER_COLUMNS, fuse
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import LOOKBACK, Panel
from dustcast_models.data.readings import seconds

_FEEDS = {"traffic_from": TRAFFIC_COLUMNS, "weather_from": WEATHER_COLUMNS}


def feeders(settings: Settings, sites: Iterable[str]) -> set[str]:
    rules = settings.alike(list(sites)).rules
    return {feeder for own in rules for feed in _FEEDS for feeder in getattr(own, feed) or ()}


def assemble(settings: Settings, panel: Panel, sources: Sequence[Panel]) -> Panel:
    """`sources` hold the measured buckets of the sites that feed the panel's."""
    for feed, columns in _FEEDS.items():
        if fed := settings.where_set(panel.sites, attrgetter(feed)):
            panel = fuse(panel, columns, fed, sources)
    return panel


def measured_panels(settings: Settings, buckets: pa.Table) -> list[Panel]:
    return [Panel.from_buckets(table, grid) for grid, table in split_by_grid(buckets, settings)]


def panels_of(settings: Settings, buckets: pa.Table, sites: Collection[str]) -> list[Panel]:
    """A panel for each grid that `sites` are on, covering the buckets given."""
    feeding = buckets.filter(pc.field("site").isin(pa.array(feeders(settings, sites), pa.string())))
    sources = measured_panels(settings, feeding)
    own = buckets.filter(pc.field("site").isin(pa.array(sites, pa.string())))
    return [assemble(settings, panel, sources) for panel in measured_panels(settings, own)]


def site_panel(history: History, site: str, span: range) -> Panel:
    """One site over a range of its grid's bucket numbers, with every reading that has been acknowledged."""
    return panel_of_site(history.settings, site_buckets(history, site, span), site, span)


def site_buckets(history: History, site: str, span: range) -> pa.Table:
    """Its own, and those of the sites that feed it."""
    grid, feeding = history.settings.site(site).grid, feeders(history.settings, [site])
    return history.buckets({site} | feeding, int(grid.start(span.start)), int(grid.start(span.stop)))


def panel_of_site(settings: Settings, buckets: pa.Table, site: str, span: range) -> Panel:
    grid, ends = settings.site(site).grid, seconds(buckets["end"])
    buckets = buckets.filter((ends > grid.start(span.start)) & (ends <= grid.start(span.stop)))
    sources = measured_panels(settings, buckets) if feeders(settings, [site]) else []
    return assemble(settings, Panel.from_buckets(buckets, grid, [site], span), sources)


def window_at(history: History, site: str, time: float) -> Panel:
    """All that a forecast at `time` could read, with the day before it that sensor health looks at."""
    grid = history.settings.site(site).grid
    stop = grid.last_closed(time) + 1
    return site_panel(history, site, range(stop - LOOKBACK[grid.step_minutes].targets - grid.steps_per_day, stop))


class LivePanels:
    """The windows at one moment, as of the last time each shard was smoothed."""

    def __init__(self, windows: Windows, settings: Settings, now: float) -> None:
        self._windows, self.settings, self.now = windows, settings, now
        self._feeding: dict[int, list[Panel]] = {}

    def of(self, shard: int) -> list[Panel]:
        return self._fed(self._windows.read(shard, self.now))

    def recent(self, shard: int, columns: Collection[str]) -> list[Panel]:
        """The last two days of some columns."""
        return self._fed(self._windows.read(shard, self.now, long=False, only=columns))

    def without_air(self, sites: tuple[str, ...]) -> Panel:
        """The last day of sites that measure nothing themselves, with what others feed them."""
        grid = Grid()
        first = grid.last_closed(self.now) + 1 - grid.steps_per_day
        return self._fed([Panel(sites, grid, first, grid.steps_per_day, {})])[0]

    def _fed(self, panels: list[Panel]) -> list[Panel]:
        wanted = feeders(self.settings, (site for panel in panels for site in panel.sites))
        sources = [source for other in by_shard(wanted) for source in self._sources(other)]
        return [assemble(self.settings, panel, sources) for panel in panels]

    @cached_property
    def _all_feeders(self) -> set[str]:
        # No site has the empty id, so it stands for the defaults.
        return feeders(self.settings, [*self.settings.sites, ""])

    def _sources(self, shard: int) -> list[Panel]:
        if shard not in self._feeding:
            self._feeding[shard] = [
                panel.take([row for row, site in enumerate(panel.sites) if site in self._all_feeders])
                for panel in self._windows.read(shard, self.now, long=False)
            ]
        return self._feeding[shard]
