"""Korea's Comprehensive Air-quality Index (CAI). Gases are in ppm."""

from collections.abc import Mapping
from math import inf

import numpy as np

from dustcast_models.aqi.averages import Hours, mean_of_known
from dustcast_models.aqi.scales import Scale, half_up
from dustcast_models.aqi.standard import Category, Standard, of_the_hour
from dustcast_models.data.arrays import Doubles
from dustcast_models.translatable import translatable, translatable_as


def _scale(digits: int, *tops: float) -> Scale:
    return Scale(tops, (50, 100, 250, 500), digits, 1, half_up, half_up)


_PM = {"pm25": _scale(0, 15, 35, 75, 500), "pm10": _scale(0, 30, 80, 150, 600)}
_GASES = {
    "no2": _scale(3, 0.030, 0.060, 0.200, 2),
    "so2": _scale(3, 0.020, 0.050, 0.150, 1),
    "o3": _scale(3, 0.030, 0.090, 0.150, 0.6),
    "co": _scale(2, 2, 9, 15, 50),
}
_REQUIRED = ("pm25", "pm10", "no2", "o3")


def _predicted_day(hours: Hours, damped_from: float) -> Doubles:
    """The expected 24 h mean: half the last 12 hours, half the last 4, in which steady high hours count for less."""
    half_day, latest = hours.mean(12, 1)[..., None], hours.windows(4)
    steady = (latest >= damped_from) & (latest >= 0.9 * half_day) & (latest <= 1.7 * half_day)
    return (half_day[..., 0] + mean_of_known(np.where(steady, 0.75 * latest, latest))) / 2


def _overall(sub_indices: Mapping[str, Doubles], highest: Doubles) -> Doubles:
    unhealthy = np.sum([sub > 100 for sub in sub_indices.values()], axis=0)
    index = np.minimum(highest + np.select([unhealthy >= 3, unhealthy == 2], [75, 50]), 500)
    return np.where(np.isnan(sum(sub_indices.get(name, np.nan) for name in _REQUIRED)), np.nan, index)


KOREA = Standard(
    translatable("Korea CAI"),
    hourly={
        "pm25": lambda hours: _PM["pm25"](_predicted_day(hours, 30)),
        "pm10": lambda hours: _PM["pm10"](_predicted_day(hours, 70)),
        **{name: of_the_hour(scale) for name, scale in _GASES.items()},
    },
    daily=_PM,
    overall=_overall,
    categories=(
        Category(50, translatable_as("AQI", "Good"), "좋음"),
        Category(100, translatable_as("AQI", "Moderate"), "보통"),
        Category(250, translatable_as("AQI", "Unhealthy"), "나쁨"),
        Category(inf, translatable_as("AQI", "Very Unhealthy"), "매우나쁨"),
    ),
    gases_in_ppm=True,
)
