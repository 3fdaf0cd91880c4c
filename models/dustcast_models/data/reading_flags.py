"""What single readings reveal about a sensor and a bucket's mean would hide."""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from dustcast_models.data.arrays import Bools, Floats, Ints

PARTICLES = ("pm25", "pm10")


class Mark(IntEnum):
    """PM2.5's bits, gravest highest; PM10's are one place above. They are stored, so never renumber them."""

    FLAT = 1
    JUMPY = 4
    SPIKE = 16
    SATURATED = 64

    def bit(self, pollutant: str) -> int:
        return self.value << PARTICLES.index(pollutant)


# The tops of common instruments' scales, and of their 16-bit registers.
_CEILINGS = np.array([999, 999.9, 999.99, 1000, 1999.9, 2000, 6553.5, 9999, 9999.9, 10_000], dtype=np.float32)
LOWEST_CEILING = float(_CEILINGS[0])
_BEYOND_AIR = {"pm25": 2_000, "pm10": 15_000}
_LONE_SPIKE = {"pm25": 250, "pm10": 750}
_BURST = {"pm25": 900, "pm10": 3_000}
_SPIKE_FACTOR = 10
_FLAT_READINGS = 12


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


def off_scale(pollutant: str, values: Floats) -> Bools:
    """Values at the top of an instrument's scale, or beyond what outdoor air holds."""
    found = values >= LOWEST_CEILING
    high = values[found]
    found[found] = np.isin(high, _CEILINGS) | (high >= _BEYOND_AIR[pollutant])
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
        return {
            Mark.FLAT: (count >= _FLAT_READINGS) & (mean == highest),
            Mark.JUMPY: lone,
            Mark.SPIKE: spike | burst,
            # One bad minute does not spoil a day's mean.
            Mark.SATURATED: (pinned_total > 0) & (pinned_total >= 0.1 * total),
        }
