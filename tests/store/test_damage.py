"""Whatever is damaged, the rest is served, and the damage is told."""

import pytest

from dustcast.operations.sites import edits
from dustcast.server.upkeep import tidy
from dustcast.store.damage import damaged_files
from dustcast.store.db import shard_key, shard_of
from dustcast.store.site_edits import FILE, SPARE
from dustcast_models.errors import DustcastError
from tests.support.service import NOON
from tests.support.stored import archived, cut_short, files, values

SHARD = shard_of("a")
DAY = 86_400


def post(service, level, minutes):
    readings = [{"site": "a", "time": NOON - 60 * ago, "pm25": level + ago % 3 - 1} for ago in minutes]
    service.post(readings).raise_for_status()


def metric(service, name):
    lines = service.http.get("/metrics").text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"dustcast_{name} "))


@pytest.mark.parametrize("folder", ["air", "buckets", "ledgers"])
def test_a_file_that_is_cut_short_is_named_and_the_dust_is_still_seen(service, folder):
    post(service, 80, range(4, 121))
    service.runtime.bucket_updater.update(SHARD, NOON)
    name = cut_short(*files(service.runtime, f"archive/v1/{folder}"))
    post(service, 80, range(1, 4))
    assert [bucket["pm25"] for bucket in service.buckets("a")] == [80] * 8
    service.cycle()
    assert [bucket["pm25"] for bucket in service.buckets("a")] == [80] * 8
    assert [(alert["kind"], alert["action"]) for alert in service.alerts()] == [("exceedance", "dispatch")]
    assert [each.rpartition("/")[2] for each in damaged_files(service.runtime.blobs)] == [name]
    assert metric(service, "damaged_files") == 1
    assert not service.runtime.history.pending(SHARD)


def test_a_bucket_keeps_its_mean_when_its_readings_are_lost(make_runtime):
    runtime = make_runtime()
    archived(runtime, range(NOON - 900, NOON, 60), 10)
    cut_short(*files(runtime, "archive/v1/air"))
    archived(runtime, [NOON - 1], 500)
    runtime.blobs.delete(f"damaged/{damaged_files(runtime.blobs)[0]}")
    archived(runtime, [NOON - 2, NOON + 1], 500)
    assert values(runtime) == [10, 500]


@pytest.mark.parametrize("damage", [b"", b"{", None])
def test_a_lost_checkpoint_is_rebuilt_with_the_sites_that_only_buckets_know(make_runtime, damage):
    runtime = make_runtime(retention={"raw_days": 2})
    archived(runtime, [NOON - 60], 1, "b")
    archived(runtime, range(NOON - 9 * DAY, NOON - 9 * DAY + 900, 60), 10)
    tidy(runtime, SHARD, NOON)
    path = runtime.settings.data_dir / f"archive/v1/ledgers/{SHARD:02}.json"
    path.unlink() if damage is None else path.write_bytes(damage)
    assert runtime.history.latest([SHARD]) == {"a": {"air": NOON - 9 * DAY + 899}}
    archived(runtime, [NOON - 9 * DAY + 1], 500)
    assert (values(runtime), runtime.history.checkpoint(SHARD).unsaved) == ([10], False)


def test_no_record_in_redis_stops_a_cycle(service):
    runtime, client = service.runtime, service.runtime.db.client
    post(service, 80, range(2, 121))
    service.cycle()
    block = max(field for field in client.hkeys(shard_key(SHARD, "windows")) if b" air_count " in field)
    damages = [
        lambda: client.xadd(shard_key(SHARD, "log"), {"kind": "air", "rows": b"short", "ids": "a"}),
        lambda: client.hset(shard_key(SHARD, "windows"), "layout", "{"),
        lambda: client.hset(shard_key(SHARD, "windows"), block, "odd"),
        lambda: client.hset(shard_key(SHARD, "skill:15"), "sites", "["),
        lambda: client.hset(shard_key(SHARD, "forecasts"), "gone", "?") and runtime.forecasts.all_latest(),
    ]
    for count, damage in enumerate(damages, 1):
        damage()
        post(service, 80, [1])
        assert service.cycle()["forecast_sites"] == 1
        assert runtime.stats.get("damaged_records") == count
    assert sum(bucket["air_count"] for bucket in service.buckets("a")) == 120
    assert metric(service, "damaged_records_total") == len(damages)


def test_a_damaged_key_is_refused_and_the_others_work(make_runtime):
    runtime = make_runtime()
    runtime.keys.create("broken", "read", None, 0)
    [path] = files(runtime, "keys")
    runtime.keys.create("sound", "read", None, 0)
    cut_short(path)
    assert runtime.keys.check(path.stem) is None
    assert [access.name for access in runtime.keys.all()] == ["sound"]
    assert damaged_files(runtime.blobs) == [f"keys/v1/{path.name}"]


def test_emptied_edits_stay_in_force_even_after_a_restart(make_runtime):
    runtime = make_runtime()
    archived(runtime, [NOON - 60], 1)
    edits.set_maintenance(runtime, "a", True, "me")
    runtime.blobs.put(FILE, b"")
    for each in (runtime, make_runtime()):
        each.current.reload()
        assert each.settings.site("a").maintenance
    assert damaged_files(runtime.blobs) == [FILE]
    runtime.blobs.put(SPARE, b"")
    runtime.current.reload()
    assert runtime.settings.site("a").maintenance
    assert "damaged" in runtime.current.error
    with pytest.raises(DustcastError, match="damaged"):
        make_runtime().site_edits.load()


@pytest.mark.parametrize("moved", ["data", "data/archive"])
def test_a_folder_that_has_gone_is_an_error_until_it_is_back(service, tmp_path, moved):
    archived(service.runtime, [NOON - 60], 1)
    (tmp_path / moved).rename(tmp_path / "elsewhere")
    post(service, 2, [16])
    assert [service.http.get(path).status_code for path in ("/readyz", "/v1/sites/a/series")] == [503, 503]
    with pytest.raises(OSError, match="has gone"):
        service.runtime.bucket_updater.update(SHARD, NOON)
    assert (metric(service, "storage_up"), (tmp_path / moved).exists()) == (0, False)
    (tmp_path / "elsewhere").rename(tmp_path / moved)
    assert (service.http.get("/readyz").status_code, values(service.runtime)) == (200, [2, 1])
