"""Which channels a published model reads, and how they are scaled. Both are fixed by its training samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.samples import Samples

Fill = Callable[[Floats], Floats]
_DIRECTION_PARTS = {"east": np.sin, "north": np.cos}
# A value this many standard deviations out is a fault or a regime that was never learnt.
_FARTHEST = 30


def feature_names(channels: Sequence[str]) -> list[str]:
    """A direction becomes two features, since 359° lies beside 1°."""
    return [
        f"{name}{part}"
        for name in channels
        for part in ([f":{part}" for part in _DIRECTION_PARTS] if CHANNELS[name].averaging == "direction" else [""])
    ]


def feature_windows(panel: Panel, feature: str, origins: Origins, steps: int) -> Floats:
    name, _, part = feature.partition(":")
    windows = panel.windows(name, origins, steps)
    return _DIRECTION_PARTS[part](np.radians(windows)) if part else windows


def latest_values(samples: Samples, features: Sequence[str]) -> Floats:
    """[samples, features]: each feature in the origin's own bucket."""
    return samples.gather(lambda panel, at: np.hstack([feature_windows(panel, name, at, 1) for name in features]))


@dataclass(frozen=True)
class Inputs:
    """The spec's targets are the first features, whether or not they were measured."""

    features: tuple[str, ...]
    means: Floats
    spreads: Floats

    @classmethod
    def measure(cls, samples: Samples, fitted: Ints, targets: Sequence[str], covariates: Sequence[str]) -> Self:
        """Covariates that never vary in the `fitted` samples are left out."""
        features = feature_names([*targets, *covariates])
        values = np.ma.masked_invalid(latest_values(samples, features)[fitted].astype(np.float64))
        means, spreads = (np.ma.filled(moment, 0).astype(np.float32) for moment in (values.mean(0), values.std(0)))
        varies = spreads > 1e-6 * np.abs(means)
        kept = np.flatnonzero(varies | (np.arange(len(features)) < len(targets)))
        return cls(tuple(features[number] for number in kept), means[kept], np.where(varies, spreads, 1)[kept])

    def series(self, number: int, panel: Panel, origins: Origins, steps: int, fill: Fill) -> Floats:
        """[origins, steps]: one feature as z-scores. Where a window has no value at all, it is the training mean."""
        filled = fill(feature_windows(panel, self.features[number], origins, steps))
        return np.asarray(
            np.nan_to_num((filled - self.means[number]) / self.spreads[number]).clip(-_FARTHEST, _FARTHEST)
        )

    def windows(self, panel: Panel, origins: Origins, steps: int, fill: Fill) -> Floats:
        """[origins, steps, features]"""
        return np.stack([self.series(number, panel, origins, steps, fill) for number in range(len(self.features))], -1)

    def scaled(self, values: Floats) -> Floats:
        """[samples, targets, leads] as z-scores."""
        targets = values.shape[1]
        return (values - self.means[:targets, None]) / self.spreads[:targets, None]

    def unscaled(self, scores: Floats) -> Floats:
        targets = scores.shape[1]
        return scores * self.spreads[:targets, None] + self.means[:targets, None]


def thinned_lags(windows: Floats) -> Floats:
    """[origins, columns] for trees: every recent step of every feature, and ever fewer of the older ones."""
    ages = np.unique(np.geomspace(1, windows.shape[1], 14).round().astype(np.int64))
    return windows[:, -ages].reshape(len(windows), -1)
