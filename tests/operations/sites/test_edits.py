from itertools import count

import pytest

from dustcast.buckets.history_panels import panels_from_history
from dustcast.core.clock import iso
from dustcast.operations.sites import edits
from dustcast.server.upkeep import tidy
from dustcast.store.blobs import Blobs
from dustcast.store.db import SHARDS, shard_of
from dustcast_models.errors import DustcastError
from tests.support.service import NOON, eventually

NEIGHBOUR = next(name for number in count() if shard_of(name := f"n{number}") == shard_of("old"))
TWIN = next(name for number in count() if shard_of(name := f"t/{number}") == shard_of("old"))


def hours(site, level=12, length=3, end=NOON):
    return [{"site": site, "time": end - 300 * n, "pm25": level + n % 3} for n in range(1, 12 * length + 1)]


def listed(service, **params):
    return {site["id"]: site["status"] for site in service.http.get("/v1/sites", params=params).json()["sites"]}


def in_windows(runtime):
    panels = (panel for shard in range(SHARDS) for panel in runtime.windows.read(shard, runtime.clock()))
    return {site for panel in panels for site in panel.sites}


def in_archive(runtime):
    archives = [*runtime.history.raw.values(), runtime.history.smoothed, runtime.forecasts.archive]
    return {site for archive in archives for shard in range(SHARDS) for site in archive.read(shard)["site"].to_pylist()}


def exceedances(service, site):
    return [alert for alert in service.alerts(site=site) if alert["kind"] == "exceedance"]


def dusty(service):
    service.post(hours("old", 80) + hours(NEIGHBOUR))
    service.cycle()
    [alert] = exceedances(service, "old")
    assert alert["action"] == "dispatch"
    return alert


@pytest.mark.parametrize("new", ["月亮湾", TWIN])
def test_a_renamed_site_takes_everything_with_it(make_service, new):
    service = make_service(sites={"old": {"groups": ["east"]}, NEIGHBOUR: {"traffic_from": ["old"]}})
    service.post({"site": "old", "time": NOON - 60, "volume": 9}, "traffic")
    alert, before = dusty(service), service.buckets("old")
    key = service.runtime.keys.create("gateway", "gateway", frozenset(["old"]), 0)[0]
    for _ in range(2):
        assert service.http.post("/v1/sites/old/rename", json={"to": new}).status_code == 204
    assert service.buckets(new) == before
    assert new in service.site("old", "series").json()["detail"]
    assert listed(service).keys() == in_windows(service.runtime) == in_archive(service.runtime) == {new, NEIGHBOUR}
    assert [(each["id"], each["groups"]) for each in exceedances(service, new)] == [(alert["id"], ["east"])]
    assert service.site(new, "forecast").status_code == 200
    assert service.buckets(NEIGHBOUR)[-1]["volume"] == 9
    assert 'site="old"' not in service.http.get("/metrics").text
    late = {"site": "old", "time": NOON - 1, "pm25": 80}
    assert service.http.post("/v1/readings/air", json=late, headers={"Authorization": f"Bearer {key}"}).is_success
    assert service.buckets(new)[-1]["air_count"] == 4
    assert service.http.post("/v1/sites/old/release").status_code == 409
    assert service.http.post(f"/v1/sites/{new}/rename", json={"to": "old"}).status_code == 204
    assert (listed(service).keys(), service.buckets("old")[-1]["air_count"]) == ({"old", NEIGHBOUR}, 4)


def test_two_sites_are_merged_only_on_request(service):
    service.post(hours("old", 80, end=NOON - 1) + hours("new", 80))
    service.cycle()
    [kept] = exceedances(service, "new")
    assert service.http.post("/v1/sites/old/rename", json={"to": "new"}).status_code == 409
    assert service.http.post("/v1/sites/old/rename", json={"to": "new", "merge": True}).status_code == 204
    assert sum(bucket["air_count"] for bucket in service.buckets("new")) == 72
    states = {alert["id"] == kept["id"]: alert["state"] for alert in exceedances(service, "new")}
    assert states == {True: "open", False: "resolved"}


