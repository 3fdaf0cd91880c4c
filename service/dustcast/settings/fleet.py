"""Depots, trucks and refill points."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, HttpUrl, field_validator, model_validator

from dustcast.settings.dispatch import Equipment, parse_hours
from dustcast.settings.position import Position
from dustcast.settings.section import Section
from dustcast.settings.site import check_timezone


class WaterPoint(Position):
    """A `[fleet.depots.NAME]` or `[fleet.refills.NAME]` table needs a position, unless the travel matrix names it."""

    refill_minutes: int = Field(default=15, ge=0, le=480)
    """How long a refill takes here."""


class Truck(Section):
    """Each `[fleet.trucks.NAME]` table describes one truck."""

    depot: str
    """The name of the depot where the truck starts each shift with a full tank, and where it ends the shift."""
    tank_litres: int = Field(gt=0, le=1_000_000)
    """How much water the tank holds."""
    equipment: tuple[Equipment, ...] = Field(default=("water_truck",), min_length=1)
    """What the truck can work as."""
    shifts: tuple[str, ...] = ("00:00-24:00",)
    """The local times at which the truck works, such as `"06:00-14:00"`. A shift may cross midnight."""
    tracker: str | None = Field(default=None, min_length=1)
    """The id under which the truck's GPS device reports by OsmAnd or through Traccar. By default, the truck's name."""

    @field_validator("shifts")
    @classmethod
    def _check_shifts(cls, shifts: tuple[str, ...]) -> tuple[str, ...]:
        for shift in shifts:
            parse_hours(shift)
        return shifts


class FleetSettings(Section):
    """With this table, every cycle plans a route for each truck."""

    depots: dict[str, WaterPoint] = Field(min_length=1, max_length=50)
    """The places where shifts start and end, by name. Any truck can refill at any depot."""
    trucks: dict[str, Truck] = Field(min_length=1, max_length=200)
    """The trucks, by name."""
    refills: dict[str, WaterPoint] = Field(default={}, max_length=200)
    """Further places where any truck can refill, by name."""
    timezone: Annotated[str, AfterValidator(check_timezone)] | None = None
    """The IANA time zone of the shifts. By default it is that of `[defaults]`, or else UTC."""
    travel_matrix: Path | None = None
    """A CSV file of driving times, relative to the configuration file. Times that it lacks are estimated from
    positions."""
    osrm_url: HttpUrl | None = None
    """The address of an OSRM server, such as `http://osrm:5000`, which is asked for the driving times that the matrix
    lacks. Until it has answered, they are estimated."""
    speed_kmh: float = Field(default=25, ge=1, le=130)
    """The average speed from which driving times are estimated."""
    detour: float = Field(default=1.3, ge=1, le=5)
    """How many times longer the road is taken to be than the straight line."""
    horizon_hours: int = Field(default=12, ge=1, le=24)
    """How far ahead passes are routed."""
    solve_seconds: float = Field(default=1, ge=0, le=30)
    """The time limit of the search for routes, which a cycle waits for. Small problems end sooner. With 0,
    passes are only fitted in one at a time."""
    daily_trips: int | None = Field(default=None, ge=0)
    """The most passes that the whole fleet may make in a local day. The most valuable are made."""
    daily_litres: int | None = Field(default=None, ge=0)
    """The most water that the whole fleet may use in a local day."""
    dwell_metres: float = Field(default=150, ge=10, le=5000)
    """How near to a site a truck's positions must be to count as there."""
    dwell_minutes: float = Field(default=3, gt=0, le=480)
    """How long they must stay there to confirm a pass. A site's `work_minutes` is enough if that is less."""
    late_minutes: int = Field(default=15, ge=1, le=60)
    """How far behind the time that was promised a truck may fall before it is late."""

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        for name, truck in self.trucks.items():
            if truck.depot not in self.depots:
                raise ValueError(f"truck {name!r} has depot {truck.depot!r}; the depots are {', '.join(self.depots)}")
        for device, count in Counter(truck.tracker or name for name, truck in self.trucks.items()).items():
            if count > 1:
                raise ValueError(f"two trucks have the tracker {device!r}")
        for name in self.depots.keys() & self.refills.keys():
            raise ValueError(f"{name!r} is both a depot and a refill point; trucks can already refill at any depot")
        for name, point in (self.depots | self.refills).items():
            if None in (point.latitude, point.longitude) and not self.travel_matrix:
                raise ValueError(f"{name!r} needs a latitude and a longitude, or the fleet needs a travel_matrix")
        return self
