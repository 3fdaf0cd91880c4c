"""China's HJ 633, in its editions of 2026 and 2012. Concentrations are µg/m³, and CO mg/m³."""

from collections.abc import Mapping
from math import inf

import numpy as np

from dustcast_models.aqi.averages import Hours
from dustcast_models.aqi.scales import Scale
from dustcast_models.aqi.standard import Category, Standard, of_the_hour
from dustcast_models.data.arrays import Doubles
from dustcast_models.data.channels import INDEX_POLLUTANTS
from dustcast_models.translatable import translatable, translatable_as


def _scale(*tops: float, digits: int = 0) -> Scale:
    return Scale(tops, (50, 100, 150, 200, 300, 400, 500)[: len(tops)], digits, 0, np.round, np.ceil)


_PM_2026 = {"pm25": _scale(35, 60, 115, 150, 250, 350, 500), "pm10": _scale(50, 120, 250, 350, 420, 500, 600)}
_PM_2012 = {"pm25": _scale(35, 75, 115, 150, 250, 350, 500), "pm10": _scale(50, 150, 250, 350, 420, 500, 600)}
_HOURLY_GASES = {
    "so2": _scale(150, 500, 650, 800),
    "no2": _scale(100, 200, 700, 1200, 2340, 3090, 3840),
    "co": _scale(5, 10, 35, 60, 90, 120, 150, digits=1),
    "o3": _scale(160, 200, 300, 400, 800, 1000, 1200),
}
# A day's ozone is its highest 8 h mean, which a daily mean cannot give.
_DAILY_GASES = {
    "so2": _scale(50, 150, 475, 800, 1600, 2100, 2620),
    "no2": _scale(40, 80, 180, 280, 565, 750, 940),
    "co": _scale(2, 4, 14, 24, 36, 48, 60, digits=1),
}
_OZONE_8H = _scale(100, 160, 215, 265, 800)
_CATEGORIES = (
    Category(50, translatable_as("Chinese AQI", "Excellent"), "优"),
    Category(100, translatable_as("Chinese AQI", "Good"), "良"),
    Category(150, translatable_as("Chinese AQI", "Lightly Polluted"), "轻度污染"),
    Category(200, translatable_as("Chinese AQI", "Moderately Polluted"), "中度污染"),
    Category(300, translatable_as("Chinese AQI", "Heavily Polluted"), "重度污染"),
    Category(inf, translatable_as("Chinese AQI", "Severely Polluted"), "严重污染"),
)


def _overall_2026(sub_indices: Mapping[str, Doubles], highest: Doubles) -> Doubles:
    complete = np.sum([~np.isnan(sub) for sub in sub_indices.values()], axis=0) == len(INDEX_POLLUTANTS)
    return np.where(complete | (highest > 100), np.maximum(highest, 1), np.nan)


def _so2_2012(hours: Hours) -> Doubles:
    hourly, by_day = _HOURLY_GASES["so2"], _DAILY_GASES["so2"](hours.mean(24, 20))
    return np.where(hourly.exceeded(hours.now) & ~np.isnan(by_day), by_day, hourly(hours.now))


def _ozone_8h_2012(hours: Hours) -> Doubles:
    mean = hours.mean(8, 6)
    return np.where(_OZONE_8H.exceeded(mean), _HOURLY_GASES["o3"](hours.now), _OZONE_8H(mean))


CHINA_2026 = Standard(
    translatable("China HJ 633-2026"),
    hourly={name: of_the_hour(scale) for name, scale in (_PM_2026 | _HOURLY_GASES).items()},
    daily=_PM_2026 | _DAILY_GASES,
    overall=_overall_2026,
    categories=_CATEGORIES,
    primary_above=50,
)
CHINA_2012 = Standard(
    translatable("China HJ 633-2012"),
    hourly={name: of_the_hour(scale) for name, scale in (_PM_2012 | _HOURLY_GASES).items()} | {"so2": _so2_2012},
    daily=_PM_2012 | _DAILY_GASES,
    overall=lambda _, highest: highest,
    categories=_CATEGORIES,
    primary_above=50,
    rolling={
        "pm25": lambda hours: _PM_2012["pm25"](hours.mean(24, 20)),
        "pm10": lambda hours: _PM_2012["pm10"](hours.mean(24, 20)),
        "o3": _ozone_8h_2012,
    },
)
