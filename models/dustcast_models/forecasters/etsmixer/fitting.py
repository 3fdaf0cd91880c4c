"""Fits the bands and the mixers on what the linear head gets wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dustcast_models.data.arrays import Bools, Ints
from dustcast_models.forecasters.etsmixer.covariates import SUMMARIES
from dustcast_models.forecasters.etsmixer.network import Bands, Mixer, levels_of
from dustcast_models.forecasters.etsmixer.options import Options
from dustcast_models.forecasters.etsmixer.tensors import Tensors
from dustcast_models.modelling.forecaster import Progress
from dustcast_models.modelling.trainer import Schedule, Trained, asymmetric_loss, train_network

FOLDS = 4
# What a mixer learns from the first weeks is mostly their weather, so it counts for half after so many days' worth.
_DAYS_TO_TRUST = 10
_NOISE_DAYS = 200
_BAND_STEPS = 200
_BAND_SHRINKAGE = 0.15
# A truth more than about seven times the median counts as seven times, so that one spike cannot steer the fit.
_LARGEST_MISS = 2.0


def time_folds(times: Ints, horizon_seconds: int) -> list[tuple[Bools, Bools]]:
    """For each stretch of time, the latest first: the samples that share no label with it, and those inside it."""
    edges = np.quantile(times, np.linspace(0, 1, FOLDS + 1))
    stretch = np.searchsorted(edges[1:-1], times, side="right")
    return [
        ((times + horizon_seconds <= edges[fold]) | (times - horizon_seconds >= edges[fold + 1]), stretch == fold)
        for fold in reversed(range(FOLDS))
    ]


@dataclass(frozen=True)
class Objective:
    """`truth` is levels as [samples, targets, knots]; `importance` has that shape too, with 0 where it is unknown."""

    truth: Tensor
    importance: Tensor
    under_penalty: float
    widest: float

    def __call__(self, parameters: Tensor, batch: Tensor) -> Tensor:
        """Pinball loss for the quantiles, and the asymmetric loss for `cautious`."""
        levels, truth = levels_of(parameters, self.under_penalty, self.widest), self.truth[batch]
        errors = truth - levels[2:]
        shares = errors.new_tensor([0.1, 0.5, 0.9])[:, None, None, None]
        pinball = (errors * (shares - (errors < 0).float())).sum(dim=0)
        # The asymmetric loss is on the raw scale, in units of the forecast median.
        median = levels[3].detach()
        actual, cautious = (truth - median).clamp(max=_LARGEST_MISS).exp(), (levels[1] - median).exp()
        squares = asymmetric_loss(cautious, actual, self.under_penalty) / self.under_penalty
        return ((pinball + 0.1 * squares) * self.importance[batch]).mean()


@dataclass(frozen=True)
class Lesson:
    """`medians` has, for each fold, every sample's forecast by a linear head that did not see that fold.

    `owners` numbers the channel behind each covariate series.
    """

    tensors: Tensors
    objective: Objective
    folds: list[tuple[Bools, Bools]]
    medians: list[Tensor]
    owners: Ints
    days: float

    def teach(self, bands: Bands, mixers: Sequence[Mixer], options: Options, progress: Progress) -> list[Trained]:
        """Each mixer stops early on a different fold, so that between them they learn from every day."""
        unseen = torch.zeros_like(self.medians[0])
        for median, (_, inside) in zip(self.medians, self.folds, strict=True):
            rows = torch.from_numpy(inside)
            unseen[rows] = median[rows]
        self._fit_bands(bands, unseen, options)
        results = []
        for number, mixer in enumerate(mixers):

            def report(stage: str, share: float, done: int = number) -> None:
                progress(stage, (done + share) / len(mixers))

            (outside, inside), median = self.folds[number % FOLDS], self.medians[number % FOLDS]
            with torch.no_grad():
                start = bands(median, self.tensors)
            # The head fits its own days too well, which must not teach the mixer to narrow the band.
            own = torch.from_numpy(outside)
            flattery = self._error(median, own) / self._error(unseen, own)
            start[own, :, 1:3] += flattery.log()[:, None]
            split = np.flatnonzero(outside), np.flatnonzero(inside)
            if all(map(len, split)):
                results.append(self._fit_mixer(mixer, start, split, options, report))
        return results

    def _error(self, median: Tensor, rows: Tensor) -> Tensor:
        return ((self.objective.truth - median).abs() * self.objective.importance)[rows].sum(dim=0) + 1e-3

    def _fit_bands(self, bands: Bands, median: Tensor, options: Options) -> None:
        def loss(batch: Tensor) -> Tensor:
            parameters = bands(median[batch], self.tensors.pick(batch))
            size = (bands.weights.square().sum() + bands.doubts.square().sum()) / len(bands.weights)
            return self.objective(parameters, batch) + _BAND_SHRINKAGE / self.days * size

        steps = min(_BAND_STEPS, options.max_steps)
        schedule = Schedule(steps, 384, learning_rate=0.03, check_every=steps, averaging=max(0.0, 1 - 5 / steps))
        train_network(bands, loss, (np.arange(len(median)), np.arange(0)), schedule)

    def _fit_mixer(
        self, mixer: Mixer, start: Tensor, split: tuple[Ints, Ints], options: Options, progress: Progress
    ) -> Trained:
        # Shapes, levels and the clock are never dropped: they read an extra column of ones.
        always = int(self.owners.max()) + 1
        of_series, of_static = (
            torch.from_numpy(np.pad(owners, (0, whole.shape[-1] - len(owners)), constant_values=always))
            for owners, whole in (
                (self.owners, self.tensors.series),
                (self.owners.repeat(len(SUMMARIES)), self.tensors.static),
            )
        )

        # The more days there are, the harder they are to learn by heart.
        noise = options.noise * float(np.clip(np.sqrt(_NOISE_DAYS / self.days), 0.5, 1.3))

        def loss(batch: Tensor) -> Tensor:
            tensors = self.tensors.pick(batch)
            series, static, outside = tensors[:3]
            if mixer.training:
                # Whole channels go missing, so that a lost sensor is ordinary; noise stops days being learnt by heart.
                kept = (torch.rand(len(batch), always + 1) > options.dropout).to(series)
                kept[:, always] = 1
                series = torch.addcmul(noise * torch.randn_like(series[0]), series, kept[:, of_series])
                static = torch.addcmul(noise * torch.randn_like(static), static, kept[:, of_static])
                outside = outside + noise * torch.randn_like(outside) * (outside != 0)
                tensors = tensors._replace(series=series, static=static, outside=outside)
            return self.objective(start[batch] + mixer(tensors), batch)

        rates = options.learning_rate, options.weight_decay
        schedule = Schedule(options.max_steps, options.batch_size, *rates, check_every=50, patience=3, averaging=0.98)
        trained = train_network(mixer, loss, split, schedule, progress)
        with torch.no_grad():
            mixer.output.weight *= self.days / (self.days + _DAYS_TO_TRUST)
        return trained
