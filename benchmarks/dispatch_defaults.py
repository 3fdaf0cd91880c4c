"""Chooses the dispatch defaults before each data set's test period, and scores them on it.

    python benchmarks/dispatch_defaults.py DATA choose [NAME=A,B,...]...
    python benchmarks/dispatch_defaults.py DATA test

DATA has a folder for each set, with air.parquet, meta.json and perhaps traffic.parquet.
"""

import argparse
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from dustcast.analysis.replay import TRIP_COST
from dustcast.analysis.replay.forecasts import Forecasts, make_forecasts
from dustcast.analysis.replay.report import tables
from dustcast.analysis.replay.scores import total
from dustcast.analysis.replay.study import BEST_HOURS, BOTH, MATCHED, Comparison, Study, default_start
from dustcast.analysis.replay.sweep import parse_sweeps
from dustcast.analysis.replay.timetable import parse_schedule
from dustcast.buckets.history_panels import on_grid, panels_from_readings
from dustcast.core.render.tables import Table, print_table
from dustcast.settings.load import Settings
from dustcast_models.data.channels import KINDS
from dustcast_models.data.grid import DAY
from dustcast_models.data.readings import conform
from dustcast_models.modelling.forecaster import no_progress

SETS = ("chorlton", "bochum", "austin", "jaipur", "stockholm", "beijing")
LONGEST_CHOOSING_DAYS = 120
SWEEPS = (
    "n=4,8,16",
    "k=0.1,0.3,0.5",
    "floor=25,30,35",
    "lambda=1,3,6",
    "clear_after_minutes=60,120,180",
    "ahead_minutes=30,60,90",
    "spacing_minutes=120,180,240",
    "daily_limit=3,4,6",
)


class DataSet:
    def __init__(self, folder: Path, choosing: bool, cache: Path | None) -> None:
        meta = json.loads((folder / "meta.json").read_text())
        self.name, self.cache = folder.name, cache
        self.settings = on_grid(Settings(), meta["step_minutes"], meta["timezone"])
        files = {kind: folder / f"{kind}.parquet" for kind in KINDS}
        chunks = [(kind, conform(pq.read_table(path), kind)) for kind, path in files.items() if path.exists()]
        self.panels = panels_from_readings(self.settings, chunks)
        self.start = datetime.fromisoformat(meta["test_from"]).timestamp()
        if choosing:
            self.panels = [panel.before(self.start) for panel in self.panels]
            self.start = max(default_start(self.panels), self.start - LONGEST_CHOOSING_DAYS * DAY)
        self.study = Study(self.settings, self.panels, self.start)

    def forecasts(self, under_penalty: float) -> Forecasts:
        return make_forecasts(self.settings, self.panels, self.start, under_penalty, "cpu", no_progress)


def choose(sets: list[DataSet], sweeps: list[str]) -> None:
    """One setting at a time. Worth is per episode and averaged over the sets, so that each set counts alike."""
    trials = [trial for sweep in sweeps for trial in parse_sweeps(sweep.split())]
    results = [each.study.sweep(trials, each.forecasts) for each in sets]
    rows = []
    for trial, scores in zip(trials, zip(*results, strict=True), strict=True):
        worth, whole = [score.worth(TRIP_COST) / max(score.episodes, 1) for score in scores], total(scores)
        label = " ".join(f"{name}={value:g}" for name, value in trial.items())
        figures = whole.caught, whole.met_early, whole.trips, whole.false_trips, whole.alerts
        rows.append([label, *worth, np.mean(worth), *figures, whole.messages / whole.site_days])
    columns = ["Mean", "Caught", "Met early", "Trips", "False", "Alerts", "Messages a day"]
    episodes = ", ".join(f"{each.name} {scores[0].episodes}" for each, scores in zip(sets, results, strict=True))
    print_table(Table(["Setting", *(each.name for each in sets), *columns], rows, "Worth an episode", episodes))


def test(sets: list[DataSet]) -> None:
    rows, pooled = [], Comparison({}, {})
    for each in sets:
        forecasts = each.forecasts(each.settings.model.under_penalty)
        comparison = each.study.compare(forecasts, parse_schedule("09:00,15:00"))
        rows.append([each.name, *against_schedules(comparison)])
        for rule, scores in comparison.scores.items():
            pooled.scores.setdefault(rule, []).extend(scores)
    rows.append(["all", *against_schedules(pooled)])
    columns = ["Episodes", "Trips", "Met early", "Schedule", "Ratio", "Best hours", "Ratio", "Caught", "Schedule"]
    print_table(Table(["Set", *columns, "Messages a day"], rows, "Both rules against schedules with the same trips"))
    for table in tables(pooled):
        print_table(table)


def against_schedules(comparison: Comparison) -> list[object]:
    both, matched, best = (comparison.total(rule) for rule in (BOTH, MATCHED, BEST_HOURS))
    cells: list[object] = [both.episodes, both.trips, both.met_early]
    for other in (matched, best):
        cells += [other.met_early, both.met_early / other.met_early if other.met_early else None]
    return [*cells, both.caught, matched.caught, both.messages / both.site_days]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("stage", choices=["choose", "test"])
    parser.add_argument("sweeps", nargs="*", default=SWEEPS, help="a space within one joins sweeps into a grid")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--cache", type=Path, help="a folder in which to keep forecasts between runs")
    given = parser.parse_args()
    loaded = [DataSet(given.data / name, given.stage == "choose", given.cache) for name in given.sets]
    if given.stage == "choose":
        choose(loaded, given.sweeps)
    else:
        test(loaded)
