"""Times the decision stage for 10,000 simulated sites against a real Redis, as more of them are in an episode.

python benchmarks/dispatch_speed.py [SITES]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from dustcast.alerts.deciding import Decider
from dustcast.forecasting.shard_forecast import ShardForecast
from dustcast.operations.runtime import Runtime
from dustcast.settings.load import Settings
from dustcast.store.alert_archive import AlertFilter
from dustcast.store.db import SHARDS, by_shard
from dustcast.store.private_redis import private_redis
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import LOOKBACK, Origins, Panel
from dustcast_models.modelling.forecaster import Forecast, Spec
from dustcast_models.serving.issuing import Issued

START = 1_772_366_430
WEATHER = {"temperature": 18, "humidity": 60, "wind_speed": 2, "rainfall": 0}


def made(shard: int, sites: list[str], share: float, now: float) -> ShardForecast:
    random, spec, reach, count = np.random.default_rng(shard), Spec(), LOOKBACK[15], len(sites)
    level = np.where(np.arange(count) < share * count, 70, 15)[:, None]
    fine = (level * random.uniform(0.9, 1.1, (count, reach.targets))).astype(np.float32)
    values = {"pm25": fine, "pm10": 1.5 * fine}
    for name, usual in WEATHER.items():
        values[name] = (usual * random.uniform(0.95, 1.05, (count, reach.covariates))).astype(np.float32)
    panel = Panel(tuple(sites), Grid(), Grid().last_closed(now) + 1 - reach.targets, reach.targets, values)
    ahead = np.stack([values[target][:, -len(spec.leads) :] for target in spec.targets], axis=1)
    origins = Origins(np.arange(count), np.full(count, panel.length - 1))
    return ShardForecast(
        shard, now, panel, Issued(origins, Forecast(spec.targets, tuple(spec.leads), *[ahead] * 6), [])
    )


def main(count: int) -> None:
    shards = by_shard(f"site-{number}" for number in range(count))
    with tempfile.TemporaryDirectory() as folder, private_redis(Path(folder)):
        runtime, quiet = Runtime(Settings(data_dir=Path(folder))), 0.0
        stages = [("warm-up", 0), ("all quiet", 0), ("a third open", 1 / 3), ("a third go on", 1 / 3)]
        for number, (label, share) in enumerate(stages):
            wall = cpu = 0.0
            for shard in range(SHARDS):
                given = made(shard, shards[shard], share, START + 900 * number)
                wall, cpu = wall - time.perf_counter(), cpu - time.process_time()
                Decider(runtime.changes).decide(given)
                wall, cpu = wall + time.perf_counter(), cpu + time.process_time()
            quiet = wall if label == "all quiet" else quiet
            if quiet:
                print(f"{label:14} {wall:6.2f} s  {cpu:6.2f} s of CPU  {wall / quiet:4.1f} times the quiet cycle")
        store = runtime.alerts
        for label, read in (("first page", lambda: store.page(AlertFilter(), 100)), ("counts", store.counts)):
            wall, cpu = time.perf_counter(), time.process_time()
            read()
            print(f"{label:14} {time.perf_counter() - wall:6.2f} s  {time.process_time() - cpu:6.2f} s of CPU")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
