"""How much of each data set is called faulty, and what cleaning costs.

Usage: python benchmarks/sensor_health.py DATA, where each folder of DATA has air.parquet and meta.json.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from dustcast_models import health
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import conform
from dustcast_models.data.smoothing import smooth

FLAGS = ("weather_fault", "fog", "implausible_ratio", "humidity_stuck")


def load(folder: Path) -> Panel:
    meta = json.loads((folder / "meta.json").read_text())
    grid = Grid(meta["step_minutes"], meta["timezone"])
    files = {kind: folder / f"{kind}.parquet" for kind in ("air", "traffic")}
    tables = {kind: conform(pq.read_table(file), kind) for kind, file in files.items() if file.exists()}
    return Panel.from_buckets(smooth(tables, grid), grid)


def describe(name: str, panel: Panel) -> None:
    flags = health.flags(panel)
    measured = panel.channel("air_count") > 0
    faulty = np.any([flags[kind] for kind in health.FAULTS], axis=0)
    shown = [faulty, *(flags[kind] for kind in (*health.FAULTS, *FLAGS))]
    print(f"| {name} | {measured.sum():,} |", " | ".join(f"{mask[measured].mean():.2%}" for mask in shown), "|")


def describe_failures(name: str, panel: Panel) -> None:
    raw, kept = panel.channel("pm25"), health.clean(panel).channel("pm25")
    for level in (1000, 100):
        above = raw > level
        print(f"{name}: {np.isnan(kept[above]).sum():,} of {above.sum():,} buckets over {level} µg/m³ are faults")


def time_cleaning(sites: int = 625, shards: int = 16) -> None:
    """Simulated live panels, in which one site in a hundred has each kind of fault."""
    random = np.random.default_rng(0)
    values = {name: random.uniform(2, 3, (sites, 192)).astype(np.float32) for name in CHANNELS}
    values |= {name: random.gamma(3, 12, (sites, 1440)).astype(np.float32) for name in ("pm25", "pm10")}
    values |= {name: np.full((sites, 192), count, np.float32) for name, count in (("lanes", 4), ("traffic_count", 300))}
    values["marks"] = np.zeros((sites, 1440), np.float32)
    values["pm25"][0::100, -50:], values["pm10"][1::100, -9:], values["lanes"][2::100, -9:] = 55, 1999.9, 3
    panel = Panel(tuple(map(str, range(sites))), Grid(), 0, 1440, values)
    health.clean(panel)
    started = time.process_time()
    for _ in range(shards):
        health.clean(panel)
    print(f"clean() on {sites * shards:,} simulated sites of 15 days: {time.process_time() - started:.2f} CPU s")


if __name__ == "__main__":
    panels = {meta.parent.name: load(meta.parent) for meta in sorted(Path(sys.argv[1]).glob("*/meta.json"))}
    print("| Set | Buckets | Faulty |", " | ".join((*health.FAULTS, *FLAGS)), "|")
    for name, panel in panels.items():
        describe(name, panel)
    for name, panel in panels.items():
        if name.endswith("-faulty"):
            describe_failures(name, panel)
    time_cleaning()
