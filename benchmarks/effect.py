"""Tries `dustcast effect` on real air with made-up passes: first as it is, then with a cut written in after each pass.

    python benchmarks/effect.py DATA PLANS [--tries 30]

DATA has a folder for each set, with air.parquet and meta.json. PLANS has SET.csv, the planner's passes over the set's
test period, from `dustcast replay --passes-out`. Only the test periods are used.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from dustcast.analysis.replay.study import Study
from dustcast.buckets.history_panels import on_grid, panels_from_readings
from dustcast.core.render.tables import Table, print_table
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.pass_log import read_pass_log, times_by_site
from dustcast.settings.load import Settings
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import conform
from dustcast_models.evaluation.effect import Effect, estimate_effects
from dustcast_models.evaluation.effect.stages import WET_SECONDS, starts_of

POLLUTANTS, CUT_PERCENT, POINTS = ("pm10", "pm25"), 20, 3
SHORTEST_DAYS, LONGEST_DAYS = 45, 120
COLUMNS = ("Set", "Rule", "Pollutant", "Passes", "Refused", "Covers 0", "Width", "Found", "Worst", "Within 3", "Covers")

Log = dict[str, np.ndarray]


def load(folder: Path, plans: Path) -> tuple[Panel, dict[str, Log]]:
    """The test period, and the passes that each rule would have made at every site."""
    meta = json.loads((folder / "meta.json").read_text())
    settings = on_grid(Settings(defaults={"weather_holds": []}), meta["step_minutes"], meta["timezone"])
    air = conform(pq.read_table(folder / "air.parquet", columns=["site", "time", *POLLUTANTS]), "air")
    (panel,), start = (
        panels_from_readings(settings, [("air", air)]),
        datetime.fromisoformat(meta["test_from"]).timestamp(),
    )
    study = Study.of(settings, [panel], start)
    reactive = {
        site.site: np.array([time for time, _ in rule.reactive().trips])
        for site, rule in zip(study.sites, study.baselines, strict=True)
    }
    planned = times_by_site(read_pass_log(plans / f"{folder.name}.csv", ReadOptions(), settings))
    rules = {"reactive": reactive, "planner": {site: np.sort(times) for site, times in planned.items()}}
    return panel.between(int(np.searchsorted(panel.ends, start, side="right")), panel.length), rules


def draw(panel: Panel, log: Log, tries: int, random: np.random.Generator) -> Iterator[tuple[Panel, Log]]:
    """Each try has one period's air and no more, and passes at a third to two thirds of the sites."""
    count, day = len(panel.sites), panel.grid.steps_per_day
    for _ in range(tries):
        length = random.integers(SHORTEST_DAYS * day, min(LONGEST_DAYS * day, panel.length))
        part = panel.between(first := random.integers(panel.length - length), first + length)
        sites = random.choice(sorted(log), random.integers(count // 3, 2 * count // 3 + 1), replace=False).tolist()
        yield part, {site: log[site][(log[site] > part.ends[0] - DAY) & (log[site] < part.ends[-1])] for site in sites}


def with_cut(panel: Panel, log: Log, whole_buckets: bool) -> Panel:
    """A bucket that straddles an end of the 3 h is cut by its wet share, or else wholly if it begins wet."""
    moments = starts_of(panel) + np.arange(0, 1 if whole_buckets else panel.grid.step_seconds, 300)[:, None]
    factors = np.ones((len(panel.sites), panel.length), np.float32)
    for site, times in log.items():
        wet = moments - np.r_[-np.inf, times][np.searchsorted(times, moments, side="right")] < WET_SECONDS
        factors[panel.sites.index(site)] -= CUT_PERCENT / 100 * wet.mean(axis=0)
    return replace(panel, values={name: panel.channel(name) * factors for name in POLLUTANTS})


def figures(untouched: list[Effect], cut: list[Effect]) -> list[object]:
    """A refusal counts as neither covering nor finding."""
    tries = len(untouched)
    _, low, high = np.array([(own.change_percent, own.low, own.high) for own in untouched], dtype=float).T
    found, least, most = np.array([(own.change_percent, own.low, own.high) for own in cut], dtype=float).T
    misses = np.abs(found + CUT_PERCENT)
    return [
        int(np.median([own.passes for own in untouched])),
        f"{np.isnan(low).sum() + np.isnan(found).sum()}/{2 * tries}",
        f"{((low <= 0) & (high >= 0)).sum()}/{tries}",
        f"±{np.nanmedian(high - low) / 2:.1f}",
        f"{np.nanmean(found):.1f}",
        f"{found[np.nanargmax(misses)]:.1f}",
        f"{(misses <= POINTS).sum()}/{tries}",
        f"{((least <= -CUT_PERCENT) & (most >= -CUT_PERCENT)).sum()}/{tries}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("plans", type=Path)
    parser.add_argument("--tries", type=int, default=30)
    parser.add_argument("--sets", nargs="+", default=["jaipur", "beijing"])
    given, rows = parser.parse_args(), []
    for name in given.sets:
        whole, rules = load(given.data / name, given.plans)
        for rule, every_pass in rules.items():
            untouched, cut = [], []
            for number, (part, log) in enumerate(draw(whole, every_pass, given.tries, np.random.default_rng(0))):
                untouched.append(estimate_effects([part], log, seed=number))
                cut.append(estimate_effects([with_cut(part, log, number % 2 == 0)], log, seed=number))
            for pollutant in POLLUTANTS:
                results = ([own[pollutant] for own in effects] for effects in (untouched, cut))
                rows.append([name, rule, pollutant, *figures(*results)])
    print_table(Table(COLUMNS, rows, "Made-up passes in the test periods"))
