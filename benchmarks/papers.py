"""The four papers' experiments, each beside persistence, as Markdown tables.

Usage: python benchmarks/papers.py DATA [mixer] [swarm] [hybrid] [fourier] [--cache FOLDER]

DATA has the folders chorlton, bochum, wuhan, seoul and beijing, each with air.parquet and meta.json. Every finished
trial is kept in the cache, so an interrupted run continues; delete the cache after changing a model. Everything runs
on one thread, and costs are CPU time.
"""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import torch
from papers_runs import Bench, origins_of, show
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from dustcast_models.aqi import hourly_indices
from dustcast_models.data.channels import CHANNELS, POLLUTANTS
from dustcast_models.data.gases import per_ppm
from dustcast_models.data.panel import Panel
from dustcast_models.evaluation.metrics import bootstrap, interval, score
from dustcast_models.evaluation.same_day import ESTIMATORS, TRAINING_SHARE, estimate_spec, with_covariates_early
from dustcast_models.evaluation.trial import Trial, folds, measured_times
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.modelling.screening import Correlations
from dustcast_models.papers.decomposition import find_outliers
from dustcast_models.papers.filling import interpolate

MIXER_MODELS = [
    "persistence",
    "lstm-fc",
    "transformer",
    "random-forest",
    "film",
    "lightts",
    "tsmixer-paper",
    "e-tsmixer-paper",
]
HYBRID_MODELS = [
    "persistence",
    "arima",
    "xgboost",
    "bilstm",
    "qpso-bilstm",
    "acnn-lstm",
    "arima-acnn-lstm",
    "arima-acnn-qpso-lstm",
    "arima-acnn-qpso-lstm-xgboost",
]
FOURIER_MODELS = ["persistence", "moving-average", "svr", "stacked-lstm", "fourier-svr", "fourier-lstm"]
SEASONS = {"Winter": (12, 1, 2), "Spring": (3, 4, 5), "Summer": (6, 7, 8), "Autumn": (9, 10, 11)}
SEEDS = (0, 1, 2)


def errors(trial: Trial, target: int = 0, lead: int = 0, where: np.ndarray | slice = slice(None)) -> dict[str, float]:
    return score(trial.truth[where, target, lead], trial.expected[where, target, lead])


def show_gains(title: str, trials: Mapping[str, Trial], pairs: list[tuple[str, str]], lead: int = 0) -> None:
    """How much lower the first model's RMSE for the first target is than the second's, with a paired 95% interval."""
    rows = []
    for pair in pairs:
        own, other = (trials[name] for name in pair)
        draws = [bootstrap(one.times, one.truth[:, 0, lead], one.expected[:, 0, lead])["rmse"] for one in (own, other)]
        gain = 100 * (1 - errors(own, 0, lead)["rmse"] / errors(other, 0, lead)["rmse"])
        rows.append([*pair, gain, *interval(100 * (1 - draws[0] / draws[1]))])
    show(title, ["Model", "Against", "RMSE lower by %", "From", "To"], rows)


def mixer(bench: Bench) -> None:
    for place in ("chorlton", "bochum"):
        panel, test_from = bench.load(place)
        runs = {
            name: bench.run(place, name, Spec(15, ("pm25",), 600), panel, test_from, 10_000) for name in MIXER_MODELS
        }
        # As printed, E-TSMixer's one output is the one trained with the asymmetric loss.
        printed = {
            name: replace(trial, expected=trial.cautious) if name == "e-tsmixer-paper" else trial
            for name, (trial, _) in runs.items()
        }
        for minutes in (180, 360, 600):
            lead, rows = minutes // 15 - 1, []
            for name, trial in printed.items():
                truth = trial.truth[:, 0, lead]
                own = score(truth, trial.expected[:, 0, lead], threshold=35)
                warned = score(truth, trial.cautious[:, 0, lead], threshold=35)
                rows.append([name, *(own[key] for key in ("rmse", "mae", "smape", "missed", "false_alarms"))])
                rows[-1] += [warned["missed"], warned["false_alarms"]]
            title = f"{place}, {minutes} min: {own['cases']:,} cases, {own['exceedances']} above 35"
            warnings = ["Missed %", "False alarms %", "Missed by cautious %", "Its false alarms %"]
            show(title, ["Model", "RMSE", "MAE", "SMAPE %", *warnings], rows)
        pairs = [(name, "persistence") for name in MIXER_MODELS[1:]] + [("tsmixer-paper", "transformer")]
        show_gains(f"{place}, 180 min", printed, pairs, lead=11)
        costs = [
            [
                name,
                trial.training_seconds,
                facts["epochs"],
                facts["epochs"] and trial.training_seconds / facts["epochs"],
                facts["inference_ms"],
                trial.fallbacks,
            ]
            for name, (trial, facts) in runs.items()
        ]
        show(f"{place}, CPU time", ["Model", "Training s", "Epochs", "s an epoch", "ms a forecast", "Fallbacks"], costs)


