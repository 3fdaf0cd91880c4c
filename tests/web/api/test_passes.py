"""A shift over HTTP: passes, trucks' keys and positions."""

import pytest

from dustcast.core.clock import iso
from dustcast.demo.driving import drive_trucks
from tests.support.receiver import Receiver
from tests.support.service import NOON, eventually
from tests.web.api.test_routes import dusty

SITES = {"a": {"latitude": 22.51, "longitude": 114.01}, "b": {"latitude": 22.49, "longitude": 113.99}}
TRUCK = {"depot": "yard", "tank_litres": 8000}
FLEET = {
    "depots": {"yard": {"latitude": 22.5, "longitude": 114}},
    "trucks": {"one": TRUCK, "two": TRUCK | {"tracker": "860001"}},
    "solve_seconds": 0,
}


def passes(service, **params):
    return service.http.get("/v1/passes", params=params).raise_for_status().json()["passes"]


def key_of(service, role, truck=None):
    return service.runtime.keys.create(truck or role, role, None, 0, truck)[0]


def test_drivers_work_their_own_routes_and_a_breakdown_moves_the_work(make_service):
    with Receiver() as receiver:
        rounds = {"street": {"latitude": 22.505, "longitude": 114, "rounds": [{"hours": "14:00-15:00"}]}}
        service = make_service(fleet=FLEET, sites=SITES | rounds, webhooks=[receiver.webhook()])
        dusty(service, *SITES)
        [routine] = passes(service, site="street")
        http, truck = service.http, routine["truck"]
        [other], driver = set(FLEET["trucks"]) - {truck}, {"Authorization": f"Bearer {key_of(service, 'truck', truck)}"}
        mine, theirs = http.get("/v1/passes", headers=driver).json()["passes"], passes(service, truck=other)
        assert mine == passes(service, truck=truck) and theirs

        refused = [
            http.get("/v1/alerts", headers=driver),
            http.get("/v1/sites", headers=driver),
            http.get("/v1/routes", params={"truck": other}, headers=driver),
            http.get(f"/v1/trucks/{other}/positions", headers=driver),
            http.post(f"/v1/routes/{other}/accept", headers=driver),
            http.post(f"/v1/passes/{theirs[0]['id']}/complete", headers=driver),
            http.post(f"/v1/passes/{mine[0]['id']}/assign", json={"truck": other}, headers=driver),
            http.post(f"/v1/trucks/{other}/positions", json=SITES["a"], headers=driver),
            http.put(f"/v1/trucks/{other}/service", json={"in_service": False}, headers=driver),
        ]
        assert [reply.status_code for reply in refused] == [403] * len(refused)
        assert http.post(f"/v1/alerts/{mine[0]['alert']}/assign", json={"assignee": "three"}).status_code == 422

        http.post(f"/v1/alerts/{theirs[0]['alert']}/acknowledge").raise_for_status()
        seen = [mine[0]["id"], {"id": mine[1]["id"], "version": mine[1]["version"] + 1}, theirs[0]["id"]]
        http.post(f"/v1/routes/{truck}/accept", json={"passes": seen}, headers=driver).raise_for_status()
        assert [own["id"] for own in passes(service) if own["accepted_at"]] == [mine[0]["id"]]

        receiver.wait(2)
        status = http.put(f"/v1/trucks/{truck}/service", json={"in_service": False, "reason": "tyre"}, headers=driver)
        assert (status.json()["in_service"], status.json()["next_pass"]) == (False, None)
        moved = http.get(f"/v1/passes/{mine[0]['id']}").json()
        assert (moved["truck"], moved["accepted_at"]) == (other, None)
        assert http.post(f"/v1/passes/{moved['id']}/assign", json={"truck": truck}).status_code == 409
        news = {moved["alert"], routine["id"]}
        eventually(lambda: news <= {event["data"]["id"] for event in receiver.events()[2:]})

    before = passes(service), http.get("/v1/routes").json(), http.get("/v1/trucks").json()
    service.runtime.db.client.flushall()
    assert (passes(service), http.get("/v1/routes").json(), http.get("/v1/trucks").json()) == before

    url = f"/v1/passes/{moved['id']}"
    done = http.post(f"{url}/complete", json={"litres": 1200}).json()
    assert (http.post(f"{url}/complete").json(), passes(service, state="done")) == (done, [done])
    assert http.post(f"{url}/undo", json={"version": 0}).json()["last_change"]["change"] == "done"
    assert http.post("/v1/passes/none/complete").status_code == 404
    first = http.get("/v1/passes", params={"limit": 2}).json()
    assert first["passes"] + passes(service, next=first["next"]) == passes(service)
    logged = [http.post("/v1/sites/a/passes", json={"at": iso(NOON - 9e5), "truck": truck}).json() for _ in range(2)]
    assert passes(service, to=iso(NOON - 60)) == logged[:1] == logged[1:]