def test_buckets_whose_readings_have_expired_survive_a_rename(make_service):
    service = make_service(retention={"raw_days": 1})
    service.post(hours("old", end=NOON - 4 * 86_400) + hours(NEIGHBOUR))
    service.runtime.bucket_updater.update(shard_of("old"), NOON)
    tidy(service.runtime, shard_of("old"), NOON)
    before = service.buckets("old", **{"from": 0})
    assert (len(before), len(service.runtime.history.readings("air", ["old"]))) == (12, 0)
    edits.rename(service.runtime, "old", "new", "me")
    assert service.buckets("new", **{"from": 0}) == before
    assert in_windows(service.runtime) == {"new", NEIGHBOUR}


def test_a_reading_stored_by_a_process_that_had_not_heard_of_the_rename_is_moved(service, make_runtime, monkeypatch):
    service.post(hours("old"))
    monkeypatch.setattr(service.runtime.current, "reload", lambda: None)
    other = make_runtime()
    edits.rename(other, "old", "new", "me")
    service.post({"site": "old", "time": NOON - 1, "pm25": 1})
    assert other.roster.all().keys() == {"new"}
    edits.finish_edits(other)
    assert (len(other.history.readings("air", ["new"])), in_archive(other)) == (37, {"new"})


@pytest.mark.parametrize("new", ["new", None], ids=["rename", "delete"])
def test_an_edit_that_is_cut_short_at_any_write_is_finished_later(service, monkeypatch, new):
    runtime, left = service.runtime, [1e9]
    service.post(hours(NEIGHBOUR))

    def failing(write):
        def attempt(*arguments):
            left[0] -= 1
            if left[0] < 0:
                raise OSError("the disk has gone")
            return write(*arguments)

        return attempt

    monkeypatch.setattr(Blobs, "put", failing(Blobs.put))
    monkeypatch.setattr(Blobs, "delete", failing(Blobs.delete))
    for writes in count(1):
        service.post(hours("old", length=1) + hours(NEIGHBOUR, length=1))
        left[0] = writes
        try:
            edits.rename(runtime, "old", new, "me") if new else edits.delete(runtime, "old", "me")
            break
        except OSError:
            left[0] = 1e9
        edits.finish_edits(runtime)
        counts = runtime.history.buckets(["old", "new", NEIGHBOUR]).group_by("site").aggregate([("air_count", "sum")])
        expected = {NEIGHBOUR: 36} | ({new: 12} if new else {})
        assert dict(zip(*counts.to_pydict().values(), strict=True)) == expected, writes
        assert runtime.history.latest().keys() == runtime.roster.all(retired=True).keys() == expected.keys()
        if new:
            edits.delete(runtime, new, "me")
    assert writes > 6


def test_a_deleted_site_leaves_nothing_and_frees_its_place(make_service):
    service = make_service(limits={"sites": 2})
    dusty(service)
    before = service.buckets(NEIGHBOUR)
    assert service.post(hours("third")).status_code == 422
    assert [service.http.delete("/v1/sites/old").status_code for _ in range(2)] == [204, 404]
    assert listed(service).keys() == in_windows(service.runtime) == in_archive(service.runtime) == {NEIGHBOUR}
    assert (service.alerts(site="old"), service.runtime.forecasts.latest("old")) == ([], None)
    assert 'site="old"' not in service.http.get("/metrics").text
    assert service.buckets(NEIGHBOUR) == before
    assert service.post(hours("third")).status_code == 200


def test_a_retired_site_keeps_its_history_and_nothing_else(make_service):
    service = make_service(limits={"sites": 2})
    dusty(service)
    before = service.buckets("old")
    assert service.http.put("/v1/sites/old/retired", json={"on": True}).status_code == 204
    service.cycle()
    assert (listed(service), listed(service, retired=True)["old"]) == ({NEIGHBOUR: "ok"}, "retired")
    assert [alert["state"] for alert in exceedances(service, "old")] == ["resolved"]
    assert [panel.sites for panel in panels_from_history(service.runtime.history, service.runtime.clock())] == [
        (NEIGHBOUR,)
    ]
    assert 'site="old"' not in service.http.get("/metrics").text
    assert "retired" in service.post(hours("old")).json()["detail"]
    assert service.buckets("old") == before
    assert service.post(hours("third")).status_code == 200
    assert service.http.put("/v1/sites/old/retired", json={"on": False}).status_code == 409
    service.http.delete("/v1/sites/third")
    assert service.http.put("/v1/sites/old/retired", json={"on": False}).status_code == 204
    assert (service.post(hours("old")).status_code, service.site("old", "forecast").status_code) == (200, 200)


