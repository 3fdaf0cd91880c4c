"""Tries the dispatch defaults before each data set's test period, and scores them on it.

    python benchmarks/dispatch_defaults.py DATA choose [NAME=A,B,...]...
    python benchmarks/dispatch_defaults.py DATA test [--holds]

DATA has a folder for each set, with air.parquet, meta.json and perhaps traffic.parquet and sites.csv.
"""

import argparse
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from dustcast.analysis.replay.forecasts import make_forecasts
from dustcast.analysis.replay.run import Request, play_policies
from dustcast.analysis.replay.scores import Score, total
from dustcast.analysis.replay.study import Study, default_start
from dustcast.analysis.replay.sweep import parse_sweeps
from dustcast.buckets.history_panels import on_grid, panels_from_readings
from dustcast.cli.sources import with_sites
from dustcast.core.render.tables import Table, print_table
from dustcast.forecasting.surroundings import surround
from dustcast.settings.load import Settings
from dustcast_models.data.channels import KINDS
from dustcast_models.data.grid import DAY
from dustcast_models.data.readings import conform
from dustcast_models.data.weather import WEATHER_ROWS
from dustcast_models.modelling.forecaster import no_progress

SETS = ("chorlton", "bochum", "austin", "jaipur", "stockholm", "beijing")
LONGEST_CHOOSING_DAYS = 120
COLUMNS = ("Covered %", "Met early %", "Trips a site a day", "Messages a site a day")


class DataSet:
    def __init__(self, folder: Path, choosing: bool, holds: bool) -> None:
        meta = json.loads((folder / "meta.json").read_text())
        settings, places = Settings(defaults={} if holds else {"weather_holds": []}), folder / "sites.csv"
        settings = on_grid(
            with_sites(settings, places if places.exists() else None), meta["step_minutes"], meta["timezone"]
        )
        files = {kind: folder / f"{kind}.parquet" for kind in KINDS}
        chunks = [(kind, conform(pq.read_table(path), kind)) for kind, path in files.items() if path.exists()]
        panels, start = panels_from_readings(settings, chunks), datetime.fromisoformat(meta["test_from"]).timestamp()
        if choosing:
            panels = [panel.before(start) for panel in panels]
            start = max(default_start(panels), start - LONGEST_CHOOSING_DAYS * DAY)
        panels = surround(settings, panels, WEATHER_ROWS.empty_table())
        self.name, self.study = folder.name, Study.of(settings, panels, start)
        self.forecasts = make_forecasts(settings, panels, start, settings.model.under_penalty, no_progress)


def figures(scores: list[Score]) -> list[float]:
    """Shares are means over the sets, so that each counts alike. Rates are pooled."""
    shares = np.nanmean([(score.cover, score.met_early / (score.episodes or np.nan)) for score in scores], axis=0)
    whole = total(scores)
    return [*(100 * shares), whole.trips / whole.site_days, whole.messages / whole.site_days or np.nan]


def choose(sets: list[DataSet], sweeps: list[str]) -> None:
    rows = []
    for trial in (trial for sweep in sweeps for trial in parse_sweeps(sweep.split())):
        scores = [each.study.score(each.study.play(each.forecasts, trial)) for each in sets]
        rows.append([" ".join(f"{name}={value:g}" for name, value in trial.items()), *figures(scores)])
    print_table(Table(["Setting", *COLUMNS], rows, "Before the test periods"))


def test(sets: list[DataSet]) -> None:
    rows, by_policy = [], {}
    for each in sets:
        for policy, records in play_policies(each.study, each.forecasts, Request().hours).items():
            by_policy.setdefault(policy, []).append(score := each.study.score(records))
            rows.append([each.name, policy, score.episodes, score.trips, *figures([score])])
    print_table(Table(["Set", "Policy", "Episodes", "Trips", *COLUMNS], rows, "Each set"))
    print_table(Table(["Policy", *COLUMNS], [[name, *figures(own)] for name, own in by_policy.items()], "All the sets"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("stage", choices=["choose", "test"])
    usual = ["min_pass_value=0.03,0.1,0.3,1,3"]
    parser.add_argument("sweeps", nargs="*", default=usual, help="a space within one joins sweeps into a grid")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--holds", action="store_true", help="leave the weather holds on")
    given = parser.parse_args()
    loaded = [DataSet(given.data / name, given.stage == "choose", given.holds) for name in given.sets]
    if given.stage == "choose":
        choose(loaded, given.sweeps)
    else:
        test(loaded)
