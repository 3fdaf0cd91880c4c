"""How each bucket stands to the latest pass. Every stage gets its own effect, so that no shape is assumed."""

from collections.abc import Sequence

import numpy as np

from dustcast_models.data.arrays import Bools, Doubles, Ints
from dustcast_models.data.panel import Panel

HOUR = 3600
WET_SECONDS = 3 * HOUR
REACH_SECONDS = 6 * HOUR
"""A pass is taken to have no effect after this."""

# The stages that lie only partly within the 3 h, or after them, are estimated but not reported.
DRY, _AFTER = 0, 1
_AFTER_EDGES = HOUR * np.array([3.25, 3.5, 4, 5])
_ARRIVING, _BETWEEN, _DRYING, FIRST_WET = range(_AFTER + len(_AFTER_EDGES) + 1, _AFTER + len(_AFTER_EDGES) + 5)

Passes = Sequence[Doubles]
"""For each row of a panel, the sorted times of its passes."""


def stage_count(panel: Panel) -> int:
    return FIRST_WET + 1 + WET_SECONDS // panel.grid.step_seconds


def starts_of(panel: Panel) -> Ints:
    return panel.ends - panel.grid.step_seconds


def stages_of(panel: Panel, passes: Passes) -> Ints:
    """[sites, steps]. A bucket that is wet throughout has `FIRST_WET` or more.

    That itself is the first bucket on a road that was dry. The others count the whole steps since the pass, from 1.
    """
    step, starts = panel.grid.step_seconds, starts_of(panel)
    stages = np.full((len(panel.sites), panel.length), DRY)
    for row in (row for row, times in enumerate(passes) if len(times)):
        padded, made = np.r_[-np.inf, passes[row], np.inf], np.searchsorted(passes[row], starts, side="right")
        since, until = starts - padded[made], padded[made + 1] - starts
        first = (since < step) & np.r_[True, np.diff(padded[:-1]) > WET_SECONDS][made]
        wet, arriving = since < WET_SECONDS, until < step
        stages[row] = np.select(
            [since + np.minimum(until, step) <= WET_SECONDS, wet & arriving, wet, arriving, since < REACH_SECONDS],
            [
                FIRST_WET + ~first + np.minimum(since, WET_SECONDS) // step,
                _BETWEEN,
                _DRYING,
                _ARRIVING,
                _AFTER + np.searchsorted(_AFTER_EDGES, since, side="right"),
            ],
            DRY,
        )
    return stages


def partly_wet(stages: Ints) -> Bools:
    return stages >= _ARRIVING


def even_shapes(count: int) -> Doubles:
    """[stages, 3]: the effects that are possible if a pass acts evenly for just 3 h. The first is that action.

    The buckets in which the 3 h begin and end share one bucket's worth between them, in whatever proportion.
    """
    shapes = np.zeros((count, 3))
    shapes[_DRYING:, 0] = 1
    shapes[[_ARRIVING, _DRYING], 1] = 1, -1
    shapes[_BETWEEN, 2] = 1
    return shapes


def seen_passes(panel: Panel, passes: Passes, wet: Bools) -> Doubles:
    """The times of the passes that are the latest one for any of the `wet` buckets."""
    starts, seen = starts_of(panel), [np.empty(0)]
    for times, own in zip(passes, wet, strict=True):
        seen.append(times[np.unique(np.searchsorted(times, starts[own], side="right") - 1)])
    return np.concatenate(seen)
