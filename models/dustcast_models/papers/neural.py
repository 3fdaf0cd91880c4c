"""A point forecaster that is a torch network, with or without a swarm search of its own."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from dustcast_models.data.arrays import Floats
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import Progress, no_progress
from dustcast_models.modelling.samples import Samples
from dustcast_models.modelling.search_space import Dimension, Space
from dustcast_models.modelling.trainer import (
    Schedule,
    asymmetric_loss,
    network_arrays,
    restore_network,
    seeded,
    train_network,
)
from dustcast_models.papers.networks import Shape
from dustcast_models.papers.point import Arrays, PointForecaster, Split
from dustcast_models.search.swarm import Search, minimise

_CHECKS, _PATIENCE, _MOST_CHECKED = 20, 6, 1024
_TRIAL_CHECKS = 3
_WINDOWS_AT_ONCE = 128


class NeuralForecaster(PointForecaster):
    """Training shows at most `epochs` passes and `max_shown` samples, so batch size hardly changes its cost."""

    defaults: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 1e-3,
        "batch_size": 32,
        "l2": 0.0,
        "epochs": 100,
        "max_shown": 100_000,
    }
    search_space: ClassVar[Space] = {
        "learning_rate": Dimension(1e-4, 1e-2, default=1e-3, log=True),
        "batch_size": Dimension(16, 128, default=32, log=True, integer=True),
    }

    network: nn.Module
    feature_count: int
    epochs_run: float

    @abstractmethod
    def build(self, shape: Shape) -> nn.Module: ...

    def linear_part(self, panel: Panel, origins: Origins) -> Floats:
        """The part of the forecast that the network is not asked for, as z-scores."""
        return np.zeros((len(origins.rows), 1, 1), dtype=np.float32)

    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        self.train(*self.tensors(samples), split, self.options["max_shown"], _CHECKS, progress)

    def tensors(self, samples: Samples) -> tuple[Tensor, Tensor]:
        windows, truth = (
            samples.gather(self.features),
            self.inputs.scaled(samples.truth) - samples.gather(self.linear_part),
        )
        return torch.from_numpy(windows).to(self.device), torch.from_numpy(truth).to(self.device)

    def train(self, windows: Tensor, truth: Tensor, split: Split, shown: int, checks: int, progress: Progress) -> float:
        """Builds and fits a new network with the present options, and gives its loss on the held-out samples."""
        options, windows, self.feature_count = self.options, windows[:, -self.window :], windows.shape[2]
        known, truth = ~truth.isnan(), truth.nan_to_num()
        under_penalty = self.spec.under_penalty if self.points_are_cautious else 1.0
        batch_size = min(options["batch_size"], len(split[0]))
        steps = math.ceil(min(shown, options["epochs"] * len(split[0])) / batch_size)
        schedule = Schedule(
            steps,
            batch_size,
            options["learning_rate"],
            check_every=math.ceil(steps / checks),
            patience=_PATIENCE,
            most_checked=_MOST_CHECKED,
        )

        def loss(batch: Tensor) -> Tensor:
            errors = asymmetric_loss(self.network(windows[batch]), truth[batch], under_penalty) * known[batch]
            mean: Tensor = errors.sum() / known[batch].sum().clamp(min=1)
            if options["l2"] and self.network.training:
                weights = nn.utils.parameters_to_vector(self.network.parameters())
                mean = mean + options["l2"] / 2 * weights.square().sum()
            return mean

        with seeded(self.spec.seed):
            self.network = self._new_network()
            trained = train_network(self.network, loss, split, schedule, progress, f"Training {self.name}")
        self.epochs_run = trained.steps * batch_size / len(split[0])
        return trained.loss

    @torch.no_grad()
    def scores(self, panel: Panel, origins: Origins) -> Floats:
        windows = torch.from_numpy(self.features(panel, origins)).to(self.device)
        outputs = torch.cat([self.network(batch) for batch in torch.split(windows, _WINDOWS_AT_ONCE)])
        return np.asarray(outputs.cpu().numpy() + self.linear_part(panel, origins))

    def arrays(self) -> Arrays:
        return {"feature_count": np.array([self.feature_count]), **network_arrays(self.network, "network.")}

    def adopt(self, arrays: Arrays) -> None:
        self.feature_count = int(arrays["feature_count"][0])
        self.network = self._new_network()
        restore_network(self.network, arrays, "network.")

    def _new_network(self) -> nn.Module:
        shape = Shape(self.window, self.feature_count, len(self.spec.targets), len(self.spec.leads))
        return self.build(shape).to(self.device)


class SearchingForecaster(NeuralForecaster):
    """Searches the options of `search_space` that the spec leaves open, by short trials, and then trains in full."""

    defaults: ClassVar[Mapping[str, Any]] = {"particles": 4, "rounds": 3, "trial_shown": 12_000, "search_seconds": 300}
    search_method: ClassVar[str]

    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        space = {name: dimension for name, dimension in self.search_space.items() if name not in self.spec.options}
        if "window" in space:
            self.options["window"] = space["window"].high
        windows, truth = self.tensors(samples)

        def trial(options: dict[str, float]) -> float:
            self.options |= options
            return self.train(windows, truth, split, self.options["trial_shown"], _TRIAL_CHECKS, no_progress)

        if space:
            particles, rounds, seconds = (self.options[name] for name in ("particles", "rounds", "search_seconds"))
            search = Search(self.search_method, particles, rounds, seconds, self.spec.seed)
            self.options |= minimise(trial, space, search, progress).options
        self.train(windows, truth, split, self.options["max_shown"], _CHECKS, progress)
