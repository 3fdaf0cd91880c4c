"""Simulated readings, posted by wrk."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from dustcast_models.data.channels import FIELDS
from dustcast_models.simulation import District
from tests.support.service import ADMIN_KEY, NOON


@dataclass
class Load:
    answered: int
    failed: int
    seconds: float
    p99_ms: float


def sample_readings(sites):
    """One reading of 14 air fields from each site."""
    rows = District(size=sites, lanes=0).readings(NOON, NOON + 60)["air"].to_pylist()
    return [
        (f"load-{number}", {name: round(row[name], 2) for name in FIELDS["air"] if name != "tsp"})
        for number, row in enumerate(rows)
    ]


def as_json(readings):
    rows = [{"site": site, "time": "@", **values} for site, values in readings]
    return json.dumps(rows if len(rows) > 1 else rows[0], separators=(",", ":")).replace('"@"', "@")


def as_lines(readings):
    """InfluxDB's line protocol."""
    fields = (",".join(f"{name}={value}" for name, value in values.items()) for _, values in readings)
    return "\n".join(f"air,site={site} {own} @" for (site, _), own in zip(readings, fields, strict=True))


def start_load(url, folder, encode, readings, batch, start, seconds, connections=32, pause_ms=0, step_seconds=60):
    bodies = folder / "bodies"
    bodies.write_text("\x1e".join(encode(readings[at : at + batch]) for at in range(0, len(readings), batch)))
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s"]
    command += ["-H", f"Authorization: Bearer {ADMIN_KEY}", "-s", str(Path(__file__).with_suffix(".lua"))]
    command += ["-H", "Content-Type: application/json"] if encode is as_json else []
    command += [url, "--", bodies, *map(str, (start, pause_ms, step_seconds))]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish_load(wrk):
    load = Load(**json.loads(wrk.communicate()[0].splitlines()[-1]))
    assert not load.failed, load
    return load
