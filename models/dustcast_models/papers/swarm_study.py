"""The PSO-Transformer-LSTM, and the two models that its paper compares it with."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import nn

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.samples import Samples
from dustcast_models.modelling.screening import Correlations
from dustcast_models.modelling.search_space import Dimension, Space
from dustcast_models.papers.inputs import feature_names, latest_values
from dustcast_models.papers.networks import Shape, sequence
from dustcast_models.papers.neural import NeuralForecaster, SearchingForecaster


class Lstm(NeuralForecaster):
    """Reads the covariates that pass Pearson screening. Without `own_history` it reads nothing else."""

    name = "lstm"
    defaults: ClassVar[Mapping[str, Any]] = {"hidden": 32, "dropout": 0.1, "l2": 1e-4, "own_history": True}
    search_space: ClassVar[Space] = {
        **NeuralForecaster.search_space,
        "l2": Dimension(1e-6, 1e-2, default=1e-4, log=True),
        "hidden": Dimension(8, 96, default=32, log=True, integer=True),
    }

    def covariates(self, samples: Samples, fitted: Ints) -> list[str]:
        features = feature_names([*self.spec.targets, *super().covariates(samples, fitted)])
        values = latest_values(samples, features)
        if not self.options["own_history"]:
            values[:, : len(self.spec.targets)] = samples.truth[..., 0]
        return Correlations.measure(values[fitted], features).significant(self.spec.targets)

    def features(self, panel: Panel, origins: Origins) -> Floats:
        windows = super().features(panel, origins)
        if not self.options["own_history"]:
            windows[..., : len(self.spec.targets)] = 0
        return windows

    def build(self, shape: Shape) -> nn.Module:
        return sequence.Lstm(shape, [self.options["hidden"]], self.options["dropout"], relu=True)


class PsoLstm(Lstm, SearchingForecaster):
    name = "pso-lstm"
    search_method = "pso"


class PsoTransformerLstm(PsoLstm):
    name = "pso-transformer-lstm"
    defaults: ClassVar[Mapping[str, Any]] = {"width": 16}

    def build(self, shape: Shape) -> nn.Module:
        return sequence.transformer_lstm(shape, self.options["width"], self.options["hidden"], self.options["dropout"])
