import random

import numpy as np
import pytest

from dustcast.core.supervision import Supervisor
from dustcast.server.upkeep import BacklogDrainer, tidy
from dustcast.settings.load import Settings
from dustcast.store.db import shard_of
from tests.support.reference import assert_buckets_equal, expected_means
from tests.support.service import NOON
from tests.support.stored import chunk

DAY = 86_400
EVER = {"from": "2000-01-01T00:00:00Z"}
SHARD = shard_of("a")


def window(runtime, site="a"):
    [panel] = runtime.windows.read(shard_of(site), runtime.clock())
    return panel.channel("pm25")[panel.sites.index(site)], panel.ends


@pytest.mark.parametrize("seed", range(3))
def test_resent_late_and_shuffled_readings_give_the_clean_buckets(service, seed):
    chance, runtime, sent = random.Random(seed), service.runtime, []
    for _ in range(40):
        batch = [
            {"site": "a", "time": NOON - 300 * chance.randrange(1, 900), "pm25": None, "pm10": None}
            | {chance.choice(["pm25", "pm10"]): chance.uniform(0, 90)}
            for _ in range(chance.randrange(1, 60))
        ]
        service.post(batch).raise_for_status()
        sent += batch
        if chance.random() < 0.6:
            runtime.bucket_updater.update(SHARD, runtime.clock())
        if chance.random() < 0.5:
            tidy(runtime, SHARD, runtime.clock())
    expected = expected_means(sent, ["pm25", "pm10"])
    assert_buckets_equal(service.buckets("a", **EVER), expected)
    runtime.bucket_updater.update(SHARD, runtime.clock())
    assert_buckets_equal(service.buckets("a", **EVER), expected)
    values, _ = window(runtime)
    np.testing.assert_allclose(values[~np.isnan(values)], expected["pm25"].dropna(), rtol=1e-5)
    assert any(segment.source == "merged" for segment in runtime.history.raw["air"].segments(SHARD))
    assert sum(runtime.log.backlog()) == 0


def test_an_empty_bucket_is_null(service):
    service.post([{"site": "a", "time": NOON - ago, "pm25": 5} for ago in (60, 1860)])
    assert [(bucket["pm25"], bucket["air_count"]) for bucket in service.buckets("a")] == [(5, 1), (None, 0), (5, 1)]


def test_an_emptied_redis_is_refilled_from_the_archive(service):
    runtime = service.runtime
    service.post([{"site": "a", "time": NOON - 600 * step, "pm25": step % 30} for step in range(1, 2000)])
    runtime.bucket_updater.update(SHARD, runtime.clock())
    before, sites = window(runtime)[0], service.http.get("/v1/sites").json()
    runtime.db.client.flushall()
    BacklogDrainer(runtime, Supervisor())()
    np.testing.assert_array_equal(window(runtime)[0], before)
    assert service.http.get("/v1/sites").json() == sites


def test_windows_do_not_grow_with_time(service):
    runtime, sizes = service.runtime, []
    for _ in range(20):
        service.clock.now += DAY
        service.post([{"site": "a", "time": service.clock.now - 900 * step, "pm25": 9} for step in range(96)])
        runtime.bucket_updater.update(SHARD, runtime.clock())
        sizes.append(runtime.db.client.hlen(runtime.db.client.keys("*windows")[0]))
    assert sizes[-1] == sizes[-3] > sizes[5]


def test_an_import_shows_at_once_and_twice_changes_nothing(service):
    times = range(NOON - 40 * DAY, NOON, 120)
    expected = expected_means([{"time": time, "pm25": time % 17} for time in times], ["pm25"])
    for _ in range(2):
        service.runtime.import_readings([chunk(times, np.array(times) % 17)])
        assert_buckets_equal(service.buckets("a", **EVER), expected)
        BacklogDrainer(service.runtime, Supervisor())()
    assert window(service.runtime)[0][-1] == pytest.approx(expected["pm25"].iloc[-1])


def test_a_failed_import_leaves_nothing(service, monkeypatch):
    monkeypatch.setattr("dustcast.buckets.imports._BUFFERED_ROWS", 1)

    def chunks():
        yield chunk([NOON - 60], 1)
        assert service.runtime.history.latest() == {}
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        service.runtime.import_readings(chunks())
    assert not list(service.runtime.settings.data_dir.rglob("*.parquet"))


