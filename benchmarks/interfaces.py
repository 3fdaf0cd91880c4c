"""Times endpoints, pages and commands, on small and large services: python -m benchmarks.interfaces"""

import re
import statistics
import time
from functools import partial

import pandas as pd

import dustcast
from benchmarks import cycle
from benchmarks.country import DISTRICT, sites_of
from dustcast.core.render.tables import Table, print_table
from dustcast_models.data.grid import DAY
from dustcast_models.simulation import District
from tests.support.service import ADMIN_KEY, NOON

SITE, TRUCK = "load-0", "truck-0"
WATERED_SITES = 20
QUERIES = {"/v1/export/{table}": f"site={SITE}", "/v1/sites/{site}/series": f"from={NOON - 14 * DAY}"}
PAGES = (
    "/",
    *(f"/console/{page}" for page in ("alerts", "trucks", f"truck?id={TRUCK}", "activity", "reports", "setup")),
    *(f"/console/site{part}?id={SITE}" for part in ("", "/weather", "/arrivals", "/explanation")),
    f"/console/site/past?id={SITE}&first=2026-02-15&last=2026-02-28",
)
COMMANDS = (
    "--help",
    "keys list",
    "models list",
    "sites list",
    f"sites show {SITE}",
    "webhooks failed",
    "config check",
    f"export buckets --site {SITE} --out site.csv",
    "export buckets --out all.parquet",
    "report --month 2026-02 --out report.html",
    "effect",
    "check",
    "replay air.csv --no-curves --model recent-pattern",
    f"compare --site {SITE}",
    "train",
    "backup backup.zip",
    "sites import sites.csv",
)


def write_files(folder, count, days):
    """A log of one pass a day at some sites, a table of all sites, and three weeks of four sites' readings."""
    sites = sites_of(count)
    times = pd.to_datetime(range(NOON - days * DAY + 3600, NOON, DAY), unit="s", utc=True)
    log = pd.MultiIndex.from_product([sites[:WATERED_SITES], times], names=["site", "time"])
    log.to_frame().to_csv(folder / "log.csv", index=False)
    pd.DataFrame({"site": sites, "name": [f"Road {site}" for site in sites]}).to_csv(folder / "sites.csv", index=False)
    air = District(4, haze=2).readings(NOON - 21 * DAY, NOON, every=900)["air"]
    air.to_pandas().to_csv(folder / "air.csv", index=False)


def requests_of(api):
    def send(method, url, **options):
        reply = api.http.request(method, url, **options)
        assert reply.status_code < 500, reply.text
        if not reply.is_success:
            print(f"{method} {url} was answered with {reply.status_code}")

    token = re.findall(r'name="token" value="(\w+)"', api.http.get("/console/sign-in").text)[0]
    api.http.post("/console/sign-in", data={"key": ADMIN_KEY, "token": token})
    names = {"site": SITE, "truck": TRUCK, "table": "buckets", "alert_id": api.alerts()[0]["id"]}
    names["pass_id"] = api.http.get("/v1/passes").json()["passes"][0]["id"]
    paths = [path for path, methods in api.http.get("/openapi.json").json()["paths"].items() if "get" in methods]
    paths = [path for path in paths if not path.startswith(("/sensors", "/v1/positions"))]
    urls = {path: f"{path.format(**names)}?{QUERIES.get(path, '')}" for path in paths} | {page: page for page in PAGES}
    weather = [{"issued_at": NOON, "time": NOON + 3600 * hour, "temperature": 20} for hour in range(48)]
    position = dict(zip(("latitude", "longitude"), DISTRICT.positions[DISTRICT.sites[0]], strict=True))
    posts = {"/v1/weather": weather, f"/v1/trucks/{TRUCK}/positions": position}
    gets = {f"GET {name}": partial(send, "GET", url) for name, url in urls.items()}
    return gets | {f"POST {url}": partial(send, "POST", url, json=body) for url, body in posts.items()}


def functions_of(folder):
    air, model = dustcast.read(folder / "air.csv"), dustcast.Forecaster("recent-pattern")
    return {
        "Python: read": partial(dustcast.read, folder / "air.csv"),
        "Python: fit and predict": lambda: model.fit(air).predict(air),
        "Python: backtest": partial(dustcast.backtest, air, "2026-02-22", model="recent-pattern"),
    }


def time_interfaces(api, count, days, skip):
    """A request is timed thrice. Its first time, with cold caches, is printed too."""
    seconds = {}

    def timed(actions, runs):
        for name, action in actions.items():
            if skip and re.search(skip, name):
                continue
            times = []
            for _ in range(runs):
                began = time.perf_counter()
                action()
                times.append(time.perf_counter() - began)
            seconds[name] = statistics.median(times)
            print(f"{name}: {seconds[name]:.3f} s, at first {times[0]:.3f} s", flush=True)

    def commands(*lines):
        return {f"dustcast {line}": partial(api.run, *line.split()) for line in lines}

    write_files(api.folder, count, days)
    timed(commands("passes import log.csv"), 1)
    timed(requests_of(api), 3)
    timed(commands(*COMMANDS), 1)
    timed(functions_of(api.folder), 3)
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
