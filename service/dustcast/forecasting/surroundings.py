"""Gives panels what lies beyond a site's own past: the weather forecasts that were issued, and its neighbours."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dustcast.forecasting.weather.cells import feeds_of
from dustcast.forecasting.weather.rows import LONGEST_PERIOD_MINUTES
from dustcast.settings.load import Settings
from dustcast.store.weather import WeatherArchive
from dustcast_models.data.arrays import Bools, Ints
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import merge_rows
from dustcast_models.data.weather import HOURS_BEHIND, WeatherForecasts
from dustcast_models.modelling.geometry import Positions
from dustcast_models.modelling.neighbours import with_neighbours

# Past the last origin: the longest lead that a backtest of hourly sites takes, and a day for the road to dry.
_AHEAD_SECONDS = 8 * DAY
_SAMPLED_ORIGINS = 5000


def surround(settings: Settings, panels: Sequence[Panel], source: WeatherArchive | pa.Table) -> list[Panel]:
    """For work on history. The sites of the panels are each other's neighbours, and the weather is from `source`."""
    sites = sorted({site for panel in panels for site in panel.sites})
    if isinstance(source, WeatherArchive):
        weathers = [stored_weather(source, settings, panel.sites, *panel.ends[[0, -1]]) for panel in panels]
    else:
        weathers = [_indexed(source, feeds_of(settings, sites))] * len(panels)
    informed = [replace(panel, weather=weather) for panel, weather in zip(panels, weathers, strict=True)]
    return with_neighbours(informed, positions_of(settings, sites), shared_targets(settings, panels))


def stored_weather(
    archive: WeatherArchive,
    settings: Settings,
    sites: Sequence[str],
    first: float,
    last: float,
    ahead_seconds: float = _AHEAD_SECONDS,
) -> WeatherForecasts:
    """All that can be looked up for the sites from origins between `first` and `last`."""
    feeds = feeds_of(settings, sites)
    names = {*sites, *(name for own in feeds.values() for name in own)}
    start = first - HOURS_BEHIND * 3600 - LONGEST_PERIOD_MINUTES * 60
    return _indexed(archive.read(names, start, last + ahead_seconds), feeds)


def positions_of(settings: Settings, sites: Iterable[str]) -> Positions:
    rules = ((site, settings.site(site)) for site in sites)
    return {
        site: (own.latitude, own.longitude)
        for site, own in rules
        if own.latitude is not None and own.longitude is not None
    }


def shared_targets(settings: Settings, panels: Sequence[Panel]) -> list[str]:
    """The pollutants that sites tell their neighbours of."""
    targets = settings.model.targets_for(*(panel.values for panel in panels))
    return [name for name in POLLUTANTS if name in targets]


def has_weather(panel: Panel, rows: Ints, issued_by: Ints, times: Ints) -> Bools:
    """[rows, times]: where a forecast says anything."""
    fields = panel.weather.at(panel.sites, rows, issued_by, times)
    return np.asarray(~np.isnan(list(fields.values())).all(axis=0))


def weather_share(panels: Sequence[Panel]) -> float:
    """The share of origins with a forecast of the weather 6 hours on, from an even sample of them."""
    known = []
    for panel in panels:
        cells = np.linspace(0, len(panel.sites) * panel.length - 1, _SAMPLED_ORIGINS).astype(np.int64)
        rows, ends = cells // panel.length, panel.ends[cells % panel.length]
        known.append(has_weather(panel, rows, ends, ends[:, None] + 6 * 3600))
    return float(np.mean(known))


def _indexed(rows: pa.Table, feeds: dict[str, list[str]]) -> WeatherForecasts:
    return WeatherForecasts.of(merge_rows(rows, ["site", "issued_at", "time"]), feeds)
