"""Times the Python interface on simulated readings: python -m benchmarks.notebook"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pandas as pd

import dustcast
from dustcast.core.render.tables import Table, print_table
from dustcast_models.data.grid import DAY
from dustcast_models.simulation import District
from tests.support.service import NOON

REPLAYED_DAYS = 14


def measure(sites, days, model, folder):
    """Yields each step's name once it is done. Backtests and replays use a forecaster that needs no training."""
    District(sites, lanes=0, haze=1).readings(NOON - days * DAY, NOON, every=900)["air"].to_pandas().to_csv(
        folder / "air.csv", index=False
    )
    start = pd.Timestamp(NOON - REPLAYED_DAYS * DAY, unit="s", tz="UTC")
    yield None
    air = dustcast.read(folder / "air.csv")
    yield "read"
    forecaster = dustcast.Forecaster(model).fit(air)
    yield f"fit {model}"
    forecast = forecaster.predict(air)
    yield "predict"
    forecaster.save(folder / "model")
    dustcast.Forecaster.load(folder / "model")
    yield "save and load"
    dustcast.plot_forecast(forecast, air)
    yield "plot_forecast"
    dustcast.backtest(air, start, model="recent-pattern")
    yield f"backtest of {REPLAYED_DAYS} days"
    passes = dustcast.replay(air, start, model="recent-pattern").passes
    yield f"replay of {REPLAYED_DAYS} days"
    dustcast.effect(air, passes[passes["site"].isin(passes["site"].unique()[::2])])
    yield "effect"


def main(sizes, model):
    seconds = defaultdict(list)
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            for name in measure(*map(int, size.split("x")), model, Path(folder)):
                seconds[name].append(time.perf_counter() - began)
                began = time.perf_counter()
    rows = [[name, *times] for name, times in seconds.items() if name]
    print_table(Table(["Seconds", *sizes], rows, "Sites x days of quarter-hourly readings"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=["4x30", "40x180"], help="each as SITESxDAYS")
    parser.add_argument("--model", default="e-tsmixer")
    main(**vars(parser.parse_args()))
