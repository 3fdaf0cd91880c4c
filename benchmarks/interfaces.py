"""Times every reading endpoint, and the commands, on a small and a large service: python -m benchmarks.interfaces"""

import statistics
import time

from benchmarks import cycle
from dustcast.core.render.tables import Table, print_table
from tests.support.service import NOON

SITE = "load-0"
QUERIES = {"/v1/export/{table}": f"site={SITE}", "/v1/sites/{site}/series": f"from={NOON - 14 * 86_400}"}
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
    f"compare --site {SITE}",
    "train",
    "backup backup.zip",
)


def timed(action, *arguments, runs=1):
    seconds = []
    for _ in range(runs):
        began = time.perf_counter()
        action(*arguments)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def time_interfaces(api):
    def get(url):
        reply = api.http.get(url)
        assert reply.status_code < 500, reply.text

    names = {"site": SITE, "alert_id": api.alerts()[0]["id"], "table": "buckets"}
    paths = [path for path, methods in api.http.get("/openapi.json").json()["paths"].items() if "get" in methods]
    seconds = {
        f"GET {path}": timed(get, f"{path.format(**names)}?{QUERIES.get(path, '')}", runs=3)
        for path in paths
        if not path.startswith("/sensors")
    }
    return seconds | {f"dustcast {command}": timed(api.run, *command.split()) for command in COMMANDS}


def main(sites=(100, 10_000)):
    """Returns the cycles that were measured on the way."""
    timings = []
    cycles = cycle.main(sites, then=lambda api: timings.append(time_interfaces(api)))
    rows = [[name, *(seconds[name] for seconds in timings)] for name in timings[0]]
    print_table(Table(["Seconds", *(f"{count:,} sites" for count in sites)], rows, "Endpoints and commands"))
    return cycles


if __name__ == "__main__":
    main()
