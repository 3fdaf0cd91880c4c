import json
import time
import zipfile
from unittest.mock import DEFAULT, Mock, patch

import pytest

from dustcast.operations.backup import back_up
from dustcast.operations.restore import require_finished, restore
from dustcast.server.serve import running
from dustcast.store.db import shard_key, shard_of
from dustcast.store.service_settings import command_settings
from dustcast_models.errors import DustcastError
from tests.support.servers import RedisServer, program
from tests.support.service import NOON, runtime_for
from tests.support.stored import archived, cut_short, files, values

EXPIRING = shard_key(3, "skill:15")


@pytest.fixture
def saved(service, tmp_path):
    """A backup with one reading in the archive and one in the log. Redis is then emptied."""
    runtime = service.runtime
    service.post({"site": "a", "time": NOON - 120, "pm25": 1})
    runtime.bucket_updater.update(shard_of("a"), runtime.clock())
    service.post({"site": "a", "time": NOON - 60, "pm25": 2})
    runtime.db.client.set(EXPIRING, "sums", ex=1000)
    runtime.admin_key_file.write_text("old-key")
    back_up(runtime, tmp_path / "city.zip")
    runtime.db.client.flushall()
    return tmp_path / "city.zip"


@pytest.fixture
def fresh(tmp_path, redis_url):
    return runtime_for(tmp_path / "new", redis_url)


def test_a_backup_holds_the_log_the_archive_and_keys_that_expire(saved, fresh):
    restore(fresh, saved)
    assert sorted(fresh.history.readings("air", ["a"])["pm25"].to_pylist()) == [1, 2]
    assert fresh.admin_key_file.read_text() == "old-key"
    assert fresh.db.client.get(EXPIRING) == b"sums"
    assert 0 < fresh.db.client.ttl(EXPIRING) <= 1000


def test_a_backup_is_not_restored_over_data(saved, fresh):
    restore(fresh, saved)
    with pytest.raises(DustcastError, match="data here already"):
        restore(fresh, saved)
    assert len(fresh.history.readings("air", ["a"])) == 2


def test_a_restore_that_fails_leaves_nothing(saved, fresh):
    with zipfile.ZipFile(saved, "a") as backup:
        backup.writestr("redis/99", b"\xc1")
    with pytest.raises(DustcastError, match="nothing was restored"):
        restore(fresh, saved)
    assert not [path for path in fresh.settings.data_dir.rglob("*") if path.is_file()]
    assert not fresh.db.client.keys()


def test_a_restore_that_was_killed_stops_the_start_and_can_be_repeated(saved, fresh):
    killed = patch.multiple("dustcast.operations.restore", _undo=DEFAULT, whole_file=Mock(side_effect=SystemExit))
    with killed, pytest.raises(SystemExit):
        restore(fresh, saved)
    with pytest.raises(DustcastError, match="cut short"), running(fresh):
        pass
    restore(fresh, saved)
    require_finished(fresh)
    assert len(fresh.history.readings("air", ["a"])) == 2


def test_a_backup_is_not_replaced_by_one_of_the_wrong_folder_or_redis(saved, fresh, service):
    good = saved.read_bytes()
    fresh.make_data_dir()
    with pytest.raises(DustcastError, match="nothing to back up"):
        back_up(fresh, saved)
    fresh.keys.create("stray", "read", None, 0)
    for runtime, lacking in ((fresh, "archive"), (service.runtime, "sites in Redis")):
        with pytest.raises(DustcastError, match=f"would lack .{lacking}"):
            back_up(runtime, saved)
    assert (saved.read_bytes(), list(saved.parent.glob("*.zip"))) == (good, [saved])


def test_a_damaged_file_is_named_and_the_sound_backup_stays(make_runtime, fresh, tmp_path):
    runtime, path = make_runtime(), tmp_path / "city.zip"
    archived(runtime, [NOON - 60], 5)
    back_up(runtime, path)
    good, name = path.read_bytes(), cut_short(*files(runtime, "archive/v1/air"))
    # It is the same once a reader has set the file aside.
    for _ in range(2):
        with pytest.raises(DustcastError, match=name):
            back_up(runtime, path)
        runtime.history.readings("air", ["a"])
    assert path.read_bytes() == good
    runtime.db.client.flushall()
    [lost] = restore(fresh, tmp_path / "city.incomplete.zip").lost
    assert (lost.endswith(name), values(fresh)) == (True, [5])


