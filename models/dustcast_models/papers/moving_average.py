"""The moving-average baseline."""

from typing import ClassVar

import numpy as np

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import Progress
from dustcast_models.modelling.samples import Samples
from dustcast_models.modelling.search_space import Dimension, Space
from dustcast_models.papers.point import PointForecaster, Split


class MovingAverage(PointForecaster):
    """Every lead is the mean of the window. Only its bands are learnt."""

    name = "moving-average"
    search_space: ClassVar[Space] = {"window": Dimension(1, 96, default=24, log=True, integer=True)}

    def covariates(self, samples: Samples, fitted: Ints) -> list[str]:
        return []

    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        pass

    def scores(self, panel: Panel, origins: Origins) -> Floats:
        return np.repeat(self.features(panel, origins).mean(axis=1)[..., None], len(self.spec.leads), axis=2)
