"""The cost of each kind of body and of site settings, beside plain JSON: python -m benchmarks.bodies"""

import gc
import gzip
import json
import time
from pathlib import Path

from dustcast.core.render.tables import Table, print_table
from dustcast.operations.runtime import Runtime
from dustcast.readings.admission import ADMIN, SiteAdmission
from dustcast.readings.batch import Batch
from dustcast.readings.bodies import body_of
from dustcast.settings.load import Settings

NOW = 1_772_366_400


def bodies(count):
    fields = {"pm25": 31.5, "pm10": 64.0, "temperature": 21.4, "humidity": 63.0, "pressure": 101.2}
    readings = [{"site": f"site-{number % 500}", "time": NOW - number} | fields for number in range(count)]
    plain = json.dumps(readings).encode()
    rows = [readings[0], *(reading.values() for reading in readings)]
    theirs = {"time": "ts", "pm25": "PM2_5", "pm10": "PM10", "temperature": "temp"}
    renamed = plain.replace(b"101.2", b"1012")
    for ours, name in theirs.items():
        renamed = renamed.replace(f'"{ours}"'.encode(), f'"{name}"'.encode())
    nested = json.dumps([{"site": each["site"], "time": each["time"], "env": fields} for each in readings]).encode()
    fahrenheit = {"units": {"temperature": "F"}}
    return {
        "JSON": (plain, {}, {}),
        "JSON, gzip": (gzip.compress(plain), {"content-encoding": "gzip"}, {}),
        "NDJSON": ("\n".join(map(json.dumps, readings)).encode(), {"content-type": "application/x-ndjson"}, {}),
        "CSV": ("\n".join(",".join(map(str, row)) for row in rows).encode(), {"content-type": "text/csv"}, {}),
        "JSON, with units": (plain, {}, fahrenheit),
        "JSON, with fields": (plain.replace(b"pm25", b"PM2_5"), {}, {"fields": {"pm25": "PM2_5"}}),
        "JSON, with both": (renamed, {}, {"fields": theirs, "units": {"pressure": "hPa", "temperature": "F"}}),
        "JSON, with nested fields": (nested, {}, {"fields": {name: f"env.{name}" for name in fields}}),
        "JSON, of sites that differ": (plain, {}, {}, {f"site-{n}": fahrenheit for n in range(0, 500, 2)}),
        "JSON, with an unknown field": (plain.replace(b"humidity", b"battery"), {}, {}),
    }


def timer(count, body, headers, defaults, sites=None):
    """Gives the microseconds of CPU time a reading, to parse, check and pack it."""
    runtime = Runtime(Settings(data_dir=Path("unused"), defaults=defaults, sites=sites or {}))
    admission, rounds = SiteAdmission(runtime.roster, runtime.current), max(2000 // count, 1)

    def microseconds():
        began = time.process_time()
        for _ in range(rounds):
            batch = Batch("air", admission, admission.account(ADMIN), NOW)
            batch.add(body_of(body, headers, 2**23), None)
        seconds = time.process_time() - began
        assert len(batch.usable) == count
        return seconds / count / rounds * 1e6

    return microseconds


def best_costs(count):
    """The kinds take turns, so that a slow spell of the machine falls on all of them."""
    timers = {name: timer(count, *case) for name, case in bodies(count).items()}
    turns = [{name: each() for name, each in timers.items()} for _ in range(15)]
    return {name: min(turn[name] for turn in turns) for name in timers}


def main(counts=(2, 500, 10_000)):
    # As the service does.
    gc.freeze()
    costs = [best_costs(count) for count in counts]
    rows = [[name, *(part for own in costs for part in (own[name], own[name] / own["JSON"]))] for name in costs[0]]
    columns = [title for count in counts for title in (f"µs, of {count:,}", "× JSON")]
    print_table(Table(["Body", *columns], rows, "CPU time a reading"))


if __name__ == "__main__":
    main()
