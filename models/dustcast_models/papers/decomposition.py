"""Seasonal tools of the Fourier paper: LOESS gap filling, Fourier components, and outliers by MSTL."""

from dataclasses import replace

import numpy as np
from sklearn.ensemble import IsolationForest
from statsmodels.nonparametric.smoothers_lowess import lowess
from statsmodels.tsa.seasonal import MSTL

from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.gaps import fill_window, interpolate_gaps
from dustcast_models.data.panel import Panel
from dustcast_models.modelling.samples import Samples, values_ahead
from dustcast_models.papers.filling import cycle_steps, interpolate

_HARMONICS = 4
# With fewer, one outlier bends the weekly cycle enough to be echoed in the other weeks.
_FEWEST_WEEKS = 8
# The share of a window that LOESS fits to: for gaps of up to two cycles, and for longer ones.
_SHORT_GAP_SHARE, _LONG_GAP_SHARE = 0.05, 0.04
_FEWEST_LOESS_POINTS, _MOST_LOESS_POINTS = 8, 400


def seasonal_loess(rows: Floats, cycle: int) -> Floats:
    """Fills gaps: takes out the mean cycle, bridges what is left by LOESS, and puts the cycle back."""
    filled = rows.copy()
    gappy = np.flatnonzero(np.isnan(rows).any(axis=1) & ~np.isnan(rows).all(axis=1))
    seasonal = _mean_cycle(rows[gappy], cycle)
    remainders = rows[gappy] - seasonal
    lines = interpolate_gaps(remainders, rows.shape[1])
    interior = np.isnan(remainders) & ~np.isnan(lines)
    long = interior & np.isnan(interpolate_gaps(remainders, 2 * cycle))
    # A gap at an edge keeps the nearest remainder, since a local line would be extrapolated there.
    bridged = fill_window(lines)
    for gaps, share in (interior & ~long, _SHORT_GAP_SHARE), (long, _LONG_GAP_SHARE):
        for row in np.flatnonzero(gaps.any(axis=1)):
            _bridge(bridged[row], remainders[row], gaps[row], share)
    filled[gappy] = np.where(np.isnan(remainders), (bridged + seasonal).clip(0), rows[gappy])
    return filled


def _bridge(bridged: Floats, series: Floats, gaps: Bools, share: float) -> None:
    known = np.flatnonzero(~np.isnan(series))
    if len(known) >= _FEWEST_LOESS_POINTS:
        values, wanted = series[known], np.flatnonzero(gaps).astype(np.float64)
        # The neighbourhood reaches across the widest gap, or a line would be extrapolated from one side of it.
        widest = np.diff(known)[np.searchsorted(known, wanted) - 1].max()
        points = max(min(share * len(known), _MOST_LOESS_POINTS), _FEWEST_LOESS_POINTS + widest)
        share = min(points / len(known), 1)
        fitted = lowess(values, known, share, it=0, xvals=wanted, is_sorted=True, missing="none")
        bridged[gaps] = np.where(np.isnan(fitted), bridged[gaps], fitted.clip(values.min(), values.max()))


