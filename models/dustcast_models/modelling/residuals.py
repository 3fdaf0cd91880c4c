"""Bands, the chance of exceedance and the cautious value of a point forecast, from its errors on held-out data."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dustcast_models.data.arrays import Floats
from dustcast_models.modelling.forecaster import Forecast, Spec

# Midpoints of equal shares, so that the table's plain mean is the errors' mean, far tails aside.
_LEVELS = (np.arange(200) + 0.5) / 200
_FEWEST_ERRORS = 20


@dataclass(frozen=True)
class Residuals:
    """Errors grow with the level, so each is divided by its forecast plus the target's typical value.

    `typical` is [targets, 1], and `table` holds the quantiles of those shares as [targets, leads, levels].
    """

    typical: Floats
    table: Floats

    @classmethod
    def measure(cls, points: Floats, truth: Floats) -> Self:
        """Both are [samples, targets, leads]. A lead with few errors borrows its target's, and a target all."""
        known = ~np.isnan(truth)
        typical = np.nansum(truth, axis=(0, 2)) / np.maximum(known.sum(axis=(0, 2)), 1)
        typical = np.where(typical > 0, typical, 1).astype(np.float32)[:, None]
        errors = (truth - points) / (points + typical)
        table = np.empty((*truth.shape[1:], len(_LEVELS)), dtype=np.float32)
        for target, lead in np.ndindex(truth.shape[1:]):
            for pool in errors[:, target, lead], errors[:, target], errors:
                if np.isfinite(pool).sum() >= _FEWEST_ERRORS:
                    break
            table[target, lead] = np.quantile(pool[np.isfinite(pool)], _LEVELS)
        return cls(typical, table)

    def forecast(self, spec: Spec, points: Floats, thresholds: Floats, cautious_points: bool = False) -> Forecast:
        """With `cautious_points`, the points were trained with the asymmetric loss, and the mean is what is derived."""
        scale = points + self.typical

        def shifted(shares: np.ndarray) -> Floats:
            return np.asarray((points + scale * shares).clip(0), dtype=np.float32)

        bias, cautious_error = self.table.mean(axis=-1), expectile(self.table, spec.under_penalty)
        if cautious_points:
            expected, cautious = shifted(bias - cautious_error), points
        else:
            # A model that ran high on the held-out data is not trusted to do so again.
            expected, cautious = points, shifted(cautious_error - np.minimum(bias, 0))
        q10, q50, q90 = (shifted(shares) for shares in np.quantile(self.table, (0.1, 0.5, 0.9), axis=-1))
        needed = (thresholds[..., None] - points) / scale
        p_exceed = np.empty_like(points)
        for target, lead in np.ndindex(points.shape[1:]):
            p_exceed[:, target, lead] = 1 - np.interp(needed[:, target, lead], self.table[target, lead], _LEVELS, 0, 1)
        return Forecast(spec.targets, tuple(spec.leads), expected, cautious, q10, q50, q90, p_exceed)


def expectile(values: Floats, under_penalty: float) -> np.ndarray:
    """Along the last axis, the constant that minimises the asymmetric squared loss."""
    level = values.mean(axis=-1, keepdims=True)
    for _ in range(20):
        level = np.average(values, axis=-1, weights=np.where(values > level, under_penalty, 1), keepdims=True)
    return np.asarray(level[..., 0])
