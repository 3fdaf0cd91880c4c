import pytest

from dustcast.core.errors import Conflict, Invalid
from dustcast.operations import fleet_edits
from dustcast.operations.truck_keys import FleetWatcher
from dustcast.settings.fleet import WaterPoint
from dustcast.settings.fleet_edits import FleetEdits
from dustcast.settings.load import Settings

YARD = {"latitude": 31.31, "longitude": 120.6}
FLEET = {"depots": {"yard": YARD}, "trucks": {"old": {"depot": "yard", "tank_litres": 9000}}, "speed_kmh": 40}


def test_edits_win_over_the_file_and_leave_the_rest_to_it():
    edits = FleetEdits(trucks={"old": {"shifts": ["06:00-14:00"]}, "new": {"depot": "yard", "tank_litres": 5000}})
    fleet = edits.over(Settings(fleet=FLEET)).fleet
    assert (fleet.trucks["old"].tank_litres, fleet.trucks["old"].shifts) == (9000, ("06:00-14:00",))
    assert (fleet.trucks["new"].tank_litres, fleet.speed_kmh) == (5000, 40)
    assert FleetEdits(trucks={"old": None}).over(Settings(fleet=FLEET)).fleet is None


def test_a_truck_whose_depot_has_left_the_file_is_named_and_costs_no_other():
    trucks = {"lost": {"depot": "gone", "tank_litres": 1}, "new": {"depot": "yard", "tank_litres": 5000}}
    edited = FleetEdits(trucks=trucks).over(Settings(fleet=FLEET))
    assert list(edited.fleet.trucks) == ["old", "new"] and "'gone'" in edited.refused["lost"]


def test_a_fleet_can_be_made_with_no_file_and_a_bad_or_stale_edit_stores_nothing(make_service):
    service = make_service(defaults={"timezone": "Asia/Shanghai"})
    service.start_worker()
    runtime = service.runtime
    fleet_edits.place_depot(runtime, "yard", WaterPoint(**YARD, datum="gcj02"), "li")
    seen = runtime.site_edits.current().revision
    fleet_edits.configure_truck(runtime, "one", {"depot": "yard", "tank_litres": 5000}, "li", seen)
    with pytest.raises(Conflict, match="li has changed it"):
        fleet_edits.configure_truck(runtime, "one", {"tank_litres": 1}, "wang", seen)
    with pytest.raises(Invalid, match="two trucks have the tracker"):
        fleet_edits.configure_truck(runtime, "two", {"depot": "yard", "tank_litres": 1, "tracker": "one"}, "li")
    fleet = runtime.site_edits.load().over(runtime.current.configured).fleet
    assert {name: truck.tank_litres for name, truck in fleet.trucks.items()} == {"one": 5000}
    assert fleet.timezone == "Asia/Shanghai"
    assert fleet.depots["yard"].longitude == WaterPoint(**YARD, datum="gcj02").longitude != YARD["longitude"]
    assert [route["truck"] for route in service.http.get("/v1/routes").json()["routes"]] == ["one"]
    runtime.keys.create_link("one", "driver", "seed", 0)
    fleet_edits.remove_truck(runtime, "one", "li")
    assert runtime.settings.fleet is None and not runtime.keys.all()


def status_with(service, key):
    return service.http.get("/v1/passes", headers={"Authorization": f"Bearer {key}"}).status_code


def keys_of(runtime, truck):
    return [runtime.keys.create(truck, "truck", None, 0, truck)[0], runtime.keys.create_link(truck, "", "seed", 0)]


def test_a_removed_trucks_keys_and_links_do_not_work_for_a_later_truck_of_its_name(make_service):
    service, table = make_service(fleet=FLEET), {"depot": "yard", "tank_litres": 5000}
    runtime = service.runtime
    fleet_edits.configure_truck(runtime, "new", table, "li")
    keys = [*keys_of(runtime, "old"), *keys_of(runtime, "new")]
    fleet_edits.configure_truck(runtime, "old", table, "li")
    assert [status_with(service, key) for key in keys] == [200] * 4
    fleet_edits.remove_truck(runtime, "old", "li")
    assert [status_with(service, key) for key in keys] == [401, 401, 200, 200]
    fleet_edits.configure_truck(runtime, "old", table, "li")
    assert [status_with(service, key) for key in keys] == [401, 401, 200, 200]


def test_a_truck_that_leaves_the_file_loses_its_keys_but_a_start_with_no_fleet_only_refuses_them(service, make_runtime):
    keys = [*keys_of(service.runtime, "old"), *keys_of(service.runtime, "gone")]
    FleetWatcher(service.runtime)()
    assert ([status_with(service, key) for key in keys], len(service.runtime.keys.all())) == ([401] * 4, 4)
    runtime = make_runtime(fleet=FLEET)
    watch = FleetWatcher(runtime)
    watch()
    assert [key.truck for key in runtime.keys.all()] == ["old", "old"]
    runtime.settings = runtime.current.configured = service.runtime.settings
    watch()
    assert not runtime.keys.all()
