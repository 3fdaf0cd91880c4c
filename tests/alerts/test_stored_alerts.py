from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest

from dustcast.alerts import deciding as stage
from dustcast.alerts.deciding import Decider
from dustcast.buckets.panels import LivePanels
from dustcast.forecasting.shard_forecast import ShardForecast
from dustcast.operations import alerts, passes
from dustcast.planning.requests import Assignment, Completion, Job, Note
from dustcast.store.alert_archive import AlertFilter, place_of
from dustcast.store.alerts import Tally
from dustcast.store.db import REDIS_ERRORS, SHARDS, shard_of
from dustcast.store.keys import Access
from dustcast.store.outbox import events_key
from dustcast.store.pass_archive import PassFilter
from dustcast.store.pass_archive import place_of as pass_place
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.serving.issuing import issue_forecasts
from tests.support.receiver import Receiver
from tests.support.service import NOON

NEIGHBOURS = [site for site in (f"road {number}" for number in range(80)) if shard_of(site) == 0][:3]


def cycle(runtime, levels, hours=0):
    """Decides on a day at each site's level, so many hours after noon."""
    runtime.clock.now = NOON + hours * 3600 + 30
    for shard in {shard_of(site) for site in levels}:
        sites = tuple(site for site in levels if shard_of(site) == shard)
        values = np.array([levels[site] + np.arange(96) % 3 for site in sites], np.float32)
        panel = Panel(sites, Grid(), Grid().last_closed(runtime.clock()) - 95, 96, {"pm25": values})
        origins = Origins(np.arange(len(sites)), np.full(len(sites), 95))
        issued = issue_forecasts(None, Spec(), panel, origins, np.full((len(sites), 2), 40, np.float32))
        Decider(runtime.changes).decide(ShardForecast(shard, runtime.clock(), panel, issued))


def queued(runtime):
    return sum(runtime.db.client.xlen(events_key(shard)) for shard in range(SHARDS))


@pytest.fixture
def runtime(make_runtime):
    return make_runtime()


@pytest.fixture
def store(runtime):
    return runtime.alerts


def test_four_workers_on_one_tick_give_one_alert_and_one_message(runtime, store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: cycle(runtime, dict.fromkeys(NEIGHBOURS, 70)), range(4)))
    assert (len(store.open_alerts()), queued(runtime)) == (3, 3)
    assert store.counts() == {Tally("exceedance", "dispatch", "open"): 3}


def test_an_action_in_the_middle_of_a_cycle_is_not_lost(runtime, store, monkeypatch):
    cycle(runtime, {"a": 70})
    (alert,) = store.open_alerts()
    decide = stage.decide

    def interrupted(editor, signal):
        monkeypatch.setattr(stage, "decide", decide)
        alerts.assign(runtime, alert.id, Assignment(assignee="truck-1"), "desk")
        decide(editor, signal)

    monkeypatch.setattr(stage, "decide", interrupted)
    cycle(runtime, {"a": 120}, hours=0.25)
    assert (store.get(alert.id).assignee, store.get(alert.id).urgency, queued(runtime)) == ("truck-1", "high", 1)


def test_a_slow_worker_does_not_undo_a_later_cycle(runtime, store):
    cycle(runtime, {"a": 70}, hours=0.25)
    cycle(runtime, {"a": 120})
    assert [alert.urgency for alert in store.open_alerts()] == ["medium"]


def test_one_sites_failure_or_damaged_state_does_not_stop_the_rest(runtime, store, monkeypatch):
    decide = stage.decide
    monkeypatch.setattr(
        stage, "decide", lambda editor, signal: 1 / (editor.site != NEIGHBOURS[0]) and decide(editor, signal)
    )
    runtime.db.client.hset("dustcast:1:{0}:alerts:states", NEIGHBOURS[1], "{")
    cycle(runtime, dict.fromkeys(NEIGHBOURS, 70))
    assert {alert.site for alert in store.open_alerts()} == set(NEIGHBOURS[1:])
    assert runtime.stats.get(("site_failures", "decide")) == 1


