"""Pearson screening: which channels move with the targets, and so are worth giving to a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dustcast_models.data.arrays import Floats

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Correlations:
    """Square tables by feature. Each pair is judged on the rows that have both; NaN if either never varies there."""

    r: pd.DataFrame
    p: pd.DataFrame
    pairs: pd.DataFrame

    @classmethod
    def measure(cls, values: Floats, features: Sequence[str]) -> Self:
        """`values` is [rows, features]. The two-sided p-values are by Fisher's z, and take rows to be independent."""
        table = pd.DataFrame(values, columns=list(features), dtype=np.float64)
        known = table.notna().astype(np.float64)
        r, pairs = table.corr(min_periods=4), (known.T @ known).astype(np.int64)
        z = r.abs().clip(upper=1 - 1e-12).map(math.atanh) * ((pairs - 3).clip(lower=0) / 2) ** 0.5
        return cls(r, z.map(math.erfc), pairs)

    def significant(self, targets: Sequence[str]) -> list[str]:
        """The other channels that are correlated with any of the targets."""
        passed = self.p.index[(self.p[list(targets)] <= SIGNIFICANCE).any(axis=1)]
        return list(dict.fromkeys(feature.partition(":")[0] for feature in passed if feature not in targets))
