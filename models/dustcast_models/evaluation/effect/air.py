"""One pollutant over a network, in logs, as the estimate reads it."""

from functools import cached_property

import numpy as np

from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.data.panel import Panel
from dustcast_models.evaluation.effect.stages import HOUR

NEIGHBOURS = 12
_STALE_HOURS = 2
_LARGEST_MOVE = 0.5
_SPIKE = np.log(3)


def logs_of(values: Floats) -> Floats:
    """Leaves out repeats, since a monitor that holds its value cannot show what a pass did.

    Also lone spikes and dips, which would teach the prediction that every peak falls at once.
    """
    fresh = (values > 0) & (np.diff(values, axis=1, prepend=np.nan) != 0)
    logs = np.log(np.where(fresh, values, np.nan), dtype=np.float32)
    for own, columns in zip(logs, map(np.flatnonzero, fresh), strict=True):
        moves = np.diff(own[columns])
        jumps = np.sign(moves) * (np.abs(moves) > _SPIKE)
        own[columns[1:-1][jumps[:-1] * jumps[1:] < 0]] = np.nan
    return logs


def latest_of(present: Bools) -> Ints:
    """For each column, the latest one up to it that is present, or else the first."""
    return np.maximum.accumulate(np.where(present, np.arange(present.shape[-1]), 0), axis=-1)


class Air:
    """`filled` is the value in the column `latest`, less the site's mean. It is `known` while it is recent."""

    def __init__(self, panel: Panel, logs: Floats) -> None:
        self.logs, self.hour = logs, HOUR // panel.grid.step_seconds
        measured = ~np.isnan(logs)
        self.latest = latest_of(measured)
        self.means = (np.nansum(logs, axis=1) / measured.sum(axis=1).clip(1)).astype(np.float32)[:, None]
        carried = np.take_along_axis(logs, self.latest, axis=1)
        self.filled = np.nan_to_num(carried - self.means)
        hours_old = np.where(np.isnan(carried), np.inf, (np.arange(panel.length) - self.latest) / self.hour)
        self.known = hours_old < _STALE_HOURS
        self.usable = measured & np.pad(hours_old < 1, ((0, 0), (1, 0)))[:, :-1]
        """Buckets that can be predicted, from a value of the hour before."""

    def neighbours(self, row: int) -> Ints:
        """The sites whose hourly moves are most like this one's, the likest first. So none needs a position."""
        likeness = self._moves @ self._moves[row]
        likeness[~self.known.any(axis=1)] = likeness[row] = -np.inf
        return np.argsort(-likeness)[: min(NEIGHBOURS, np.isfinite(likeness).sum())]

    @cached_property
    def _moves(self) -> Floats:
        moves = np.diff(self.filled[:, :: self.hour], axis=1).clip(-_LARGEST_MOVE, _LARGEST_MOVE)
        return np.asarray(moves / (np.linalg.norm(moves, axis=1, keepdims=True) + 1e-6))
