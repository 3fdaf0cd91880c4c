"""Finds the effect of each stage: the one that, once taken out, leaves air that behaves as it does with no water.

A site's next log concentration is predicted from its own past, its neighbours' past and present, the other
pollutants' past and the hour. A pass is decided before it is made, so whatever led to it is in the prediction, and
what is left over is the water's. The past and the neighbours may have been watered too, so the effects are taken out
of them as well, and effects and predictions are refitted in turn (Gauss-Newton).
"""

from collections.abc import Mapping, Sequence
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
_OUTLIER = 2.0  # in standard deviations; a larger surprise counts as that much
_AGREEMENT = 2.0  # likewise; within this, the data are taken to agree with an even effect
_RIDGE = 0.01

Spans = Sequence[tuple[int, int]]
"""Each is a mean over so many to so many buckets ago."""

# By buckets in an hour.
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


class _Surprises(NamedTuple):
    """A site's errors of prediction, and by how much each falls with each stage's effect, in units of their spread."""

    columns: Ints
    errors: Doubles
    slopes: Doubles


def fit_effects(panel: Panel, airs: Mapping[str, Air], stages: Ints) -> dict[str, "Watered"]:
    models = {name: Watered(panel, air, stages) for name, air in airs.items()}
    for number in range(_MOST_ROUNDS):
        # At first a large effect would itself pass for outliers.
        outlier = _OUTLIER if number else 3 * _OUTLIER
        moves = [
            own.improve([other for other in models.values() if other is not own], outlier) for own in models.values()
        ]
        if number and max(moves) < _SETTLED:
            break
    return models


