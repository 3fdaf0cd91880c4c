from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from dustcast.buckets.history_panels import panels_from_history, panels_from_readings
from dustcast.buckets.panels import LivePanels
from dustcast.store.db import SHARDS, shard_key, shard_of
from dustcast_models.data.counters import WRAP, difference
from dustcast_models.data.grid import Grid
from dustcast_models.data.readings import conform, from_seconds
from tests.support.service import NOON


def column(service, site, name):
    return [bucket[name] for bucket in service.buckets(site)]


def settle_all(service):
    for shard in range(SHARDS):
        service.runtime.bucket_updater.update(shard, service.clock())


def test_names_and_units_apply_to_every_reading_of_their_site_alone(make_service):
    rules = {
        "fields": {"pm25": "PM2_5", "time": "ts", "temperature": "env.t"},
        "units": {"o3": "mg/m3", "pressure": "hPa"},
    }
    service = make_service(sites={"a": rules})
    for number in range(2):
        plain = [{"site": site, "time": NOON - 99 + number, "o3": 0.05} for site in "ab"]
        assert service.post(plain).json() == {"accepted": 2, "rejected": []}
    own = {"site": "a", "ts": NOON - 60, "PM2_5": "12", "env": {"t": 3}, "pressure": 1013}
    assert service.post(own).json() == {"accepted": 1, "rejected": []}
    [bucket] = service.buckets("a")
    assert [bucket[name] for name in ("pm25", "temperature", "pressure", "o3")] == [12, 3, 101.3, 50]
    assert column(service, "b", "o3") == [0.05]


def test_the_defaults_may_name_the_field_that_holds_the_site(make_service):
    service = make_service(defaults={"fields": {"site": "meta.id"}}, sites={"park": {"aliases": ["17"]}})
    assert service.post([{"meta": {"id": 17}, "pm25": 4}, {"site": "b", "pm25": 5}]).json()["rejected"] == []
    assert [site["id"] for site in service.http.get("/v1/sites").json()["sites"]] == ["b", "park"]


def test_a_calibration_starts_at_local_midnight_and_leaves_raw_values(make_service):
    lines = [
        {"channel": "pm25", "scale": 0.5, "offset": 1, "from": date(2026, 3, 2)},
        {"channel": "pm25", "scale": 2},
        {"channel": "wind_direction", "offset": 20},
    ]
    mast = {"timezone": "Pacific/Tongatapu", "calibration": lines}
    service = make_service(sites={"mast": mast, "fed": {"weather_from": ["mast"]}})
    midnight = NOON - 3600
    times = (midnight - 1, midnight)
    service.post(
        [{"site": site, "time": t, "pm25": 10, "wind_direction": 350} for site in ("mast", "fed") for t in times]
    )
    runtime = service.runtime
    for rebuilt in (False, True):
        assert column(service, "mast", "pm25") == [20, 6]
        assert (column(service, "fed", "pm25"), column(service, "fed", "wind_direction")) == ([10, 10], [10, 10])
        if rebuilt:
            runtime.db.client.delete(shard_key(shard_of("mast"), "windows"))
        settle_all(service)
        live = LivePanels(runtime.windows, runtime.settings, service.clock())
        assert live.of(shard_of("mast"))[0].recent("pm25", 5)[0, :2].tolist() == [20, 6]
        assert live.of(shard_of("fed"))[0].recent("wind_direction", 5)[0, :2].tolist() == [10, 10]
    raw = runtime.history.readings("air", ["mast"]).drop_columns("sequence")
    assert raw["pm25"].to_pylist() == [10, 10]
    for [panel] in (
        panels_from_history(runtime.history, runtime.clock(), ["mast"]),
        panels_from_readings(runtime.settings, [("air", raw)]),
    ):
        assert panel.channel("pm25").tolist() == [[20, 6]]


@pytest.mark.parametrize(
    ("totals", "counts"),
    [
        ([100, 103, 103, 110], [None, 3, 0, 7]),
        ([9000, 9004, 2, 5], [None, 4, 2, 3]),
        ([9000, 0, 9010, 9011], [None, 0, None, 1]),
        ([9000, 8999, 9003, 9004], [None, None, 4, 1]),
        ([WRAP - 2, 3, None, 9], [None, 5, None, 6]),
    ],
    ids=["steady", "reset", "glitch", "step back", "wrap"],
)
def test_totals_become_counts(totals, counts):
    table = pa.table({"site": ["a"] * 4, "time": from_seconds(NOON + 60 * np.arange(4)), "volume": totals})
    assert difference(conform(table, "traffic"), {"a": ["volume"]}, Grid())["volume"].to_pylist() == counts


def test_what_passed_during_an_outage_is_not_put_in_one_bucket(make_service):
    service = make_service(defaults={"cumulative": ["volume"]})
    totals = {NOON - 20_000: 10, NOON - 120: 5000, NOON - 60: 5004}
    service.post([{"site": "a", "time": time, "volume": total} for time, total in totals.items()], "traffic")
    assert column(service, "a", "volume")[-1] == 4


@pytest.mark.parametrize("start", [0, 999_900, 2**32 - 300])
def test_totals_sent_late_and_twice_give_the_same_buckets_as_counts_live_and_offline(make_service, start):
    service = make_service(sites={"totals": {"cumulative": ["volume"]}})
    random, readings = np.random.default_rng(start), []
    for lane in (1, 2):
        counts = random.integers(0, 40, 40)
        for place, (count, total) in enumerate(zip(counts.tolist(), np.cumsum(counts).tolist(), strict=True)):
            common = {"lane": lane, "time": NOON - 300 * (40 - place), "speed": 20 + place}
            readings.append({"site": "totals", "volume": (start + total) % 2**32} | common)
            readings.append({"site": "counts", "volume": count if place else None} | common)
    for part in np.array_split(random.permutation([*readings, *readings[:30]]), 4):
        assert service.post(part.tolist(), "traffic").json()["rejected"] == []
        service.runtime.bucket_updater.update(shard_of("totals"), service.clock())
    assert service.buckets("totals") == service.buckets("counts")
    raw = service.runtime.history.readings("traffic", ["totals"]).drop_columns("sequence")
    air = conform(pa.table({"site": ["totals"], "time": from_seconds([NOON - 1]), "pm25": [1.0]}), "air")
    [panel] = panels_from_readings(service.runtime.settings, [("traffic", raw), ("air", air)])
    assert panel.channel("volume")[0, 1:].tolist() == column(service, "counts", "volume")[1:]


def test_declaring_a_counter_afterwards_mends_its_history(make_service, make_runtime):
    service = make_service()
    service.post([{"site": "a", "time": NOON - 300 + 60 * n, "volume": 500 + 2 * n} for n in range(4)], "traffic")
    settle_all(service)
    assert column(service, "a", "volume") == [2012]
    mended = make_runtime(sites={"a": {"cumulative": ["volume"]}})
    mended.bucket_updater.update(shard_of("a"), NOON)
    assert mended.history.buckets(["a"])["volume"].to_pylist() == [6]
