"""The ARIMA-ACNN-QPSO-LSTM-XGBoost hybrid, and the same with parts taken away."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from torch import nn

from dustcast_models.data.arrays import Floats
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import Progress
from dustcast_models.modelling.samples import Samples
from dustcast_models.modelling.search_space import Dimension, Space
from dustcast_models.papers.arima import Arima, RepeatsGaps
from dustcast_models.papers.boosting import Evidence, XGBoost
from dustcast_models.papers.inputs import thinned_lags
from dustcast_models.papers.networks import Shape, sequence
from dustcast_models.papers.neural import NeuralForecaster, SearchingForecaster
from dustcast_models.papers.point import Arrays, Split

_BOOSTED_SHARE = 0.3


class BiLstm(NeuralForecaster, RepeatsGaps):
    name = "bilstm"
    defaults: ClassVar[Mapping[str, Any]] = {
        "window": 24,
        "hidden": 32,
        "second_hidden": 16,
        "dropout": 0.0,
        "learning_rate": 3e-3,
        "batch_size": 64,
    }
    search_space: ClassVar[Space] = {
        "window": Dimension(4, 48, default=24, log=True, integer=True),
        "hidden": Dimension(8, 64, default=32, log=True, integer=True),
        "second_hidden": Dimension(8, 64, default=16, log=True, integer=True),
        "batch_size": Dimension(32, 256, default=64, log=True, integer=True),
    }

    @property
    def widths(self) -> list[int]:
        return [self.options["hidden"], self.options["second_hidden"]]

    def build(self, shape: Shape) -> nn.Module:
        return sequence.Lstm(shape, self.widths, self.options["dropout"], bidirectional=True)


class QpsoBiLstm(BiLstm, SearchingForecaster):
    name = "qpso-bilstm"
    search_method = "qpso"


class AcnnLstm(BiLstm):
    name = "acnn-lstm"
    defaults: ClassVar[Mapping[str, Any]] = {"width": 16}

    def build(self, shape: Shape) -> nn.Module:
        return sequence.acnn_bilstm(shape, self.options["width"], self.widths, self.options["dropout"])


class ArimaAcnnLstm(AcnnLstm, Arima):
    """The network reads ARIMA's residuals beside the series, and forecasts what ARIMA will miss."""

    name = "arima-acnn-lstm"

    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        Arima.learn(self, samples, split, progress)
        super().learn(samples, split, progress)

    def features(self, panel: Panel, origins: Origins) -> Floats:
        return np.concatenate([super().features(panel, origins), self.innovations(panel, origins)], axis=-1)

    def linear_part(self, panel: Panel, origins: Origins) -> Floats:
        return Arima.scores(self, panel, origins)

    def arrays(self) -> Arrays:
        return Arima.arrays(self) | super().arrays()

    def adopt(self, arrays: Arrays) -> None:
        Arima.adopt(self, arrays)
        super().adopt(arrays)


class ArimaAcnnQpsoLstm(ArimaAcnnLstm, SearchingForecaster):
    name = "arima-acnn-qpso-lstm"
    search_method = "qpso"


class ArimaAcnnQpsoLstmXGBoost(ArimaAcnnQpsoLstm, XGBoost):
    """XGBoost learns from the later samples, which ARIMA and the network were not fitted to."""

    name = "arima-acnn-qpso-lstm-xgboost"

    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        fitted, held = split
        earlier, later = (fitted[numbers] for numbers in samples.subset(fitted).split(_BOOSTED_SHARE))
        super().learn(samples, (earlier, held), progress)
        XGBoost.learn(self, samples, (later, held), progress)

    def evidence(self, panel: Panel, origins: Origins) -> Evidence:
        combined, linear = super().scores(panel, origins), self.linear_part(panel, origins)
        return Evidence(
            thinned_lags(self.features(panel, origins)), np.stack([combined, linear, combined - linear], -1)
        )

    def scores(self, panel: Panel, origins: Origins) -> Floats:
        return XGBoost.scores(self, panel, origins)

    def arrays(self) -> Arrays:
        return XGBoost.arrays(self) | super().arrays()

    def adopt(self, arrays: Arrays) -> None:
        XGBoost.adopt(self, arrays)
        super().adopt(arrays)
