"""The latest day of every channel, as departures from its own mean, so that seasons and sites look alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from dustcast_models.data.arrays import Floats
from dustcast_models.data.channels import CHANNELS, POLLUTANTS
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.data.weather import wind_vector
from dustcast_models.modelling.distribution import log_offset
from dustcast_models.modelling.target_summary import CYCLE_SLOTS, SLOT_STEPS, masked_mean, pool

SUMMARIES = ("level", "range", "latest", "trend", "quarter", "change", "step")
# Their level tells the season, from which less than several years of data teach nothing that lasts.
_SEASONAL = ("temperature", "dew_point")
_SUMMARY_SCALE = 0.3
_LOG_OFFSETS = (
    {name: log_offset(name) for name in POLLUTANTS}
    | {name: 2.0 for name, channel in CHANNELS.items() if channel.averaging == "sum"}
    | {"wind_speed": 1.0, "rainfall": 0.003, "radiation": 50.0, "illumination": 5000.0}
    | {"headway_distance": 5.0, "headway_time": 1.0, "occupancy": 2.0, "fleet_length": 1.0}
)


class Day(NamedTuple):
    """`departures` is [origins, series, slots], 0 where missing. `means` is [origins, series], NaN if all is."""

    departures: Floats
    means: Floats

    @property
    def ranges(self) -> Floats:
        squares: Floats = np.einsum("osk,osk->os", self.departures, self.departures)
        return np.asarray(np.sqrt(squares / self.departures.shape[2]), dtype=np.float32)


def series_of(channels: tuple[str, ...]) -> dict[str, str]:
    """Each series by name, with the channel that it stands or falls with."""
    series = {name: name for name in channels if name != "wind_direction"}
    if "wind_direction" in channels:
        series |= {"wind_east": "wind_direction", "wind_north": "wind_direction"}
    if {"temperature", "humidity"} <= set(channels):
        series["dew_point"] = "humidity"
    return series


def read_day(panel: Panel, origins: Origins, channels: tuple[str, ...]) -> Day:
    step = panel.grid.step_minutes
    steps = CYCLE_SLOTS[step] * SLOT_STEPS[step]
    places = {name: place for place, name in enumerate(series_of(channels))}
    values = np.zeros((len(places), len(origins.rows), CYCLE_SLOTS[step]), dtype=np.float32)
    known = np.zeros_like(values)
    for name in panel.values.keys() & places.keys() & set(channels):
        means, known[places[name]] = pool(panel.windows(name, origins, steps), SLOT_STEPS[step])
        values[places[name]] = np.log(np.maximum(means, 0) + _LOG_OFFSETS[name]) if name in _LOG_OFFSETS else means
    if "wind_east" in places:
        wind = wind_vector(*(panel.windows(name, origins, steps) for name in ("wind_speed", "wind_direction")))
        for name, part in zip(("wind_east", "wind_north"), wind, strict=True):
            values[places[name]], known[places[name]] = pool(part, SLOT_STEPS[step])
    if "dew_point" in places:
        values[places["dew_point"]] = _dew_point(values[places["temperature"]], values[places["humidity"]])
        known[places["dew_point"]] = known[places["temperature"]] * known[places["humidity"]]
    values *= known
    means = masked_mean(values, known, np.nan)
    values -= np.nan_to_num(means)[..., None]
    values *= known
    return Day(values.transpose(1, 0, 2), means.T)


def _dew_point(temperature: Floats, humidity: Floats) -> Floats:
    """By the Magnus formula. It barely follows the sun, so a change in it tells of new air."""
    gamma = np.log(np.clip(humidity, 1, 100) / 100) + 17.62 * temperature / (243.12 + temperature)
    dew_point: Floats = 243.12 * gamma / (17.62 - gamma)
    return dew_point


@dataclass(frozen=True)
class Scales:
    """What was usual in training, as [5, series]: the departures' size, then mean and deviation of level and range."""

    table: Floats

    @classmethod
    def measure(cls, day: Day, names: Sequence[str]) -> Self:
        """An infinite deviation silences what was never seen, never varied or is seasonal."""
        columns = []
        for name, means, ranges in zip(names, day.means.T.astype(np.float64), day.ranges.T, strict=True):
            ranges, means = ranges[~np.isnan(means)], means[~np.isnan(means)]
            if not len(means) or ranges.max() < 1e-4:
                columns.append([np.inf, 0, np.inf, 0, np.inf])
                continue
            size = np.sqrt(np.mean(ranges**2))
            spans = np.log(ranges / size + 0.2)
            # Days that were all alike in training must not make a small difference look large.
            spread = np.inf if name in _SEASONAL else means.std() + 0.1 * size
            columns.append([size, means.mean(), spread, spans.mean(), spans.std() + 0.05])
        return cls(np.array(columns, dtype=np.float32).T.copy())

    def apply(self, day: Day) -> tuple[Floats, Floats]:
        """The series, [origins, series, slots], and their summaries, [origins, series, SUMMARIES]; 0 where missing."""
        size, level, level_spread, usual_range, range_spread = self.table
        series = np.clip(day.departures / size[:, None], -4, 4)
        summaries = np.empty((*day.means.shape, len(SUMMARIES)), dtype=np.float32)
        summaries[..., 0] = _fade((day.means - level) / level_spread)
        summaries[..., 1] = _fade((np.log(day.ranges / size + 0.2) - usual_range) / range_spread)
        summaries[..., 2:] = np.clip(series @ _filters(series.shape[2]), -3, 3)
        summaries[np.isnan(day.means)] = 0
        return series, summaries * np.float32(_SUMMARY_SCALE)


def _fade(scores: Floats) -> Floats:
    """A level far outside training, as in a new season or at another altitude, is taken to say nothing."""
    faded: Floats = scores * np.exp(-np.square(np.square(np.clip(scores / 3.5, -5, 5))))
    return faded


@cache
def _filters(cycle: int) -> Floats:
    filters = np.zeros((cycle, len(SUMMARIES) - 2), dtype=np.float32)
    quarter = max(cycle // 4, 2)
    filters[-1, 0] = 1
    filters[-2:, 1], filters[-5:-2, 1] = 1 / 2, -1 / 3
    filters[-quarter:, 2] = 1 / quarter
    filters[-1, 3], filters[0, 3] = 1, -1
    filters[-1, 4], filters[-2, 4] = 2, -2
    return filters
