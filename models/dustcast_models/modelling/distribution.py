"""From a forecast on the log scale to the fields that users read."""

from functools import cache
from statistics import NormalDist

import numpy as np

from dustcast_models.data.arrays import Floats
from dustcast_models.modelling.forecaster import Forecast, Spec

Z90 = NormalDist().inv_cdf(0.9)


def log_offset(target: str) -> float:
    """Models work on log(value + offset). It is about a sensor's noise, below which ratios mean nothing."""
    return 0.1 if target == "co" else 2.0


def offsets(spec: Spec) -> Floats:
    """[targets, 1]"""
    return np.array([[log_offset(target)] for target in spec.targets], dtype=np.float32)


def exceedance(low: Floats, middle: Floats, high: Floats, threshold: Floats) -> Floats:
    """The chance of passing `threshold`, on a logistic curve through the 10%, 50% and 90% quantiles of each side."""
    distance = threshold - middle
    width = np.maximum(np.where(distance > 0, high - middle, middle - low), np.float32(1e-3))
    chance: Floats = 1 / (1 + np.exp(np.clip(distance / width * np.float32(np.log(9)), -30, 30)))
    return chance


@cache
def normal_expectile(under_penalty: float) -> float:
    """The forecast, in standard deviations, that minimises the asymmetric loss when errors are normal."""
    normal, level = NormalDist(), 0.0
    for _ in range(100):
        above = 1 - normal.cdf(level)
        level = (under_penalty - 1) * normal.pdf(level) / (1 + (under_penalty - 1) * above)
    return level


def banded_forecast(spec: Spec, point: Floats, spread: Floats, thresholds: Floats) -> Forecast:
    """For a model that gives one value: `point` is its expected, cautious and median forecast alike.

    `point` is [origins, targets, leads]; `spread`, the standard deviation of its error on the log scale, broadcasts.
    """
    offset = offsets(spec)
    point = np.maximum(point, 0).astype(np.float32)
    middle = np.log(point + offset)
    reach = (Z90 * spread).astype(np.float32)
    low, high = middle - reach, middle + reach
    q10, q90 = np.clip(np.exp(low) - offset, 0, point), np.maximum(np.exp(high) - offset, point)
    p_exceed = exceedance(low, middle, high, np.log(thresholds[..., None] + offset))
    return Forecast(spec.targets, tuple(spec.leads), point, point, q10, point, q90, p_exceed)


def from_levels(spec: Spec, levels: Floats, base: Floats, offset: Floats, thresholds: Floats) -> Forecast:
    """`levels` is the first five forecast fields on a `History`'s scale. The other arrays are [origins, targets]."""
    limit = np.log(thresholds + offset) - base
    p_exceed = exceedance(levels[2], levels[3], levels[4], limit[..., None])
    expected, cautious, q10, q50, q90 = np.maximum(np.exp(levels + base[..., None]) - offset[..., None], 0)
    return Forecast(spec.targets, tuple(spec.leads), expected, cautious, q10, q50, q90, p_exceed)
