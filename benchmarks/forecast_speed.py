"""Times forecasts for many sites, and training, beside neuralforecast's NHITS and Chronos-2, on simulated windows.

Usage: python benchmarks/forecast_speed.py [--sites 10000] [--nhits-python PYTHON] [--no-chronos]

NHITS runs through forecast_speed_nhits.py, in any interpreter that has neuralforecast. Run nothing else meanwhile.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import LOOKBACK, Origins, Panel
from dustcast_models.errors import DustcastError
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import Forecaster, Spec
from dustcast_models.serving.issuing import issue_forecasts

SHARDS = 16
CHRONOS_SITES = 32
PAPER_SAMPLES_PER_SECOND = 5100
SPEC = Spec()


def simulated_panel(sites: int, steps: int, covariate_steps: int, seed: int) -> Panel:
    """Every channel: a daily swing on a slow wander, with noise and 1% of buckets missing."""
    random = np.random.default_rng(seed)
    missing, values = random.random((sites, steps)) < 0.01, {}
    for name, channel in CHANNELS.items():
        width = steps if name in SPEC.targets else covariate_steps
        slow = np.cumsum(random.normal(0, 0.01, (sites, width)), axis=1)
        swing = 0.3 * np.sin(2 * np.pi * np.arange(-width, 0) / 96) + random.normal(0, 0.05, (sites, width))
        level = {"pm10": 60, "pressure": 100}.get(name, min(25, channel.high / 4))
        values[name] = (level * np.exp((slow + swing) / (100 if name == "pressure" else 1))).astype(np.float32)
        values[name][missing[:, -width:]] = np.nan
    return Panel(tuple(f"site-{number}" for number in range(sites)), Grid(), 2_000_000, steps, values)


def forecast(model: Forecaster | None, panels: list[Panel], spec: Spec = SPEC) -> None:
    for panel in panels:
        rows = np.arange(len(panel.sites))
        thresholds = np.full((len(rows), len(spec.targets)), 40, dtype=np.float32)
        issued = issue_forecasts(model, spec, panel, Origins(rows, np.full(len(rows), panel.length - 1)), thresholds)
        if issued.failures or (model and set(issued.models) != {model.name}):
            raise SystemExit(f"The forecasts fell back: {set(issued.models)}, {set(issued.failures.values())}")


def best_of(runs: int, work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def nhits_seconds(python: str, sites: int) -> float | None:
    script = Path(__file__).with_name("forecast_speed_nhits.py")
    peer = subprocess.run([python, script, str(sites)], capture_output=True, text=True, check=False)
    if peer.returncode:
        print(f"NHITS was not run: {peer.stderr.strip()[-200:]}")
        return None
    return float(peer.stdout.splitlines()[-1])


def chronos_seconds() -> float | None:
    """For one site, timed on a sample."""
    spec, sample = Spec(targets=("pm25",)), simulated_panel(CHRONOS_SITES, LOOKBACK[15].targets, 1, 0)
    try:
        model = create_forecaster("chronos-2", spec)
        model.fit([])
    except DustcastError as error:
        print(f"Chronos-2 was not run: {error}")
        return None
    return best_of(2, lambda: forecast(model, [sample], spec)) / CHRONOS_SITES


def main(sites: int = 10_000, nhits_python: str = sys.executable, chronos: bool = True) -> float | None:
    """Prints the figures, and returns the seconds that NHITS took, if it ran."""
    model, history = create_forecaster("e-tsmixer", SPEC), simulated_panel(16, 60 * 96, 60 * 96, 0)
    seconds = best_of(1, lambda: model.fit([history]))
    rate = sum(trained.steps for trained in model.trained) * model.design.batch_size / seconds
    print(f"Training, whole fit: {seconds:.1f} s, {rate:,.0f} samples/s through the mixers,", end=" ")
    print(f"{rate / PAPER_SAMPLES_PER_SECOND:.1f}× the paper's {PAPER_SAMPLES_PER_SECOND:,} on an RTX A6000")

    lookback = LOOKBACK[SPEC.step_minutes]
    shards = [
        simulated_panel(sites // SHARDS, lookback.targets + 96, lookback.covariates, seed) for seed in range(SHARDS)
    ]
    sites = sum(len(panel.sites) for panel in shards)
    with ThreadPoolExecutor(2) as threads:
        own = best_of(5, lambda: list(threads.map(lambda shard: forecast(model, [shard]), shards)))
    print(f"e-tsmixer, {sites:,} sites, PM2.5 and PM10, with sensor checks, two shards at a time: {own:.3f} s")
    print(f"e-tsmixer, on one thread: {best_of(3, lambda: forecast(model, shards)):.3f} s")
    print(f"recent-pattern, on one thread: {best_of(3, lambda: forecast(None, shards)):.3f} s")
    if nhits := nhits_seconds(nhits_python, sites):
        print(f"NHITS, 25 covariates, PM2.5 alone: {nhits:.2f} s; e-tsmixer is {nhits / own:.1f}× as fast")
    if chronos and (each := chronos_seconds()):
        print(f"Chronos-2, PM2.5 alone: {1000 * each:.0f} ms a site; e-tsmixer is {each * sites / own:,.0f}× as fast")
    return nhits


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sites", type=int, default=10_000)
    parser.add_argument("--nhits-python", default=sys.executable, help="an interpreter that has neuralforecast")
    parser.add_argument("--no-chronos", dest="chronos", action="store_false")
    main(**vars(parser.parse_args()))
