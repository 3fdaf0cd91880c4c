import time

import pytest

from dustcast.store import rejections
from dustcast.store.rejections import Note, Rejections
from tests.support.service import NOON, eventually
from tests.support.stored import archived


def diagnostics(service, site, ready=lambda found: True):
    return eventually(
        lambda: (reply := service.site(site, "diagnostics")).is_success and ready(reply.json()) and reply.json()
    )


def test_rates_clock_and_delay(make_service, command):
    service, ahead = make_service(clock=time.time), 120
    now = time.time() + ahead
    lanes = [
        {"site": "a", "lane": lane, "time": now - n, "volume": 1} for lane in (1, 2) for n in range(0, 601, 12 * lane)
    ]
    service.post(lanes, "traffic")
    found = diagnostics(service, "a")
    rates = [(lane["lane"], lane["per_minute"], lane["readings"], lane["fields"]) for lane in found["lanes"]]
    assert rates == [("1", 5, 51, ["volume"]), ("2", 2.5, 26, ["volume"])]
    [timing] = found["timing"]
    assert ahead - (time.time() + ahead - now) - 0.1 <= timing["clock_offset_seconds"] <= ahead + 0.1
    assert (timing["upload_delay_seconds"], timing["longest_upload_delay_seconds"]) == (300, 600)
    assert "2.50" in command("sites", "show", "a").stdout


def test_a_site_whose_every_reading_was_refused(make_service, command):
    service = make_service(clock=time.time)
    for _ in range(3):
        service.post(
            [{"site": "<a>", "time": time.time() + 8 * 3600, "pm25": 1}, {"site": "<a>", "PM2_5": 1}, {"pm25": 1}]
        )
    found = diagnostics(service, "<a>", lambda found: sum(each["count"] for each in found["rejections"]) == 6)
    assert (found["status"], found["lanes"], found["unknown_fields"]) == ("refused", [], ["PM2_5"])
    assert found["timing"][0]["clock_offset_seconds"] == pytest.approx(8 * 3600, abs=30)
    assert "time-zone mistake" in command("sites", "show", "<a>").stdout
    assert "refused" in command("sites", "list").stdout
    assert "a site is required" in command("sites", "rejections").stdout
    assert service.http.delete("/v1/sites/<a>").status_code == 204
    assert service.site("<a>", "diagnostics").status_code == 404


def test_notes_are_bounded_and_unknown_fields_crowd_out_no_fault(make_runtime, monkeypatch):
    monkeypatch.setattr(rejections, "SITES_A_SHARD", 2)
    store = Rejections(make_runtime().db)
    store.add({"a": [Note("air", "pm25", "out_of_range", "太高", 1, NOON)]})
    for round_ in range(3):
        store.add({"a": [Note("air", f"{round_}.{n}", "unknown_field", "", 1, NOON) for n in range(15)]})
    notes = store.of("a", NOON)
    assert (len(notes), notes[0].field, notes[-1].reason) == (21, "2.0", "太高")
    assert store.of("a", NOON + 8 * 86_400) == []
    store.add({f"s{n}": [Note("air", "", "bad_time", "", 1, NOON + 1)] for n in range(500)})
    assert len(store.all(NOON)) == 32


def test_the_age_of_an_imported_file_is_not_taken_for_a_clock_offset(service):
    archived(service.runtime, [NOON - 86_400], 5)
    assert service.site("a", "diagnostics").json()["timing"] == []
