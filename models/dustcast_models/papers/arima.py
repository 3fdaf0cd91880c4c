"""ARIMA: chosen and fitted by statsmodels, then run as a filter over many windows at once."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.stattools import adfuller

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import LOOKBACK, Origins, Panel
from dustcast_models.modelling.forecaster import Progress
from dustcast_models.modelling.samples import Samples
from dustcast_models.modelling.search_space import Dimension, Space
from dustcast_models.papers.filling import repeat_earlier
from dustcast_models.papers.point import Arrays, PointForecaster, Split

_STATIONARY_BELOW = 0.01
_MOST_POINTS, _FEWEST_POINTS = 6000, 30
# Enough for the filter to forget that it started from nothing.
_RUN_IN = 192


@dataclass(frozen=True)
class Process:
    """ar(B)·x = ma(B)·e around a constant. `ar` includes the differencing; `order` is (p, d, q)."""

    order: Ints
    ar: np.ndarray
    ma: np.ndarray

    @classmethod
    def choose(cls, series: np.ndarray, max_p: int, max_d: int, max_q: int) -> Self:
        """Differences until the ADF test finds the series stationary, then takes the p and q with the least AIC."""
        if len(series) < _FEWEST_POINTS or not np.diff(series).any():
            return cls(np.array([0, 1, 0]), np.array([1.0, -1.0]), np.ones(1))
        with warnings.catch_warnings():
            # Poor orders warn, and lose on AIC.
            warnings.simplefilter("ignore")
            d = next((d for d in range(max_d) if _is_stationary(np.diff(series, d))), max_d)
            differenced = np.diff((series - series.mean()) / series.std(), d)
            fits = [_quick_fit(differenced, p, q) for p, q in product(range(max_p + 1), range(max_q + 1))]
            best = min(filter(None, fits), key=lambda fit: fit.aic)
            if best.model.order != (0, 0, 0):
                best = best.model.fit(best.params, cov_type="none", low_memory=True)
        ar = np.convolve(best.polynomial_ar, np.polynomial.polynomial.polypow([1, -1], d))
        return cls(np.array([best.model.order[0], d, best.model.order[2]]), ar, np.asarray(best.polynomial_ma))

    def innovations(self, rows: Floats) -> np.ndarray:
        """What each step brought that could not be foreseen."""
        return np.asarray(lfilter(self.ar, self.ma, rows - self._level(rows), axis=1))

    def ahead(self, rows: Floats, leads: int) -> np.ndarray:
        shocks = np.pad(self.innovations(rows), ((0, 0), (0, leads)))
        return np.asarray(lfilter(self.ma, self.ar, shocks, axis=1)[:, -leads:] + self._level(rows))

    def _level(self, rows: Floats) -> np.ndarray:
        # Each row has its own constant, so that one process serves sites at different levels.
        return np.asarray(rows[:, :1] if self.order[1] else rows.mean(axis=1, keepdims=True))


def _is_stationary(series: np.ndarray) -> bool:
    return not np.ptp(series) or bool(adfuller(series)[1] <= _STATIONARY_BELOW)


def _quick_fit(series: np.ndarray, p: int, q: int) -> Any:
    """Hannan-Rissanen estimates with their exact likelihood, or None where they are not stationary and invertible."""
    try:
        fit = ARIMA(series, order=(p, 0, q), trend="n").fit(method="hannan_rissanen", cov_type="none", low_memory=True)
    except ValueError:
        return None
    return fit if np.isfinite(fit.aic) or not p + q else None


class RepeatsGaps(PointForecaster):
    """Fills gaps as the hybrid paper does: with the last value, or the same hour of the day before."""

    defaults: ClassVar[Mapping[str, Any]] = {"covariates": []}

    def fill(self, rows: Floats) -> Floats:
        return repeat_earlier(rows, self.cycle)

    def history(self, number: int, panel: Panel, origins: Origins, steps: int) -> Floats:
        """[origins, steps] of one feature. Filling sees the cycle before them, where the lookback allows."""
        lookback = LOOKBACK[self.spec.step_minutes]
        most = lookback.targets if number < len(self.spec.targets) else lookback.covariates
        return self.inputs.series(number, panel, origins, min(steps + self.cycle, most), self.fill)[:, -steps:]

    def features(self, panel: Panel, origins: Origins) -> Floats:
        numbers = range(len(self.inputs.features))
        return np.stack([self.history(number, panel, origins, self.window) for number in numbers], axis=-1)


class Arima(RepeatsGaps):
    """One process for each target, fitted to the site that has most of it."""

    name = "arima"
    defaults: ClassVar[Mapping[str, Any]] = {"max_p": 5, "max_d": 2, "max_q": 5}
    search_space: ClassVar[Space] = {name: Dimension(0, 5, default=5, integer=True) for name in ("max_p", "max_q")}

    processes: list[Process]

    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        panels = [panel.before(samples.last_label_time(split[0])) for panel, _ in samples.parts]
        limits = [self.options[name] for name in ("max_p", "max_d", "max_q")]
        self.processes = []
        for number, target in enumerate(self.spec.targets):
            series = max(
                (row for panel in panels for row in panel.channel(target)), key=lambda row: np.isfinite(row).sum()
            )
            # Gaps too long to fill from the cycle before are cut out: a flat stretch would look very predictable.
            measured = np.convolve(np.isfinite(series), np.ones(self.cycle))[: len(series)] > 0
            filled = self.fill(series[None])[0, measured][-_MOST_POINTS:].astype(np.float64)
            self.processes.append(Process.choose(filled, *limits))
            progress("Choosing ARIMA orders", (number + 1) / len(self.spec.targets))

    def scores(self, panel: Panel, origins: Origins) -> Floats:
        forecasts = [
            process.ahead(self.history(number, panel, origins, _RUN_IN), len(self.spec.leads))
            for number, process in enumerate(self.processes)
        ]
        return np.stack(forecasts, axis=1, dtype=np.float32)

    def innovations(self, panel: Panel, origins: Origins) -> Floats:
        """[origins, window, targets]: the errors of the forecasts one step ahead."""
        errors = [
            process.innovations(self.history(number, panel, origins, _RUN_IN))[:, -self.window :]
            for number, process in enumerate(self.processes)
        ]
        return np.stack(errors, axis=-1, dtype=np.float32)

    def arrays(self) -> Arrays:
        return {
            f"arima.{number}.{name}": array
            for number, process in enumerate(self.processes)
            for name, array in vars(process).items()
        }

    def adopt(self, arrays: Arrays) -> None:
        self.processes = [
            Process(*(arrays[f"arima.{number}.{name}"] for name in ("order", "ar", "ma")))
            for number in range(len(self.spec.targets))
        ]
