"""The weather that is forecast up to each knot, and how it differs from the forecast for the present."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.data.weather import HOURS_BEHIND, HOURS_BEYOND, wind_vector

# The first kinds count by their level. The others have seasons and biases, so only their changes count.
_LEVELS = ("speed", "mixing", "cloud", "rain", "east", "north")
_CHANGES = ("temperature", "humidity", "pressure")
_SERIES = (*_LEVELS, *_CHANGES)
_CENTRED = 3
# A forecast's timing is loose, so the hours after a knot tell of it too.
_WINDOWS = ("until", "at", "after", "day", "now", "yesterday")
AHEAD = (
    "known",
    *(f"{name} {window}" for name in _LEVELS for window in _WINDOWS[:4]),
    *(f"{name} {change}" for change in ("change", "later", "daily") for name in _CHANGES),
)
_MEMORY_HOURS = 12
# How many days of forecasts it takes for their mean to be trusted as much as that of the hours around an origin.
_DAYS_TO_TRUST = 3


def read_weather(panel: Panel, origins: Origins, hours: tuple[float, ...]) -> Floats:
    """[origins, series, windows, knots]: means of the forecast, NaN where it has none. `hours` are the knots' leads."""
    shape = len(origins.rows), len(_SERIES), len(_WINDOWS), len(hours)
    if not panel.weather.sources:
        return np.broadcast_to(np.float32(np.nan), shape)
    seconds, windows = _windows(hours, panel.grid.step_seconds == DAY)
    firsts, groups = panel.weather.alike(panel.sites, origins.rows, panel.ends[origins.columns])
    fields = panel.weather_at(origins.pick(firsts), seconds)
    speed = fields["wind_speed"]
    series = [
        np.log1p(speed),
        0.4 * np.log(fields["boundary_layer_height"] + 100),
        fields["cloud_cover"] / 100,
        0.5 * np.log1p(120 * fields["rainfall"]),
        # A wind with a speed and no direction is a variable one.
        *(np.where(np.isnan(part), 0 * speed, part / 2) for part in wind_vector(speed, fields["wind_direction"])),
        fields["temperature"] / 10,
        fields["humidity"] / 40,
        fields["pressure"] - 100,
    ]
    values = np.stack(series, axis=1).reshape(-1, len(seconds))
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        means: Floats = (np.where(known, values, np.float32(0)) @ windows) / (known.astype(np.float32) @ windows)
    return means.reshape(-1, *shape[1:]).take(groups, axis=0)


@dataclass(frozen=True)
class Climate:
    """As [2, centred series]: the mean that was forecast in training, and how far it is trusted, from 0 to 1."""

    table: Floats

    @classmethod
    def measure(cls, means: Floats, times: Ints) -> Self:
        columns = []
        for values in means[:, :_CENTRED, _WINDOWS.index("at"), 0].T:
            known = ~np.isnan(values)
            days = len(np.unique(times[known] // DAY))
            columns.append([values[known].sum() / max(known.sum(), 1), days / (days + _DAYS_TO_TRUST)])
        return cls(np.array(columns, dtype=np.float32).T.copy())

    def apply(self, means: Floats) -> Floats:
        """[origins, AHEAD, knots], all 0 at an origin with no forecast for the time ahead."""
        count, _, _, knots = means.shape
        known = np.asarray(~np.isnan(means[:, :, 0, -1]).all(axis=1))
        if not known.any():
            return np.zeros((count, len(AHEAD), knots), dtype=np.float32)
        levels = means[:, : len(_LEVELS), :4].copy()
        usual, trust = self.table
        coming, past = (levels[:, :_CENTRED, _WINDOWS.index(window), -1] for window in ("until", "day"))
        lately = (coming + 2 * np.where(np.isnan(past), coming, past)) / 3
        levels[:, :_CENTRED] -= (trust * usual + (1 - trust) * lately)[..., None, None]
        _, at, after, _, now, yesterday = means[:, len(_LEVELS) :].transpose(2, 0, 1, 3)
        terms = [
            np.full((count, 1, knots), 0.3),
            levels.reshape(count, -1, knots),
            at - now,
            after - now,
            at - yesterday,
        ]
        ahead = np.concatenate(terms, axis=1, dtype=np.float32).clip(-2, 2)
        np.putmask(ahead, np.isnan(ahead) | ~known[:, None, None], 0)
        return ahead


UNKNOWN_CLIMATE = Climate(np.zeros((2, _CENTRED), dtype=np.float32))


@cache
def _windows(hours: tuple[float, ...], daily: bool) -> tuple[Ints, Floats]:
    """The seconds after an origin at which the forecast is read, and their weights as [times, windows × knots]."""
    spacing, width = (3, 24) if daily else (1, 3)
    knots = np.maximum(hours, 1)
    times = np.arange(-HOURS_BEHIND, knots[-1] + HOURS_BEYOND - spacing / 2, spacing)[:, None] + spacing / 2
    before = knots - times
    windows = [
        ((times > 0) & (before > 0)) * np.exp(-before.clip(0) / (width * _MEMORY_HOURS / 3)),
        (times > 0) & (before > 0) & (before < width),
        (before < 0) & (before > -HOURS_BEYOND),
        times < 0,
        (times > 1 - width) & (times < 1),
        (times < 0) & (before % 24 < width),
    ]
    return (3600 * times[:, 0]).astype(np.int64), np.hstack(np.broadcast_arrays(*windows), dtype=np.float32)