def test_a_damaged_state_comes_back_from_its_copy_and_a_damaged_line_stops_nothing(runtime, store):
    cycle(runtime, dict.fromkeys(NEIGHBOURS, 70))
    ids = {alert.id for alert in store.open_alerts()}
    runtime.db.client.hset("dustcast:1:{0}:alerts:states", NEIGHBOURS[1], b"\xff{")
    for index in ("alerts", "passes"):
        runtime.db.client.hset(f"dustcast:1:{{0}}:{index}:index", "broken", b"\xff")
        runtime.db.client.xadd(f"dustcast:1:{{0}}:{index}:retired", {"record": "{"})
    cycle(runtime, dict.fromkeys(NEIGHBOURS, 70), hours=0.25)
    assert {alert.id for alert in store.page(AlertFilter(), 10)} == ids
    assert {own.alert for own in runtime.passes.page(PassFilter())} == ids


def test_alerts_and_passes_outlive_an_emptied_redis_however_many_writes_there_were(runtime, store):
    for quarter in range(20):
        cycle(runtime, dict.fromkeys(NEIGHBOURS, 70), hours=quarter / 4)
    first, second, _ = store.open_alerts()
    alerts.acknowledge(runtime, first.id, Note(), "desk")
    runtime.states.forget(second.site)
    before = runtime.states.read()
    runtime.db.client.flushall()
    assert runtime.states.read() == before
    cycle(runtime, {first.site: 70}, hours=5)
    assert (store.get(first.id).state, len(store.open_alerts(first.site))) == ("acknowledged", 1)
    assert len(runtime.blobs.names("archive/v1/site-states/00")) <= 17


def test_an_action_fails_while_too_few_replicas_have_it(make_runtime):
    runtime = make_runtime(redis_min_replicas=1)
    cycle(runtime, {"a": 70})
    with pytest.raises(REDIS_ERRORS, match="replica"):
        alerts.acknowledge(runtime, runtime.alerts.open_alerts()[0].id, Note(), "desk")


def test_passes_are_listed_in_pages_from_redis_and_the_archive_and_an_old_one_can_be_corrected(runtime):
    for day in (0, 3, 40):
        cycle(runtime, dict.fromkeys(["a", *NEIGHBOURS[:2]], 70), hours=24 * day)
        cycle(runtime, dict.fromkeys(["a", *NEIGHBOURS[:2]], 10), hours=24 * day + 3)
    listed = []
    while page := runtime.passes.page(PassFilter(state="unconfirmed"), 2, pass_place(listed[-1]) if listed else None):
        listed += page
    assert (len(listed), listed) == (9, sorted(runtime.passes.page(PassFilter(state="unconfirmed")), key=pass_place))

    desk = Access(id="desk", name="desk", role="operator")
    done = passes.complete(runtime, listed[0].id, Completion(litres=900), desk)
    assert (runtime.passes.get(done.id), done.done_at) == (done, done.planned_at)
    assert runtime.passes.page(PassFilter(state="done")) == [done]
    assert runtime.passes.page(PassFilter(state="unconfirmed")) == listed[1:]
    assert (
        len(runtime.passes.page(PassFilter(["a"], state="unconfirmed", start=NOON + 86_400, end=NOON + 5 * 86_400)))
        == 1
    )


def test_an_episode_ends_even_if_its_site_has_left_the_windows(runtime, store):
    cycle(runtime, {"a": 70})
    for hours in (400, 403):
        live = LivePanels(runtime.windows, runtime.settings, NOON + hours * 3600)
        Decider(runtime.changes).decide_unseen(shard_of("a"), live, [])
    assert [alert.reason for alert in store.between()] == ["data_lost"]


def test_resolved_alerts_leave_redis_and_stay_listed_in_pages(runtime, store):
    sites = ["a", "b", *NEIGHBOURS]
    for day in (0, 3, 40):
        cycle(runtime, dict.fromkeys(sites, 70), hours=24 * day)
        cycle(runtime, dict.fromkeys(sites, 10), hours=24 * day + 3)
    cycle(runtime, dict.fromkeys(sites, 10) | {"a": 70}, hours=24 * 42)
    assert (list(runtime.states.read()), runtime.db.client.xlen(store.past.key(0))) == (["a"], 0)
    listed = []
    while page := store.page(AlertFilter(), 3, place_of(listed[-1]) if listed else None):
        listed += page
    assert listed == store.between()[::-1]
    assert [alert.state for alert in listed] == ["open"] + ["resolved"] * 15
    assert len(store.page(AlertFilter(site="b", state="resolved", start=NOON + 3600), 10)) == 2
    assert len(store.between(NOON + 3600, NOON + 86_400, ["a", "b"])) == 2
    assert store.get(listed[-1].id) == listed[-1]


