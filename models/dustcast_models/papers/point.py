"""What every published model shares: its options, its samples, bands from held-out residuals, and its files."""

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.panel import LOOKBACK, Origins, Panel
from dustcast_models.forecasters.storage import read_arrays, write_arrays
from dustcast_models.modelling.accelerator import one_thread
from dustcast_models.modelling.forecaster import Forecast, Forecaster, Progress, Spec, no_progress
from dustcast_models.modelling.options import check_options
from dustcast_models.modelling.residuals import Residuals
from dustcast_models.modelling.samples import Samples, select_samples
from dustcast_models.papers.filling import cycle_steps, interpolate
from dustcast_models.papers.inputs import Inputs

Split = tuple[Ints, Ints]
"""The numbers of the samples to fit, and of the later ones that are held out."""
Arrays = dict[str, np.ndarray]

_STATE = "state.json"
_ORIGINS_AT_ONCE = 1024
_SHARES = ("dropout", "contamination")
_MAY_BE_ZERO = ("l2", "epsilon", "max_p", "max_d", "max_q")


class PointForecaster(Forecaster):
    """A model that gives one value for each target and lead. The latest fifth of its samples is held out.

    A subclass lists its options in `defaults`, beside those that it inherits.
    """

    defaults: ClassVar[Mapping[str, Any]] = {"max_samples": 20_000, "window": None, "covariates": None}
    points_are_cautious: ClassVar[bool] = False

    inputs: Inputs
    residuals: Residuals

    def __init__(self, spec: Spec, device: str = "cpu") -> None:
        super().__init__(spec, device)
        self.cycle = cycle_steps(spec.step_minutes)
        self.options: dict[str, Any] = {}
        for ancestor in reversed(type(self).__mro__):
            self.options |= vars(ancestor).get("defaults", {})
        check_options(self.name, {name: _kind(name, value) for name, value in self.options.items()}, spec.options)
        self.options |= spec.options

    @property
    def window(self) -> int:
        """The steps of input: one cycle unless it is set, and never more than the live service keeps."""
        return min(int(self.options["window"] or self.cycle), LOOKBACK[self.spec.step_minutes].covariates)

    def fill(self, rows: Floats) -> Floats:
        return interpolate(rows)

    def features(self, panel: Panel, origins: Origins) -> Floats:
        """[origins, steps, features]"""
        return self.inputs.windows(panel, origins, self.window, self.fill)

    def covariates(self, samples: Samples, fitted: Ints) -> list[str]:
        """The channels to read besides the targets."""
        present = {name for panel, _ in samples.parts for name in panel.values}
        wanted = CHANNELS if self.options["covariates"] is None else self.options["covariates"]
        return [name for name in wanted if name in present and name not in self.spec.targets]

    @abstractmethod
    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        """The held-out samples may stop training and choose hyperparameters, and nothing more."""

    @abstractmethod
    def scores(self, panel: Panel, origins: Origins) -> Floats:
        """The forecast as z-scores, [origins, targets, leads]."""

    def arrays(self) -> Arrays:
        """What `learn` learnt."""
        return {}

    def adopt(self, arrays: Arrays) -> None:
        """Takes back what `arrays` gave."""

    @one_thread()
    def fit(self, panels: Sequence[Panel], progress: Progress = no_progress) -> None:
        samples = select_samples(panels, self.spec, self.options["max_samples"])
        fitted, held = samples.split()
        labels = np.isfinite(samples.truth[fitted]).sum(axis=(0, 2))
        self.learnt = tuple(target for target, count in zip(self.spec.targets, labels, strict=True) if count)
        self.inputs = Inputs.measure(samples, fitted, self.spec.targets, self.covariates(samples, fitted))
        self.learn(samples, (fitted, held), progress)
        held_samples = samples.subset(held)
        self.residuals = Residuals.measure(held_samples.gather(self.points), held_samples.truth)

    def points(self, panel: Panel, origins: Origins) -> Floats:
        """[origins, targets, leads]. A target that training never saw is NaN."""
        points = np.empty((len(origins.rows), len(self.spec.targets), len(self.spec.leads)), dtype=np.float32)
        for start in range(0, len(points), _ORIGINS_AT_ONCE):
            some = slice(start, start + _ORIGINS_AT_ONCE)
            points[some] = self.inputs.unscaled(self.scores(panel, origins.pick(some)))
        points[:, [target not in self.learnt for target in self.spec.targets]] = np.nan
        return points.clip(0)

    @one_thread()
    def predict(self, panel: Panel, origins: Origins, thresholds: Floats) -> Forecast:
        return self.residuals.forecast(self.spec, self.points(panel, origins), thresholds, self.points_are_cautious)

    def save(self, folder: Path) -> None:
        state = {"options": self.options, "features": self.inputs.features}
        (folder / _STATE).write_text(json.dumps(state, indent=2), encoding="utf-8")
        shared = {"means": self.inputs.means, "spreads": self.inputs.spreads, **vars(self.residuals)}
        write_arrays(folder, shared | self.arrays())

    def restore(self, folder: Path) -> None:
        state, arrays = json.loads((folder / _STATE).read_bytes()), read_arrays(folder)
        self.options = state["options"]
        self.inputs = Inputs(tuple(state["features"]), arrays["means"], arrays["spreads"])
        self.residuals = Residuals(arrays["typical"], arrays["table"])
        self.adopt(arrays)


def _kind(name: str, default: Any) -> Any:
    """An option has the type of its default."""
    if name == "covariates":
        return list[Literal[*CHANNELS]]  # type: ignore[valid-type]
    if isinstance(default, bool):
        return bool
    limits = Meta(ge=0, lt=1) if name in _SHARES else Meta(ge=0) if name in _MAY_BE_ZERO else Meta(gt=0)
    return Annotated[float if isinstance(default, float) else int, limits]
