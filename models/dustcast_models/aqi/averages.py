"""Averages over the hours up to each hour. Hours are the last axis, and NaN is a missing hour."""

import numpy as np
from numpy.typing import ArrayLike

from dustcast_models.data.arrays import Doubles


class Hours:
    """One pollutant's hourly means, of which only the `latest` need an index."""

    def __init__(self, values: ArrayLike, latest: int | None = None) -> None:
        self._values = np.asarray(values, dtype=np.float64)
        self._first = 0 if latest is None else self._values.shape[-1] - latest

    @property
    def now(self) -> Doubles:
        return self._values[..., self._first :]

    def windows(self, hours: int) -> Doubles:
        """[..., latest, hours], oldest first."""
        padded = np.pad(self._values, [(0, 0)] * (self._values.ndim - 1) + [(hours, 0)], constant_values=np.nan)
        return np.lib.stride_tricks.sliding_window_view(padded, hours, axis=-1)[..., self._first + 1 :, :]

    def mean(self, hours: int, needed: int) -> Doubles:
        return mean_of_known(self.windows(hours), needed)


def mean_of_known(values: Doubles, needed: ArrayLike = 1) -> Doubles:
    count = (~np.isnan(values)).sum(axis=-1)
    return np.where(count >= np.maximum(needed, 1), np.nansum(values, axis=-1) / np.maximum(count, 1), np.nan)
