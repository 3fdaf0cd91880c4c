"""The daily limits that a month is judged by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from dustcast.core.words import translatable
from dustcast.settings.report import StandardName
from dustcast_models.data.arrays import Floats


@dataclass(frozen=True)
class Standard:
    """`limits` are of the daily mean, in µg/m³; None stands for each site's fixed threshold."""

    title: str
    limits: Mapping[str, int] | None
    hours_in_valid_day: int = 18

    def limits_of(self, thresholds: Floats, targets: Sequence[str]) -> Floats:
        """As [sites, targets], like `thresholds`; infinite where there is none."""
        if self.limits is None:
            return thresholds
        return np.full_like(thresholds, [self.limits.get(target, np.inf) for target in targets])


_CHINA = {
    date.min: Standard(translatable("GB 3095-2012, Grade II"), {"pm25": 75, "pm10": 150, "tsp": 300}, 20),
    date(2026, 3, 1): Standard(translatable("GB 3095-2026, Grade II"), {"pm25": 60, "pm10": 120, "tsp": 300}, 20),
    date(2031, 1, 1): Standard(translatable("GB 3095-2026, Grade II"), {"pm25": 50, "pm10": 100, "tsp": 300}, 20),
}
_EDITIONS: dict[StandardName, dict[date, Standard]] = {
    "cn": _CHINA,
    "us": {date.min: Standard(translatable("the US national standard"), {"pm25": 35, "pm10": 150})},
    "kr": {date.min: Standard(translatable("Korea's national standard"), {"pm25": 35, "pm10": 100})},
    "site": {date.min: Standard(translatable("each site's fixed threshold"), None)},
}


def in_force(name: StandardName, day: date) -> Standard:
    return _EDITIONS[name][max(since for since in _EDITIONS[name] if since <= day)]
