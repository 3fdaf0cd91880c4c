"""For each line of input, prints the seconds that NHITS takes for so many sites. It needs neuralforecast alone."""

import logging
import sys
import time
import warnings

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MQLoss
from neuralforecast.models import NHITS

COVARIATES = [f"x{number}" for number in range(25)]
WINDOW, HORIZON = 96, 40


def frame(sites: int, steps: int) -> pd.DataFrame:
    values = np.random.default_rng(0).random((sites * steps, 1 + len(COVARIATES)), dtype=np.float32)
    keys = {"unique_id": np.repeat(np.arange(sites), steps), "ds": np.tile(np.arange(steps), sites)}
    return pd.DataFrame(values, columns=["y", *COVARIATES]).assign(**keys)


def main() -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False, "accelerator": "cpu"}
    # Its speed does not depend on how well it is trained. Large batches are its fastest setting.
    batches = {"valid_batch_size": 1024, "windows_batch_size": 32}
    model = NHITS(HORIZON, WINDOW, hist_exog_list=COVARIATES, loss=MQLoss(level=[80]), max_steps=2, **batches, **quiet)
    forecaster = NeuralForecast([model], freq=1)
    forecaster.fit(frame(8, 4 * WINDOW))
    windows = frame(int(sys.argv[1]), WINDOW)
    for _ in sys.stdin:
        began = time.perf_counter()
        forecaster.predict(windows)
        print(time.perf_counter() - began, flush=True)


if __name__ == "__main__":
    main()
