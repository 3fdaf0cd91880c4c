"""Backtests several models on the same cases, and ranks them beside persistence."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dustcast_models import health
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.backtest import Block, Thresholds, fit_before, forecast_from
from dustcast_models.evaluation.metrics import METRICS, bootstrap, interval, score
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import Forecaster, Progress, Spec, no_progress

BASELINE = "persistence"


@dataclass(frozen=True)
class Entry:
    """One model's forecasts, [origins, targets, leads]. `own_share` is the share that no fallback helped with."""

    name: str
    expected: Floats
    cautious: Floats
    fit_seconds: float
    forecast_seconds: float
    own_share: float


@dataclass(frozen=True)
class Standing:
    """`scores` and `intervals` hold each metric, and `rmse_ratio`, which is relative to persistence.

    `beaten` is whether the leader's RMSE is lower throughout the interval of their paired difference.
    """

    entry: Entry
    scores: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    beaten: bool


@dataclass(frozen=True)
class Comparison:
    """`truth` is NaN wherever a sensor was silent or faulty or any model gave nothing, so all meet the same cases.

    `clock` is the local start of each forecast bucket, [origins, leads]. `failures` says why a model took no part.
    """

    spec: Spec
    sites: np.ndarray
    origins: Ints
    clock: np.ndarray
    thresholds: Floats
    truth: Floats
    entries: list[Entry]
    failures: dict[str, str]

    def scored_targets(self, leads: Sequence[int]) -> list[str]:
        return [name for name in self.spec.targets if not np.isnan(self.cases(self.truth, name, leads)).all()]

    def cases(self, values: Floats, target: str, leads: Sequence[int]) -> Floats:
        """[origins, leads] of the truth or of an entry's forecasts."""
        return values[:, self.spec.targets.index(target), [self.spec.leads.index(lead) for lead in leads]]

    def ranking(self, target: str, leads: Sequence[int]) -> list[Standing]:
        """The lowest RMSE first."""
        truth = self.cases(self.truth, target, leads)
        known = ~np.isnan(truth)
        origin = np.nonzero(known)[0]
        thresholds = self.thresholds[origin, self.spec.targets.index(target)]
        scores, draws = {}, {}
        for entry in self.entries:
            forecasts = [self.cases(values, target, leads)[known] for values in (entry.expected, entry.cautious)]
            scores[entry.name] = score(truth[known], forecasts[0], forecasts[1], thresholds)
            draws[entry.name] = bootstrap(self.origins[origin], truth[known], forecasts[0], forecasts[1], thresholds)
        standings, ranked = [], sorted(self.entries, key=lambda entry: scores[entry.name]["rmse"])
        for entry in ranked:
            own, drawn = scores[entry.name], draws[entry.name]
            with np.errstate(invalid="ignore", divide="ignore"):
                own["rmse_ratio"] = float(np.divide(own["rmse"], scores[BASELINE]["rmse"]))
                drawn["rmse_ratio"] = drawn["rmse"] / draws[BASELINE]["rmse"]
            intervals = {name: interval(drawn[name]) for name in (*METRICS, "rmse_ratio")}
            beaten = interval(drawn["rmse"] - draws[ranked[0].name]["rmse"])[0] > 0
            standings.append(Standing(entry, own, intervals, beaten))
        return standings


def compare(
    models: Sequence[Forecaster],
    panels: Sequence[Panel],
    test_from: float,
    thresholds: Thresholds,
    most: int,
    progress: Progress = no_progress,
) -> Comparison:
    """The models share a step, targets and horizon. One that cannot learn from this data does not stop the rest."""
    spec = replace(models[0].spec, options={})
    baseline, blocks = _enter(create_forecaster(BASELINE, spec), panels, test_from, thresholds, most, no_progress)
    cleaned = {id(panel): health.clean(panel) for panel in panels}
    truth = np.concatenate([Block(cleaned[id(block.panel)], block.issued).truth() for block in blocks])
    if np.isnan(truth).all():
        raise DustcastError("No forecast in the test period has a later value to be scored on. Start it earlier.")
    entries, failures = [baseline], {}
    for model in models:
        if model.name != BASELINE:
            try:
                entries.append(_enter(model, panels, test_from, thresholds, most, progress)[0])
            except DustcastError as error:
                failures[model.name] = str(error)
    if failures and len(entries) == 1:
        raise DustcastError("\n".join(f"{name}: {cause}" for name, cause in failures.items()))
    for entry in entries:
        truth[np.isnan(entry.expected)] = np.nan
    sites = [block.panel.sites[row] for block in blocks for row in block.issued.origins.rows]
    limits = np.array([[thresholds(site, target) for target in spec.targets] for site in sites], dtype=np.float32)
    origins = np.concatenate([block.times for block in blocks])
    clock = np.concatenate([_local_starts(block, len(spec.leads)) for block in blocks])
    return Comparison(spec, np.array(sites, dtype=object), origins, clock, limits, truth, entries, failures)


def _enter(
    model: Forecaster, panels: Sequence[Panel], test_from: float, thresholds: Thresholds, most: int, progress: Progress
) -> tuple[Entry, list[Block]]:
    def named(stage: str, share: float) -> None:
        progress(f"{model.name}: {stage}", share)

    began = time.perf_counter()
    fit_before(model, panels, test_from, named)
    fitted = time.perf_counter()
    blocks = list(forecast_from(model, model.spec, panels, test_from, thresholds, named, most))
    seconds = time.perf_counter() - fitted
    if not blocks:
        raise DustcastError(
            f"There is no {' or '.join(model.spec.targets)} value in the test period. Start it earlier."
        )
    expected = np.concatenate([block.issued.forecast.expected for block in blocks])
    cautious = np.concatenate([block.issued.forecast.cautious for block in blocks])
    own = sum(block.issued.models.count(model.name) for block in blocks) / len(expected)
    return Entry(model.name, expected, cautious, fitted - began, seconds, own), blocks


def _local_starts(block: Block, steps: int) -> np.ndarray:
    grid, ahead = block.panel.grid, block.issued.origins.columns[:, None] + np.arange(1, steps + 1)
    return grid.wall_clock(grid.start(block.panel.first + ahead)).astype("datetime64[s]")
