"""Fleets of other sizes than the city's, to show what a truck more or fewer would do."""

import math
from itertools import cycle

import numpy as np

from dustcast.analysis.replay.study import Study
from dustcast.planning.fleet.planner import MOST_STOPS
from dustcast.planning.fleet.travel import Matrix, Roads
from dustcast.settings.fleet import FleetSettings
from dustcast_models.errors import DustcastError

MOST_TRUCKS = 200
PASSES_IN_TANK = 5
_MOST_SITES_UNASKED = 100
# No site's id can be this, since ids have no space at their ends.
_DEPOT = " depot"


def parse_sizes(text: str) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and 1 <= int(part[:9]) <= MOST_TRUCKS for part in parts):
        raise DustcastError(f"--trucks {text!r} must list numbers of trucks from 1 to {MOST_TRUCKS}, as in 1,2,4")
    return sorted({int(part) for part in parts})


def usual_sizes(study: Study) -> list[int]:
    """Half and twice the city's fleet. With none, a truck to every eight, four and two sites."""
    fleet, sites = study.settings.fleet, len(study.sites)
    sizes = [len(fleet.trucks) * share for share in (0.5, 1, 2)] if fleet else [sites / 8, sites / 4, max(sites / 2, 2)]
    return (
        sorted({min(math.ceil(size), MOST_TRUCKS) for size in sizes})
        if fleet or 1 < sites <= _MOST_SITES_UNASKED
        else []
    )


def with_trucks(study: Study, count: int) -> Study:
    """The city's first so many trucks, or copies of them. With no fleet, one is made up."""
    if not study.settings.fleet:
        study = _with_made_up_fleet(study)
    fleet = study.settings.fleet
    assert fleet
    trucks = {str(number): truck for number, truck in zip(range(count), cycle(fleet.trucks.values()), strict=False)}
    return study.with_fleet(fleet.model_copy(update={"trucks": trucks}))


def _with_made_up_fleet(study: Study) -> Study:
    """A truck that works all day from the middle of the sites. One with no position is `travel_minutes` from all."""
    rules = [site.rules for site in study.sites]
    positions = np.array([(own.latitude, own.longitude) for own in rules], dtype=np.float64)
    placed = np.asarray(~np.isnan(positions).any(axis=1))
    if not placed.all() and len(placed) > MOST_STOPS:
        raise DustcastError(
            f"--trucks needs a position for every site when there are over {MOST_STOPS:,}; give --sites"
        )
    latitude, longitude = np.median(positions[placed], axis=0).tolist() if placed.any() else (0, 0)
    truck = {
        "depot": _DEPOT,
        "tank_litres": min(PASSES_IN_TANK * max(own.water_litres for own in rules), 1_000_000),
        "equipment": ("water_truck", "mist_cannon"),
    }
    depot = {"latitude": latitude, "longitude": longitude}
    fleet = FleetSettings.model_validate({"depots": {_DEPOT: depot}, "trucks": {"truck": truck}})
    origins, destinations = np.nonzero(np.tile(~placed[:, None], len(rules) + 1))
    minutes = np.array([own.travel_minutes for own in rules], dtype=np.float64)[origins]
    matrix = Matrix([*(site.site for site in study.sites), _DEPOT], origins, destinations, minutes, minutes * np.nan)
    return study.with_fleet(fleet, Roads(matrix))
