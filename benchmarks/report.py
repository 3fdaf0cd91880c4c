"""Times the report and the effect of a quiet month, and then of a busy one: python -m benchmarks.report"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.country import DISTRICT, config_of, copy_data, pattern_of, sites_of
from dustcast.core.clock import utc
from dustcast.core.render.tables import Table, print_table
from dustcast.planning.alert import Alert
from dustcast.planning.passes import Pass
from dustcast.store.archive import FULL_ROWS
from dustcast.store.db import by_shard
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins
from dustcast_models.serving.issuing import issue_forecasts
from tests.support.service import NOON, runtime_for

MARCH = NOON - DAY // 2
FEBRUARY = MARCH - 28 * DAY
COMMANDS = {
    "Report": "report --month 2026-02 --out report.html",
    "Report as a workbook": "report --month 2026-02 --out report.xlsx",
    "Effect": "effect",
}


def work_of(sites, random):
    """At one site in ten, an alert each day with two passes."""
    alerts, passes = [], []
    for site in sites[::10]:
        for day in range(FEBRUARY, MARCH, DAY):
            opened, name = utc(day + random.integers(DAY // 2)), f"{site}-{day}"
            times = dict.fromkeys(("starts_at", "opened_at", "updated_at", "acknowledged_at", "resolved_at"), opened)
            alerts.append(Alert(id=name, site=site, kind="exceedance", state="resolved", reason="cleared", **times))
            for hours in (1, 5):
                at = utc(opened.timestamp() + 3600 * hours)
                times = dict.fromkeys(("planned_at", "due_at", "earliest", "latest", "done_at"), at)
                made = {"state": "done", "evidence": "position", "litres": 2000, "work_minutes": 15, "drive_km": 3}
                truck = f"truck-{random.integers(200)}"
                passes.append(
                    Pass(id=f"{name}-{hours}", alert=name, site=site, truck=truck, purpose="episode", **made, **times)
                )
    return alerts, passes


def add_work(runtime, sites, days):
    """Forecasts are stored for the shards whose are scored."""
    panel, random, forecast = DISTRICT.panel(max(NOON - days * DAY, FEBRUARY), MARCH), np.random.default_rng(0), 0
    for shard, members in sorted(by_shard(sites).items()):
        alerts, passes = work_of(members, random)
        runtime.alerts.past.append(shard, alerts)
        runtime.passes.past.append(shard, passes)
        if forecast < runtime.settings.report.skill_sites:
            record_forecasts(runtime, shard, panel, members)
            forecast += len(members)


def record_forecasts(runtime, shard, panel, members):
    own = panel.take(list(map(pattern_of, members)))
    own = replace(own, sites=tuple(members))
    columns = np.flatnonzero(own.ends > FEBRUARY)
    for part in np.array_split(columns, max(2 * len(columns) * len(members) // FULL_ROWS, 1)):
        origins = Origins(np.tile(np.arange(len(members)), len(part)), np.repeat(part, len(members)))
        limits = np.full((len(origins.rows), 2), 40.0)
        runtime.forecasts.record(
            shard, own, issue_forecasts(None, runtime.settings.model.spec(15), own, origins, limits), MARCH
        )


def seconds_of(command, folder, runs):
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        line = [sys.executable, "-m", "dustcast", *command.split(), "--config", "dustcast.toml"]
        subprocess.run(line, cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main(sites=(100, 10_000), days=16, runs=1, cache=None):
    rows = []
    for count in sites:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "dustcast.toml").write_text(config_of(sites_of(count)))
            copy_data(cache or folder / "cache", count, days, folder / "dustcast-data")
            rows.append([count, "quiet", *(seconds_of(command, folder, runs) for command in COMMANDS.values())])
            add_work(runtime_for(folder / "dustcast-data", None), sites_of(count), days)
            rows.append([count, "busy", *(seconds_of(command, folder, runs) for command in COMMANDS.values())])
    print_table(Table(["Sites", "Month", *COMMANDS], rows, f"Seconds, with {days} days of history"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--days", type=int, default=16)
    parser.add_argument("--runs", type=int, default=1, help="of each command; the median is given")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the simulated history for the next run")
    main(**vars(parser.parse_args()))
