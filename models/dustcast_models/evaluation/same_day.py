"""The same-day estimate of the PSO-Transformer-LSTM paper: PM2.5 from what other sensors measured at that time.

It is no forecast, and is never served. Moving the covariates one step earlier turns it into one, so that the
ordinary models and backtest can run it.
"""

from dataclasses import replace

import numpy as np

from dustcast_models import health
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.panel import Panel
from dustcast_models.modelling.forecaster import Spec

ESTIMATORS = ("lstm", "pso-lstm", "pso-transformer-lstm")
TRAINING_SHARE = 0.7


def estimate_spec(step_minutes: int, target: str, seed: int = 0) -> Spec:
    """For one of ESTIMATORS, which then reads none of the target's own values."""
    return Spec(step_minutes, (target,), step_minutes, seed=seed, options={"own_history": False})


def with_covariates_early(panel: Panel, target: str) -> Panel:
    """Each bucket holds the other channels' values of the bucket after it."""
    cleaned = health.clean(panel)
    early = {
        name: np.pad(cleaned.channel(name)[:, 1:], ((0, 0), (0, 1)), constant_values=np.nan)
        for name in cleaned.values
        if name in CHANNELS and name != target
    }
    return replace(panel, values={**panel.values, **early})
