"""The interface that every forecaster has, in training, backtests and the live service alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from dustcast_models.data.arrays import Floats
from dustcast_models.data.panel import Origins, Panel

FORECAST_FIELDS = ("expected", "cautious", "q10", "q50", "q90", "p_exceed")

Progress = Callable[[str, float], None]
"""Takes what is being done, and the share of it that is finished."""


def no_progress(_stage: str, _share: float) -> None:
    pass


@dataclass(frozen=True)
class Spec:
    """What a model is asked to do. `options` are the model's own hyperparameters, as JSON values."""

    step_minutes: int = 15
    targets: tuple[str, ...] = ("pm25", "pm10")
    horizon_minutes: int = 600
    under_penalty: float = 3.0  # λ of the asymmetric loss
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def leads(self) -> range:
        """Every step up to the horizon, and at least one, in minutes."""
        return range(self.step_minutes, max(self.horizon_minutes, self.step_minutes) + 1, self.step_minutes)


@dataclass(frozen=True)
class Forecast:
    """Each array is [origins, targets, leads]; `leads` are minutes."""

    targets: tuple[str, ...]
    leads: tuple[int, ...]
    expected: Floats
    cautious: Floats
    q10: Floats
    q50: Floats
    q90: Floats
    p_exceed: Floats

    def stacked(self) -> Floats:
        """[fields, origins, targets, leads], in the order of FORECAST_FIELDS."""
        return np.stack([getattr(self, name) for name in FORECAST_FIELDS], dtype=np.float32)


class Forecaster(ABC):
    """Panels given to a forecaster are fused and cleaned, and have the step of its spec.

    `learnt` are the targets that it can forecast. It serves a site once that has `warm_up_hours` of a target's values.
    """

    name: ClassVar[str]
    warm_up_hours: ClassVar[int] = 0

    def __init__(self, spec: Spec, device: str = "cpu") -> None:
        self.spec = spec
        self.device = device
        self.learnt = spec.targets

    @abstractmethod
    def fit(self, panels: Sequence[Panel], progress: Progress = no_progress) -> None:
        """Learns from all of the panels, or raises DustcastError to say why it cannot."""

    @abstractmethod
    def predict(self, panel: Panel, origins: Origins, thresholds: Floats) -> Forecast:
        """Reads nothing after an origin, nor before its LOOKBACK. `thresholds` is [origins, targets]."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes what was learnt into an existing folder, without pickle."""

    @abstractmethod
    def restore(self, folder: Path) -> None:
        """Reads what `save` wrote."""
