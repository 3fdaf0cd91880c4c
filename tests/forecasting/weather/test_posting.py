import gzip
import json

import httpx
import numpy as np

from dustcast.buckets.retention import tidy_shard
from dustcast.forecasting.surroundings import stored_weather
from dustcast.operations.backup import back_up
from dustcast.operations.restore import restore
from dustcast.operations.sites.edits import rename
from dustcast.store.db import SHARDS
from tests.support.service import NOON, runtime_for
from tests.support.weather import HOUR, hourly

ROW = {"issued_at": NOON - HOUR, "time": NOON + HOUR, "temperature": 5}


def post(service, rows):
    return service.http.post("/v1/weather", json=rows)


def foreseen(runtime, sites, field="temperature", time=NOON + HOUR, issued_by=NOON):
    weather = stored_weather(runtime.weather, runtime.settings, sites, issued_by, issued_by)
    rows = np.arange(len(sites))
    values = weather.at(sites, rows, 0 * rows + issued_by, 0 * rows[:, None] + time)[field][:, 0]
    return [None if np.isnan(value) else value for value in values.tolist()]


def test_a_row_serves_its_site_and_those_that_name_it_and_with_no_site_all_others(make_service):
    service = make_service(sites={"a": {"weather_from": ["mast"]}, "b": {"aliases": ["old-b"]}})
    rows = [ROW, ROW | {"site": "mast", "temperature": 6}, ROW | {"site": "old-b", "temperature": 7}]
    assert post(service, rows).json() == {"accepted": 3, "rejected": []}
    assert foreseen(service.runtime, ["a", "b", "c", "mast"]) == [6, 7, 5, 6]
    assert service.http.get("/v1/sites").json()["sites"] == []
    service.post({"site": "a", "pm25": 9})
    [hour] = service.site("a", "weather").json()["hours"]
    assert (hour["time"], hour["temperature"], hour["rainfall"]) == ("2026-03-01T13:00:00Z", 6, None)


def test_a_repeat_replaces_the_given_fields_and_a_later_issue_leaves_the_earlier_one(service):
    post(service, ROW | {"wind_speed": 3, "period_minutes": 180})
    for degrees in range(6, 10):
        post(service, ROW | {"temperature": degrees})
    body = gzip.compress(json.dumps(ROW | {"issued_at": NOON + 1, "temperature": 20}).encode())
    service.http.post("/v1/weather", content=body, headers={"Content-Encoding": "gzip"}).raise_for_status()
    assert foreseen(service.runtime, ["a"]) == foreseen(service.runtime, ["a"], time=NOON + 3 * HOUR) == [9]
    assert foreseen(service.runtime, ["a"], "wind_speed") == [3]
    assert foreseen(service.runtime, ["a"], issued_by=NOON + 1) == [20]


def test_a_bad_value_costs_its_field_and_a_bad_identity_its_row(make_service):
    service = make_service(sites={"local": {"timezone": "Asia/Shanghai"}})
    spoilt = [
        ("cloud_cover", {"cloud_cover": 101}),
        ("pm25", {"pm25": 3}),
        ("issued_at", {"issued_at": None}),
        ("issued_at", {"issued_at": NOON + 8 * HOUR}),
        ("time", {"time": "2026-03-01T21:00"}),
        ("time", {"time": 1e18}),
        ("period_minutes", {"period_minutes": 0}),
        ("site", {"site": "\t39.9 116.4x\t1"}),
        (None, {"temperature": None}),
    ]
    local = ROW | {"site": "local", "time": "2026-03-01T21:00", "temperature": "-2"}
    reply = post(service, [*(ROW | change for _, change in spoilt), local]).json()
    assert [(each["index"], each["field"]) for each in reply["rejected"]] == list(enumerate(f for f, _ in spoilt))
    assert reply["accepted"] == 3 and foreseen(service.runtime, ["a", "local"]) == [5, -2]
    for body, status in (([], 422), ([7], 422), (ROW | {"temperature": 285}, 422), ([ROW] * 10_001, 413)):
        assert post(service, body).status_code == status


def test_a_key_that_is_limited_to_a_site_cannot_forecast_for_others(service):
    def status(role, row, sites=None):
        key, _ = service.runtime.keys.create(role, role, sites, NOON)
        return httpx.post(f"{service.url}/v1/weather", json=row, headers={"Authorization": f"Bearer {key}"}).status_code

    rows = [ROW | {"site": "a"}, ROW | {"site": "b"}, ROW]
    assert [status("gateway", row, frozenset("a")) for row in rows] == [200, 403, 403]
    assert status("read", ROW) == 403


def test_forecasts_follow_a_rename_come_back_from_a_backup_and_expire(make_service, tmp_path, redis_url):
    service = make_service(retention={"weather_days": 2})
    runtime = service.runtime
    service.post([{"site": site, "pm25": 9} for site in ("a", "kept")])
    post(service, [*hourly(NOON, NOON - HOUR, "a", temperature=[1, 2]), ROW])
    rename(runtime, "a", "b", "admin")
    assert foreseen(runtime, ["b", "kept"]) == [2, 5] and len(runtime.weather.read(["a"], 0, 2 * NOON)) == 1

    back_up(runtime, tmp_path / "backup.zip")
    runtime.db.client.flushall()
    restored = runtime_for(tmp_path / "restored", redis_url, retention={"weather_days": 2})
    restore(restored, tmp_path / "backup.zip")
    assert foreseen(restored, ["b", "kept"]) == [2, 5]

    for shard in range(SHARDS):
        tidy_shard(restored.history, restored.blobs.archives.values(), shard, NOON + 4 * 24 * HOUR)
    assert foreseen(restored, ["b", "kept"]) == [None, None]
