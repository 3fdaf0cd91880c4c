"""XGBoost as a correction to a first forecast, and on its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import xgboost

from dustcast_models.data.arrays import Floats
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import Progress
from dustcast_models.modelling.samples import Samples
from dustcast_models.modelling.search_space import Dimension, Space
from dustcast_models.papers.arima import RepeatsGaps
from dustcast_models.papers.inputs import thinned_lags
from dustcast_models.papers.point import Arrays, Split

_MOST_ROWS = 60_000
_PATIENCE = 20


@dataclass(frozen=True)
class Evidence:
    """`lags` is [origins, columns]. `forecasts` is [origins, targets, leads, kinds]; the first kind is corrected."""

    lags: Floats
    forecasts: Floats

    def table(self, target: int, cells: np.ndarray) -> Floats:
        """One row for each cell of origins × leads."""
        origins, leads = np.divmod(cells, self.forecasts.shape[2])
        return np.hstack([self.forecasts[origins, target, leads], leads[:, None], self.lags[origins]], dtype=np.float32)


@dataclass(frozen=True)
class Corrector:
    """One booster for each target that had labels, by its number."""

    boosters: dict[int, xgboost.Booster]

    @classmethod
    def fit(
        cls, fitted: tuple[Evidence, Floats], held: tuple[Evidence, Floats], options: Mapping[str, Any], seed: int
    ) -> Self:
        """Each pair is evidence and the truth as z-scores. Trees are added while the held-out error falls."""
        settings = {"max_depth": options["depth"], "eta": 0.05, "subsample": 0.8, "min_child_weight": 10}
        settings |= {"base_score": 0, "seed": seed, "nthread": 1}
        random, boosters = np.random.default_rng(seed), {}

        def matrix(evidence: Evidence, truth: Floats, target: int) -> xgboost.DMatrix:
            errors = (truth[:, target] - evidence.forecasts[:, target, :, 0]).ravel()
            cells = random.permutation(np.flatnonzero(~np.isnan(errors)))[:_MOST_ROWS]
            return xgboost.DMatrix(evidence.table(target, cells), errors[cells], nthread=1)

        for target in range(fitted[1].shape[1]):
            if not any(np.isnan(truth[:, target]).all() for _, truth in (fitted, held)):
                boosters[target] = xgboost.train(
                    settings,
                    matrix(*fitted, target),
                    options["trees"],
                    evals=[(matrix(*held, target), "held")],
                    callbacks=[xgboost.callback.EarlyStopping(rounds=_PATIENCE, save_best=True)],
                    verbose_eval=False,
                )
        return cls(boosters)

    def correct(self, evidence: Evidence) -> Floats:
        corrected = evidence.forecasts[..., 0].copy()
        origins, _, leads = corrected.shape
        for target, booster in self.boosters.items():
            corrections = booster.inplace_predict(evidence.table(target, np.arange(origins * leads)))
            corrected[:, target] += corrections.reshape(origins, leads)
        return corrected

    def arrays(self) -> Arrays:
        """Each booster as the bytes of XGBoost's own UBJSON format."""
        return {
            f"xgboost.{target}": np.frombuffer(booster.save_raw("ubj"), dtype=np.uint8)
            for target, booster in self.boosters.items()
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        stored = {int(name.removeprefix("xgboost.")): arrays[name] for name in arrays if name.startswith("xgboost.")}
        return cls(
            {
                target: xgboost.Booster({"nthread": 1}, model_file=bytearray(raw.tobytes()))
                for target, raw in stored.items()
            }
        )


class XGBoost(RepeatsGaps):
    """Corrects the last value."""

    name = "xgboost"
    defaults: ClassVar[Mapping[str, Any]] = {"trees": 300, "depth": 4}
    search_space: ClassVar[Space] = {"depth": Dimension(2, 10, default=4, integer=True)}

    corrector: Corrector

    def evidence(self, panel: Panel, origins: Origins) -> Evidence:
        windows = self.features(panel, origins)
        latest = windows[:, -1, : len(self.spec.targets), None, None]
        return Evidence(thinned_lags(windows), np.repeat(latest, len(self.spec.leads), axis=2))

    def learn(self, samples: Samples, split: Split, progress: Progress) -> None:
        progress("Training XGBoost", 0)
        fitted, held = (self._labelled(samples.subset(numbers)) for numbers in split)
        self.corrector = Corrector.fit(fitted, held, self.options, self.spec.seed)
        progress("Training XGBoost", 1)

    def scores(self, panel: Panel, origins: Origins) -> Floats:
        return self.corrector.correct(self.evidence(panel, origins))

    def arrays(self) -> Arrays:
        return self.corrector.arrays()

    def adopt(self, arrays: Arrays) -> None:
        self.corrector = Corrector.from_arrays(arrays)

    def _labelled(self, samples: Samples) -> tuple[Evidence, Floats]:
        parts = [self.evidence(panel, origins) for panel, origins in samples.parts]
        lags, forecasts = (
            np.concatenate([part.lags for part in parts]),
            np.concatenate([part.forecasts for part in parts]),
        )
        return Evidence(lags, forecasts), self.inputs.scaled(samples.truth)
