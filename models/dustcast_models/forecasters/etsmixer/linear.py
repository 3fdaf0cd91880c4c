"""The linear head: a robust ridge regression for each target and lead, shrunk to what holds in most places."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.forecasters.etsmixer.air_around import AROUND
from dustcast_models.forecasters.etsmixer.covariates import SUMMARIES
from dustcast_models.forecasters.etsmixer.inputs import CLOCK, COMING, LEVELS, Inputs
from dustcast_models.forecasters.etsmixer.regression import Regression, combine
from dustcast_models.forecasters.etsmixer.weather_ahead import AHEAD
from dustcast_models.forecasters.simple import pattern_weights
from dustcast_models.modelling.target_summary import along_cycle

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
# By how much a gap to the neighbours closes, and what the wind brings from upwind, within a few hours.
_MIXING = {
    "nearest day": 0.12,
    "nearest hour": 0.08,
    "nearest level": 0.04,
    "region day": 0.12,
    "region level": 0.05,
    "region hours": 0.05,
    "region_upwind day": 0.06,
    "region_upwind hours": 0.06,
    "region_upwind level": 0.05,
}
# Wind and rain that are to come clean the air within ten hours, and the more so the dirtier it is.
_WASHING = ("speed until", "rain until", "north until", "east until")
_WEATHER = (*AHEAD, *(f"{name} if dirty" for name in _WASHING))
_CLEANING = {
    "speed until": -0.25,
    "speed at": -0.15,
    "speed after": -0.08,
    "speed day": 0.1,
    "speed until if dirty": -0.3,
    "rain until": -0.12,
    "rain at": -0.05,
}
_OUTSIDE_SHRINKAGE, _OUTSIDE_FLOOR = 0.4, 0.001
OUTSIDE_TERMS = len(AROUND) + len(_WEATHER)
TIERS = 3


class Penalty(NamedTuple):
    """The pull of the priors on one tier's terms, and the share of the samples that have those terms."""

    strength: float
    share: float


@dataclass(frozen=True)
class LinearHead:
    """Weights are [targets, TIERS, terms, knots].

    The first tier reads the site alone, the second its neighbours too, and the third the weather forecast as well. An
    origin is served by the highest tier that it has inputs for, so a late forecast costs only what it would have added.
    """

    targets: tuple[str, ...]
    series: tuple[str, ...]
    knots: Floats
    cycle: int

    def predict(self, weights: Floats, inputs: Inputs) -> Floats:
        """The median level, as [origins, targets, knots]."""
        levels = np.empty((len(inputs.series), len(self.targets), len(self.knots)), dtype=np.float32)
        for target, by_tier in enumerate(weights):
            tiers = np.where(inputs.has_weather, 2, inputs.has_neighbours[:, target])
            blocks = self._blocks(inputs, target, tiers.max(initial=0))
            for tier in np.unique(tiers):
                levels[tiers == tier, target] = combine(blocks[: tier + 2], by_tier[tier].T.copy()).T[tiers == tier]
        return levels

    def fit(
        self, inputs: Inputs, truth: Floats, importance: Floats, subsets: Sequence[Bools], penalties: Sequence[Penalty]
    ) -> Floats:
        """One set of weights for each subset of the samples. There is a penalty for each tier.

        `truth` is levels as [origins, targets, knots], NaN where unknown; `importance` is [origins, targets].
        """
        taught = [tier for tier, penalty in enumerate(penalties) if penalty.share]
        fitted: list[Floats] = []
        for target in range(len(self.targets)):
            blocks = self._blocks(inputs, target, taught[-1])
            sizes = blocks[0].shape[-1], blocks[0].shape[-1] + blocks[1].shape[-1]
            prior, ridge = self._prior(target, *sizes), self._ridge(*sizes, penalties)
            for subset in subsets:
                rows = np.flatnonzero(subset & (importance[:, target] > 0))
                kept = [block.take(rows, axis=-2) for block in blocks]
                regression = Regression(kept, truth[rows, target].T, importance[rows, target])
                for tier in range(TIERS):
                    # A tier with no samples of its own adds its priors to the one below.
                    fitted.append(regression.solve(tier + 2, prior, ridge) if tier in taught else fitted[-1])
        shape = len(self.targets), len(subsets), TIERS, len(self.knots), -1
        return np.array(fitted).reshape(shape).transpose(1, 0, 2, 4, 3).copy()

    def _blocks(self, inputs: Inputs, target: int, tier: int) -> list[Floats]:
        """The two blocks of the site's own terms, and one more for each tier above the first."""
        blocks = [*self._own_terms(inputs, target), inputs.around[:, target]]
        if tier == 2:
            levels = inputs.past.levels[:, target, :, None]
            dirty = inputs.ahead[:, [AHEAD.index(name) for name in _WASHING]] * (
                levels[:, [_LAST]] - levels[:, [_USUAL]]
            )
            blocks.append(np.concatenate([inputs.ahead, dirty], axis=1))
        return [block if block.ndim == 2 else block.transpose(2, 0, 1).copy() for block in blocks[: tier + 2]]

    def _own_terms(self, inputs: Inputs, target: int) -> tuple[Floats, Floats]:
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
        prior = np.zeros((len(self.knots), size + OUTSIDE_TERMS), dtype=np.float32)
        for name, weights in pattern_weights(self.knots, self.cycle).items():
            prior[:, _OWN.index(name) if name in _OWN else shared + COMING.index(name)] = weights
        if self.cycle == 24:
            # The shape is weaker at weekends, and stronger on a day that is dirtier than usual.
            prior[:, shared + COMING.index("weekend_shape")] = -0.25
            prior[:, shared + len(COMING)] = -0.2
            for (name, summary), weight in {**_PHYSICS, (self.targets[target], "level"): _LEVEL_REVERSION}.items():
                if name in self.series:
                    prior[:, len(_OWN) + self._place(name, summary)] = weight * -np.expm1(-self.knots / 3)
            for name, weight in _MIXING.items():
                prior[:, size + AROUND.index(name)] = weight * -np.expm1(-self.knots / 2) * np.exp(-self.knots / 48)
            for name, weight in _CLEANING.items():
                prior[:, size + len(AROUND) + _WEATHER.index(name)] = weight * np.minimum(self.knots / 10, 1) ** 1.5
        return prior

    def _ridge(self, shared: int, size: int, penalties: Sequence[Penalty]) -> Floats:
        own, *others = penalties
        ridge = np.full(size, own.strength, dtype=np.float32)
        ridge[len(_OWN) : shared] = ridge[shared + len(COMING) + 1 :] = (
            own.strength * _COVARIATE_SHRINKAGE + _COVARIATE_FLOOR
        )
        ridge[[_OWN.index(name) if name in _OWN else shared + COMING.index(name) for name in _MAIN]] *= _MAIN_SHRINKAGE
        outside = [(share or 1) * (strength * _OUTSIDE_SHRINKAGE + _OUTSIDE_FLOOR) for strength, share in others]
        return np.concatenate([ridge, np.repeat(outside, [len(AROUND), len(_WEATHER)])], dtype=np.float32)