def swarm(bench: Bench) -> None:
    whole, _ = bench.load("wuhan")
    channels = [name for name in CHANNELS if name in whole.values]
    found = Correlations.measure(np.stack([whole.channel(name).ravel() for name in channels], axis=1), channels)
    show("wuhan, correlation with PM2.5", ["Channel", "r", "p"], zip(channels, found.r.pm25, found.p.pm25, strict=True))
    spans = {
        "spring": ("2021-03-01", "2021-06-01"),
        "year": ("2021-01-01", "2022-01-01"),
        "all": ("2000-01-01", "2100-01-01"),
    }
    for span, dates in spans.items():
        zone = ZoneInfo(whole.grid.timezone)
        days = whole.grid.index([datetime.fromisoformat(date).replace(tzinfo=zone).timestamp() for date in dates])
        panel = whole.between(*(days - whole.first))
        test_from = np.quantile(measured_times([panel], ["pm25"]), TRAINING_SHARE)
        forecast, early = Spec(1440, ("pm25",), 1440), with_covariates_early(panel, "pm25")
        baseline, _ = bench.run(f"wuhan-{span}", "persistence", forecast, panel, test_from)
        results = {
            ("forecast", "persistence"): [baseline],
            ("same day", "linear fit"): [linear_estimate(early, baseline, test_from, channels[1:])],
        }
        for name in ESTIMATORS:
            for seed in SEEDS:
                tasks = (
                    ("forecast", replace(forecast, seed=seed), panel),
                    ("same day", estimate_spec(1440, "pm25", seed), early),
                )
                for task, spec, data in tasks:
                    trial, _ = bench.run(f"wuhan-{span}-{task.split()[0]}-{seed}", name, spec, data, test_from)
                    results.setdefault((task, name), []).append(trial)
        rows = []
        for (task, name), trials in sorted(results.items(), key=lambda item: item[0][0]):
            scores = [errors(trial) for trial in trials]
            means = [np.mean([one[key] for one in scores]) for key in ("r2", "mae", "mbe", "rmse", "mape")]
            rows.append([task, name, *means, np.ptp([one["r2"] for one in scores]), trials[0].fallbacks])
        columns = ["Task", "Model", "R²", "MAE", "MBE", "RMSE", "MAPE %", "Range of R² over seeds", "Fallbacks"]
        show(f"wuhan, {span}: {errors(baseline)['cases']} test days", columns, rows)


def linear_estimate(early: Panel, baseline: Trial, test_from: float, covariates: list[str]) -> Trial:
    """A least-squares fit on the same day's other channels, on the baseline's origins."""
    inputs = interpolate(np.concatenate([early.channel(name) for name in covariates])).T[:-1]
    following = early.channel("pm25")[0, 1:]
    known = (early.ends[1:] <= test_from) & ~np.isnan(following)
    columns = origins_of(baseline, early).columns.clip(max=len(inputs) - 1)
    return replace(
        baseline,
        expected=LinearRegression().fit(inputs[known], following[known]).predict(inputs[columns])[:, None, None],
    )


