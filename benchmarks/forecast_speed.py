"""Times forecasts for many sites, and training, beside neuralforecast's NHITS and Chronos-2, on simulated windows.

Usage: python -m benchmarks.forecast_speed [--sites 10000] [--nhits-python PYTHON] [--no-chronos]

NHITS runs in any interpreter that has neuralforecast. Run nothing else meanwhile.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import get_context
from multiprocessing.connection import Connection

import numpy as np
import pyarrow as pa

from benchmarks.nhits import nhits
from dustcast.server.worker_processes import workers_for
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.panel import LOOKBACK, Origins, Panel
from dustcast_models.data.readings import from_seconds
from dustcast_models.data.weather import WEATHER_FIELDS, WEATHER_ROWS, WeatherForecasts
from dustcast_models.errors import DustcastError
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import Forecaster, Spec
from dustcast_models.modelling.geometry import Positions
from dustcast_models.modelling.neighbours import LIVE_STEPS, Network, share_of, with_neighbours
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
    return Panel(tuple(f"site-{seed}-{number}" for number in range(sites)), Grid(), 2_000_000, steps, values)


def position(site: int) -> tuple[float, float]:
    """Scattered over some 200 by 170 km."""
    return 39 + 2 * (site * 0.7548776662 % 1), 116 + 2 * (site * 0.5698402910 % 1)


def with_weather(panel: Panel, hours: range) -> Panel:
    """Every field for each of `hours` from the panel's end, issued a day ahead, in cells of 25 sites."""
    cells = [f"cell-{number}" for number in range(len(panel.sites) // 25 + 1)]
    times, random = np.tile(panel.ends[-1] // 3600 + np.array(hours), len(cells)) * 3600, np.random.default_rng(0)
    columns = [np.repeat(cells, len(hours)), from_seconds(times - DAY), from_seconds(times), np.full(len(times), 60)]
    rows = pa.table([*columns, *random.gamma(2, 2, (len(WEATHER_FIELDS), len(times)))], WEATHER_ROWS.names)
    feeds = {site: [cells[row // 25]] for row, site in enumerate(panel.sites)}
    return replace(panel, weather=WeatherForecasts.of(rows.cast(WEATHER_ROWS), feeds))


def forecast_network(model: Forecaster, shards: list[Panel], positions: Positions) -> None:
    """As a cycle does: every shard shares its air, and is then forecast with all the others'."""
    network = Network([share_of(shard, SPEC.targets, LIVE_STEPS) for shard in shards], positions)
    forecast(model, [network.around(shard) for shard in shards])


@contextmanager
def in_workers(model: Forecaster, shards: list[Panel], positions: Positions | None) -> Iterator[Callable[[], None]]:
    """Gives a function that forecasts in as many processes as the service has, with the shares handed between them."""

    def work(own: list[Panel], pipe: Connection) -> None:
        while pipe.recv():
            pipe.send([share_of(shard, SPEC.targets, LIVE_STEPS) for shard in own if positions])
            network = Network(pipe.recv(), positions or {})
            forecast(model, [network.around(shard) if positions else shard for shard in own])
            pipe.send(None)

    def cycle() -> None:
        for pipe in pipes:
            pipe.send(True)
        shares = [share for pipe in pipes for share in pipe.recv()]
        for pipe in pipes:
            pipe.send(shares)
        for pipe in pipes:
            pipe.recv()

    count, pipes, forking = workers_for(sum(len(shard.sites) for shard in shards)), [], get_context("fork")
    for number in range(count):
        ours, theirs = forking.Pipe()
        forking.Process(target=work, args=(shards[number::count], theirs), daemon=True).start()
        theirs.close()
        pipes.append(ours)
    yield cycle
    for pipe in pipes:
        pipe.send(False)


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


def main(sites: int = 10_000, nhits_python: str | None = None, chronos: bool = True) -> None:
    model, history = create_forecaster("e-tsmixer", SPEC), simulated_panel(16, 60 * 96, 60 * 96, 0)
    placed = {site: position(number) for number, site in enumerate(history.sites)}
    panels = with_neighbours([with_weather(history, range(-60 * 24, 17))], placed, SPEC.targets)
    seconds = best_of(1, lambda: model.fit(panels))
    rate = sum(trained.steps for trained in model.trained) * model.design.batch_size / seconds
    print(f"Training, whole fit: {seconds:.1f} s, {rate:,.0f} samples/s through the mixers,", end=" ")
    print(f"{rate / PAPER_SAMPLES_PER_SECOND:.1f}× the paper's {PAPER_SAMPLES_PER_SECOND:,} on an RTX A6000")

    lookback = LOOKBACK[SPEC.step_minutes]
    shards = [
        simulated_panel(sites // SHARDS, lookback.targets + 96, lookback.covariates, seed) for seed in range(SHARDS)
    ]
    sites = sum(len(panel.sites) for panel in shards)
    informed = [with_weather(shard, range(-24, 17)) for shard in shards]
    positions = {site: position(n) for n, site in enumerate(site for shard in shards for site in shard.sites)}
    with nhits(nhits_python, sites) as time_nhits, in_workers(model, informed, positions) as cycle:
        # By turns, and the best of each, since the machine's speed wanders.
        turns = [(best_of(2, cycle), time_nhits and time_nhits()) for _ in range(5)]
    own, theirs = min(ours for ours, _ in turns), [seconds for _, seconds in turns if seconds]
    with in_workers(model, shards, None) as cycle:
        alone = best_of(5, cycle)
    print(
        f"e-tsmixer, {sites:,} sites, PM2.5 and PM10, with sensor checks, {workers_for(sites)} processes: {own:.3f} s"
    )
    print(f"e-tsmixer, with no neighbours and no weather forecast: {alone:.3f} s")
    print(f"e-tsmixer, on one thread: {best_of(3, lambda: forecast_network(model, informed, positions)):.3f} s")
    print(f"recent-pattern, on one thread: {best_of(3, lambda: forecast(None, shards)):.3f} s")
    if theirs:
        print(f"NHITS, 25 covariates, PM2.5 alone: {min(theirs):.2f} s; e-tsmixer is {min(theirs) / own:.1f}× as fast")
    if chronos and (each := chronos_seconds()):
        print(f"Chronos-2, PM2.5 alone: {1000 * each:.0f} ms a site; e-tsmixer is {each * sites / own:,.0f}× as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sites", type=int, default=10_000)
    parser.add_argument("--nhits-python", help="an interpreter that has neuralforecast")
    parser.add_argument("--no-chronos", dest="chronos", action="store_false")
    main(**vars(parser.parse_args()))
