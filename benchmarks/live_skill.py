"""What live skill adds to a cycle and to Redis, on simulated sites: python benchmarks/live_skill.py [--sites N]

One shard is run for 12 hours of cycles, so that every lead is being scored, and its cost is multiplied by 16.
"""

import argparse
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from dustcast.forecasting.scoring import score_forecast
from dustcast.forecasting.shard_forecast import ShardForecast
from dustcast.forecasting.skill import scoreboard
from dustcast.operations.runtime import Runtime
from dustcast.settings.load import Settings
from dustcast.store.db import SHARDS, shard_key
from dustcast.store.private_redis import private_redis
from dustcast.store.skill import KEPT_DAYS
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.serving.issuing import issue_forecasts
from dustcast_models.simulation import District

START = 1_772_323_200
_SAMPLED_SITES = 25
_CYCLES = 48


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=10_000)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; leaves out Redis's share")
    given = parser.parse_args()
    timer = time.process_time if given.cpu_time else time.perf_counter
    count = max(given.sites // SHARDS, 1)
    sample = District(size=_SAMPLED_SITES).panel(START, START + (KEPT_DAYS + 4) * DAY)
    sites = tuple(f"site-{number:05}" for number in range(count))
    # Exact copies would compress far better than real sites do.
    scales = np.random.default_rng(0).uniform(0.5, 2, (count, 1)).astype(np.float32)
    # A cycle a day fills the daily sums, and the last ones are consecutive.
    stops = [*range(2 * 96, sample.length - 96, 96), *range(sample.length - _CYCLES, sample.length)]
    with TemporaryDirectory() as folder, private_redis(Path(folder)):
        runtime = Runtime(Settings(data_dir=Path(folder)), lambda: float(sample.ends[-1]))
        spec, costs = runtime.settings.model.spec(15), []
        for stop in stops:
            window = sample.between(stop - 15 * 96, stop).take(np.arange(count) % _SAMPLED_SITES)
            values = {
                name: held if name in (*spec.targets, "marks") else held[:, -218:]
                for name, held in window.values.items()
            }
            values |= {name: values[name] * scales for name in spec.targets}
            panel = Panel(sites, window.grid, window.first, window.length, values)
            origins = Origins(np.arange(count), np.full(count, panel.length - 1))
            began = timer()
            issued = issue_forecasts(None, spec, panel, origins, runtime.settings.thresholds(sites, spec.targets))
            between = timer()
            score_forecast(runtime.skill, runtime.settings, ShardForecast(0, float(panel.ends[-1] + 30), panel, issued))
            costs.append((between - began, timer() - between))
        began = timer()
        scoreboard(runtime.skill, runtime.clock(), sites[: 200 // SHARDS])
        reading = timer() - began
        memory = runtime.db.client.memory_usage(shard_key(0, "skill:15"), samples=0)
    forecasting, scoring = (SHARDS * median(column) for column in zip(*costs[-7:], strict=True))
    print(f"{count * SHARDS:,} sites, on one core")
    print(f"scoring, a cycle      {scoring:.2f} s, {scoring / forecasting:.2f} of the simplest forecaster's time")
    print(f"reading for /metrics  {SHARDS * reading:.2f} s")
    print(f"Redis, a site         {memory / count / 1000:.1f} kB")


if __name__ == "__main__":
    main()
