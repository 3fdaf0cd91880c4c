"""A whole scheduled cycle at the nominal rates, for simulated districts: python -m benchmarks.cycle"""

import argparse
import math
import re
import statistics
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.country import QUARTER, config_of, copy_data, post_quarter, sites_of
from benchmarks.load import as_json, finish_load, sample_readings, start_load
from benchmarks.nhits import nhits
from dustcast.core.render.tables import Table, print_table
from dustcast.server.worker_processes import workers_for
from tests.support.node import ShiftedClock, node
from tests.support.servers import RedisServer
from tests.support.service import NOON, eventually, runtime_for

CONNECTIONS = 32
USUAL_ANSWER_MS = 8


@dataclass
class Cycles:
    """Memory is the sum of the peaks of the API, the workers and Redis. `filling_mb` is that of the first cycle."""

    seconds: float
    times_nhits: float
    ingest_p99_ms: float
    alerts: int
    redis_kb_a_site: float
    service_mb: float
    filling_mb: float
    metric_series: int


def peak_mb(*processes):
    """Since it was last asked."""
    peaks = []
    for folder in (Path(f"/proc/{process.popen.pid}") for process in processes):
        peaks.append(int(re.search(r"VmHWM:\s+(\d+)", (folder / "status").read_text())[1]) // 1000)
        (folder / "clear_refs").write_text("5")
    print("Peak MB of the API, the workers and Redis:", *peaks, flush=True)
    return sum(peaks)


def measure(count, rounds=3, days=16, trucks=0, cache=None, nhits_python=None, then=None):
    """`then` is given the running service, for other measurements. NHITS is timed on each side of every cycle."""
    sites = sites_of(count)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        copy_data(cache or folder / "cache", count, days, folder / "data")
        clock = ShiftedClock(folder / "offset")
        clock.set(NOON + QUARTER)
        time_nhits = stack.enter_context(nhits(nhits_python)) or (lambda: math.nan)
        # Like the private Redis of `dustcast serve`.
        options = "--auto-aof-rewrite-min-size", "256mb", "--rdbcompression", "no", "--unixsocket", folder / "socket"
        redis, redis_url = stack.enter_context(RedisServer(folder / "redis", *options)), f"unix://{folder}/socket"
        stats, config = runtime_for(folder / "data", redis_url, clock).stats, config_of(sites, trucks)
        api = node("api", folder, config, clock, redis_url)
        workers = [node("worker", folder, config, clock, redis_url, f"worker-{n}") for n in range(workers_for(count))]
        post_quarter(stack.enter_context(api).ready().http, sites, NOON)
        clock.set(NOON + QUARTER + 30)
        for worker in workers:
            stack.enter_context(worker)
        eventually(lambda: stats.get("tidied_hour") and stats.get("cycle_seconds"), 900)
        filling, before = peak_mb(api, *workers, redis), stats.get(("forecasts", "e-tsmixer"))
        seconds, ratios, p99, readings = [], [], [], sample_readings(min(count, 5000))
        for start in range(NOON + QUARTER, NOON + (rounds + 1) * QUARTER, QUARTER):
            clock.set(start + QUARTER - 590)
            post_quarter(api.http, sites, start)
            tick, earlier_nhits = stats.get("tick"), time_nhits()
            clock.set(start + QUARTER + 20)
            # The sites' nominal six readings a minute, one a request.
            pause = min(max(CONNECTIONS * 1000 * 60 // (6 * count) - USUAL_ANSWER_MS, 0), 500)
            url = f"{api.url}/v1/readings/air"
            load = start_load(url, folder, as_json, readings, 1, start + QUARTER, 300, CONNECTIONS, pause, 1)
            eventually(lambda earlier=tick: stats.get("tick") != earlier, 600)
            load.send_signal(2)
            seconds.append(stats.get("cycle_seconds"))
            served = finish_load(load)
            p99.append(served.p99_ms)
            ratios.append(seconds[-1] / statistics.mean([earlier_nhits, time_nhits()]))
            rate = served.answered / served.seconds
            print(f"{count:,} sites: {seconds[-1]:.2f} s, {ratios[-1]:.2f}× NHITS, beside {rate:,.0f} requests/s")
        assert stats.get(("forecasts", "e-tsmixer")) - before == count * rounds
        memory = redis.client.info()["used_memory"] / 1000 / count, peak_mb(api, *workers, redis), filling
        series = [line for line in api.http.get("/metrics").text.splitlines() if not line.startswith("#")]
        time.sleep(1)
        measured = Cycles(
            *map(statistics.median, (seconds, ratios)), max(p99), len(api.alerts(limit=10_000)), *memory, len(series)
        )
        print(measured, flush=True)
        if then:
            then(api)
        return measured


def main(sites=(100, 1000, 10_000), **options):
    measured = {count: measure(count, **options) for count in sites}
    columns = [
        "Sites",
        "Cycle, s",
        "÷ NHITS",
        "Ingest p99, ms",
        "Alerts",
        "Redis, kB a site",
        "Peak MB",
        "While filling, MB",
    ]
    rows = [[count, *vars(each).values()] for count, each in measured.items()]
    print_table(Table([*columns, "Metric series"], rows, "A whole cycle"))
    return measured


def parser_of(description, sites):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--sites", type=int, nargs="+", default=sites)
    parser.add_argument("--rounds", type=int, default=3, help="the cycles that are timed")
    parser.add_argument("--days", type=int, default=16, help="of history")
    parser.add_argument("--trucks", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the simulated history for the next run")
    parser.add_argument("--nhits-python", help="an interpreter that has neuralforecast, to compare with")
    return parser


if __name__ == "__main__":
    main(**vars(parser_of(__doc__, [100, 1000, 10_000]).parse_args()))
