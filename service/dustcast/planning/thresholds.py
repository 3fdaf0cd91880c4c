"""The dynamic threshold of the E-TSMixer paper (its Eq. 9), over arrays of [sites, steps]."""

import numpy as np

from dustcast_models.data.arrays import Floats
from dustcast_models.health.past import shifted

DYNAMIC_POLLUTANT = "pm25"
# How many terms of the recurrence are kept. A fixed depth makes θ the same however much history is at hand.
DEPTH = 24

_SMALLEST_BASE = 5


def growth(level: Floats, base: Floats) -> Floats:
    """The rate of growth. A floor under the base keeps noise in clean air from looking like a plume."""
    rate: Floats = (level - base) / np.maximum(base, np.float32(_SMALLEST_BASE))
    return rate


def dynamic_threshold(values: Floats, n: int, k: float, minimum: float = 0.4) -> Floats:
    """θ[t] = mean(|R|, last n buckets) + k·θ[t-1] + minimum, where R is bucket-on-bucket growth. Gaps are skipped."""
    rates = np.abs(growth(values, shifted(values)))
    known = ~np.isnan(rates)
    mean = _trailing_sum(np.where(known, rates, 0), n) / np.maximum(_trailing_sum(known, n), 1)
    return np.asarray(minimum / (1 - k) + _fading_sum(mean, k, DEPTH), dtype=np.float32)


def _fading_sum(values: np.ndarray, k: float, terms: int) -> np.ndarray:
    """The sum of k**back times the value `back` buckets earlier, over so many terms. It is built by doubling."""
    if terms == 1:
        return values.copy()
    half = terms // 2
    total = _fading_sum(values, k, half)
    total[:, half:] += k**half * total[:, :-half]
    if terms % 2:
        total[:, terms - 1 :] += k ** (terms - 1) * values[:, : 1 - terms]
    return total


def _trailing_sum(values: np.ndarray, steps: int) -> np.ndarray:
    running = np.cumsum(values, axis=1, dtype=np.float64)
    running[:, steps:] -= running[:, :-steps].copy()
    return running
