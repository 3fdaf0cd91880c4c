"""Tables for Pearson screening, the same-time estimate and cross-validation. Panels are fused but not cleaned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dustcast.analysis.backtest import only_step
from dustcast.core.render.figures import Figure
from dustcast.core.render.page import Part, Report
from dustcast.core.render.tables import Table
from dustcast.core.words import say, say_as
from dustcast.core.words.formats import percent
from dustcast_models import health
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.metrics import METRICS, score
from dustcast_models.evaluation.same_day import ESTIMATORS, TRAINING_SHARE, estimate_spec, with_covariates_early
from dustcast_models.evaluation.trial import Trial, folds, measured_times, run_trial
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import Progress, Spec
from dustcast_models.modelling.screening import SIGNIFICANCE, Correlations
from dustcast_models.papers.inputs import feature_names, feature_windows

_MOST_SCREENED = 500_000
_SHOWN = ("r2", "mae", "mbe", "rmse", "mape")


def screening(panels: Sequence[Panel], target: str) -> Report:
    measured_times(panels, [target])
    features = feature_names([target, *_other_channels(panels, target)])
    every = -(-sum(len(panel.sites) * panel.length for panel in panels) // _MOST_SCREENED)
    parts = []
    for panel in map(health.clean, panels):
        rows, columns = np.nonzero(~np.isnan(panel.channel(target)))
        buckets = Origins(rows[::every], columns[::every])
        parts.append(np.hstack([feature_windows(panel, feature, buckets, 1) for feature in features]))
    found = Correlations.measure(np.concatenate(parts), features)
    labels = {feature: _label(feature) for feature in features}
    kept = found.significant([target])
    passes = {name: say("yes") if name.partition(":")[0] in kept else say("no") for name in features}
    ranked = found.r[target].drop(target).abs().sort_values(ascending=False).index
    figures = (found.r[target], found.p[target], found.pairs[target])
    table = Table(
        [say("Channel"), "r", "p", say("Buckets"), say_as("a test", "Passes")],
        [[labels[name], *(column[name] for column in figures), passes[name]] for name in ranked],
        say("Correlation with {pollutant} in the same bucket", pollutant=labels[target]),
        say(
            "A channel passes at p ≤ {level}. Neighbouring buckets are alike, so p understates chance: judge by r.",
            level=SIGNIFICANCE,
        ),
    )
    names = list(labels.values())
    cells = {"type": "heatmap", "x": names, "y": names, "z": found.r.to_numpy(), "zmin": -1, "zmax": 1}
    cells |= {"colorscale": "RdBu", "texttemplate": "%{z:.2f}", "xgap": 1, "ygap": 1, "hoverongaps": False}
    layout = {"height": 200 + 36 * len(names), "yaxis": {"autorange": "reversed"}}
    heat_map = Figure(say("Pearson's r"), [cells], layout=layout, wide=True)
    summary = say("Linear correlations between channels, over all sites, without the values flagged as sensor faults.")
    return Report(
        say("What moves with {pollutant}", pollutant=labels[target]),
        summary,
        [Part(say("Screening"), [heat_map, table])],
    )


def estimation(panels: Sequence[Panel], target: str, model: str, seed: int, progress: Progress) -> Table:
    if model not in ESTIMATORS:
        raise DustcastError(f"{model} cannot estimate from other channels alone. Choose {', '.join(ESTIMATORS)}.")
    spec = estimate_spec(only_step(panels), target, seed)
    test_from = np.quantile(measured_times(panels, [target]), TRAINING_SHARE)
    _other_channels(panels, target)
    early, plain = [with_covariates_early(panel, target) for panel in panels], replace(spec, options={})
    runs = {
        (say("Estimate, from other channels at that time"), model): (spec, early),
        (say("Forecast, one step ahead"), model): (plain, panels),
        (say("Forecast, one step ahead"), "persistence"): (plain, panels),
    }
    rows = [
        [task, name, *_errors(run_trial(create_forecaster(name, own), data, test_from, progress=progress))]
        for (task, name), (own, data) in runs.items()
    ]
    title = say(
        "{pollutant}, on the last {share} of the history", pollutant=_label(target), share=percent(1 - TRAINING_SHARE)
    )
    return Table([say("Task"), say("Model"), *(METRICS[key] for key in _SHOWN)], rows, title)


def validation(
    panels: Sequence[Panel], target: str, model: str, lead: int | None, count: int, seed: int, progress: Progress
) -> Table:
    step = only_step(panels)
    spec = Spec(step, (target,), lead or step, seed=seed)
    if spec.horizon_minutes % step:
        raise DustcastError(f"--lead must be a multiple of the step, which is {step} minutes.")
    errors: dict[str, list[list[float]]] = {model: [], "persistence": []}
    rows: list[list[object]] = []
    for number, (parts, start) in enumerate(folds(panels, [target], count), start=1):
        for name in errors:
            forecaster = create_forecaster(name, spec)
            progress("Validating", (number - 1) / count)
            try:
                errors[name].append(_errors(run_trial(forecaster, parts, start)))
            except DustcastError as error:
                raise DustcastError(f"Fold {number} of {count}: {error} Fewer --folds make each one longer.") from error
            rows.append([str(number), name, *errors[name][-1]])
    progress("Validating", 1)
    rows += [[say("Mean"), name, *np.mean(own, axis=0)] for name, own in errors.items()]
    title = say("{pollutant}, {minutes} minutes ahead", pollutant=_label(target), minutes=spec.horizon_minutes)
    return Table(
        [say("Fold"), say("Model"), *(METRICS[key] for key in _SHOWN)],
        rows,
        title,
        say("Each fold trains on all before it."),
    )


def _errors(trial: Trial) -> list[float]:
    scores = score(trial.truth[:, 0, -1], trial.expected[:, 0, -1])
    return [scores[key] for key in _SHOWN]


def _other_channels(panels: Sequence[Panel], target: str) -> list[str]:
    others = [name for name in CHANNELS if name != target and any(name in panel.values for panel in panels)]
    if not others:
        raise DustcastError(f"The data has no channel besides {target}.")
    return others


def _label(feature: str) -> str:
    name, _, part = feature.partition(":")
    label = say(CHANNELS[name].label)
    parts = {"east": say("{channel}, east", channel=label), "north": say("{channel}, north", channel=label)}
    return parts.get(part, label)
