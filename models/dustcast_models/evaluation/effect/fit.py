"""Finds the effect of each stage: the one that, once taken out, leaves air that behaves as it does with no water.

A site's next log concentration is predicted from its own past, its neighbours' past and present, and the rhythm of the
day. A pass is decided before it is made, so whatever led to it is in the prediction, and what is left over is the
water's. The past and the neighbours may have been watered too, so the effects are taken out of them as well, and
effects and predictions are refitted in turn (Gauss-Newton).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dustcast_models.data.arrays import Doubles, Floats, Ints
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.evaluation.effect.air import Air, latest_of
from dustcast_models.evaluation.effect.stages import DRY, FIRST_WET, HOUR, even_shapes, stage_count, starts_of

LEAST_BUCKETS = 150
"""A site with fewer usable buckets is not fitted."""

_MOST_ROUNDS = 8
_SETTLED = 0.003
_CLOSEST = 3
_OUTLIER = 1.5  # in standard deviations; a larger surprise counts as that much
_AGREEMENT = 2.0  # likewise; within this, the data are taken to agree with an even effect
_RIDGE = 0.01
_RHYTHM_DAYS = 10

Lags = Sequence[int]
"""Each but the last begins a mean over earlier buckets: from so many buckets ago, up to the next of them."""

# By the buckets in an hour.
_OWN: dict[int, Lags] = {1: (1, 2, 3, 4, 5, 7, 13, 25), 4: (1, 2, 3, 5, 7, 9, 13, 25, 97)}
_NEAR: dict[int, Lags] = {1: (0, 1, 2, 3, 7, 25), 4: (0, 1, 2, 5, 13, 97)}
_BENDS = (0.25, 0.75)  # the quantiles of the latest value at which the prediction can bend


class Fit(NamedTuple):
    """The mean effect over wet buckets, in logs.

    `free` assumes nothing of the effect's shape, and `error` is its standard error. `best` leans on the sharper
    estimate of an even effect, as far as the two agree.
    """

    best: float
    free: float
    error: float


class _Evidence(NamedTuple):
    """On every stage's effect but `DRY`'s: how each day would move them, and how firmly the data hold them.

    `cautious` also counts the outliers, in part. A step by `curvature` can overshoot for ever.
    """

    scores: Doubles
    curvature: Doubles
    cautious: Doubles


def fit_effects(panel: Panel, air: Air, stages: Ints) -> tuple[Fit, Floats]:
    """The summary, and the effect of each stage."""
    model, wet = _Model(panel, air, stages), air.usable & (stages >= FIRST_WET)
    shares = np.bincount(stages[wet], minlength=len(model.effects))[1:] / max(wet.sum(), 1)
    for number in range(_MOST_ROUNDS):
        # At first a large effect would itself pass for outliers.
        evidence = model.evidence(_OUTLIER if number else 4 * _OUTLIER)
        step = np.linalg.solve(evidence.cautious, evidence.scores.sum(axis=0) - model.effects[1:])
        model.effects[1:] += step
        if number and abs(shares @ step) < _SETTLED:
            break
    return _summary(model.effects[1:], shares, evidence), model.effects


def _summary(effects: Floats, shares: Doubles, evidence: _Evidence) -> Fit:
    shapes, curvature = even_shapes(len(effects) + 1)[1:], evidence.curvature
    to_free = np.linalg.solve(curvature, shares)
    to_even = shapes @ np.linalg.inv(shapes.T @ curvature @ shapes)[0]
    free, even = shares @ effects, to_even @ curvature @ effects
    # Whole days over all sites are taken as independent, and nothing smaller.
    days = evidence.scores - evidence.scores.mean(axis=0)
    error, leeway = np.linalg.norm(days @ to_free), _AGREEMENT * np.linalg.norm(days @ (to_even - to_free))
    lean = 1 if abs(even - free) <= leeway else (leeway / (even - free)) ** 2
    return Fit(float(free + lean * (even - free)), float(free), float(error) or np.inf)


class _Model:
    def __init__(self, panel: Panel, air: Air, stages: Ints) -> None:
        self.effects = np.zeros(stage_count(panel), np.float32)
        self._air, self._stages = air, np.take_along_axis(stages, air.latest, axis=1)
        clock = panel.grid.wall_clock(starts_of(panel))
        self._days, self._hours = clock // DAY - clock[0] // DAY, np.eye(24, dtype=bool)[:, clock % DAY // HOUR]
        self._sites = {}
        for row in np.flatnonzero((air.usable & (stages >= FIRST_WET)).any(axis=1)).tolist():
            near = air.neighbours(row)
            if len(columns := np.flatnonzero(air.usable[row] & air.known[near].any(axis=0))) >= LEAST_BUCKETS:
                self._sites[row] = near, columns, np.ones(len(columns))

    def evidence(self, outlier: float) -> _Evidence:
        count = len(self.effects) - 1
        # The identity is a faint pull towards 0, which settles stages that never occur.
        scores, curvature, cautious = np.zeros((self._days.max() + 1, count)), np.eye(count), np.eye(count)
        for row, (near, columns, trust) in self._sites.items():
            errors, slopes, freedom = self._surprises(row, near, columns, trust)
            trust[:] = outlier / np.abs(errors).clip(outlier)
            curvature += freedom * (slopes * (trust == 1)) @ slopes.T
            cautious += (slopes * trust) @ slopes.T
            days, firsts = np.unique(self._days[columns], return_index=True)
            scores[days] += np.add.reduceat(slopes * (trust * errors), firsts, axis=1).T
        return _Evidence(scores, curvature, cautious)

    def _surprises(self, row: int, near: Ints, columns: Ints, trust: Doubles) -> tuple[Doubles, Doubles, float]:
        """A site's errors of prediction, and how each falls with each stage's effect, both in units of their spread.

        Last is the share of the errors' freedom that fitting the prediction has left.
        """
        own, around, hour = self._mean_of(np.array([row])), self._mean_of(near), self._air.hour
        slower = [_rhythm(own, hour), _rhythm(around, hour)]
        slower += [self._mean_of(near[:_CLOSEST])] if len(near) > _CLOSEST else []
        sources = [(own, _OWN[hour]), (around, _NEAR[hour]), *((series, _NEAR[hour][:-1]) for series in slower)]
        terms = np.concatenate([_means(series[0], lags) for series, lags in sources]).take(columns, axis=1)
        bends = (terms[0] - np.quantile(terms[0], _BENDS)[:, None]).clip(0)
        inputs = np.concatenate([terms, bends, self._hours.take(columns, axis=1)])

        spread = _spread(own[0], hour, columns)
        weights = trust / spread**2
        weighted = inputs * (weights / weights.mean())
        inverse = np.linalg.inv(weighted @ inputs.T + _RIDGE * np.eye(len(inputs)))
        gains = inverse @ (weighted @ own[0, columns])
        errors = (own[0, columns] - gains @ inputs) / spread

        left, shares = gains.astype(np.float32), own[1:].copy()
        for series, lags in sources:
            _take_means(shares, series[1:], lags, left[: len(lags) - 1])
            left = left[len(lags) - 1 :]
        bending = left[: len(_BENDS)] @ (bends > 0)
        slopes = shares.take(columns, axis=1) - bending * own[1:].take(columns - 1, axis=1)
        # What the inputs could explain as well, such as passes at the same hour of every day, is no evidence.
        slopes = slopes - slopes @ weighted.T @ inverse @ inputs
        size = np.sqrt(np.mean(errors**2)) + 1e-6
        return errors / size, slopes / (spread * size), 1 - len(inputs) / len(columns)

    def _mean_of(self, rows: Ints) -> Floats:
        """[stages, steps]: the share of those sites that are known in each stage. In `DRY`'s place, their dry air."""
        known, stages = self._air.known[rows], self._stages[rows]
        counts, steps = known.sum(axis=0, dtype=np.float32), known.shape[1]
        sums = np.bincount((stages * steps + np.arange(steps))[known], minlength=len(self.effects) * steps)
        means = sums.astype(np.float32).reshape(-1, steps)
        means[DRY] = ((self._air.filled[rows] - self.effects[stages]) * known).sum(axis=0)
        means /= counts.clip(1)
        return means if counts.all() else means.take(latest_of(counts > 0), axis=1)


