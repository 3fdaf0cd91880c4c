import csv
import io
from urllib.parse import quote

import pytest

from dustcast.alerts.travel_matrix import read_matrix
from dustcast_models.errors import DustcastError
from tests.support.receiver import Receiver
from tests.support.service import NOON, eventually

FORMULA = "=cmd|路/1"
SITES = {"a": {"latitude": 22.51, "longitude": 114.01}, FORMULA: {"latitude": 22.52, "longitude": 114.02}}
FLEET = {
    "depots": {"yard": {"latitude": 22.5, "longitude": 114}},
    "trucks": {name: {"depot": "yard", "tank_litres": 8000} for name in ("粤B/1", "spare")},
    "solve_seconds": 0.05,
}


def dusty(service, *sites, **weather):
    times = range(int(service.clock()) - 3630, int(service.clock()) - 30, 300)
    service.post([{"site": site, "time": time, "pm25": 90, **weather} for site in sites for time in times])
    service.cycle()


def routes(service, **params):
    return service.http.get("/v1/routes", params=params).raise_for_status()


def first_passes(plan):
    visits = [(route["truck"], visit) for route in plan["routes"] for visit in route["visits"] if visit["job"]]
    visits.sort(key=lambda pair: pair[1]["arrive_at"], reverse=True)
    return {visit["place"]["name"]: (truck, visit["arrive_at"]) for truck, visit in visits}


def act(service, site, action, **body):
    [alert] = service.alerts(site=site, kind="exceedance")
    service.http.post(f"/v1/alerts/{alert['id']}/{action}", json=body).raise_for_status()


def test_with_no_fleet_alerts_work_and_routes_say_what_is_missing(service):
    dusty(service, "a")
    assert service.alerts()[0]["action"] == "dispatch"
    for reply in (service.http.get("/v1/routes"), service.http.post("/v1/routes")):
        assert (reply.status_code, "[fleet]" in reply.json()["detail"]) == (404, True)


def test_a_cycle_routes_the_alerts_and_the_routes_export(make_service):
    service = make_service(fleet=FLEET, sites=SITES)
    assert routes(service).json()["planned_at"] is None
    dusty(service, "a", FORMULA, "nowhere")
    plan = routes(service).json()
    assert (set(first_passes(plan)), plan["awaiting_plan"], plan["stale"]) == ({"a", FORMULA}, 0, False)
    assert {(entry["place"]["name"], entry["reason"]) for entry in plan["unrouted"]} == {("nowhere", "no_position")}

    rows = list(csv.DictReader(io.StringIO(routes(service, format="csv").text)))
    assert {row["place"] for row in rows} == {"a", f"'{FORMULA}", "yard", "nowhere"}
    features = routes(service, format="geojson").json()["features"]
    line = features[0]["geometry"]
    assert (line["type"], line["coordinates"][0], line["coordinates"][-1]) == ("LineString", [114, 22.5], [114, 22.5])
    assert sum(feature["properties"]["kind"] != "route" for feature in features) == len(rows)
    assert features[-1]["geometry"] is None
    assert [route["truck"] for route in routes(service, truck="spare").json()["routes"]] == ["spare"]
    assert service.http.get("/v1/routes", params={"truck": "other"}).status_code == 404
    service.clock.now += 3600
    assert routes(service).json()["stale"]


def test_accepting_assigning_and_dismissing(make_service):
    service = make_service(fleet=FLEET, sites=SITES)
    dusty(service, "a")
    truck, arrival = first_passes(routes(service).json())["a"]
    accepted = service.http.post(f"/v1/routes/{quote(truck, safe='')}/accept").raise_for_status().json()
    assert accepted["visits"][0]["job"]["accepted"]
    assert service.alerts()[0]["state"] == "acknowledged"
    dusty(service, FORMULA)
    assert first_passes(routes(service).json())["a"] == (truck, arrival)

    [other] = set(FLEET["trucks"]) - {truck}
    act(service, "a", "assign", assignee=other)
    assert first_passes(routes(service).json())["a"][0] == other

    for site in SITES:
        act(service, site, "dismiss")
    assert first_passes(routes(service).json()) == {}


