import pytest

from dustcast.alerts import road_times
from dustcast.planning.fleet.plan import Place
from dustcast.planning.fleet.travel import Travel
from dustcast.settings.fleet import FleetSettings
from tests.support.osrm import osrm_server

YARD, EAST = Place(name="yard", latitude=0, longitude=0), Place(name="east", latitude=0, longitude=0.03)
ESTIMATE = 625


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(road_times, "_WAIT_SECONDS", 30)
    with osrm_server() as server:
        yield server


@pytest.fixture
def runtime(make_runtime):
    return make_runtime()


def travel(runtime, server, *places, **settings):
    depots, trucks = {"yard": {"latitude": 0, "longitude": 0}}, {"t": {"depot": "yard", "tank_litres": 1}}
    fleet = FleetSettings(depots=depots, trucks=trucks, osrm_url=server.url, **settings)
    return Travel([YARD, EAST, *places], fleet, runtime.routes.roads.of(fleet))


def test_the_servers_times_are_used_each_way_and_asked_for_once(runtime, server):
    for _ in range(2):
        roads = travel(runtime, server)
        assert (roads.time(YARD, EAST), roads.time(EAST, YARD), roads.distance(YARD, EAST)) == (600, 300, 6)
    assert (len(server.asked), runtime.stats.get("osrm_failing")) == (1, 0)


def test_many_places_are_asked_for_in_blocks_and_a_new_one_costs_few(runtime, server):
    places = [Place(name=str(number), latitude=number / 1000, longitude=0) for number in range(1, 121)]
    assert travel(runtime, server, *places[:-1]).time(places[0], places[60]) == 600
    assert len(server.asked) == 9
    assert travel(runtime, server, *reversed(places)).time(places[59], places[119]) == 600
    assert len(server.asked) == 9 + 5


def test_the_matrix_comes_first_and_what_is_off_the_map_is_estimated(runtime, server, tmp_path):
    (tmp_path / "roads.csv").write_text("from,to,minutes\nyard,east,2\n")
    island, beyond = Place(name="island", latitude=-0.03, longitude=0), Place(name="far", latitude=0, longitude=3)
    roads = travel(runtime, server, island, beyond, Place(name="nowhere"), travel_matrix=tmp_path / "roads.csv")
    assert (roads.time(YARD, EAST), roads.time(YARD, island)) == (120, ESTIMATE)
    assert roads.time(YARD, beyond) == pytest.approx(100 * ESTIMATE, rel=0.01)


def test_a_server_that_hangs_holds_up_no_plan(runtime, server, monkeypatch):
    monkeypatch.setattr(road_times, "_WAIT_SECONDS", 0.01)
    server.awake.clear()
    assert [travel(runtime, server).time(YARD, EAST) for _ in range(2)] == [ESTIMATE] * 2


@pytest.mark.parametrize("reply", [(400, {"code": "NoTable"}), (200, "a login page")])
def test_a_failure_is_reported_and_the_server_is_asked_again_later(runtime, server, reply):
    server.reply = reply
    assert [travel(runtime, server).time(YARD, EAST) for _ in range(2)] == [ESTIMATE] * 2
    assert (len(server.asked), runtime.stats.get("osrm_failing")) == (1, 1)
    server.reply = None
    runtime.clock.now += 900
    assert travel(runtime, server).time(YARD, EAST) == 600
