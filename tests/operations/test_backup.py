import zipfile

import pytest

from dustcast.operations.backup import back_up
from dustcast.operations.restore import restore
from dustcast.store.db import shard_key, shard_of
from dustcast_models.errors import DustcastError
from tests.support.service import NOON, runtime_for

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
