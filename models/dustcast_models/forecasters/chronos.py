"""Amazon's Chronos-2, a pretrained model that reads each target's own history and needs no training."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from chronos import Chronos2Pipeline

from dustcast_models.data.arrays import Floats
from dustcast_models.data.panel import LOOKBACK, Origins, Panel
from dustcast_models.errors import DustcastError
from dustcast_models.forecasters.simple import Untrained
from dustcast_models.modelling.distribution import exceedance, offsets
from dustcast_models.modelling.forecaster import Forecast, Progress, Spec, no_progress
from dustcast_models.modelling.options import check_options
from dustcast_models.modelling.residuals import expectile

WEIGHTS = "amazon/chronos-2"
_LEVELS = [number / 20 for number in range(1, 20)]
_BATCH = 32


class Chronos2(Untrained):
    """The option `weights` names a folder or a Hugging Face repository."""

    name = "chronos-2"

    def __init__(self, spec: Spec, device: str = "cpu") -> None:
        super().__init__(spec, device)
        check_options(self.name, {"weights": str}, spec.options)
        self.weights = str(spec.options.get("weights", WEIGHTS))

    def fit(self, panels: Sequence[Panel], progress: Progress = no_progress) -> None:
        self.pipeline = _load(self.weights, self.device)

    def restore(self, folder: Path) -> None:
        self.fit([])

    def predict(self, panel: Panel, origins: Origins, thresholds: Floats) -> Forecast:
        steps, leads = LOOKBACK[self.spec.step_minutes].targets, len(self.spec.leads)
        windows = np.stack([panel.windows(target, origins, steps) for target in self.spec.targets], axis=1)
        measured = ~np.isnan(windows).all(axis=2)
        quantiles = np.full((*measured.shape, leads, len(_LEVELS)), np.nan, dtype=np.float32)
        if measured.any():
            series = torch.from_numpy(windows[measured][:, None])
            found, _ = self.pipeline.predict_quantiles(series, leads, _LEVELS, batch_size=_BATCH)
            quantiles[measured] = np.sort(torch.cat(found).float().numpy(), axis=-1).clip(0)
        q10, q50, q90 = (quantiles[..., _LEVELS.index(level)] for level in (0.1, 0.5, 0.9))
        low, middle, high, limit = (
            np.log(part + offsets(self.spec)) for part in (q10, q50, q90, thresholds[..., None])
        )
        expected, cautious = quantiles.mean(axis=-1), expectile(quantiles, self.spec.under_penalty).astype(np.float32)
        p_exceed = exceedance(low, middle, high, limit)
        return Forecast(self.spec.targets, tuple(self.spec.leads), expected, cautious, q10, q50, q90, p_exceed)


@cache
def _load(weights: str, device: str) -> Any:
    try:
        return Chronos2Pipeline.from_pretrained(weights, device_map=device)
    except (OSError, ValueError) as error:
        raise DustcastError(
            f"Cannot load Chronos-2 from {weights!r} ({type(error).__name__}). It is downloaded from Hugging Face on "
            'first use; without a connection, copy it to a folder and set [model] options = { weights = "FOLDER" }.'
        ) from error
