"""Times endpoints, pages and commands, on small and large services: python -m benchmarks.interfaces"""

import re
import statistics
import time
from functools import partial

import pandas as pd

import dustcast
from benchmarks import cycle
from benchmarks.addresses import MONITOR, SITE, Requests
from benchmarks.country import sites_of
from dustcast.core.render.tables import Table, print_table
from dustcast_models.data.grid import DAY
from dustcast_models.simulation import District
from tests.support.deployment import dustcast as run_command
from tests.support.service import NOON

WATERED_SITES = 20
COMMANDS = (
    "--help",
    "--version",
    "keys list",
    "models list",
    "sites list",
    f"sites show {SITE}",
    "webhooks failed",
    "hj212 unknown",
    f"hj212 adopt {MONITOR} --site {SITE} --password 123456",
    f"hj212 release {MONITOR}",
    f"passes log {SITE} --at 2026-02-28T09:30Z",
    "export passes --out passes.csv",
    "import --weather-forecasts weather.csv",
    "config check",
    f"export buckets --site {SITE} --out site.csv",
    "export buckets --out all.parquet",
    "report --month 2026-02 --out report.html",
    "report --month 2026-02 --out report.xlsx",
    "effect",
    "check",
    "replay air.csv --no-curves --model recent-pattern",
    f"compare --site {SITE}",
    "train",
    "backup backup.zip",
    "sites import sites.csv",
    f"sites unset {SITE} name",
)


def write_files(folder, count, days):
    """A log of one pass a day at some sites, a table of all sites, and three weeks of four sites' air and weather."""
    sites = sites_of(count)
    times = pd.to_datetime(range(NOON - days * DAY + 3600, NOON, DAY), unit="s", utc=True)
    log = pd.MultiIndex.from_product([sites[:WATERED_SITES], times], names=["site", "time"])
    log.to_frame().to_csv(folder / "log.csv", index=False)
    pd.DataFrame({"site": sites, "name": [f"Road {site}" for site in sites]}).to_csv(folder / "sites.csv", index=False)
    district, weeks = District(4, haze=2), (NOON - 21 * DAY, NOON)
    district.readings(*weeks, every=900)["air"].to_pandas().to_csv(folder / "air.csv", index=False)
    district.weather_forecasts(*weeks).to_pandas().to_csv(folder / "weather.csv", index=False)


def functions_of(folder):
    air, model = dustcast.read(folder / "air.csv"), dustcast.Forecaster("recent-pattern")
    passes = air.loc[air["time"].dt.strftime("%H:%M") == "03:00", ["site", "time"]]
    return {
        "Python: read": partial(dustcast.read, folder / "air.csv"),
        "Python: fit and predict": lambda: model.fit(air).predict(air),
        "Python: backtest": partial(dustcast.backtest, air, "2026-02-22", model="recent-pattern"),
        "Python: replay": partial(dustcast.replay, air, model="recent-pattern"),
        "Python: effect": partial(dustcast.effect, air, passes),
    }


def time_interfaces(api, count, days, skip):
    """A request that only reads is timed thrice. Its first time, with cold caches, is printed too."""
    seconds = {}

    def timed(name, action, runs):
        if skip and re.search(skip, name):
            return None
        times = []
        for _ in range(runs):
            began, result = time.perf_counter(), action()
            times.append(time.perf_counter() - began)
        seconds[name] = statistics.median(times)
        print(f"{name}: {seconds[name]:.3f} s, at first {times[0]:.3f} s", flush=True)
        return result

    def command(line):
        timed(f"dustcast {line}", partial(api.run, *line.split()), 1)

    write_files(api.folder, count, days)
    command("passes import log.csv")
    Requests(api, timed).send_all()
    for line in COMMANDS:
        command(line)
    if (api.folder / "backup.zip").exists():
        restore = partial(run_command, "restore", "backup.zip", "--data-dir", "restored", cwd=api.folder, check=True)
        timed("dustcast restore backup.zip", restore, 1)
    for name, function in functions_of(api.folder).items():
        timed(name, function, 3)
    return seconds


def main(sites=(100, 10_000), days=16, skip=None, **options):
    """Returns the cycles that were measured on the way, and each size's seconds."""
    timings = {}

    def then(api):
        count = sites[len(timings)]
        timings[count] = time_interfaces(api, count, days, skip)

    cycles = cycle.main(sites, days=days, then=then, **options)
    rows = [[name, *(seconds[name] for seconds in timings.values())] for name in timings[sites[0]]]
    print_table(Table(["Seconds", *(f"{count:,} sites" for count in sites)], rows, f"With {days} days of history"))
    return cycles, timings


if __name__ == "__main__":
    parser = cycle.parser_of(__doc__, [100, 10_000])
    parser.add_argument("--skip", help="a regular expression for what is not to be timed")
    main(**vars(parser.parse_args()))
