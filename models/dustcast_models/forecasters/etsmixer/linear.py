"""The linear head: a robust ridge regression for each target and lead, shrunk to what holds in most places."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.forecasters.etsmixer.covariates import SUMMARIES
from dustcast_models.forecasters.etsmixer.inputs import CLOCK, COMING, LEVELS, Inputs
from dustcast_models.forecasters.simple import pattern_weights
from dustcast_models.modelling.target_summary import along_cycle

# Errors beyond this count by their size and not its square, so the fit is close to the median.
_HUBER = 0.2
_ITERATIONS = 8
# Multiples of the penalty: the main terms are the best known, and covariates the easiest to over-fit.
_MAIN, _MAIN_SHRINKAGE, _COVARIATE_SHRINKAGE = ("last", "usual", "shape", "shape_now"), 0.3, 4.0
# However long the history, no one covariate may be leant on so hard that losing it hurts.
_COVARIATE_FLOOR = 0.004
# Wind and rain clean the air; high pressure and clear nights trap dust; a falling barometer draws dirty air in.
_PHYSICS = {
    ("wind_speed", "level"): -0.03,
    ("wind_speed", "latest"): -0.04,
    ("wind_speed", "change"): -0.03,
    ("rainfall", "latest"): -0.04,
    ("rainfall", "quarter"): -0.04,
    ("pressure", "level"): 0.06,
    ("pressure", "trend"): -0.04,
    ("temperature", "range"): 0.04,
}
_LEVEL_REVERSION = -0.08
_SHAPE_WEATHER = (("temperature", "range"), ("humidity", "level"), ("humidity", "range"), ("wind_speed", "level"))
# Their value a cycle before the time that is forecast stands in for a forecast of them.
_ECHOED = ("temperature", "humidity", "wind_speed", "radiation", "volume")
_LAST, _USUAL, _SWING = (LEVELS.index(name) for name in ("last", "usual", "swing"))
_OWN = (*LEVELS, "constant", *["clock"] * CLOCK, *["by_clock"] * 4, "by_swing")


@dataclass(frozen=True)
class LinearHead:
    """Weights are [targets, terms, knots]: first the terms that all knots share, then those that differ by knot."""

    targets: tuple[str, ...]
    series: tuple[str, ...]
    knots: Floats
    cycle: int

    def predict(self, weights: Floats, inputs: Inputs) -> Floats:
        """The median level, as [origins, targets, knots]."""
        levels = []
        for target, own in enumerate(weights):
            shared, by_knot = self._terms(inputs, target)
            levels.append(shared @ own[: shared.shape[1]] + np.einsum("ock,ck->ok", by_knot, own[shared.shape[1] :]))
        return np.stack(levels, axis=1)

    def fit(
        self, inputs: Inputs, truth: Floats, importance: Floats, subsets: Sequence[Bools], penalty: float
    ) -> Floats:
        """One set of weights for each subset of the samples.

        `truth` is levels as [origins, targets, knots], NaN where unknown; `importance` is [origins, targets].
        """
        fitted = []
        for target in range(len(self.targets)):
            shared, by_knot = self._terms(inputs, target)
            design = np.concatenate([shared, by_knot.reshape(len(shared), -1)], axis=1)
            knots, first = len(self.knots), shared.shape[1]
            columns = np.array([[*range(first), *range(first + knot, design.shape[1], knots)] for knot in range(knots)])
            prior, ridge = self._prior(target, first, columns.shape[1]), self._ridge(first, columns.shape[1], penalty)
            kept = (subset & (importance[:, target] > 0) for subset in subsets)
            fitted.append(
                [
                    _huber(design[rows], truth[rows, target], importance[rows, target], columns, prior, ridge)
                    for rows in kept
                ]
            )
        return np.array(fitted, dtype=np.float32).transpose(1, 0, 3, 2).copy()

    def _terms(self, inputs: Inputs, target: int) -> tuple[Floats, Floats]:
        levels, clock, coming = inputs.past.levels[:, target], inputs.past.clock, inputs.past.coming[:, target]
        last, usual, daily = levels[:, [_LAST]], levels[:, [_USUAL]], clock[:, ::2]
        own = [levels, np.ones_like(last), clock, 2 * last * daily, 2 * usual * daily, last * levels[:, [_SWING]]]
        summaries = inputs.summaries.reshape(len(last), -1)
        # The weather of the day sets how long a departure lasts, and how strong the daily shape is.
        lasting = 3 * last * inputs.summaries[..., :2].reshape(len(last), -1)
        strength = np.concatenate([usual, 3 * summaries[:, self._shape_weather]], axis=1)
        echoed = inputs.series[:, [self.series.index(name) for name in _ECHOED if name in self.series]]
        yesterday = 0.3 * echoed @ along_cycle(self.cycle, tuple(self.knots))
        by_knot = np.concatenate([coming, strength[..., None] * coming[:, :1], yesterday], axis=1)
        return np.concatenate([*own, summaries, lasting], axis=1), by_knot

    @cached_property
    def _shape_weather(self) -> list[int]:
        return [self._place(name, summary) for name, summary in _SHAPE_WEATHER if name in self.series]

    def _place(self, name: str, summary: str) -> int:
        return self.series.index(name) * len(SUMMARIES) + SUMMARIES.index(summary)

    def _prior(self, target: int, shared: int, size: int) -> Floats:
        prior = np.zeros((len(self.knots), size), dtype=np.float32)
        for name, weights in pattern_weights(self.knots, self.cycle).items():
            prior[:, _OWN.index(name) if name in _OWN else shared + COMING.index(name)] = weights
        if self.cycle == 24:
            # The shape is weaker at weekends, and stronger on a day that is dirtier than usual.
            prior[:, shared + COMING.index("weekend_shape")] = -0.25
            prior[:, shared + len(COMING)] = -0.2
            for (name, summary), weight in {**_PHYSICS, (self.targets[target], "level"): _LEVEL_REVERSION}.items():
                if name in self.series:
                    prior[:, len(_OWN) + self._place(name, summary)] = weight * -np.expm1(-self.knots / 3)
        return prior

    def _ridge(self, shared: int, size: int, penalty: float) -> np.ndarray:
        ridge = np.full(size, penalty)
        ridge[len(_OWN) : shared] = ridge[shared + len(COMING) + 1 :] = (
            penalty * _COVARIATE_SHRINKAGE + _COVARIATE_FLOOR
        )
        ridge[[_OWN.index(name) if name in _OWN else shared + COMING.index(name) for name in _MAIN]] *= _MAIN_SHRINKAGE
        return ridge


def _huber(
    design: Floats, truth: Floats, importance: Floats, columns: np.ndarray, prior: Floats, ridge: np.ndarray
) -> np.ndarray:
    """[knots, terms]. Each knot reads its own `columns` of the design, so one Gram matrix serves them all."""
    weighted = design.T * (importance / max(importance.sum(), 1e-9))
    gram = (weighted @ design)[columns[:, :, None], columns[:, None, :]]
    # Only errors inside the Huber range add curvature, so a Newton step may be somewhat longer than for squares.
    inverse = np.linalg.inv(0.7 * gram + np.diag(ridge))
    knots = np.arange(len(columns))[:, None]
    weights, placed = prior.astype(np.float64), np.zeros((len(columns), design.shape[1]), dtype=np.float32)
    for _ in range(_ITERATIONS):
        placed[knots, columns] = weights
        pull = weighted @ np.nan_to_num(np.clip(truth - design @ placed.T, -_HUBER, _HUBER))
        weights += np.einsum("kij,kj->ki", inverse, pull.T[knots, columns] - ridge * (weights - prior))
    return weights