class Watered:
    """One pollutant's `effects` by stage, and their summary, `fit`."""

    def __init__(self, panel: Panel, air: Air, stages: Ints) -> None:
        self._air, self._stages = air, np.take_along_axis(stages, air.latest, axis=1)
        self.effects, self.fit = np.zeros(stage_count(panel), np.float32), Fit(0, 0, np.inf)
        clock = panel.grid.wall_clock(starts_of(panel))
        self._days, self._hours = clock // DAY - clock[0] // DAY, clock % DAY // HOUR
        wet = air.usable & (stages >= FIRST_WET)
        rows = np.flatnonzero(wet.any(axis=1)).tolist()
        self._neighbours = {row: air.neighbours(row) for row in rows}
        self._trust = {row: np.ones(panel.length) for row in rows}
        self._shares = np.bincount(stages[wet & air.known], minlength=len(self.effects))[1:] / max(wet.sum(), 1)

    def unwatered(self, rows: int | Ints | slice = slice(None)) -> Floats:
        """As `Air.filled`, with the effects taken out."""
        return np.asarray(self._air.filled[rows] - self.effects[self._stages[rows]])

    def improve(self, others: Sequence["Watered"], outlier: float) -> float:
        """One round. Returns how far the estimate moved."""
        count, before = len(self.effects) - 1, self.fit.free
        # The identity is a faint pull towards 0, which settles stages that never occur.
        cautious, curvature, scores = np.eye(count), np.eye(count), np.zeros((self._days.max() + 1, count))
        for row in self._neighbours:
            if found := self._surprises(row, others):
                inside = np.abs(found.errors) <= outlier
                self._trust[row][found.columns] = trust = outlier / np.abs(found.errors).clip(outlier)
                cautious += (found.slopes.T * trust) @ found.slopes
                curvature += (found.slopes.T * inside) @ found.slopes
                np.add.at(scores, self._days[found.columns], found.slopes * (trust * found.errors)[:, None])
        # A step by the true curvature, which ignores outliers, can overshoot for ever.
        self.effects[1:] += np.linalg.solve(cautious, scores.sum(axis=0) - self.effects[1:])
        pull = curvature @ self.effects[1:]

        shapes = even_shapes(count + 1)[1:]
        free = np.linalg.solve(curvature, self._shares)
        even = shapes @ np.linalg.inv(shapes.T @ curvature @ shapes)[0]
        # Whole days over all sites are taken as independent, and nothing smaller.
        scores -= scores.mean(axis=0)
        error, leeway = np.linalg.norm(scores @ free), _AGREEMENT * np.linalg.norm(scores @ (even - free))
        best = np.clip(even @ pull, free @ pull - leeway, free @ pull + leeway)
        self.fit = Fit(float(best), float(free @ pull), float(error) if scores.any() else np.inf)
        return abs(self.fit.free - before)

    def _surprises(self, row: int, others: Sequence["Watered"]) -> _Surprises | None:
        air, near = self._air, self._neighbours[row]
        columns = np.flatnonzero(air.usable[row] & air.known[near].any(axis=0))
        if len(columns) < LEAST_BUCKETS:
            return None
        own, own_spans, near_spans = self._mean_of(np.array([row])), _OWN[air.hour], _NEAR[air.hour]
        # Each term has the air in column 0, and then its share in each stage.
        terms = _means(own, own_spans, columns) + _means(self._mean_of(near), near_spans, columns)
        if len(near) > _CLOSEST:
            terms += _means(self._mean_of(near[:_CLOSEST]), near_spans[:-1], columns)
        linear = np.column_stack([term[:, 0] for term in terms])
        contrasts = _contrasts(len(terms), len(own_spans))
        bends = linear @ contrasts
        bends = (bends - bends.std(axis=0)).clip(0)
        beside = [term for other in others for term in _means(other.unwatered(row), near_spans[1:], columns)]
        inputs = np.column_stack([linear, bends, *beside, np.eye(24)[self._hours[columns]]])

        spread = _spread(own[:, 0], air.hour, columns)
        weights = self._trust[row][columns] / spread**2
        weighted = inputs.T * (weights / weights.mean())
        inverse = np.linalg.inv(weighted @ inputs + _RIDGE * np.eye(inputs.shape[1]))
        fitted = inverse @ (weighted @ own[columns, 0])
        errors = (own[columns, 0] - inputs @ fitted) / spread

        straight, bent = np.split(fitted, [len(terms), len(terms) + bends.shape[1]])[:2]
        gains = (straight + ((bends > 0) * bent) @ contrasts.T).astype(np.float32)
        slopes = (own[columns] - np.einsum("tj,jtk->tk", gains, np.stack(terms)))[:, 2:]
        # What the inputs could explain as well, such as passes at the same hour of every day, is no evidence.
        slopes = (slopes - inputs @ (inverse @ (weighted @ slopes))) / spread[:, None]
        size = np.sqrt(np.mean(errors**2)) + 1e-6
        return _Surprises(columns, errors / size, slopes / size)

    def _mean_of(self, rows: Ints) -> Floats:
        """[steps, 1 + stages]: the unwatered air of those sites that are known, and the share of them in each stage."""
        known, width = self._air.known[rows], 1 + len(self.effects)
        cells = np.arange(known.shape[1]) * width + 1 + self._stages[rows]
        sums = np.bincount(cells[known], minlength=known.shape[1] * width).reshape(-1, width).astype(np.float32)
        sums[:, 0] = (self.unwatered(rows) * known).sum(axis=0)
        return np.asarray(sums / known.sum(axis=0, dtype=np.float32).clip(1)[:, None])[latest_of(known.any(axis=0))]


def _means(series: Floats, spans: Spans, columns: Ints) -> list[Floats]:
    longest = max(last for _, last in spans) + 1
    padded = np.concatenate([np.repeat(series[:1], longest, axis=0), series])
    sums, now = np.cumsum(padded, axis=0), columns + longest
    return [
        padded[now - first] if first == last else (sums[now - first] - sums[now - last - 1]) / (last + 1 - first)
        for first, last in spans
    ]


def _contrasts(terms: int, near: int) -> Floats:
    """[terms, contrasts]. The prediction may bend where one is unusually high or low: peaks fall faster than a line.

    They are the level; its rise over the bucket before, some hours before, the day before and the neighbours; and
    the neighbours' own rise. `near` is the neighbours' first term.
    """
    term = np.eye(terms, dtype=np.float32)
    rises = term[0] - term[[1, near - 2, near - 1, near + 1]]
    upward = np.vstack([term[0], rises, term[near] - term[near + 1]])
    return np.vstack([upward, -upward]).T


def _spread(series: Floats, hour: int, columns: Ints) -> Floats:
    """How restless the site has lately been, so that its calm hours count for more."""
    moves = np.abs(np.diff(series, prepend=series[0]))
    hours, day = _means(moves, [(1, 3 * hour), (1, 24 * hour)], columns)
    return np.asarray(hours + day + 0.5 * day.mean() + 1e-3)
