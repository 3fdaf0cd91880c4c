"""A service of many simulated sites, each much like one of a district's, with their history and a trained model."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from benchmarks.panels import buckets_of
from dustcast.buckets.checkpoints import SmoothingCheckpoint
from dustcast.forecasting.surroundings import surround
from dustcast.operations.runtime import Runtime
from dustcast.settings.load import Settings
from dustcast.store.archive import FULL_ROWS, sequence_at
from dustcast.store.db import by_shard
from dustcast.store.model_records import Choices
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.grid import DAY
from dustcast_models.data.readings import floats, from_floats
from dustcast_models.simulation import District, Episode
from tests.support.service import NOON

QUARTER = 900
PATTERNS = 50
SIMULATED_DAYS = 16
# One site in ten has an alert to keep up.
DISTRICT = District(PATTERNS, lanes=5, haze=0.3, episodes=(Episode(NOON - 3600, hours=6, sites=District(5).sites),))
_SITES_A_BODY = 100


def sites_of(count):
    return [f"load-{number}" for number in range(count)]


def pattern_of(site):
    return int(site.split("-")[1]) % PATTERNS


def config_of(sites, trucks=0):
    """With positions, so that each site has neighbours."""
    places = [f"latitude = {north}, longitude = {east}" for north, east in District(len(sites)).positions.values()]
    lines = [f"sites.{site} = {{ {place} }}" for site, place in zip(sites, places, strict=True)]
    for number in range(trucks):
        lines.append(f"fleet.depots.depot-{number} = {{ {places[number * len(sites) // trucks]} }}")
        lines.append(f'fleet.trucks.truck-{number} = {{ depot = "depot-{number}", tank_litres = 10000 }}')
    return "\n".join(["model.auto_train = false", f"limits.sites = {2 * len(sites) + 1000}", *lines])


def copy_data(cache, count, days, to):
    """A data folder with `days` of buckets and weather forecasts. `cache` keeps it for the next run."""
    model, built = cache / "model", cache / f"{count}-sites-{days}-days"
    _build_once(model, _train)
    _build_once(built, lambda runtime: _fill(runtime, sites_of(count), days))
    for part in (model, built):
        # The service never changes a file in place.
        shutil.copytree(part, to, copy_function=os.link, dirs_exist_ok=True)


def post_quarter(http, sites, start):
    """The nominal readings of a quarter-hour, in batches."""
    for kind, table in DISTRICT.readings(start, start + QUARTER).items():
        rows = {name: [] for name in DISTRICT.sites}
        for row in table.to_pylist():
            rows[row["site"]].append(row | {"site": "@", "time": row["time"].timestamp()})
        texts = [msgspec.json.encode(own)[1:-1] for own in rows.values()]
        for at in range(0, len(sites), _SITES_A_BODY):
            own = (texts[pattern_of(site)].replace(b"@", site.encode()) for site in sites[at : at + _SITES_A_BODY])
            http.post(f"/v1/readings/{kind}", content=b"[%b]" % b",".join(own)).raise_for_status()


def _build_once(folder, build):
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        build(Runtime(Settings(data_dir=draft), lambda: NOON))
        draft.rename(folder)


def _train(runtime):
    start = NOON - SIMULATED_DAYS * DAY
    panel, weather = DISTRICT.panel(start, NOON), DISTRICT.weather_forecasts(start, NOON + 1)
    runtime.trainer.train(surround(runtime.settings, [panel.take(range(6))], weather), Choices(), device="cpu")


def _fill(runtime, sites, days):
    """In full segments, each of one period, as upkeep leaves them. Longer history repeats the same days."""
    panel, length = DISTRICT.panel(NOON - SIMULATED_DAYS * DAY, NOON), days * DAY // QUARTER
    values = {name: held.take(np.arange(-length, 0), axis=1, mode="wrap") for name, held in panel.values.items()}
    panel = replace(panel, first=panel.span.stop - length, length=length, values=values)
    runtime.weather.add(DISTRICT.weather_forecasts(NOON - days * DAY, NOON + 1), NOON)

    def fill_shard(shard, members):
        steps = -(-FULL_ROWS // len(members))
        for first in range(0, panel.length, steps):
            table = buckets_of(panel.between(first, min(first + steps, panel.length)))
            runtime.history.smoothed.append(shard, copied(table, members), sequence_at(NOON) + first)
        latest = {site: {"air": NOON - 60, "traffic": NOON - 60} for site in members}
        runtime.history.save_checkpoint(shard, SmoothingCheckpoint(latest=latest))

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda place: fill_shard(*place), by_shard(sites).items()))


def copied(table, sites):
    names = table["site"].to_numpy()
    rows = [np.flatnonzero(names == name) for name in DISTRICT.sites]
    own = [rows[pattern_of(site)] for site in sites]
    copies = pa.array(sites).take(np.repeat(np.arange(len(sites)), [len(each) for each in own]))
    table, random = table.take(np.concatenate(own)).set_column(0, "site", copies), np.random.default_rng(len(sites))
    # Exact copies would compress far better than real sites do.
    for name, channel in CHANNELS.items():
        values = floats(table[name])
        if channel.averaging == "sum":
            values = (values * random.uniform(0.9, 1.1, len(values))).round()
        else:
            values = values * random.uniform(0.999, 1.001, len(values))
        table = table.set_column(table.column_names.index(name), name, from_floats(values))
    return table