def test_maintenance_holds_the_truck_at_once(service):
    dusty(service)
    for on, status, action in ((True, "maintenance", "hold"), (False, "ok", "dispatch")):
        assert service.http.put("/v1/sites/old/maintenance", json={"on": on}).status_code == 204
        assert (listed(service)["old"], exceedances(service, "old")[0]["action"]) == (status, action)


def test_an_exclusion_reaches_every_reader_and_can_be_undone(service):
    pinned = [{"site": "old", "time": NOON - 3600 + 60 * n, "pm25": 999.9, "pm10": 30} for n in range(30)]
    service.post(hours("old") + pinned)
    before = service.buckets("old")
    assert before[-3]["flags"]
    period = {"channels": ["pm25"], "from": iso(NOON - 3500), "to": iso(NOON - 1800)}
    assert [service.http.post("/v1/sites/old/exclusions", json=period).json() for _ in range(2)] == [{"number": 1}] * 2
    during = service.buckets("old")
    assert [(bucket["pm25"], bucket["pm10"]) for bucket in during[-5:-1]] == [
        (13, None),
        (None, 30),
        (None, 30),
        (13, None),
    ]
    assert not any("saturated" in flag for bucket in during for flag in bucket["flags"])
    service.runtime.bucket_updater.update(shard_of("old"), NOON)
    for [panel] in (
        panels_from_history(service.runtime.history, service.runtime.clock()),
        service.runtime.windows.read(shard_of("old"), NOON),
    ):
        assert str(panel.recent("pm25", 4).tolist()) == "[[nan, nan, 13.0, 13.0]]"
    assert len(service.runtime.history.readings("air", ["old"])["pm25"].drop_null()) == 60
    assert [service.http.delete("/v1/sites/old/exclusions/1").status_code for _ in range(2)] == [204, 404]
    assert service.buckets("old") == before


@pytest.mark.parametrize("start", ["2026-01-01", "2026-03-01T19:00"])
def test_excluding_what_an_alert_rests_on_ends_it_until_that_is_undone(make_service, start):
    service = make_service(defaults={"timezone": "Asia/Shanghai"})
    dusty(service)
    assert service.http.post("/v1/sites/old/exclusions", json={"from": start, "to": iso(NOON + 30)}).is_success
    assert [alert["state"] for alert in exceedances(service, "old")] == ["resolved"]
    service.http.delete("/v1/sites/old/exclusions/1")
    assert sorted(alert["state"] for alert in exceedances(service, "old")) == ["open", "resolved"]


def test_only_an_admin_renames_retires_or_deletes(service):
    service.post(hours("old"))
    key = {"Authorization": f"Bearer {service.runtime.keys.create('shift', 'operator', None, 0)[0]}"}
    calls = [("POST", "/rename"), ("PUT", "/retired"), ("DELETE", ""), ("PUT", "/maintenance")]
    replies = [
        service.http.request(verb, f"/v1/sites/old{path}", json={"on": True}, headers=key) for verb, path in calls
    ]
    assert [reply.status_code for reply in replies] == [403, 403, 403, 204]
    assert service.site("old", "mistyped").status_code == 404


def test_commands_reach_the_running_service(make_service, command):
    service = make_service(defaults={"timezone": "Asia/Shanghai"})
    service.post(hours("old") + hours("typo"))
    command("sites", "rename", "old", "new")
    command("sites", "maintenance", "new", "on")
    command("sites", "exclude", "new", "pm25", "--from", "2026-03-01T19:45", "--reason", "spider")
    assert command("sites", "delete", "typo").exit_code == 1
    command("sites", "delete", "typo", "--yes")
    eventually(lambda: listed(service) == {"new": "maintenance"} and service.buckets("new")[-1]["pm25"] is None)
    assert "spider" in command("sites", "show", "old").stdout
    command("sites", "include", "new", 1)
    command("sites", "retire", "new")
    assert "retired" in command("sites", "list").stdout
    command("sites", "restore", "new")
    command("sites", "release", "old")
    eventually(lambda: not service.runtime.settings.aliases())
    service.post(hours("old"))
    assert (listed(service).keys(), service.buckets("new")[-1]["pm25"]) == ({"old", "new"}, 13)
    with pytest.raises(DustcastError, match="'pm2' is not a channel"):
        command("sites", "exclude", "new", "pm2", "--from", "now")
