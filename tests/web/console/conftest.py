import pytest

from dustcast_models.simulation import District, Episode
from tests.support.console import HOSTILE, signed_in
from tests.support.service import NOON

SITES = ("dusty", "held", "calm", "silent", HOSTILE)
FLEET = {
    "depots": {"yard": {"latitude": 31.31, "longitude": 120.6}},
    "trucks": {"<b>/1": {"depot": "yard", "tank_litres": 9000}},
    "solve_seconds": 0.1,
}


@pytest.fixture
def city(make_service):
    """After one cycle: two sites need a truck, one may not be sprayed, one is calm and one has gone silent."""
    names = District(len(SITES)).sites
    episodes = (Episode(NOON - 3600, 5, 90, names[:1]), Episode(NOON - 3600, 5, 45, (names[1], names[4])))
    district = District(len(SITES), haze=0, lanes=1, episodes=episodes)
    places = zip(SITES, district.positions.values(), strict=True)
    sites = {site: {"latitude": north, "longitude": east} for site, (north, east) in places}
    sites["held"]["no_spray_hours"] = ["06:00-23:30"]
    service = make_service(sites=sites, fleet=FLEET, banner="Simulated <data>")
    for kind, table in district.readings(NOON - 30 * 3600, NOON, every=900).items():
        rows = [
            row | {"site": SITES[names.index(row["site"])], "time": row["time"].timestamp()}
            for row in table.to_pylist()
        ]
        service.post(
            [row for row in rows if row["site"] != "silent" or row["time"] < NOON - 7200], kind
        ).raise_for_status()
    service.cycle()
    return service


@pytest.fixture
def console(city):
    with signed_in(city.url) as client:
        yield client