def _running_sums(series: Floats, longest: int) -> Floats:
    """Along the last axis, after `longest` more steps at its start that repeat the first."""
    padded = np.concatenate([np.repeat(series[..., :1], longest, axis=-1), series], axis=-1)
    return np.cumsum(padded, axis=-1, out=padded)


def _means(series: Floats, lags: Lags) -> Doubles:
    """[lags - 1, steps]"""
    sums = _running_sums(series.astype(np.float64), lags[-1])
    shifted = np.array([sums[lags[-1] - lag : len(sums) - lag] for lag in lags])
    return np.asarray((shifted[:-1] - shifted[1:]) / np.diff(lags)[:, None])


def _take_means(total: Floats, series: Floats, lags: Lags, gains: Floats) -> None:
    """Subtracts each row's `_means` times the gains, without making them."""
    sums = _running_sums(series, lags[-1])
    for lag, gain in zip(lags, np.diff([0, *(gains / np.diff(lags)), 0]).tolist(), strict=True):
        total -= gain * sums[:, lags[-1] - lag : sums.shape[1] - lag]


def _rhythm(series: Floats, hour: int) -> Floats:
    """The mean at the same time of day on the days before. Unlike the hours' own terms, it follows the season."""
    day, steps, sums = 24 * hour, series.shape[1], np.zeros_like(series)
    for lag in range(day, min(_RHYTHM_DAYS * day + 1, steps), day):
        sums[:, lag:] += series[:, :-lag]
    return np.asarray(sums / (np.arange(steps) // day).clip(1, _RHYTHM_DAYS).astype(np.float32))


def _spread(series: Floats, hour: int, columns: Ints) -> Doubles:
    """How restless the site has lately been, so that its calm hours count for more."""
    moves = np.abs(np.diff(series, prepend=series[0]))
    hours, day = (_means(moves, (1, 1 + count * hour))[0, columns] for count in (3, 24))
    return np.asarray(hours + day + 0.5 * day.mean() + 1e-3)
