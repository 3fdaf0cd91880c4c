"""Times the whole plan for simulated sites that are all dusty, with a real Redis: alerts, routes and messages.

python -m benchmarks.plan [ALERTS TRUCKS]
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.dispatch_speed import START, made
from dustcast.alerts.deciding import Decider
from dustcast.core.garbage import collect_seldom
from dustcast.core.render.tables import Table, print_table
from dustcast.operations.runtime import Runtime
from dustcast.settings.load import Settings
from dustcast.store.db import by_shard
from dustcast.store.private_redis import private_redis


def city(folder: Path, sites: int, trucks: int) -> Settings:
    """20 km square, with four depots and twenty hydrants. A site's priority is from 1 to 3."""
    random = np.random.default_rng(0)

    def somewhere() -> dict[str, float]:
        return {"latitude": 22.5 + random.uniform(0, 0.18), "longitude": 114 + random.uniform(0, 0.195)}

    return Settings(
        data_dir=folder,
        sites={f"site-{number}": somewhere() | {"priority": random.uniform(1, 3)} for number in range(sites)},
        fleet={
            "depots": {f"depot-{number}": somewhere() for number in range(4)},
            "refills": {f"hydrant-{number}": somewhere() for number in range(20)},
            "trucks": {f"truck-{n}": {"depot": f"depot-{n % 4}", "tank_litres": 10_000} for n in range(trucks)},
        },
    )


def main(sites: int, trucks: int) -> None:
    collect_seldom()  # as a worker does
    now, rows = START, []
    with tempfile.TemporaryDirectory() as folder, private_redis(Path(folder)):
        runtime = Runtime(city(Path(folder), sites, trucks), clock=lambda: now)
        for label in ("all open at once", "the next cycle", "the one after"):
            given = [made(shard, own, 1, now) for shard, own in by_shard(runtime.settings.sites).items()]
            started = time.perf_counter()
            for forecast in given:
                Decider(runtime.changes).decide(forecast)
            decided = time.perf_counter()
            runtime.routes.plan()
            ended, plan = time.perf_counter(), runtime.routes.current()
            assert plan.error is None, plan.error
            routed = sum(visit.kind == "pass" for route in plan.routes for visit in route.visits)
            left = Counter(entry.reason for entry in plan.unrouted)
            causes = ", ".join(f"{count:,} {reason}" for reason, count in left.items())
            rows.append([label, decided - started, ended - decided, ended - started, routed, causes])
            now += 900
    columns = ["Cycle", "Choosing s", "Routing s", "In all s", "Passes routed", "Left out"]
    print_table(Table(columns, rows, f"{sites:,} simulated alerts and {trucks} trucks"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:] or (1000, 50)))