def test_a_dismissal_is_undone_and_the_alert_is_listed_once(service):
    dusty(service, "a")
    [alert] = service.alerts()
    for action in ("dismiss", "restore"):
        reply = service.http.post(f"/v1/alerts/{alert['id']}/{action}").raise_for_status().json()
    assert (reply["action"], service.alerts(), service.alerts(state="resolved")) == ("dispatch", [reply], [])
    service.http.post(f"/v1/alerts/{alert['id']}/dismiss", json={"reason": "again"}).raise_for_status()
    assert [each["history"][-1]["note"] for each in service.alerts()] == ["again"]


def test_a_round_at_a_site_with_no_sensor_is_held_by_the_frost_at_its_weather_mast(make_service):
    service = make_service(sites={"street": {"weather_from": ["mast"], "rounds": [{"hours": "13:00-14:00"}]}})
    service.post([{"site": "mast", "time": NOON - 60 * at, "temperature": -2 - at / 50} for at in range(1, 40)])
    service.cycle()
    assert [(own["alert"], own["holds"], own["tentative"]) for own in passes(service)] == [(None, ["frost"], True)]


def test_the_demos_trucks_drive_to_their_passes_and_so_confirm_them(make_service):
    service = make_service(fleet=FLEET, sites=SITES)
    dusty(service, *SITES)
    for _ in range(8):
        drive_trucks(service.http, service.clock())
        service.clock.now += 90
    done = passes(service, state="done")
    assert {(own["site"], own["evidence"]) for own in done} == {("a", "position"), ("b", "position")}


@pytest.fixture
def fleet(make_service):
    return make_service(fleet=FLEET, sites=SITES, retention={"position_hours": 2})


def test_positions_come_in_every_form_and_are_kept_briefly(fleet):
    http, key = fleet.http, {"key": key_of(fleet, "tracker")}
    osmand = {"id": "860001", "lat": 22.1, "lon": 114.1, "speed": 3}
    coords = {"latitude": 22.1, "longitude": 114.1, "accuracy": 8}
    forwarded = {"device": {"uniqueId": "860001"}, "position": coords | {"fixTime": iso(NOON - 60), "valid": True}}
    replies = [
        http.post("/v1/trucks/two/positions", json=coords | {"time": NOON - 360}),
        http.get("/v1/positions/osmand", params=osmand | key | {"timestamp": (NOON - 300) * 1000}),
        http.post("/v1/positions/osmand", params=key, data=osmand | {"timestamp": "2026-03-01 11:56:00"}),
        http.post("/v1/positions/osmand", params=osmand | key | {"timestamp": "2026-03-01T19:57:00+08:00"}),
        http.post(
            "/v1/positions/osmand",
            params=key,
            json={"device_id": "860001", "location": {"timestamp": iso(NOON - 120), "coords": coords}},
        ),
        http.post("/v1/positions/traccar", params=key, json=forwarded),
        http.post("/v1/positions/traccar", params=key, json=forwarded),
    ]
    assert [reply.json() for reply in replies] == [{"accepted": 1, "rejected": []}] * len(replies)
    track = http.get("/v1/trucks/two/positions").json()["positions"]
    assert [each["time"] for each in track] == [iso(NOON - 60 * minutes) for minutes in range(6, 0, -1)]
    assert [truck["tracked"] for truck in http.get("/v1/trucks").json()["trucks"]] == [False, True]
    assert http.get("/v1/trucks", headers={"Authorization": f"Bearer {key['key']}"}).status_code == 403
    fleet.clock.now += 7200
    assert http.get("/v1/trucks/two/positions").json() == {"positions": []}


def test_bad_positions_are_named_and_a_device_is_not_made_to_repeat_them(fleet):
    http, good = fleet.http, SITES["a"]
    bad = [
        {"latitude": 91},
        {"longitude": "x"},
        {"latitude": 0, "longitude": 0},
        {"time": NOON + 9e3},
        {"accuracy": 900},
    ]
    reply = http.post("/v1/trucks/one/positions", json=[good, *(good | each for each in bad), 7]).json()
    fields = ["latitude", "longitude", "latitude", "time", "accuracy", "latitude"]
    assert (reply["accepted"], [each["field"] for each in reply["rejected"]]) == (1, fields)
    assert http.post("/v1/trucks/one/positions", json=good | {"time": NOON - 9e3}).status_code == 422
    assert http.post("/v1/trucks/three/positions", json=good).status_code == 404
    assert http.post("/v1/positions/osmand", json={"device_id": "one", "location": {}}).json()["accepted"] == 0
    assert "tracker" in http.get("/v1/positions/osmand", params={"id": "9", "lat": 1, "lon": 1}).json()["detail"]
    assert http.post("/v1/positions/traccar", json=[]).status_code == 422


def test_a_site_that_is_set_up_and_has_no_sensor_takes_a_job_a_logged_pass_and_a_silence(make_service):
    service = make_service(sites={"lane": {}})
    for site, statuses in {"lane": [201, 201, 200], "nowhere": [404] * 3}.items():
        replies = [
            service.http.post(f"/v1/sites/{site}/jobs", json={"reason": "soil"}),
            service.http.post(f"/v1/sites/{site}/passes", json={"at": service.clock() - 600}),
            service.http.put(f"/v1/sites/{site}/silence", json={"reason": "works", "minutes": 5}),
        ]
        assert [reply.status_code for reply in replies] == statuses
