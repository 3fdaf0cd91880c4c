"""The US EPA's index of May 2024 (EPA-454/B-24-002), with NowCast for particles. Gases are in ppm."""

from math import inf

import numpy as np

from dustcast_models.aqi.averages import Hours
from dustcast_models.aqi.scales import Scale, half_up
from dustcast_models.aqi.standard import Category, Standard, of_the_hour
from dustcast_models.data.arrays import Doubles
from dustcast_models.translatable import translatable, translatable_as

_INDICES = (50, 100, 150, 200, 300, 500)


def _scale(digits: int, *tops: float, first: int = 0) -> Scale:
    indices = _INDICES[first : first + len(tops)]
    return Scale(tops, indices, digits, 1, np.floor, half_up, open_ended=indices[-1] == 500)


_PM = {"pm25": _scale(1, 9.0, 35.4, 55.4, 125.4, 225.4, 325.4), "pm10": _scale(0, 54, 154, 254, 354, 424, 604)}
_CO = _scale(1, 4.4, 9.4, 12.4, 15.4, 30.4, 50.4)
_NO2 = _scale(3, 0.053, 0.100, 0.360, 0.649, 1.249, 2.049)
_OZONE_8H = _scale(3, 0.054, 0.070, 0.085, 0.105, 0.200)
_SO2_1H = _scale(3, 0.035, 0.075, 0.185, 0.304)
# In these two, the first band only marks where the table begins.
_OZONE_1H = _scale(3, 0.124, 0.164, 0.204, 0.404, 0.604, first=1)
_SO2_24H = _scale(3, 0.304, 0.604, 1.004, first=3)


def nowcast(hours: Hours) -> Doubles:
    """The last 12 hours, weighted towards the latest as far as they vary. Two of the last three are needed."""
    window = np.maximum(hours.windows(12), 0)
    known = ~np.isnan(window)
    ratio = np.fmin.reduce(window, axis=-1) / np.fmax(np.fmax.reduce(window, axis=-1), 1e-9)
    weights = np.fmax(ratio, 0.5)[..., None] ** np.arange(11, -1, -1) * known
    mean = np.nansum(weights * window, axis=-1) / np.fmax(weights.sum(axis=-1), 1e-9)
    return np.where(known[..., -3:].sum(axis=-1) >= 2, mean, np.nan)


def _ozone(hours: Hours) -> Doubles:
    hourly = _OZONE_1H(hours.now)
    return np.fmax(_OZONE_8H(hours.mean(8, 6)), np.where(hourly > 100, hourly, np.nan))


def _so2(hours: Hours) -> Doubles:
    by_day = _SO2_24H(hours.mean(24, 18))
    return np.where(by_day > 200, by_day, _SO2_1H(hours.now))


UNITED_STATES = Standard(
    translatable("US EPA 2024"),
    hourly={
        "pm25": lambda hours: _PM["pm25"](nowcast(hours)),
        "pm10": lambda hours: _PM["pm10"](nowcast(hours)),
        "no2": of_the_hour(_NO2),
        "so2": _so2,
        "o3": _ozone,
        "co": lambda hours: _CO(hours.mean(8, 6)),
    },
    daily=_PM,
    overall=lambda _, highest: highest,
    categories=tuple(
        Category(top, name, name)
        for top, name in (
            (50, translatable_as("AQI", "Good")),
            (100, translatable_as("AQI", "Moderate")),
            (150, translatable_as("AQI", "Unhealthy for Sensitive Groups")),
            (200, translatable_as("AQI", "Unhealthy")),
            (300, translatable_as("AQI", "Very Unhealthy")),
            (inf, translatable_as("AQI", "Hazardous")),
        )
    ),
    gases_in_ppm=True,
)