def hybrid(bench: Bench) -> None:
    panel, test_from = bench.load("seoul")
    runs = {name: bench.run("seoul", name, Spec(60, POLLUTANTS, 60), panel, test_from) for name in HYBRID_MODELS}
    trials = {name: trial for name, (trial, _) in runs.items()}
    # The paper gives gases in ppm.
    units = np.array([1 if name.startswith("pm") else per_ppm(name) for name in POLLUTANTS])[:, None]
    scores = {}
    for name, trial in trials.items():
        in_ppm = replace(trial, truth=trial.truth / units, expected=trial.expected / units)
        past = [panel.windows(pollutant, origins_of(trial, panel), 24) for pollutant in POLLUTANTS]
        indices = [
            hourly_indices("kr", {key: np.hstack([past[n], hour[:, n]]) for n, key in enumerate(POLLUTANTS)}).index[
                :, -1
            ]
            for hour in (trial.truth, trial.expected)
        ]
        scores[name] = [*(errors(in_ppm, target) for target in range(len(POLLUTANTS))), score(*indices)]
    columns = ["Model", *(CHANNELS[name].label for name in POLLUTANTS), "AQI"]
    for metric, form in ("mse", ".3g"), ("mae", ".3g"), ("r2", ".3f"):
        rows = [[name, *(format(one[metric], form) for one in own)] for name, own in scores.items()]
        show(f"seoul, 1 h ahead: {metric}", columns, rows)
    full = HYBRID_MODELS[-1]
    pairs = [(full, name) for name in HYBRID_MODELS[:-1]] + [("qpso-bilstm", "bilstm")]
    show_gains("seoul, PM2.5", trials, pairs)
    print("\nARIMA orders:", dict(zip(POLLUTANTS, runs["arima"][1]["orders"], strict=True)))
    print("QPSO chose:", runs[full][1]["chosen"], f"in {trials[full].training_seconds:.0f} CPU s of training")


def fourier(bench: Bench) -> None:
    panel, test_from = bench.load("beijing")
    hour, week = Spec(60, ("pm25", "pm10"), 60), Spec(60, ("pm25", "pm10"), 7 * 1440)
    near = {name: bench.run("beijing-hour", name, hour, panel, test_from, 10_000)[0] for name in FOURIER_MODELS}
    far = {name: bench.run("beijing-week", name, week, panel, test_from, 3000)[0] for name in FOURIER_MODELS}
    station = panel.take([0])
    validated = {
        name: [
            bench.run(f"beijing-fold-{number}", name, hour, part, start, 1500)[0]
            for number, ([part], start) in enumerate(folds([station], hour.targets))
        ]
        for name in FOURIER_MODELS
    }
    origins = origins_of(near["persistence"], panel)
    # The bucket that is forecast starts at the origin.
    local = panel.grid.wall_clock(near["persistence"].times)
    months, hours = local.astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1, local // 3600 % 24
    for target, label in enumerate(("PM2.5", "PM10")):
        outliers = find_outliers(panel, hour.targets[target])
        ordinary = ~outliers[origins.rows, np.minimum(origins.columns + 1, panel.length - 1)]
        rows = []
        for name, trial in near.items():
            own, fold_errors = errors(trial, target), [errors(one, target)["rmse"] for one in validated[name]]
            rows.append([name, own["mae"], own["rmse"], own["r2"], errors(trial, target, 0, ordinary)["rmse"]])
            rows[-1] += [np.mean(fold_errors), np.std(fold_errors, ddof=1), trial.fallbacks]
        columns = ["Model", "MAE", "RMSE", "R²", "RMSE without outliers", "5-fold RMSE", "Its deviation", "Fallbacks"]
        show(f"beijing, {label}, 1 h ahead: {own['cases']:,} cases", columns, rows)
        leads = (6, 24, 72, 168)
        rows = [
            [name, *(errors(trial, target, lead - 1)[key] for key in ("rmse", "r2") for lead in leads)]
            for name, trial in far.items()
        ]
        show(
            f"beijing, {label}, by lead",
            ["Model", *(f"{key} {lead} h" for key in ("RMSE", "R²") for lead in leads)],
            rows,
        )
        groups = {season: np.isin(months, own) for season, own in SEASONS.items()}
        by_hour = {f"{start:02}:00": hours == start for start in range(24)}
        for title, masks in ("season", groups), ("hour of day", by_hour):
            rows = [
                [key, *(errors(trial, target, 0, mask)["rmse"] for trial in near.values())]
                for key, mask in masks.items()
            ]
            show(f"beijing, {label}, RMSE 1 h ahead by {title}", [title, *near], rows)
    pairs = [("fourier-lstm", "stacked-lstm"), ("fourier-svr", "svr"), ("fourier-lstm", "persistence")]
    show_gains("beijing, PM2.5, 1 h", near, pairs)
    show_gains("beijing, PM2.5, 24 h", far, pairs, lead=23)


STUDIES = {study.__name__: study for study in (mixer, swarm, hybrid, fourier)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; by default all")
    parser.add_argument("--cache", type=Path, default=Path("dustcast-data/papers"))
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - STUDIES.keys():
        parser.error(f"no such study: {', '.join(unknown)}")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in arguments.studies or STUDIES:
            STUDIES[name](Bench(arguments.data, arguments.cache))


if __name__ == "__main__":
    main()
