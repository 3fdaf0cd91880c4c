import os
import signal

import httpx
import pytest

from dustcast.store.private_redis import private_redis
from tests.support.monitoring import air, scraped
from tests.support.receiver import Receiver, Reply
from tests.support.service import NOON, eventually, runtime_for, serving

ODD = '月亮湾 "a\\b" {c=1}'


def test_a_scrape_needs_a_key_that_may_read(service):
    def status(role):
        key, _ = service.runtime.keys.create(role, role, None, 0)
        return service.http.get("/metrics", headers={"Authorization": f"Bearer {key}"}).status_code

    assert httpx.get(f"{service.url}/metrics").status_code == 401
    assert (status("gateway"), status("read")) == (403, 200)


def test_the_figures_follow_a_reading_to_its_receiver(make_service):
    with Receiver(default=Reply(500)) as receiver:
        service = make_service(webhooks=[receiver.webhook(name="depot", url=f"{receiver.url}?key=hush")])
        before = scraped(service)
        assert before["cycle_last_success_timestamp_seconds"] == {(): 0}
        service.post([*air(ODD, NOON, 90), *air("quiet", NOON - 7200, 10), {"site": ODD, "pm25": -999}])
        service.cycle()
        eventually(lambda: scraped(service)["deliveries_total"]["retried", "depot"])
        after, text = scraped(service), service.http.get("/metrics").text

    def rise(name, *labels):
        return after[name][labels] - before[name][labels]

    assert rise("readings_accepted_total", "air") == 120
    assert rise("readings_rejected_total", "out_of_range", "air") == 1
    assert rise("ingest_seconds_count", "air") == 1
    assert after["data_age_seconds"] == {("air",): 90}
    assert after["site_data_age_seconds"] == {("air", ODD): 90, ("air", "quiet"): 7290}
    assert (after["sites"]["air", "ok"], after["sites"]["air", "stale"]) == (1, 1)
    assert after["cycle_last_success_timestamp_seconds"] == {(): service.clock()}
    assert sum(after["forecasts_total"].values()) == 1
    assert rise("alerts", "dispatch", "exceedance", "open") == rise("alert_events_total", "opened", "exceedance") == 1
    assert after["outbox_depth"]["depot",] == sum(after["alerts"].values())
    assert after["outbox_oldest_seconds"]["depot",] > 0
    assert (after["workers"], after["metrics_failed_parts"]) == ({(): 1}, {(): 0})
    assert "hush" not in text


def test_series_of_sites_are_bounded_and_go_with_their_site(make_service):
    service = make_service(sites={"zoo": {}})
    service.post([{"site": site, "pm25": 1} for site in ["zoo", *(f"site {number}" for number in range(500))]])
    figures = scraped(service)
    assert figures["sites"]["air", "ok"] == 501
    assert len(figures["site_data_age_seconds"]) == 200
    assert ("air", "zoo") in figures["site_data_age_seconds"]
    service.runtime.roster.forget("zoo")
    assert "zoo" not in service.http.get("/metrics").text


def test_an_unsafe_redis_is_reported(service):
    client = service.runtime.db.client
    assert "redis_unsafe" not in scraped(service)
    client.config_set("appendfsync", "everysec")
    try:
        assert scraped(service)["redis_unsafe"] == {("lazy_fsync",): 1}
    finally:
        client.config_set("appendfsync", "always")


def test_a_part_that_cannot_be_read_is_counted_and_the_rest_is_served(service, monkeypatch):
    monkeypatch.setattr(service.runtime.roster, "times", lambda _kind: 1 / 0)
    figures = scraped(service)
    assert figures["metrics_failed_parts"][()] >= 1
    assert "sites" not in figures
    assert "outbox_depth" in figures


@pytest.mark.parametrize("trouble", ["stopped", "hung"])
def test_a_scrape_answers_without_redis_and_shows_no_clean_day(tmp_path, monkeypatch, trouble):
    with serving(runtime_for(tmp_path, None)) as service:
        if trouble == "stopped":
            figures = scraped(service)
        else:
            monkeypatch.setattr("dustcast.web.api.metrics.PING_SECONDS", 0.1)
            with private_redis(tmp_path) as redis:
                os.kill(redis.process.pid, signal.SIGSTOP)
                try:
                    figures = scraped(service)
                finally:
                    os.kill(redis.process.pid, signal.SIGCONT)
    assert figures["redis_up"] == {(): 0}
    assert "readings_accepted_total" in figures
    assert "alerts" not in figures
