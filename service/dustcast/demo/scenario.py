"""What a demo plays, and the simulated district that it plays by default."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.core.clock import utc
from dustcast_models.data.channels import Kind
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.weather import WEATHER_ROWS
from dustcast_models.simulation import HOUR, District, Episode

_HISTORY_DAYS, _PLANNED_DAYS = 16, 7


@dataclass(frozen=True)
class Scenario:
    """`readings` gives those of [start, stop), which run from `begins` to `ends`. `config` is as in a TOML file.

    `weather` gives the weather forecasts that are issued in [start, stop).
    """

    banner: str
    config: dict[str, Any]
    readings: Callable[[float, float], dict[Kind, pa.Table]]
    begins: float
    ends: float = math.inf
    notes: tuple[str, ...] = ()
    drives_trucks: bool = False
    weather: Callable[[float, float], pa.Table] = lambda _start, _stop: WEATHER_ROWS.empty_table()


def simulated(now: float, timezone: str) -> Scenario:
    """Whatever the time of day: dust at two sites, a third that may not be sprayed, a daily rise to come at a fourth,
    a dead sensor, and a cold front on its way."""
    sites = District(12).sites
    episodes = [
        Episode(now - 1.2 * HOUR, 6, 75, ("quarry-lane",)),
        Episode(now - 0.9 * HOUR, 5, 45, ("cement-works",)),
        Episode(now - 1.5 * HOUR, 4, 38, ("market-street",)),
    ]
    for day in range(-_HISTORY_DAYS, _PLANNED_DAYS):
        episodes.append(Episode(now + day * DAY + 4 * HOUR, 3.5, 40, ("freight-yard",), dry=False))
        episodes.append(Episode(now + day * DAY + (8 + day % 5) * HOUR, 3, 55, (sites[5 * day % 11],), dry=False))
    fronts = tuple(now + 8 * HOUR + hours * HOUR for hours in range(-6 * 61, _PLANNED_DAYS * 24, 61))
    district = District(len(sites), timezone=timezone, haze=0.15, episodes=tuple(episodes), fronts=fronts)
    dead = (pc.field("site") == "airport-link") & (pc.field("time") > utc(now - 2 * HOUR))

    def readings(start: float, stop: float) -> dict[Kind, pa.Table]:
        return {kind: table.filter(~dead) for kind, table in district.readings(start, stop).items()}

    config: dict[str, Any] = {
        "defaults": {"timezone": timezone, "groups": ["simulated"]},
        "sites": {site: _position(*place) for site, place in district.positions.items()},
        "fleet": _fleet(*district.positions["harbour-road"]),
    }
    hour = int(Grid(timezone=timezone).hour_of_day(now))
    config["sites"]["market-street"]["no_spray_hours"] = [f"{(hour - 2) % 24:02}:00-{(hour + 12) % 24:02}:00"]
    config["sites"]["west-bridge"]["rounds"] = [{"hours": f"{(hour + 1) % 24:02}:00-{(hour + 3) % 24:02}:00"}]
    banner = "Demo: every site, reading, weather forecast and truck here is simulated."
    return Scenario(
        banner, config, readings, now - _HISTORY_DAYS * DAY, drives_trucks=True, weather=district.weather_forecasts
    )


def _fleet(north: float, east: float) -> dict[str, Any]:
    return {
        "depots": {
            "east-depot": _position(north + 0.022, east + 0.03),
            "west-depot": _position(north - 0.016, east - 0.048),
        },
        "refills": {"canal-hydrant": _position(north + 0.016, east - 0.002)},
        "trucks": {
            "truck-1": {"depot": "east-depot", "tank_litres": 6000},
            "truck-2": {"depot": "west-depot", "tank_litres": 6000},
            "truck-3": {"depot": "west-depot", "tank_litres": 4000, "equipment": ["water_truck", "mist_cannon"]},
        },
    }


def _position(north: float, east: float) -> dict[str, Any]:
    return {"latitude": round(north, 5), "longitude": round(east, 5)}
