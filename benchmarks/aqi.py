"""The time of an air quality index for one simulated site and for the highest of many, beside a plain read.

Usage: python benchmarks/aqi.py [SITES]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from panels import buckets_of

from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.air_quality import highest_in, site_aqi
from dustcast.operations.sites.snapshot import Snapshot
from dustcast.settings.load import Settings
from dustcast.store.db import SHARDS, by_shard
from dustcast.store.private_redis import private_redis
from dustcast_models.aqi import STANDARDS
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.serving.issuing import issue_forecasts
from dustcast_models.simulation import District

NOW, STEPS = 1_772_366_430, 192


def fill(runtime: Runtime, size: int) -> None:
    random, grid = np.random.default_rng(0), Grid()
    for shard, sites in by_shard([f"site-{number}" for number in range(size)]).items():
        values = {
            name: random.gamma(4, 5, (len(sites), STEPS)).astype(np.float32) for name in (*POLLUTANTS, "air_count")
        }
        panel = Panel(tuple(sites), grid, grid.last_closed(NOW) + 1 - STEPS, STEPS, values)
        runtime.windows.write(shard, None, [buckets_of(panel)], runtime.settings, 0, NOW)
        origins = Origins(np.arange(len(sites)), np.full(len(sites), STEPS - 1))
        issued = issue_forecasts(None, Spec(), panel, origins, np.full((len(sites), 2), 40, np.float32))
        runtime.forecasts.publish(shard, panel, issued, NOW)


def report(label: str, work: Callable[[], object]) -> None:
    work()
    started, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"{label}: {time.perf_counter() - started:.3f} s ({time.process_time() - cpu:.3f} CPU s)")


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with tempfile.TemporaryDirectory() as folder, private_redis(Path(folder)):
        runtime = Runtime(Settings(data_dir=Path(folder)), lambda: NOW)
        district = District(size=1)
        runtime.import_readings(district.readings(NOW - 3 * 86_400, NOW).items())
        report("one site", partial(site_aqi, runtime, district.sites[0], "us"))
        fill(runtime, size)
        report("reading the windows", lambda: [runtime.windows.read(shard, NOW, long=False) for shard in range(SHARDS)])
        for standard in STANDARDS:
            report(
                f"highest of {size:,} sites, {standard}",
                lambda standard=standard: highest_in(Snapshot(runtime), standard),
            )
