"""Filling gaps along the last axis, which is time."""

import numpy as np

from dustcast_models.data.arrays import Floats


def fill_forward(values: Floats) -> Floats:
    """Each gap takes the value before it, so nothing is read from the future. Leading gaps stay NaN."""
    return np.take_along_axis(values, np.maximum(_latest_known(values), 0), axis=-1)


def fill_window(windows: Floats) -> Floats:
    """For a window that ends at the origin: forward, and then leading gaps from the first value. Empty stays NaN."""
    first = np.isnan(windows).argmin(axis=-1)[..., None]
    return np.take_along_axis(windows, np.maximum(_latest_known(windows), first), axis=-1)


def last_value(windows: Floats) -> Floats:
    """The latest value of each window, or NaN if it has none."""
    last = windows[..., -1].copy()
    if (lacking := np.isnan(last)).any():
        reverse = windows[lacking][:, ::-1]
        last[lacking] = reverse[np.arange(len(reverse)), np.isnan(reverse).argmin(axis=1)]
    return last


def interpolate_gaps(values: Floats, longest: int) -> Floats:
    """Draws a line across gaps of up to `longest` steps. It reads the future, so it is for training labels only."""
    steps = values.shape[-1]
    before = _latest_known(values)
    after = steps - 1 - _latest_known(values[..., ::-1])[..., ::-1]
    gaps = np.nonzero(np.isnan(values) & (before >= 0) & (after < steps) & (after - before <= longest + 1))
    left, right = before[gaps], after[gaps]
    start, stop = values[(*gaps[:-1], left)], values[(*gaps[:-1], right)]
    filled = values.copy()
    filled[gaps] = start + (stop - start) * (gaps[-1] - left) / (right - left)
    return filled


def _latest_known(values: Floats) -> np.ndarray:
    positions = np.where(np.isnan(values), np.int32(-1), np.arange(values.shape[-1], dtype=np.int32))
    return np.maximum.accumulate(positions, axis=-1)
