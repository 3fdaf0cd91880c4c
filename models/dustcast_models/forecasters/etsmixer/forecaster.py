"""Puts E-TSMixer's parts together."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.forecasters.etsmixer.air_around import read_around
from dustcast_models.forecasters.etsmixer.covariates import Day, Scales, read_day, series_of
from dustcast_models.forecasters.etsmixer.fitting import Lesson, Objective, time_folds
from dustcast_models.forecasters.etsmixer.inputs import Inputs, Past, knots_of, read_past
from dustcast_models.forecasters.etsmixer.linear import OUTSIDE_TERMS, TIERS, LinearHead, Penalty
from dustcast_models.forecasters.etsmixer.network import Bands, Mixer, levels_of
from dustcast_models.forecasters.etsmixer.options import Options
from dustcast_models.forecasters.etsmixer.tensors import Tensors
from dustcast_models.forecasters.etsmixer.weather_ahead import UNKNOWN_CLIMATE, Climate, read_weather
from dustcast_models.forecasters.simple import slots_ahead
from dustcast_models.forecasters.storage import read_arrays, write_arrays
from dustcast_models.modelling.accelerator import one_thread
from dustcast_models.modelling.distribution import from_levels
from dustcast_models.modelling.forecaster import Forecast, Forecaster, Progress, Spec, no_progress
from dustcast_models.modelling.options import check_options
from dustcast_models.modelling.readiness import MIXER_WARM_UP_HOURS
from dustcast_models.modelling.samples import Samples, select_samples
from dustcast_models.modelling.search_space import Dimension, Space
from dustcast_models.modelling.target_summary import CYCLE_SLOTS, interpolation
from dustcast_models.modelling.trainer import Trained, network_arrays, restore_network, seeded

_CHANNELS_FILE = "channels.json"
_READ_BATCH = 1024
_ENOUGH_DAYS = 10
_RAREST_CHANNEL = 0.02


class ETSMixer(Forecaster):
    """One model for all sites and targets. It knows no site by name, so a new one is served like any other."""

    name = "e-tsmixer"
    warm_up_hours = MIXER_WARM_UP_HOURS
    search_space: ClassVar[Space] = {
        "learning_rate": Dimension(5e-4, 1e-2, default=Options.learning_rate, log=True),
        "width": Dimension(8, 48, default=Options.width, integer=True),
        "dropout": Dimension(0.0, 0.5, default=Options.dropout),
        "shrinkage": Dimension(0.2, 20, default=Options.shrinkage, log=True),
    }

    def __init__(self, spec: Spec, device: str = "cpu") -> None:
        super().__init__(spec, device)
        check_options(self.name, Options.__annotations__, spec.options)
        self.design = Options(**spec.options)
        self.knots = knots_of(spec)
        self.hours = tuple((self.knots * max(spec.step_minutes // 60, 1)).tolist())
        self.to_leads = interpolation(self.knots, slots_ahead(spec))
        self.channels: tuple[str, ...] = ()
        self.trained: list[Trained] = []

    @one_thread()
    def fit(self, panels: Sequence[Panel], progress: Progress = no_progress) -> None:
        progress("Preparing samples", 0.0)
        samples = select_samples(panels, self.spec, self.design.max_samples)
        self.learnt = samples.targets
        inputs = self._read_samples(samples)
        truth, importance = self._labels(samples, inputs.past)
        folds = time_folds(samples.times, samples.horizon_seconds)
        days = self._worth_in_days(samples.times)
        # After little training, a very wide band tells of the model's doubt more often than of a long tail.
        self.widest = 0.65 + days / 60
        progress("Preparing samples", 1.0)
        subsets = [np.ones(len(samples), dtype=bool), *(outside for outside, _ in folds)]
        given = subsets[0], inputs.has_neighbours.any(axis=1), inputs.has_weather
        worths = [self._worth_in_days(samples.times[rows]) for rows in given]
        penalties = [
            Penalty(self.design.shrinkage / worth, rows.mean()) for rows, worth in zip(given, worths, strict=True)
        ]
        self.weights, *partial = self._head().fit(inputs, truth, importance, subsets, penalties)
        inputs = inputs.thinned(np.random.default_rng(self.spec.seed))
        medians = [self._tensor(self._head().predict(weights, inputs)) for weights in partial]
        counted = importance[..., None] * ~np.isnan(truth)
        objective = Objective(
            self._tensor(np.nan_to_num(truth)), self._tensor(counted), self.spec.under_penalty, self.widest
        )
        owners = np.array([self.channels.index(name) for name in series_of(self.channels).values()])
        # An input that only a few of the days have would teach the networks those days, so they are not shown it.
        _, around, ahead = (worth >= min(_ENOUGH_DAYS, days / 2) for worth in worths)
        shown = inputs._replace(around=inputs.around * around, ahead=inputs.ahead * ahead)
        lesson = Lesson(Tensors.of(shown, self.device), objective, folds, medians, owners, days)
        with seeded(self.spec.seed):
            self._build()
            self.trained = lesson.teach(self.bands, self.mixers, self.design, progress)

    @one_thread()
    def predict(self, panel: Panel, origins: Origins, thresholds: Floats) -> Forecast:
        return self._forecast(self._read(panel, origins), thresholds)

    def _read(self, panel: Panel, origins: Origins) -> Inputs:
        past, day, around, weather = self._read_unscaled(panel, origins)
        return Inputs(past, *self.scales.apply(day), around, self.climate.apply(weather))

    @torch.inference_mode()
    def _forecast(self, inputs: Inputs, thresholds: Floats) -> Forecast:
        tensors = Tensors.of(inputs, self.device)
        parameters = self.bands(self._tensor(self._head().predict(self.weights, inputs)), tensors)
        for mixer in self.mixers:
            parameters.add_(mixer(tensors), alpha=1 / len(self.mixers))
        at_knots = levels_of(parameters, self.spec.under_penalty, self.widest)
        levels = (at_knots @ self._tensor(self.to_leads)).cpu().numpy()
        return from_levels(self.spec, levels, inputs.past.base, inputs.past.offset, thresholds)

    def save(self, folder: Path) -> None:
        (folder / _CHANNELS_FILE).write_text(json.dumps(self.channels), encoding="utf-8")
        arrays = {"head": self.weights, "scales": self.scales.table, "climate": self.climate.table}
        write_arrays(folder, arrays | {"widest": np.array([self.widest])} | network_arrays(self._network()))

    def restore(self, folder: Path) -> None:
        self.channels = tuple(json.loads((folder / _CHANNELS_FILE).read_bytes()))
        self._build()
        arrays = read_arrays(folder)
        if "climate" not in arrays:
            arrays = self._with_no_outside_inputs(arrays)
        self.weights, self.scales, self.climate = arrays["head"], Scales(arrays["scales"]), Climate(arrays["climate"])
        self.widest = float(arrays["widest"][0])
        restore_network(self._network(), arrays)

    def _with_no_outside_inputs(self, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A model of release 0.1 gives neighbours and weather forecasts the weight of 0 that new layers start with."""
        head = np.pad(arrays["head"], ((0, 0), (0, OUTSIDE_TERMS), (0, 0)))[:, None].repeat(TIERS, axis=1)
        return network_arrays(self._network()) | arrays | {"head": head, "climate": UNKNOWN_CLIMATE.table}

    def _read_unscaled(self, panel: Panel, origins: Origins) -> tuple[Past, Day, Floats, Floats]:
        """A target that was not learnt reads as absent, so it is not forecast and cannot disturb the others."""
        learnt = replace(panel, values={name: held for name, held in panel.values.items() if name in self.learnt})
        past = read_past(learnt, origins, self.spec.targets, self.knots)
        around = read_around(panel, origins, self.spec.targets, past.clock) * ~np.isnan(past.base)[..., None]
        return past, read_day(panel, origins, self.channels), around, read_weather(panel, origins, self.hours)

    def _read_samples(self, samples: Samples) -> Inputs:
        """Also settles which channels the model reads, and their scales."""
        batches = [
            (panel, origins.pick(slice(start, start + _READ_BATCH)))
            for panel, origins in samples.parts
            for start in range(0, len(origins.rows), _READ_BATCH)
        ]
        self.channels = tuple(
            name for name in CHANNELS if name in self.learnt or _share_measured(samples, name) > _RAREST_CHANNEL
        )
        pasts, days, arounds, weathers = zip(*(self._read_unscaled(*batch) for batch in batches), strict=True)
        past, day = (map(np.concatenate, zip(*parts, strict=True)) for parts in (pasts, days))
        whole_day, weather = Day(*day), np.concatenate(weathers)
        self.scales = Scales.measure(whole_day, list(series_of(self.channels)))
        self.climate = Climate.measure(weather, samples.times)
        return Inputs(Past(*past), *self.scales.apply(whole_day), np.concatenate(arounds), self.climate.apply(weather))

    def _worth_in_days(self, times: Ints) -> float:
        """Neighbouring sites and days share their weather, so sites add nothing and the first weeks count for less."""
        days = max(len(np.unique(times // DAY)), 1) / (1 if self.spec.step_minutes < 1440 else 2)
        return days**3 / (days**2 + 30 * days + 800)

    def _labels(self, samples: Samples, past: Past) -> tuple[Floats, Floats]:
        """The truth as levels at the knots, and how much each sample of each target counts."""
        at_knots = samples.truth[..., np.searchsorted(slots_ahead(self.spec), self.knots)]
        truth = np.log(at_knots + past.offset[..., None]) - past.base[..., None]
        # Errors are judged in µg/m³, so dirty days count for more; so do recent ones.
        age = (samples.times.max() - samples.times) / max(np.ptp(samples.times), 1)
        importance = np.exp(0.3 * past.base - 0.7 * age[:, None], dtype=np.float32)
        importance[np.isnan(truth).all(axis=2)] = 0
        mean = importance.sum(axis=0) / np.maximum(np.count_nonzero(importance, axis=0), 1)
        return truth, np.minimum(importance / np.maximum(mean, 1e-9), 5, dtype=np.float32)

    def _build(self) -> None:
        options, targets, knots = self.design, len(self.spec.targets), len(self.knots)
        sizes = len(series_of(self.channels)), targets, CYCLE_SLOTS[self.spec.step_minutes], knots
        self.bands = Bands(targets, knots)
        self.mixers = [Mixer(*sizes, options.width, options.blocks) for _ in range(options.members)]
        self._network().to(self.device)

    def _head(self) -> LinearHead:
        return LinearHead(
            self.spec.targets, tuple(series_of(self.channels)), self.knots, CYCLE_SLOTS[self.spec.step_minutes]
        )

    def _network(self) -> nn.Module:
        return nn.ModuleDict({"bands": self.bands, "mixers": nn.ModuleList(self.mixers)})

    def _tensor(self, values: Floats) -> torch.Tensor:
        return torch.from_numpy(values).to(self.device)


def _share_measured(samples: Samples, name: str) -> float:
    return float(np.mean(~np.isnan(samples.gather(lambda panel, origins: panel.windows(name, origins, 4))).all(axis=1)))
