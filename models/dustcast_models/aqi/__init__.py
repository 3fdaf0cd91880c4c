"""Air quality indices of China, the United States and Korea, over arrays of any shape."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dustcast_models.aqi.averages import Hours
from dustcast_models.aqi.china import CHINA_2012, CHINA_2026
from dustcast_models.aqi.korea import KOREA
from dustcast_models.aqi.standard import Indices, Standard
from dustcast_models.aqi.united_states import UNITED_STATES
from dustcast_models.data.arrays import Doubles
from dustcast_models.data.channels import INDEX_POLLUTANTS
from dustcast_models.data.gases import per_ppm
from dustcast_models.errors import DustcastError

StandardName = Literal["us", "cn", "cn-2012", "kr"]
STANDARDS: dict[StandardName, Standard] = {"us": UNITED_STATES, "cn": CHINA_2026, "cn-2012": CHINA_2012, "kr": KOREA}


def hourly_indices(name: StandardName, hourly: Mapping[str, ArrayLike], latest: int | None = None) -> Indices:
    """The real-time index at each hour, or at the `latest` few. Means are [..., hours], in the channels' units."""
    standard = STANDARDS[name]
    series = {pollutant: Hours(values, latest) for pollutant, values in _converted(standard, hourly).items()}
    subs = {pollutant: standard.hourly[pollutant](hours) for pollutant, hours in series.items()}
    rolling = {
        pollutant: rule(series[pollutant]) for pollutant, rule in standard.rolling.items() if pollutant in series
    }
    return _combine(standard, subs, rolling)


def daily_indices(name: StandardName, daily: Mapping[str, ArrayLike]) -> Indices:
    """From daily means. A pollutant that the standard judges by its worst hours has no sub-index."""
    standard = STANDARDS[name]
    subs = {
        pollutant: standard.daily[pollutant](means) if pollutant in standard.daily else np.full_like(means, np.nan)
        for pollutant, means in _converted(standard, daily).items()
    }
    return _combine(standard, subs, {})


def _converted(standard: Standard, means: Mapping[str, ArrayLike]) -> dict[str, Doubles]:
    given = {name: np.asarray(means[name], dtype=np.float64) for name in INDEX_POLLUTANTS if name in means}
    if not given:
        raise DustcastError(f"an air quality index needs at least one of {', '.join(INDEX_POLLUTANTS)}")
    gases = given.keys() - {"pm25", "pm10"} if standard.gases_in_ppm else set()
    return given | {gas: given[gas] / per_ppm(gas) for gas in gases}


def _combine(standard: Standard, subs: dict[str, Doubles], rolling: dict[str, Doubles]) -> Indices:
    highest = np.fmax.reduce(list(subs.values()))
    return Indices(standard.overall(subs, highest), highest, subs, rolling)