def _mean_cycle(rows: Floats, cycle: int) -> Floats:
    """For each cell, how far that time of the cycle lies above its row's mean."""
    steps = rows.shape[1]
    cycles = -(-steps // cycle)
    centred = rows - np.nanmean(rows, axis=1, keepdims=True)
    folded = np.pad(centred, ((0, 0), (0, -steps % cycle)), constant_values=np.nan).reshape(len(rows), cycles, cycle)
    profile = np.nansum(folded, axis=1) / np.maximum((~np.isnan(folded)).sum(axis=1), 1)
    return np.tile(profile, cycles)[:, :steps].astype(np.float32)


def fourier_components(rows: Floats, cycle: int) -> Floats:
    """[series, steps, 3]: the trend, the cycle and the remainder, which add up to the rows.

    Rows hold a whole number of cycles, two or more. The trend is everything slower than one cycle.
    """
    steps = rows.shape[1]
    cycles = steps // cycle
    # A Fourier series joins a window's end to its start. Removing the drift, or mirroring, keeps its end true.
    drift = (rows[:, -cycle:].mean(axis=1) - rows[:, :cycle].mean(axis=1)) / (steps - cycle)
    spectrum = np.fft.rfft(rows - drift[:, None] * np.arange(steps, dtype=np.float32))
    harmonics = np.isin(np.arange(spectrum.shape[1]), cycles * np.arange(1, _HARMONICS + 1))
    seasonal = np.fft.irfft(spectrum * harmonics, steps)
    adjusted = rows - seasonal
    slow = np.fft.rfft(np.concatenate([adjusted, adjusted[:, ::-1]], axis=1))[:, : 2 * cycles]
    trend = np.fft.irfft(slow, 2 * steps)[:, :steps]
    return np.stack([trend, seasonal, adjusted - trend], axis=-1).astype(np.float32)


def find_outliers(panel: Panel, target: str, contamination: float = 0.005, trees: int = 512, seed: int = 0) -> Bools:
    """[sites, steps]. It looks at the whole series, later values too, so no forecast may depend on it."""
    values, cycle = panel.channel(target), cycle_steps(panel.grid.step_minutes)
    remainders = np.full(values.shape, np.nan)
    for series, remainder in zip(values, remainders, strict=True):
        known = np.flatnonzero(~np.isnan(series))
        if len(known) > 2 * cycle:
            span = slice(known[0], known[-1] + 1)
            weekly = panel.grid.step_minutes < 1440 and len(known) >= _FEWEST_WEEKS * 7 * cycle
            periods = [cycle, 7 * cycle] if weekly else [cycle]
            remainder[span] = _remainder(seasonal_loess(series[None, span], cycle)[0], periods)
    judged = ~np.isnan(values) & ~np.isnan(remainders)
    outliers = np.zeros(values.shape, dtype=bool)
    if judged.any():
        points = remainders[judged] / (remainders[judged].std() or 1)
        forest = IsolationForest(n_estimators=trees, random_state=seed).fit(points[:, None])
        # Scoring is the slow part, and there are far fewer distinct rounded values than points.
        distinct, which = np.unique(points.round(2), return_inverse=True)
        scores = forest.score_samples(distinct[:, None])[which]
        # The farthest points share one score, so a tie is settled by size.
        ranked = np.lexsort((-np.abs(points), scores))
        outliers[judged] = np.isin(np.arange(len(points)), ranked[: int(contamination * len(points))])
    return outliers


def _remainder(series: Floats, periods: list[int]) -> np.ndarray:
    # Smoothing at every few steps and interpolating between is STL's own short cut.
    jump = periods[0] // 2
    settings = {"trend_jump": jump, "low_pass_jump": jump, "seasonal_deg": 0, "inner_iter": 2}
    return np.asarray(MSTL(series.astype(np.float64), periods=periods, stl_kwargs=settings).fit().resid)


def without_outliers(
    samples: Samples, targets: tuple[str, ...], until: int, contamination: float, trees: int, seed: int
) -> Samples:
    """Outliers up to the time `until` are replaced by interpolation, in inputs and labels. `targets` are the spec's."""
    parts, replacements = [], []
    for panel, origins in samples.parts:
        values, earlier = dict(panel.values), panel.before(until)
        substitutes = np.full((len(panel.sites), len(targets), panel.length), np.nan, dtype=np.float32)
        for number, target in enumerate(targets):
            outliers = find_outliers(earlier, target, contamination, trees, seed)
            if outliers.any():
                bridged = interpolate(np.where(outliers, np.nan, earlier.channel(target)))
                substitutes[:, number, : earlier.length] = np.where(outliers, bridged, np.nan)
                values[target] = _overlay(panel.channel(target), substitutes[:, number])
        parts.append((replace(panel, values=values), origins))
        replacements.append(values_ahead(substitutes, origins, samples.truth.shape[2]))
    return replace(samples, parts=tuple(parts), truth=_overlay(samples.truth, np.concatenate(replacements)))


def _overlay(values: Floats, substitutes: Floats) -> Floats:
    return np.where(np.isnan(substitutes) | np.isnan(values), values, substitutes)
