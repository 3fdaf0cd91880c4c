"""How a pollutant follows other channels."""

from collections.abc import Sequence

import numpy as np

from dustcast_models.data.panel import Panel

_FEWEST_PAIRS = 30


def lagged_correlation(panels: Sequence[Panel], target: str, channel: str, lags: Sequence[int]) -> np.ndarray:
    """Pearson's r of the target with the channel each of `lags` steps earlier; NaN where it cannot be told.

    Each site is centred on its own means, so that a difference between sites is not taken for a relation in time.
    """
    sums = np.zeros((len(lags), 4))
    for panel in panels:
        if target not in panel.values or channel not in panel.values:
            continue
        for number, lag in enumerate(lags):
            later, earlier = panel.channel(target)[:, lag:], panel.channel(channel)[:, : max(panel.length - lag, 0)]
            paired = ~np.isnan(later + earlier)
            y, x = _centred(later, paired), _centred(earlier, paired)
            sums[number] += paired.sum(), (x * y).sum(), (x * x).sum(), (y * y).sum()
    pairs, joint, of_channel, of_target = sums.T
    varies = (pairs >= _FEWEST_PAIRS) & (np.minimum(of_channel, of_target) > 1e-9)
    return np.where(varies, joint / np.sqrt(np.where(varies, of_channel * of_target, 1)), np.nan)


def _centred(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    kept = np.where(known, values, 0).astype(np.float64)
    return np.asarray((kept - kept.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)) * known)
