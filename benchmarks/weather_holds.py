"""How well the frost and rain holds foresee the weather that was then measured, with and without a weather forecast.

Usage: python benchmarks/weather_holds.py FOLDER, which has air.parquet, weather.parquet and meta.json.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from dustcast.buckets.history_panels import on_grid, panels_from_readings
from dustcast.core.render.tables import Table, print_table
from dustcast.forecasting.surroundings import surround
from dustcast.forecasting.weather.files import read_weather_files
from dustcast.planning.decision_points import NO_FORECASTS, gather_points
from dustcast.planning.holds import ProposedPass, weather_holds
from dustcast.planning.signals import Signals
from dustcast.readings.files.options import ReadOptions
from dustcast.settings.alike import Alike
from dustcast.settings.load import Settings
from dustcast_models.data.panel import Origins
from dustcast_models.data.readings import conform
from dustcast_models.data.weather import NO_WEATHER

HOURS_AHEAD = (1, 6)


def outcomes(panel, rules, at, hours):
    """Whether each hold would have been right, by the hourly measurements around the arrival."""
    dried = Origins(at.rows, at.columns + hours + rules.drying_minutes // 60)
    wet = panel.windows("temperature", dried, rules.drying_minutes // 60)
    rain = panel.windows("rainfall", dried, (rules.drying_minutes + rules.rain_hold_minutes) // 60)
    return {"frost": (wet <= rules.frost_celsius).any(axis=1), "rain": 60 * np.nansum(rain, axis=1) >= rules.rain_mm}


def main(folder):
    meta = json.loads((folder / "meta.json").read_text())
    settings = on_grid(Settings(), 60, meta["timezone"])
    panels = panels_from_readings(settings, [("air", conform(pq.read_table(folder / "air.parquet"), "air"))])
    [panel] = surround(settings, panels, read_weather_files([folder / "weather.parquet"], ReadOptions(), settings)[0])
    # Every fifth hour, so that all times of day come up.
    grid = np.meshgrid(np.arange(len(panel.sites)), np.arange(48, panel.length - 24, 5))
    at, rules = Origins(*(axis.ravel() for axis in grid)), settings.defaults
    now, rows = panel.ends[at.columns] + 20, []
    for name, seen in {
        "sensors": replace(panel, weather=NO_WEATHER),
        "forecast": replace(panel, values={"pm25": panel.values["pm25"]}),
        "both": panel,
    }.items():
        signals = Signals(gather_points(seen, Alike.all(rules, len(panel.sites)), at, now, NO_FORECASTS))
        for hours in HOURS_AHEAD:
            arrivals = enumerate((panel.ends[at.columns] + 3600 * hours).tolist())
            found = [weather_holds(ProposedPass(arrival, signals[moment], rules)) for moment, arrival in arrivals]
            for hold, right in outcomes(panel, rules, at, hours).items():
                held = np.array([hold in holds for holds in found])
                rows.append(
                    [hold, hours, name, int(right.sum()), 100 * (~held[right]).mean(), 100 * held[~right].mean()]
                )
    columns = ["Hold", "Arrival in, h", "Known from", "Cases", "Missed, %", "Held without cause, % of the rest"]
    print_table(Table(columns, sorted(rows, key=lambda row: row[:2]), f"{len(now):,} moments"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