@pytest.mark.parametrize("options", [(), ("--without-keys",)])
def test_a_restore_names_the_keys_that_it_brings_back_and_a_revocation_stands(
    make_runtime, command, tmp_path, monkeypatch, options
):
    monkeypatch.setattr("dustcast.store.keys.CACHE_SECONDS", 0)
    runtime = make_runtime(clock=lambda: time.time() - 3 * 86_400)
    leaked, _ = (runtime.keys.create(name, "read", None, 0)[1] for name in ("leaked", "grafana"))
    runtime.admin_key_file.write_text("old-key")
    back_up(runtime, tmp_path / "city.zip")
    runtime.keys.revoke(leaked.id)
    for path in (runtime.admin_key_file, *runtime.settings.data_dir.glob("keys/v1/*.json")):
        path.unlink()
    said = command("restore", tmp_path / "city.zip", *options).stdout
    assert [access.name for access in runtime.keys.all()] == ([] if options else ["grafana"])
    assert [word in said for word in ("3 days ago", "leaked", "grafana", "admin key")] == [True, False] + [
        not options
    ] * 2
    assert runtime.admin_key_file.exists() == (not options)


def test_a_backup_goes_from_redis_to_valkey_and_back_with_every_type_and_any_new_store(tmp_path):
    def contents(client):
        hashes, lists, sets, ranks, streams = (shard_key(1, kind) for kind in ("hash", "list", "set", "zset", "stream"))
        return (
            (client.hgetall(hashes), client.lrange(lists, 0, -1), client.smembers(sets), client.xrange(streams)),
            client.zrange(ranks, 0, -1, withscores=True),
            [client.xinfo_stream(shard_key(1, name))["last-generated-id"] for name in ("stream", "emptied")],
        )

    expected, path = None, tmp_path / "city.zip"
    for number, server in enumerate(["redis-server", "valkey-server", "redis-server"]):
        with RedisServer(tmp_path / f"server {number}", program=program(server)) as redis:
            runtime = runtime_for(tmp_path / f"data {number}", redis.url)
            client = runtime.db.client
            if expected:
                restore(runtime, path)
                assert (contents(client), runtime.blobs.get("novel/v1/file")) == (expected, b"new")
            else:
                client.hset(shard_key(1, "hash"), mapping={"月": b"\xff\x00", "empty": ""})
                client.rpush(shard_key(1, "list"), 2, 1, 2)
                client.sadd(shard_key(1, "set"), 1, "x")
                client.zadd(shard_key(1, "zset"), {"a": 1_772_366_400_123_456, "b": 0.1, "c": "inf"})
                for name, ids in (("stream", ["5-1", "9-0"]), ("emptied", ["9-0"])):
                    for each in ids:
                        client.xadd(shard_key(1, name), {"rows": b"\x00"}, each)
                    client.xdel(shard_key(1, name), "9-0")
                runtime.blobs.put("novel/v1/file", b"new")
                expected = contents(client)
            back_up(runtime, path)


def test_commands_on_a_restored_folder_have_the_settings_but_not_the_old_servers(make_runtime, fresh, tmp_path):
    runtime = make_runtime()
    archived(runtime, [NOON - 60], 5)
    table = {"redis_url": None, "defaults": {"timezone": "Asia/Shanghai"}}
    runtime.blobs.put("service-settings.json", json.dumps({"config": None, "table": table, "variables": {}}).encode())
    back_up(runtime, tmp_path / "city.zip")
    runtime.db.client.flushall()
    restore(fresh, tmp_path / "city.zip")
    settings, lacking = command_settings(None, fresh.settings.data_dir)
    assert (settings.defaults.timezone, lacking) == ("Asia/Shanghai", set())
