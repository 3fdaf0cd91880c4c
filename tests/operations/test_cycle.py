import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import numpy as np
import pytest

from dustcast.buckets.history_panels import panels_from_history
from dustcast.buckets.panels import LivePanels
from dustcast.buckets.updating import BucketUpdater
from dustcast.operations.cycle import run_cycle_if_due
from dustcast.server.worker import Worker
from dustcast.store.db import SHARDS, shard_of
from dustcast.store.jobs import JobError
from tests.support.service import NOON, eventually


def feed(service, site, hours=1, until=NOON, level=12, every=60):
    times = range(until - hours * 3600, until, every)
    service.post([{"site": site, "time": time, "pm25": level + time % 7 / 3} for time in times]).raise_for_status()


def test_a_new_site_gets_every_step_from_an_honestly_named_model(service):
    feed(service, "a")
    assert service.site("a", "forecast").status_code == 404
    service.cycle()
    forecast = service.site("a", "forecast").json()
    assert (forecast["origin"], forecast["model"], forecast["stale"]) == (
        "2026-03-01T12:00:00Z",
        "recent-pattern",
        False,
    )
    assert [point["lead_minutes"] for point in forecast["points"]] == list(range(15, 601, 15))
    assert forecast["points"][23]["valid_at"] == "2026-03-01T18:00:00Z"
    assert all(0 <= point["q10"] <= point["q50"] <= point["q90"] for point in forecast["points"])


def test_readings_of_the_open_bucket_do_not_move_the_forecast(service):
    feed(service, "a")
    service.cycle()
    before = service.site("a", "forecast").json()["points"]
    service.post({"site": "a", "time": NOON, "pm25": 500})
    service.cycle()
    assert service.site("a", "forecast").json()["points"] == before


def test_a_silent_site_is_stale_and_keeps_its_old_origin(service):
    feed(service, "silent")
    service.cycle()
    service.clock.now += 7200
    feed(service, "alive", until=NOON + 7200)
    assert service.cycle().items() >= {"forecast_sites": 1, "stale_sites": 1}.items()
    assert [site["status"] for site in service.http.get("/v1/sites").json()["sites"]] == ["ok", "stale"]
    assert (
        service.site("silent", "forecast").json().items() >= {"origin": "2026-03-01T12:00:00Z", "stale": True}.items()
    )


def test_hourly_sites_work_beside_minute_ones(make_service):
    service = make_service(sites={"hourly": {"step_minutes": 60}})
    feed(service, "hourly", hours=30, every=3600)
    feed(service, "minutely")
    service.cycle()
    assert [len(service.site(site, "forecast").json()["points"]) for site in ("hourly", "minutely")] == [10, 40]


@pytest.mark.parametrize("step", [15, 60])
def test_radars_and_masts_feed_a_site_live_and_offline(make_service, step):
    own = {"traffic_from": ["east", "west"], "weather_from": ["mast"], "step_minutes": step}
    service = make_service(sites={"a": own})
    feed(service, "a")
    times = range(NOON - 3600, NOON, 60)
    service.post([{"site": "mast", "time": time, "wind_speed": 4} for time in times])
    for radar, volume, speed in (("east", 1, 20), ("west", 3, 60)):
        service.post([{"site": radar, "time": time, "volume": volume, "speed": speed} for time in times], "traffic")
    assert service.cycle().items() >= {"forecast_sites": 1, "stale_sites": 0}.items()
    expected = {"volume": 4 * step, "speed": 50, "wind_speed": 4, "traffic_count": 2 * step}
    assert service.buckets("a")[-1].items() >= expected.items()
    live = LivePanels(service.runtime.windows, service.runtime.settings, service.clock()).of(shard_of("a"))
    for panels in (live, panels_from_history(service.runtime.history, service.runtime.clock())):
        [panel] = [panel for panel in panels if "a" in panel.sites]
        np.testing.assert_allclose(
            [panel.channel(name)[panel.sites.index("a"), -1] for name in expected], [*expected.values()]
        )


def test_a_tick_runs_once_and_downtime_is_not_replayed(service):
    runtime = service.runtime
    service.start_worker()
    for until in (NOON, NOON + 6 * 3600):
        service.clock.now = until + 30
        feed(service, "a", hours=6, until=until)
        with ThreadPoolExecutor(4) as schedulers:
            list(schedulers.map(run_cycle_if_due, [runtime] * 4))
        run_cycle_if_due(runtime)
    assert runtime.stats.get(("cycles", "ok")) == 2
    assert len(runtime.forecasts.archive.read(shard_of("a"))) == 2
    assert len(service.buckets("a")) == 48


