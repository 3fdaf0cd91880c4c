"""What the script that wrote the data and the test that opens it have in common."""

import csv
import io
import math
import tomllib
from pathlib import Path

HERE = Path(__file__).parent


def settings_for(receiver):
    """With no admin key, so that the data folder's own is used."""
    settings = tomllib.loads((HERE / "dustcast.toml").read_text())
    return settings | {"admin_key": None, "webhooks": [receiver.webhook(**each) for each in settings["webhooks"]]}


def reply_to(http, path):
    reply = http.get(path).raise_for_status()
    return summary(reply.text) if path.startswith("/v1/export/") else reply.json()


def summary(table):
    """A whole CSV table in little room: each site's columns, as their count with their sum or their range."""
    sites = {}
    for row in csv.DictReader(io.StringIO(table.removeprefix("\ufeff"))):
        for name, cell in row.items():
            if cell:
                sites.setdefault(row["site"], {}).setdefault(name, []).append(cell)
    return {site: {name: _column(cells) for name, cells in columns.items()} for site, columns in sites.items()}


def _column(cells):
    try:
        return [len(cells), round(math.fsum(map(float, cells)), 4)]
    except ValueError:
        return [len(cells), min(cells), max(cells)]