def test_a_held_alert_leaves_the_route(make_service):
    service = make_service(fleet=FLEET, sites=SITES)
    dusty(service, "a", temperature=20)
    assert "a" in first_passes(routes(service).json())
    dusty(service, "a", temperature=-3)
    plan = routes(service).json()
    assert (service.alerts()[0]["holds"], [route["visits"] for route in plan["routes"]]) == (["frost"], [[], []])


def test_a_completed_job_has_used_its_water(make_service):
    service = make_service(fleet=FLEET, sites=SITES)
    service.post([{"site": "a", "time": NOON - 60, "pm25": 5}])
    service.start_worker()
    service.http.post("/v1/sites/a/jobs", json={"reason": "spilt soil"}).raise_for_status()
    truck, _ = first_passes(routes(service).json())["a"]
    act(service, "a", "complete")
    service.http.post("/v1/routes")
    [route] = routes(service, truck=truck).json()["routes"]
    assert (route["standing"]["water_litres"], [visit["kind"] for visit in route["visits"]]) == (6000, ["return"])


def test_a_truck_whose_last_pass_is_done_early_still_has_to_return(make_service):
    service = make_service(fleet=FLEET, sites=SITES)
    dusty(service, "a")
    [route] = [route for route in routes(service).json()["routes"] if route["visits"]]
    for visit in route["visits"]:
        if visit["job"]:
            service.http.post(f"/v1/passes/{visit['job']['id']}/complete").raise_for_status()
    [route] = routes(service, truck=route["truck"]).json()["routes"]
    assert {visit["kind"] for visit in route["visits"]} == {"return"}


def test_a_job_is_made_and_awaits_its_route_when_no_worker_runs(make_service):
    service = make_service(fleet=FLEET, sites=SITES)
    service.post([{"site": "a", "time": NOON - 60, "pm25": 5}])
    assert service.http.post("/v1/sites/a/jobs", json={"reason": "spilt soil"}).status_code == 201
    assert routes(service).json()["awaiting_plan"] == 1


def test_a_pass_that_no_truck_is_free_for_is_announced_once(make_service):
    fleet = FLEET | {"trucks": {"only": {"depot": "yard", "tank_litres": 8000}}}
    with Receiver() as receiver:
        service = make_service(fleet=fleet, sites=SITES, defaults={"work_minutes": 100}, webhooks=[receiver.webhook()])
        dusty(service, *SITES)
        service.cycle()
        served, dropped = sorted(service.alerts(), key=lambda alert: alert["dropped"])
        assert (served["revision"], dropped["revision"]) == (1, 1)
        [event] = eventually(lambda: [event for event in receiver.events() if event["data"]["dropped"]])
        assert event["data"]["id"] == dropped["id"]
        assert "No truck of the fleet is free for the next pass." in event["data"]["message"]
        act(service, served["site"], "dismiss")
        service.cycle()
        assert not service.alerts(site=dropped["site"])[0]["dropped"]


def test_a_travel_matrix_needs_no_positions_and_a_broken_one_keeps_the_routes(make_service, tmp_path):
    matrix = tmp_path / "travel.csv"
    matrix.write_text("From, To, Minutes, km\r\nyard,007,7,2.5\r\n007,yard,9,\r\n,,,\r\n", encoding="utf-8-sig")
    service = make_service(fleet=FLEET | {"depots": {"yard": {}}, "travel_matrix": matrix, "horizon_hours": 1})
    dusty(service, "007")
    plan = routes(service).json()
    legs = [(visit["drive_minutes"], visit["drive_km"]) for route in plan["routes"] for visit in route["visits"]]
    assert legs == [(7, 2.5), (9, 3.75)]
    matrix.unlink()
    service.cycle()
    broken = routes(service).json()
    assert (broken["routes"], broken["stale"], "travel.csv" in broken["error"]) == (plan["routes"], True, True)
    assert service.http.post("/v1/routes").status_code == 422


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a,b\n1,2\n", "header must be"),
        (b"from,to,minutes\na,b,-1\n", "from 'a' to 'b' is '-1'"),
        (b"from,to,minutes\na,b\n", "minutes from 'a'"),
        ("from,to,minutes\n路,b,1\n".encode("gbk") + b"\xff", "UTF-8"),
        (b"", "No columns"),
    ],
)
def test_a_bad_matrix_names_the_cause(tmp_path, content, cause):
    (tmp_path / "travel.csv").write_bytes(content)
    with pytest.raises(DustcastError, match=cause):
        read_matrix(tmp_path / "travel.csv")
