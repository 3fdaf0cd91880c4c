"""Finds the effect of each stage: the one that, once taken out, leaves air that behaves as it does with no water.

A site's next log concentration is predicted from its own past, its neighbours' past and present, and the rhythm of the
day. A pass is decided before it is made, so whatever led to it is in the prediction, and what is left over is the
water's. The past and the neighbours may have been watered too, so the effects are taken out of them as well, and
effects and predictions are refitted in turn (Gauss-Newton).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.evaluation.effect.air import Air, latest_of
from dustcast_models.evaluation.effect.stages import FIRST_WET, HOUR, Doubles, even_shapes, stage_count, starts_of

LEAST_BUCKETS = 150
"""A site with fewer usable buckets is not fitted."""

_MOST_ROUNDS = 8
_SETTLED = 0.003
_CLOSEST = 3
_OUTLIER = 1.5  # in standard deviations; a larger surprise counts as that much
_AGREEMENT = 2.0  # likewise; within this, the data are taken to agree with an even effect
_RIDGE = 0.01
_RHYTHM_DAYS = 10

Spans = Sequence[tuple[int, int]]
"""Each is a mean over so many to so many buckets ago."""

# By the buckets in an hour.
_OWN: dict[int, Spans] = {
    1: [(1, 1), (2, 2), (3, 3), (4, 4), (5, 6), (7, 12), (13, 24)],
    4: [(1, 1), (2, 2), (3, 4), (5, 6), (7, 8), (9, 12), (13, 24), (25, 96)],
}
_NEAR: dict[int, Spans] = {
    1: [(0, 0), (1, 1), (2, 2), (3, 6), (7, 24)],
    4: [(0, 0), (1, 1), (2, 4), (5, 12), (13, 96)],
}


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
        self._days, self._hours = clock // DAY - clock[0] // DAY, clock % DAY // HOUR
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
            curvature += freedom * (slopes.T * (trust == 1)) @ slopes
            cautious += (slopes.T * trust) @ slopes
            np.add.at(scores, self._days[columns], slopes * (trust * errors)[:, None])
        return _Evidence(scores, curvature, cautious)

    def _surprises(self, row: int, near: Ints, columns: Ints, trust: Doubles) -> tuple[Doubles, Doubles, float]:
        """A site's errors of prediction, and how each falls with each stage's effect, both in units of their spread.

        Last is the share of the errors' freedom that fitting the prediction has left.
        """
        own, hour = self._mean_of(np.array([row])), self._air.hour
        around = self._mean_of(near)
        terms = _means(own, _OWN[hour], columns) + _means(around, _NEAR[hour], columns)
        for series in (own, around):
            terms += _means(_rhythm(series, hour), _NEAR[hour][:-1], columns)
        if len(near) > _CLOSEST:
            terms += _means(self._mean_of(near[:_CLOSEST]), _NEAR[hour][:-1], columns)
        terms += [_above(terms[0], share) for share in (0.25, 0.75)]
        inputs = np.column_stack([*(term[:, 0] for term in terms), np.eye(24)[self._hours[columns]]])

        spread = _spread(own[:, 0], hour, columns)
        weights = trust / spread**2
        weighted = inputs.T * (weights / weights.mean())
        inverse = np.linalg.inv(weighted @ inputs + _RIDGE * np.eye(inputs.shape[1]))
        gains = inverse @ (weighted @ own[columns, 0])
        errors = (own[columns, 0] - inputs @ gains) / spread

        slopes = (own[columns] - np.tensordot(gains[: len(terms)].astype(np.float32), np.stack(terms), 1))[:, 2:]
        # What the inputs could explain as well, such as passes at the same hour of every day, is no evidence.
        slopes = (slopes - inputs @ (inverse @ (weighted @ slopes))) / spread[:, None]
        size = np.sqrt(np.mean(errors**2)) + 1e-6
        return errors / size, slopes / size, 1 - inputs.shape[1] / len(columns)

    def _mean_of(self, rows: Ints) -> Floats:
        """[steps, 1 + stages]: the unwatered air of those sites that are known, and the share of them in each stage."""
        known, stages, width = self._air.known[rows], self._stages[rows], 1 + len(self.effects)
        cells = np.arange(known.shape[1]) * width + 1 + stages
        sums = np.bincount(cells[known], minlength=known.shape[1] * width).reshape(-1, width).astype(np.float32)
        sums[:, 0] = ((self._air.filled[rows] - self.effects[stages]) * known).sum(axis=0)
        counts = known.sum(axis=0, dtype=np.float32)
        return np.asarray(sums / counts.clip(1)[:, None])[latest_of(counts > 0)]


def _means(series: Floats, spans: Spans, columns: Ints) -> list[Floats]:
    longest = max(last for _, last in spans) + 1
    padded = np.concatenate([np.repeat(series[:1], longest, axis=0), series])
    sums, now = np.cumsum(padded, axis=0), columns + longest
    return [
        padded[now - first] if first == last else (sums[now - first] - sums[now - last - 1]) / (last + 1 - first)
        for first, last in spans
    ]


def _rhythm(series: Floats, hour: int) -> Floats:
    """The mean at the same time of day on the days before. Unlike the hours' own terms, it follows the season."""
    days = np.pad(series, ((0, -len(series) % (24 * hour)), (0, 0))).reshape(-1, 24 * hour, series.shape[1])
    sums, number = np.cumsum(days, axis=0) - days, np.arange(len(days))
    first = (number - _RHYTHM_DAYS).clip(0)
    means = (sums - sums[first]) / (number - first).clip(1).astype(np.float32)[:, None, None]
    return np.asarray(means.reshape(-1, series.shape[1])[: len(series)])


def _above(term: Floats, share: float) -> Floats:
    """By how much a term is over that quantile of its own, which lets the prediction bend there."""
    raised = term.copy()
    raised[:, 0] -= np.quantile(term[:, 0], share)
    return np.asarray(raised * (raised[:, :1] > 0))


def _spread(series: Floats, hour: int, columns: Ints) -> Floats:
    """How restless the site has lately been, so that its calm hours count for more."""
    moves = np.abs(np.diff(series, prepend=series[0]))
    hours, day = _means(moves, [(1, 3 * hour), (1, 24 * hour)], columns)
    return np.asarray(hours + day + 0.5 * day.mean() + 1e-3)
