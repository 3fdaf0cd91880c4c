"""The monthly report of a busy month, with the month before it stored too: python -m benchmarks.report"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.country import DISTRICT, config_of, copied
from benchmarks.panels import buckets_of
from dustcast.buckets.checkpoints import SmoothingCheckpoint
from dustcast.core.clock import utc
from dustcast.core.render.tables import Table, print_table
from dustcast.planning.alert import Alert
from dustcast.planning.passes import Pass
from dustcast.store.archive import FULL_ROWS, sequence_at
from dustcast.store.db import by_shard
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins
from dustcast_models.serving.issuing import issue_forecasts
from tests.support.service import NOON, runtime_for

MARCH = NOON - DAY // 2
FEBRUARY, JANUARY = MARCH - 28 * DAY, MARCH - 59 * DAY


def work_of(sites, random):
    """At one site in five, an alert each day with two passes."""
    alerts, passes = [], []
    for site in sites[::5]:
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


def fill(runtime, sites):
    """Segments are as large as compaction leaves them. Forecasts are stored for the shards whose are scored."""
    panel, random, forecast = DISTRICT.panel(JANUARY, MARCH), np.random.default_rng(0), 0
    for shard, members in sorted(by_shard(sites).items()):
        stride = max(FULL_ROWS // len(members), 1)
        for first in range(0, panel.length, stride):
            buckets = copied(buckets_of(panel.between(first, first + stride)), members)
            runtime.history.smoothed.append(shard, buckets, sequence_at(panel.ends[first]), "merged")
        latest = {site: {"air": MARCH - 1} for site in members}
        runtime.history.save_checkpoint(shard, SmoothingCheckpoint(latest=latest))
        alerts, passes = work_of(members, random)
        runtime.alerts.past.append(shard, alerts)
        runtime.passes.past.append(shard, passes)
        if forecast < runtime.settings.report.skill_sites:
            record_forecasts(runtime, shard, panel, members)
            forecast += len(members)


def record_forecasts(runtime, shard, panel, members):
    own = panel.take([int(site.split("-")[1]) % len(panel.sites) for site in members])
    own = replace(own, sites=tuple(members))
    columns = np.flatnonzero(own.ends > FEBRUARY)
    for part in np.array_split(columns, max(2 * len(columns) * len(members) // FULL_ROWS, 1)):
        origins = Origins(np.tile(np.arange(len(members)), len(part)), np.repeat(part, len(members)))
        limits = np.full((len(origins.rows), 2), 40.0)
        runtime.forecasts.record(
            shard, own, issue_forecasts(None, runtime.settings.model.spec(15), own, origins, limits), MARCH
        )


def measure(count, folder):
    sites = [f"load-{number}" for number in range(count)]
    (folder / "dustcast.toml").write_text(config_of(sites))
    fill(runtime_for(folder / "dustcast-data", None), sites)
    command = [sys.executable, "-m", "dustcast", "report", "--config", "dustcast.toml", "--month", "2026-02"]
    seconds = []
    for out in ("report.html", "report.xlsx"):
        began = time.perf_counter()
        subprocess.run([*command, "--out", out], cwd=folder, check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
    return [count, *seconds]


def main(sites=(100, 10_000)):
    rows = []
    for count in sites:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(count, Path(folder)))
    print_table(Table(["Sites", "Page, s", "Workbook, s"], rows, "The monthly report"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[100, 10_000])
    main(**vars(parser.parse_args()))
