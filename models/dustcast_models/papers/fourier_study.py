"""Fourier decomposition with an LSTM and with SVR, and both without it. They read only the targets' own history."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR
from torch import nn

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import Progress
from dustcast_models.modelling.samples import Samples
from dustcast_models.modelling.search_space import Dimension, Space
from dustcast_models.papers.decomposition import fourier_components, seasonal_loess, without_outliers
from dustcast_models.papers.networks import Shape, sequence
from dustcast_models.papers.neural import NeuralForecaster
from dustcast_models.papers.point import Arrays, PointForecaster, Split

_CYCLES = 14
_HOURS_A_DAY = 24


class _FourierStudy(PointForecaster):
    """Gaps are filled, and the series decomposed, within the 14 cycles that end at each origin."""

    defaults: ClassVar[Mapping[str, Any]] = {"contamination": 0.005, "outlier_trees": 512}
    decomposes: ClassVar[bool] = False

    def covariates(self, samples: Samples, fitted: Ints) -> list[str]:
        return []

    def fill(self, rows: Floats) -> Floats:
        return seasonal_loess(rows, self.cycle)

    def components(self, target: int, panel: Panel, origins: Origins) -> Floats:
        """[origins, window, components]"""
        series = self.inputs.series(target, panel, origins, _CYCLES * self.cycle, self.fill)
        return (fourier_components(series, self.cycle) if self.decomposes else series[..., None])[:, -self.window :]

    def features(self, panel: Panel, origins: Origins) -> Floats:
        return np.concatenate([self.components(target, panel, origins) for target in range(len(self.spec.targets))], -1)

    def cleaned(self, samples: Samples, split: Split, progress: Progress) -> Samples:
        """The held-out samples keep their peaks, so that the bands allow for them."""
        contamination, trees = self.options["contamination"], self.options["outlier_trees"]
        if contamination:
            progress("Finding outliers", 0)
            until = samples.last_label_time(split[0])
            samples = without_outliers(samples, self.spec.targets, until, contamination, trees, self.spec.seed)
            progress("Finding outliers", 1)
        return samples


class StackedLstm(_FourierStudy, NeuralForecaster):
    name = "stacked-lstm"
    defaults: ClassVar[Mapping[str, Any]] = {"hidden": 64, "second_hidden": 32, "dropout": 0.2}

    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        super().learn(self.cleaned(samples, split, progress), split, progress)

    def build(self, shape: Shape) -> nn.Module:
        widths = [self.options["hidden"], self.options["second_hidden"]]
        return sequence.Lstm(shape, widths, self.options["dropout"], relu=True)


class FourierLstm(StackedLstm):
    name = "fourier-lstm"
    decomposes = True


class Svr(_FourierStudy):
    """A machine for each target and lead, on that target's own window. `c` and `epsilon` are in the target's unit.

    With more than `most_leads` leads, that many are fitted and the rest lie on lines between them.
    """

    name = "svr"
    defaults: ClassVar[Mapping[str, Any]] = {
        "c": 100.0,
        "gamma": 0.01,
        "epsilon": 0.1,
        "most_leads": 48,
        "max_samples": 3000,
    }
    search_space: ClassVar[Space] = {
        "c": Dimension(1, 1000, default=100, log=True),
        "gamma": Dimension(1e-3, 0.3, default=0.01, log=True),
    }

    machines: Arrays

    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        fitted = self.cleaned(samples, split, progress).subset(split[0])
        count, targets, leads = fitted.truth.shape
        vectors = self._vectors(fitted.gather(self.features))
        anchors = np.unique(np.linspace(0, leads - 1, min(leads, self.options["most_leads"])).round().astype(np.int64))
        weights, intercepts = np.zeros((targets, count, len(anchors))), np.zeros((targets, 1, len(anchors)))
        for target in range(targets):
            kernel = self._kernel(vectors[target], vectors[target])
            for place, lead in enumerate(anchors):
                truth = fitted.truth[:, target, lead]
                known = np.flatnonzero(~np.isnan(truth))
                if len(known):
                    machine = SVR(kernel="precomputed", C=self.options["c"], epsilon=self.options["epsilon"])
                    machine.fit(kernel[np.ix_(known, known)], truth[known])
                    weights[target, known[machine.support_], place] = machine.dual_coef_[0]
                    intercepts[target, 0, place] = machine.intercept_[0]
                progress(f"Training {self.name}", (target + (place + 1) / len(anchors)) / targets)
        between = np.array([np.interp(np.arange(leads), anchors, row) for row in np.eye(len(anchors))])
        self.machines = {"vectors": vectors, "weights": weights @ between, "intercepts": intercepts @ between}

    def scores(self, panel: Panel, origins: Origins) -> Floats:
        vectors = self._vectors(self.features(panel, origins))
        kernels = np.stack([self._kernel(*pair) for pair in zip(vectors, self.machines["vectors"], strict=True)])
        values = kernels @ self.machines["weights"] + self.machines["intercepts"]
        return self.inputs.scaled(values.transpose(1, 0, 2).astype(np.float32))

    def arrays(self) -> Arrays:
        return self.machines

    def adopt(self, arrays: Arrays) -> None:
        self.machines = {name: arrays[name] for name in ("vectors", "weights", "intercepts")}

    def _vectors(self, windows: Floats) -> Floats:
        """[targets, origins, columns]"""
        return np.stack([own.reshape(len(own), -1) for own in np.split(windows, len(self.spec.targets), axis=-1)])

    def _kernel(self, vectors: Floats, others: Floats) -> np.ndarray:
        # The paper's width is for a day of hours; distances grow with the number of steps.
        gamma = self.options["gamma"] * _HOURS_A_DAY / self.window
        return np.asarray(rbf_kernel(vectors.astype(np.float64), others.astype(np.float64), gamma))


class FourierSvr(Svr):
    name = "fourier-svr"
    decomposes = True
