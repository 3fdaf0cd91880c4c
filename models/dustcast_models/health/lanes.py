"""Buckets in which part of a site's traffic went unreported."""

import numpy as np

from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.panel import Panel
from dustcast_models.health.past import highest_before, row_maximum

_RECENT_BUCKETS = 8


def partial_traffic(panel: Panel) -> Bools:
    """As wide as the `lanes` that the panel holds."""
    lanes, day = panel.values["lanes"], panel.grid.steps_per_day
    per_lane = panel.recent("traffic_count", lanes.shape[1]) / lanes.clip(1)
    partial = np.zeros(lanes.shape, dtype=bool)
    rows = _varying(lanes)
    partial[rows] = lanes[rows] < highest_before(lanes[rows], day)
    rows = _varying(per_lane)
    partial[rows] |= _cadence_broken(per_lane[rows], min(_RECENT_BUCKETS, day))
    return partial & (lanes > 0)


def _varying(values: Floats) -> Bools:
    return np.asarray((values < row_maximum(values)[:, None]).any(axis=1))


def _cadence_broken(per_lane: Floats, recent: int) -> Bools:
    """A lane that stops or resumes inside a bucket shows only as fewer readings than the steady rate."""
    usual = highest_before(per_lane, recent)
    broken: Bools = per_lane < np.minimum(0.95 * usual, usual - 1)
    rows, columns = np.nonzero(broken)
    earlier = columns[:, None] - np.arange(1, recent + 1)
    past = np.where(earlier >= 0, per_lane[rows[:, None], earlier.clip(0)], np.nan)
    # A radar that reports each vehicle has no steady rate: fewer readings there are lighter traffic.
    steady = past >= (0.98 * usual[rows, columns] - 1)[:, None]
    broken[rows, columns] = steady.sum(axis=1) >= 0.7 * (past > 0).sum(axis=1) - 0.4
    return broken