def test_a_shard_that_fails_does_not_stop_the_others(service):
    assert shard_of("a") != shard_of("b")
    service.start_worker()
    for site in "ab":
        feed(service, site)
    block_shard_of(service, "a")
    assert service.http.post("/v1/cycles").status_code == 503
    assert service.site("b", "forecast").is_success


def test_a_cycle_with_no_worker_fails_promptly(service):
    reply = service.http.post("/v1/cycles")
    assert (reply.status_code, "check that one is running" in reply.json()["detail"]) == (503, True)


def test_a_job_left_from_before_a_downtime_forecasts_nothing(service):
    feed(service, "a")
    service.start_worker()
    service.runtime.jobs.call("settle", shard=shard_of("a"))
    service.clock.now += 7200
    with pytest.raises(JobError, match="only the present"):
        service.runtime.jobs.call("forecast", shard=shard_of("a"), now=NOON)
    assert service.runtime.forecasts.latest("a") is None


def test_the_schedule_goes_on_when_the_wall_clock_is_set_back(make_runtime):
    worker = Worker(make_runtime(), "cpu")
    worker.start(scheduled=False)
    [job] = worker.scheduler.get_jobs()
    later = datetime.now(UTC) + timedelta(hours=1)
    job.modify(next_run_time=later)
    eventually(lambda: worker.scheduler.get_job(job.id).next_run_time < later)
    worker.stop()


def test_stopping_archives_the_shards_that_come_after_a_damaged_one(service):
    damaged, sound = sorted("ab", key=shard_of)
    worker = Worker(service.runtime, "cpu")
    worker.start(scheduled=False)
    for site in (damaged, sound):
        feed(service, site)
    block_shard_of(service, damaged)
    worker.stop()
    assert [shard for shard, size in enumerate(service.runtime.log.backlog()) if size] == [shard_of(damaged)]


def block_shard_of(service, site):
    """A folder in the place of its checkpoint is trouble that nothing mends."""
    path = service.runtime.settings.data_dir / f"archive/v1/ledgers/{shard_of(site):02}.json"
    path.unlink(missing_ok=True)
    path.mkdir(parents=True)


def troubling(service, monkeypatch, site, trouble):
    """Gives the shards whose buckets have been updated, or tried."""
    update, tried = service.runtime.bucket_updater.update_present, []

    def troubled(shard, now):
        tried.append(shard)
        if shard == shard_of(site):
            trouble()
        update(shard, now)

    monkeypatch.setattr(BucketUpdater, "update_present", staticmethod(troubled))
    return tried


def test_only_a_failing_shard_is_tried_again_and_ever_less_often(service, monkeypatch):
    runtime = service.runtime
    service.start_worker()
    for site in "ab":
        feed(service, site)
    tried = troubling(service, monkeypatch, "a", Mock(side_effect=[OSError("no such disk")] * 3 + [None]))
    runs = []
    for second in range(0, 400, 10):
        service.clock.now, before = NOON + 30 + second, len(tried)
        run_cycle_if_due(runtime)
        runs += [second] * (len(tried) > before)
        if second == 10:
            assert service.http.get("/readyz").json()["failing"] == [f"the cycle's shard {shard_of('a')}"]
    assert runs == [0, 30, 90, 210]
    assert tried[SHARDS:] == [shard_of("a")] * 3
    assert len(runtime.forecasts.archive.read(shard_of("b"))) == 1
    assert service.site("a", "forecast").is_success
    assert runtime.stats.get("cycle_succeeded_at") == NOON + 240


def test_a_shard_that_hangs_keeps_no_other_waiting(service, monkeypatch, caplog):
    monkeypatch.setattr("dustcast.operations.cycle._STRAGGLER_SECONDS", 0.5)
    monkeypatch.setattr("dustcast.server.job_handlers._TURN_SECONDS", 0)
    service.start_worker()
    feed(service, "b")
    released = threading.Event()
    troubling(service, monkeypatch, "a", released.wait)
    try:
        for cause in ("in time", "has not ended"):
            run_cycle_if_due(service.runtime)
            service.clock.now += 30
            assert cause in caplog.text
            assert service.site("b", "forecast").is_success
    finally:
        released.set()
