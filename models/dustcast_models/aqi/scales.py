"""Breakpoint tables, and the ways in which standards round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dustcast_models.data.arrays import Bools, Doubles

Rounding = Callable[[Doubles], Doubles]


def half_up(values: Doubles) -> Doubles:
    return np.floor(values + 0.5)


@dataclass(frozen=True)
class Scale:
    """Bands of concentration and of index, each given by its top.

    With `gap` 1, a band starts one last digit above the top of the band before; with 0 they share a knot.
    """

    tops: Sequence[float]
    indices: Sequence[int]
    digits: int
    gap: int
    round_level: Rounding
    round_index: Rounding
    open_ended: bool = False

    def rounded(self, concentrations: Doubles) -> Doubles:
        """In units of the last digit, so that halves are exact. 35.4 must survive having been a float32."""
        return self.round_level(np.round(np.maximum(concentrations, 0) * 10**self.digits, 3))

    def exceeded(self, concentrations: Doubles) -> Bools:
        return np.asarray(self.rounded(concentrations) > round(self.tops[-1] * 10**self.digits))

    def __call__(self, concentrations: Doubles) -> Doubles:
        tops, indices = np.round(np.multiply(self.tops, 10**self.digits)), np.asarray(self.indices)
        bottoms, lowest = np.append(0, tops[:-1] + self.gap), np.append(0, indices[:-1] + self.gap)
        level = self.rounded(concentrations)
        if not self.open_ended:
            level = np.minimum(level, tops[-1])
        band = np.searchsorted(tops[:-1], level)
        rise = (indices - lowest)[band] * (level - bottoms[band]) / (tops - bottoms)[band]
        return self.round_index(lowest[band] + rise)
