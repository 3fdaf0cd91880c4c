"""One backtest held as arrays, and the time-series validation made of several."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.backtest import fit_before, forecast_from
from dustcast_models.modelling.forecaster import Forecaster, Progress, no_progress


@dataclass(frozen=True)
class Trial:
    """`truth`, `expected` and `cautious` are [origins, targets, leads]. `rows` are the sites' rows in their panels.

    `fallbacks` counts origins that the model did not serve alone. `training_seconds` is CPU time.
    """

    times: Ints
    rows: Ints
    truth: Floats
    expected: Floats
    cautious: Floats
    fallbacks: int
    training_seconds: float


def run_trial(
    model: Forecaster,
    panels: Sequence[Panel],
    test_from: float,
    most_origins: int = 20_000,
    progress: Progress = no_progress,
) -> Trial:
    """Fits before `test_from` and forecasts from evenly spaced origins after it. Panels are fused but not cleaned."""
    began = time.process_time()
    fit_before(model, panels, test_from, progress)
    training_seconds = time.process_time() - began
    blocks = list(forecast_from(model, model.spec, panels, test_from, lambda *_: np.inf, progress, most_origins))
    if not blocks:
        raise DustcastError(f"The test period has no {' or '.join(model.spec.targets)} value.")
    return Trial(
        np.concatenate([block.times for block in blocks]),
        np.concatenate([block.issued.origins.rows for block in blocks]),
        np.concatenate([block.truth() for block in blocks]),
        np.concatenate([block.issued.forecast.expected for block in blocks]),
        np.concatenate([block.issued.forecast.cautious for block in blocks]),
        sum(name != model.name for block in blocks for name in block.issued.models),
        training_seconds,
    )


def measured_times(panels: Sequence[Panel], targets: Sequence[str]) -> Ints:
    """The distinct ends of the buckets in which some site measured a target."""
    ends = [panel.ends[~np.isnan(panel.channel(target)).all(axis=0)] for panel in panels for target in targets]
    times = np.unique(np.concatenate([np.empty(0, dtype=np.int64), *ends]))
    if not len(times):
        raise DustcastError(f"The data has no {' or '.join(targets)} value.")
    return times


def folds(panels: Sequence[Panel], targets: Sequence[str], count: int = 5) -> Iterator[tuple[list[Panel], int]]:
    """Cuts the history into `count` + 1 equal parts. Each fold tests on one, and trains on all that came before it.

    Gives the panels up to the end of each tested part, and the time at which it starts.
    """
    times = measured_times(panels, targets)
    if len(times) <= count:
        raise DustcastError(f"{len(times)} measured buckets are too few for {count} folds.")
    for part in np.array_split(times, count + 1)[1:]:
        yield [panel.before(part[-1]) for panel in panels], int(part[0])
