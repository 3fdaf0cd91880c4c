"""A whole scheduled cycle at the nominal rates, for simulated districts: python -m benchmarks.cycle"""

import argparse
import re
import statistics
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from benchmarks.load import as_json, finish_load, sample_readings, start_load
from benchmarks.panels import buckets_of
from dustcast.core.render.tables import Table, print_table
from dustcast.forecasting.surroundings import surround
from dustcast.store.archive import sequence_at
from dustcast.store.db import by_shard
from dustcast.store.model_records import Choices
from dustcast_models.data.grid import DAY
from dustcast_models.simulation import District, Episode
from tests.support.node import ShiftedClock, node
from tests.support.servers import RedisServer
from tests.support.service import NOON, eventually, runtime_for

QUARTER = 900
PATTERNS = 50
# One site in ten has an alert to keep up.
DISTRICT = District(PATTERNS, lanes=5, haze=0.3, episodes=(Episode(NOON - 3600, hours=6, sites=District(5).sites),))


@dataclass
class Cycles:
    seconds: float
    ingest_p99_ms: float
    alerts: int
    redis_kb_a_site: float
    service_mb: float
    metric_series: int


def copied(table, sites):
    """Each site gets the rows of one of the district's."""
    rows = [np.flatnonzero(table["site"].to_numpy() == name) for name in DISTRICT.sites]
    own = [rows[int(site.split("-")[1]) % PATTERNS] for site in sites]
    names = pa.array(sites).take(np.repeat(np.arange(len(sites)), [len(each) for each in own]))
    return table.take(np.concatenate(own)).set_column(0, "site", names)


def fill(runtime, sites):
    """Sixteen days of buckets and weather forecasts, and a model trained on them."""
    panel = DISTRICT.panel(NOON - 16 * DAY, NOON)
    runtime.weather.add(DISTRICT.weather_forecasts(NOON - 16 * DAY, NOON + 1), NOON)
    runtime.trainer.train(surround(runtime.settings, [panel.take(range(6))], runtime.weather), Choices(), device="cpu")
    for shard, members in by_shard(sites).items():
        runtime.history.smoothed.append(shard, copied(buckets_of(panel), members), sequence_at(NOON))


def config_of(sites):
    """With positions, so that each site has neighbours."""
    places = zip(sites, District(len(sites)).positions.values(), strict=True)
    lines = (f"sites.{site} = {{ latitude = {north}, longitude = {east} }}" for site, (north, east) in places)
    return "\n".join(["model.auto_train = false", *lines])


def post_quarter(api, sites, start):
    for kind, table in DISTRICT.readings(start, start + QUARTER).items():
        table = copied(table, sites)
        table = table.set_column(
            table.column_names.index("time"), "time", [table["time"].cast(pa.int64()).to_numpy() // 1000]
        )
        for at in range(0, len(table), 10_000):
            body = msgspec.json.encode(table.slice(at, 10_000).to_pylist())
            api.http.post(f"/v1/readings/{kind}", content=body).raise_for_status()


def peak_mb(process):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.popen.pid}/status").read_text())[1]) / 1000


def measure(count, rounds=3, then=None):
    """`then` is given the running service, for other measurements."""
    sites = [f"load-{number}" for number in range(count)]
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        clock = ShiftedClock(folder / "offset")
        clock.set(NOON + QUARTER)
        redis = stack.enter_context(RedisServer(folder / "redis", "--auto-aof-rewrite-min-size", "256mb"))
        runtime = runtime_for(folder / "data", redis.url, clock)
        fill(runtime, sites)
        api, worker = (node(role, folder, config_of(sites), clock, redis.url) for role in ("api", "worker"))
        post_quarter(stack.enter_context(api).ready(), sites, NOON)
        clock.set(NOON + QUARTER + 30)
        stack.enter_context(worker)
        eventually(lambda: runtime.stats.get("tidied_hour") and runtime.stats.get("tick"), 600)
        seconds, p99, readings = [], [], sample_readings(min(count, 500))
        for start in range(NOON + QUARTER, NOON + (rounds + 1) * QUARTER, QUARTER):
            clock.set(start + QUARTER - 590)
            post_quarter(api, sites, start)
            tick = runtime.stats.get("tick")
            clock.set(start + QUARTER + 20)
            # The sites' nominal six readings a minute, one a request.
            pause = 32 * 1000 * 60 // (6 * count)
            load = start_load(
                f"{api.url}/v1/readings/air", folder, as_json, readings, 1, start + QUARTER, 60, 32, min(pause, 500)
            )
            eventually(lambda before=tick: runtime.stats.get("tick") != before, 600)
            load.send_signal(2)
            seconds.append(runtime.stats.get("cycle_seconds"))
            p99.append(finish_load(load).p99_ms)
        assert runtime.stats.get(("forecasts", "e-tsmixer")) == count * (rounds + 1)
        series = [line for line in api.http.get("/metrics").text.splitlines() if not line.startswith("#")]
        time.sleep(1)
        measured = Cycles(
            statistics.median(seconds),
            max(p99),
            len(api.alerts(limit=10_000)),
            redis.client.info()["used_memory"] / 1000 / count,
            peak_mb(api) + peak_mb(worker),
            len(series),
        )
        if then:
            then(api)
        return measured


def main(sites=(100, 1000, 10_000), then=None):
    measured = {count: measure(count, then=then) for count in sites}
    columns = ["Sites", "Cycle, s", "Ingest p99, ms", "Alerts", "Redis, kB a site", "Peak memory, MB", "Metric series"]
    print_table(Table(columns, [[count, *vars(each).values()] for count, each in measured.items()], "A whole cycle"))
    return measured


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[100, 1000, 10_000])
    main(**vars(parser.parse_args()))
