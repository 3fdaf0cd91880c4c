"""Forecast errors, and their intervals. A case counts when both its truth and its forecast are known."""

import math

import numpy as np
from numpy.typing import ArrayLike

from dustcast_models.data.grid import DAY
from dustcast_models.translatable import translatable

METRICS = {
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "mbe": "MBE",
    "mape": "MAPE %",
    "smape": "SMAPE %",
    "r2": "R²",
    "missed": translatable("Missed %"),
    "false_alarms": translatable("False alarms %"),
}
FEWEST_BLOCKS = 5


def score(
    truth: ArrayLike, expected: ArrayLike, cautious: ArrayLike | None = None, threshold: ArrayLike = math.inf
) -> dict[str, float]:
    """Each of METRICS (NaN where undefined), and the counts `cases`, `exceedances` and `missed_exceedances`.

    MBE is forecast minus truth. MAPE leaves out truths of 0 or less. `missed` is the share of exceedances with
    `cautious` (by default `expected`) not above the threshold, `false_alarms` the share of other cases with it above.
    """
    sums = {name: term.sum() for name, term in error_terms(truth, expected, cautious, threshold).items()}
    counts = {name: int(sums[name]) for name in ("cases", "exceedances", "missed_exceedances")}
    return {name: float(value) for name, value in _metrics(sums).items()} | counts


def bootstrap(
    times: ArrayLike,
    truth: ArrayLike,
    expected: ArrayLike,
    cautious: ArrayLike | None = None,
    threshold: ArrayLike = math.inf,
    draws: int = 1000,
    seed: int = 0,
) -> dict[str, np.ndarray]:
    """Each of METRICS on `draws` resamplings of whole blocks of time; all NaN with fewer than FEWEST_BLOCKS.

    Errors are alike across sites and neighbouring days, so a block holds every site for n^(1/3) of the n days.
    The same `times` (epoch seconds) and seed give the same resamplings, so two models' draws are paired.
    """
    days = np.asarray(times, dtype=np.int64).ravel() // DAY
    distinct, day_numbers = np.unique(days, return_inverse=True)
    blocks = day_numbers // max(1, int(np.cbrt(len(distinct))))
    count = int(blocks.max(initial=-1)) + 1
    if count < FEWEST_BLOCKS:
        return {name: np.full(draws, np.nan) for name in METRICS}
    weights = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), draws)
    terms = error_terms(truth, expected, cautious, threshold)
    return _metrics({name: weights @ np.bincount(blocks, term, count) for name, term in terms.items()})


def interval(draws: np.ndarray, level: float = 0.95) -> tuple[float, float]:
    """The middle `level` of the draws; NaN if most are undefined."""
    known = draws[np.isfinite(draws)]
    if 2 * len(known) <= len(draws):
        return math.nan, math.nan
    low, high = np.quantile(known, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def error_terms(
    truth: ArrayLike, expected: ArrayLike, cautious: ArrayLike | None = None, threshold: ArrayLike = math.inf
) -> dict[str, np.ndarray]:
    """What each case adds to the sums that the metrics are ratios of."""
    given = np.broadcast_arrays(truth, expected, expected if cautious is None else cautious, threshold)
    actual, forecast, warning, limit = (np.asarray(values, dtype=np.float64).ravel() for values in given)
    known = np.isfinite(actual) & np.isfinite(forecast)
    actual, forecast = np.where(known, actual, 0), np.where(known, forecast, 0)
    error, size = forecast - actual, (np.abs(actual) + np.abs(forecast)) / 2
    high, warned = known & (actual > limit), known & (warning > limit)
    centred = (actual - actual.sum() / max(known.sum(), 1)) * known
    return {
        "cases": known,
        "error": error,
        "absolute": np.abs(error),
        "squared": error**2,
        "positive": actual > 0,
        "relative": np.divide(np.abs(error), actual, out=np.zeros_like(error), where=actual > 0),
        "symmetric": np.divide(np.abs(error), size, out=np.zeros_like(error), where=size > 0),
        "truth": centred,
        "truth_squared": centred**2,
        "exceedances": high,
        "missed_exceedances": high & ~warned,
        "false_warnings": warned & ~high,
    }


def _metrics(sums: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    cases = sums["cases"]
    with np.errstate(invalid="ignore", divide="ignore"):
        spread = sums["truth_squared"] - sums["truth"] ** 2 / cases
        return {
            "rmse": np.sqrt(sums["squared"] / cases),
            "mse": sums["squared"] / cases,
            "mae": sums["absolute"] / cases,
            "mbe": sums["error"] / cases,
            "mape": 100 * sums["relative"] / sums["positive"],
            "smape": 100 * sums["symmetric"] / cases,
            "r2": np.where(spread > 1e-9, 1 - sums["squared"] / spread, np.nan),
            "missed": 100 * sums["missed_exceedances"] / sums["exceedances"],
            "false_alarms": 100 * sums["false_warnings"] / (cases - sums["exceedances"]),
        }