def test_changing_a_sites_step_smooths_its_history_again(service):
    runtime = service.runtime
    service.post([{"site": "a", "time": NOON - 1800 - 60 * minute, "pm25": minute} for minute in range(1, 121)])
    runtime.bucket_updater.update(SHARD, runtime.clock())
    hourly = Settings(sites={"a": {"step_minutes": 60, "timezone": "Asia/Kolkata"}})
    runtime.settings = runtime.settings.model_copy(update={"sites": hourly.sites})
    for _ in range(2):
        found = [(bucket["end"][11:16], bucket["pm25"]) for bucket in service.buckets("a")]
        assert found == [("10:30", 90.5), ("11:30", 30.5)]
        runtime.bucket_updater.update(SHARD, runtime.clock())
    assert list(window(runtime)[0][-2:]) == [90.5, 30.5]


def test_a_daily_site_follows_local_midnight_across_a_clock_change(make_service):
    service = make_service(defaults={"step_minutes": 1440, "timezone": "Europe/Berlin"})
    service.post([{"site": "a", "time": f"2025-03-{day}T00:00:00", "pm25": day} for day in (29, 30, 31)])
    ends = [bucket["end"] for bucket in service.buckets("a", **EVER)]
    assert ends == ["2025-03-29T23:00:00Z", "2025-03-30T22:00:00Z", "2025-03-31T22:00:00Z"]


def test_retention_drops_old_readings_and_keeps_their_buckets(make_service):
    service = make_service(retention={"raw_days": 2})
    runtime = service.runtime
    runtime.import_readings([chunk([NOON - 5 * DAY, NOON - 60], 3)])
    tidy(runtime, SHARD, runtime.clock())
    assert len(runtime.history.readings("air", ["a"])) == 2, "nothing goes before it is smoothed"
    runtime.bucket_updater.update(SHARD, runtime.clock())
    tidy(runtime, SHARD, runtime.clock())
    assert len(runtime.history.readings("air", ["a"])) == 1
    service.post({"site": "a", "time": NOON - 5 * DAY + 60, "pm25": 50})
    assert [bucket["pm25"] for bucket in service.buckets("a", **EVER) if bucket["air_count"]] == [3, 3]


def test_a_changed_step_keeps_buckets_whose_readings_have_expired(make_service):
    service = make_service(retention={"raw_days": 2})
    runtime = service.runtime
    runtime.import_readings([chunk([NOON - 5 * DAY, NOON - 60], 3)])
    runtime.bucket_updater.update(SHARD, runtime.clock())
    tidy(runtime, SHARD, runtime.clock())
    service.post({"site": "a", "time": NOON - 9 * DAY, "pm25": 50})
    runtime.bucket_updater.update(SHARD, runtime.clock())
    runtime.settings = runtime.settings.model_copy(update={"sites": Settings(sites={"a": {"step_minutes": 60}}).sites})
    runtime.bucket_updater.update(SHARD, runtime.clock())
    assert runtime.history.measured(["a"], NOON - 6 * DAY, NOON - 4 * DAY)["pm25"].to_pylist() == [3]


def test_windows_that_are_rebuilt_during_a_read_give_each_site_its_own_values(service, monkeypatch):
    runtime = service.runtime
    earlier = next(site for number in range(999) if shard_of(site := f"A{number}") == SHARD)
    runtime.import_readings([chunk([NOON - 60], 5)])
    runtime.bucket_updater.update(SHARD, runtime.clock())
    layout = runtime.windows.layout

    def overtaken(shard):
        found = layout(shard)
        monkeypatch.undo()
        runtime.import_readings([chunk([NOON - 60], 500, earlier)])
        runtime.bucket_updater.update(SHARD, runtime.clock())
        return found

    monkeypatch.setattr(runtime.windows, "layout", overtaken)
    assert window(runtime)[0][-1] == 5


def test_readings_reach_the_windows_while_the_checkpoint_cannot_be_written(service, monkeypatch):
    runtime = service.runtime

    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(runtime.history, "save_checkpoint", full)
    for level in (10, 20, 30):
        service.clock.now += 900
        service.post({"site": "a", "time": service.clock.now - 120, "pm25": level})
        with pytest.raises(OSError, match="No space"):
            runtime.bucket_updater.update(SHARD, runtime.clock())
        assert window(runtime)[0][-1] == level
    monkeypatch.undo()
    runtime.bucket_updater.update(SHARD, runtime.clock())
    assert [(bucket["pm25"], bucket["air_count"]) for bucket in service.buckets("a")] == [(10, 1), (20, 1), (30, 1)]