def test_a_long_alert_stays_small_and_an_export_has_all_of_it(runtime, store):
    job = alerts.make_job(runtime, "a", Job(reason="spilt soil"), "desk")
    for number in range(60):
        runtime.clock.now += 60
        alerts.assign(runtime, job.id, Assignment(assignee=f"truck-{number}"), "desk")
        if number == 30:
            store.past.file(shard_of("a"))
    assert len(store.get(job.id).history) <= 16
    (whole,) = store.between(runtime.clock() - 10)
    assert [entry.note for entry in whole.history] == ["spilt soil", *(f"truck-{number}" for number in range(60))]
    assert len(store.page(AlertFilter(), 10)) == 1


@pytest.mark.parametrize("new", ["b", NEIGHBOURS[1]])
def test_a_site_can_be_renamed_and_forgotten(runtime, store, new):
    for hours, level in ((0, 70), (3, 10), (9, 70)):
        cycle(runtime, {NEIGHBOURS[0]: level}, hours)
    ids = [alert.id for alert in store.between()]
    runtime.states.rename(NEIGHBOURS[0], new, with_state=True)
    assert [(alert.id, alert.site) for alert in store.between()] == [(each, new) for each in ids]
    assert (store.site_of(ids[1]), store.counts().total()) == (new, 1)
    runtime.states.forget(new)
    assert (store.between(), store.counts()) == ([], {})


def test_a_dispatcher_works_an_alert_over_http(make_service):
    site = "月亮湾/<1>"
    with Receiver() as receiver:
        service = make_service(webhooks=[receiver.webhook()])
        http, path = service.http, f"/v1/sites/{quote(site, safe='')}"
        service.post(
            [{"site": site, "time": NOON - 60 * at, "pm25": 70 + at % 3, "temperature": 1} for at in range(1, 60)]
        )
        service.cycle()
        service.cycle()
        (alert,) = service.alerts(site=site, action="hold")
        url = f"/v1/alerts/{alert['id']}"
        reader, _ = service.runtime.keys.create("wall", "read", None, 0)
        assert http.post(f"{url}/acknowledge", headers={"Authorization": f"Bearer {reader}"}).status_code == 403
        assert http.post(f"{url}/acknowledge").json()["state"] == "acknowledged"
        assert http.post(f"{url}/override", json={"reason": " "}).status_code == 422
        assert http.post(f"{url}/override", json={"reason": "salted", "by": "nights"}).json()["action"] == "dispatch"
        assert http.post(f"{url}/assign", json={"assignee": "truck-1"}).json()["assignee"] == "truck-1"
        assert http.post(f"{url}/complete").json()["trips"][0]["confirmed"]
        assert http.post(f"{url}/dismiss").json()["reason"] == "dismissed"
        assert [http.post(f"{each}/dismiss").status_code for each in (url, "/v1/alerts/none")] == [409, 404]
        assert http.get(url).json()["history"][2]["by"] == "nights (admin)"
        receiver.wait(3)
        assert [event["type"] for event in receiver.events()] == ["alert.opened", "alert.updated", "alert.resolved"]

    service.clock.now += 60
    job = http.post(f"{path}/jobs", json={"reason": "spilt soil", "passes": 2}).json()
    first = http.get("/v1/alerts", params={"limit": 1}).json()
    second = http.get("/v1/alerts", params={"limit": 1, "next": first["next"]}).json()
    assert (first["alerts"][0]["id"], second["alerts"][0]["id"], second["next"]) == (job["id"], alert["id"], None)
    assert http.post("/v1/sites/nowhere/jobs", json={"reason": "x"}).status_code == 404
    http.put(f"{path}/silence", json={"reason": "roadworks", "minutes": 60}).raise_for_status()
    assert [each["site"] for each in http.get("/v1/silences").json()["silences"]] == [site]
    http.delete(f"{path}/silence").raise_for_status()
    assert http.get("/v1/silences").json() == {"silences": []}
