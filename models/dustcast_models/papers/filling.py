"""The papers' ways of filling gaps. Each works on rows of [series, steps], and leaves an empty row empty.

A forecaster fills only the window that ends at its origin, so nothing later can reach the values that it makes up.
"""

import numpy as np

from dustcast_models.data.arrays import Floats
from dustcast_models.data.gaps import fill_window, interpolate_gaps


def cycle_steps(step_minutes: int) -> int:
    """The steps in the strongest cycle that a grid can show: a day, or a week for daily data."""
    return 1440 // step_minutes if step_minutes < 1440 else 7


def interpolate(rows: Floats) -> Floats:
    """Straight lines across gaps, and the nearest value at the edges."""
    filled, gappy = rows.copy(), np.isnan(rows).any(axis=1)
    filled[gappy] = fill_window(interpolate_gaps(rows[gappy], rows.shape[1]))
    return filled


def repeat_earlier(rows: Floats, cycle: int) -> Floats:
    """A lone gap takes the last value; a longer one takes the same time of the cycle before, where that is known."""
    missing = np.pad(np.isnan(rows), ((0, 0), (1, 1)))
    in_run = missing[:, 1:-1] & (missing[:, :-2] | missing[:, 2:])
    filled = rows.copy()
    for start in range(cycle, rows.shape[1], cycle):
        block = filled[:, start : start + cycle]
        earlier = filled[:, start - cycle : start - cycle + block.shape[1]]
        np.copyto(block, earlier, where=in_run[:, start : start + cycle])
    return fill_window(filled)
