"""What single readings reveal about a sensor and a bucket's mean would hide."""

from collections.abc import Mapping
from enum import IntFlag

import numpy as np

from dustcast_models.data.arrays import Bools, Floats, Ints

_FIRST_BIT = {"pm25": 0, "pm10": 1, "tsp": 12}
PARTICLES = tuple(_FIRST_BIT)


class Mark(IntFlag):
    """PM2.5's bits; the other particles' lie above them. They are stored, so never renumber them."""

    FLAT = 1
    JUMPY = 4
    SPIKE = 16
    SATURATED = 64
    REPEATED = 256

    def bit(self, pollutant: str) -> int:
        return self.value << _FIRST_BIT[pollutant]


_SCALE_TOPS = [999, 999.9, 999.99, 1000, 1999.9, 2000, 3276.7, 6553.5, 9999, 9999.9, 10_000]
# A beta attenuation monitor reports an error as the top of its range, less its offset of 15 or 5.
_ERROR_VALUES = [top - offset for top in (1000, 2000, 5000, 10_000) for offset in (15, 5)]
_CEILINGS = np.array(_SCALE_TOPS + _ERROR_VALUES, dtype=np.float32)
LOWEST_CEILING = float(_CEILINGS.min())
BEYOND_AIR = {"pm25": 2_000, "pm10": 15_000, "tsp": 20_000}
_LONE_SPIKE = {"pm25": 250, "pm10": 750, "tsp": 1_500}
_BURST = {"pm25": 900, "pm10": 3_000, "tsp": 6_000}
_SPIKE_FACTOR = 10
# How many identical readings fill a bucket that is marked REPEATED, FLAT, or both.
_FEW, _MANY, _VERY_MANY = 4, 12, 48


def mark_buckets(values: Mapping[str, Floats], group: Ints, size: int) -> Ints:
    """A bit set (at most 24 bits, to fit a float32) for each of `size` buckets; `group` is each reading's bucket."""
    marks = np.zeros(size, dtype=np.int64)
    for pollutant in PARTICLES:
        if pollutant in values:
            known = ~np.isnan(values[pollutant])
            for mark, found in _inspect(pollutant, values[pollutant][known], group[known], size).items():
                marks[found] |= mark.bit(pollutant)
    return marks


def has_mark(marks: Floats, mark: Mark, pollutant: str) -> Bools:
    return (np.fmax(marks, 0).astype(np.int32) & mark.bit(pollutant)).astype(bool)


def identical_readings(marks: Floats, pollutant: str) -> Ints:
    """How many readings, at least, gave each bucket's value. It is 1 where they differed."""
    repeated, flat = (has_mark(marks, mark, pollutant) for mark in (Mark.REPEATED, Mark.FLAT))
    return np.select([repeated & flat, flat, repeated], [_VERY_MANY, _MANY, _FEW], 1)


def off_scale(pollutant: str, values: Floats) -> Bools:
    """An instrument's error values, those at the top of its scale, and those beyond what outdoor air holds."""
    found = values >= LOWEST_CEILING
    high = values[found]
    found[found] = np.isin(high, _CEILINGS) | (high >= BEYOND_AIR[pollutant])
    return found


def _inspect(pollutant: str, values: Floats, group: Ints, size: int) -> dict[Mark, Bools]:
    count, total = np.bincount(group, minlength=size), np.bincount(group, values, size)
    highest = np.full(size, -np.inf, dtype=np.float32)
    np.maximum.at(highest, group, values)
    high = np.flatnonzero(values >= min(_BURST[pollutant], LOWEST_CEILING))
    high_values, high_group = values[high], group[high]
    # A storm may pass through 1000 on its way up; a ceiling is a value that nothing exceeds.
    pinned = off_scale(pollutant, high_values) & off_scale(pollutant, highest)[high_group]
    pinned_total = np.bincount(high_group, high_values * pinned, size)
    in_burst = high_values >= _BURST[pollutant]
    burst_count = np.bincount(high_group, in_burst, size)
    burst_total = np.bincount(high_group, high_values * in_burst, size)

    with np.errstate(invalid="ignore", divide="ignore"):
        mean = total / count
        rest = (total - highest) / (count - 1)
        lone = (count >= 3) & (mean >= 1.25 * rest)
        spike = lone & (highest >= np.maximum(_LONE_SPIKE[pollutant], _SPIKE_FACTOR * rest)) & (mean >= rest + 10)
        calm = (total - burst_total) / (count - burst_count)
        burst = (4 * burst_count <= count) & (burst_total / burst_count >= _SPIKE_FACTOR * calm) & (mean >= 1.5 * calm)
        identical = np.where(mean == highest, count, 0)
        return {
            Mark.REPEATED: (identical >= _VERY_MANY) | ((identical >= _FEW) & (identical < _MANY)),
            Mark.FLAT: identical >= _MANY,
            Mark.JUMPY: lone,
            Mark.SPIKE: spike | burst,
            # One bad minute does not spoil a day's mean.
            Mark.SATURATED: (pinned_total > 0) & (pinned_total >= 0.1 * total),
        }
