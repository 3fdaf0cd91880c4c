"""Depots, trucks and refill points."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from dustcast.settings.dispatch import Equipment, parse_hours
from dustcast.settings.section import Section
from dustcast.settings.site import check_timezone


class WaterPoint(Section):
    """A depot or a refill point. It needs a position unless the travel matrix names it."""

    latitude: float | None = Field(default=None, ge=-90, le=90)
    longitude: float | None = Field(default=None, ge=-180, le=180)
    refill_minutes: int = Field(default=15, ge=0, le=480)


class Truck(Section):
    depot: str
    tank_litres: int = Field(gt=0, le=1_000_000)
    equipment: tuple[Equipment, ...] = Field(default=("water_truck",), min_length=1)
    shifts: tuple[str, ...] = ("00:00-24:00",)

    @field_validator("shifts")
    @classmethod
    def _check_shifts(cls, shifts: tuple[str, ...]) -> tuple[str, ...]:
        for shift in shifts:
            parse_hours(shift)
        return shifts


class FleetSettings(Section):
    """The `[fleet]` table."""

    depots: dict[str, WaterPoint] = Field(min_length=1, max_length=50)
    trucks: dict[str, Truck] = Field(min_length=1, max_length=200)
    refills: dict[str, WaterPoint] = Field(default={}, max_length=200)
    timezone: Annotated[str, AfterValidator(check_timezone)] | None = None
    travel_matrix: Path | None = None
    speed_kmh: float = Field(default=25, ge=1, le=130)
    detour: float = Field(default=1.3, ge=1, le=5)
    horizon_hours: int = Field(default=12, ge=1, le=24)
    solve_seconds: float = Field(default=3, gt=0, le=30)

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        for name, truck in self.trucks.items():
            if truck.depot not in self.depots:
                raise ValueError(f"truck {name!r} has depot {truck.depot!r}; the depots are {', '.join(self.depots)}")
        for name in self.depots.keys() & self.refills.keys():
            raise ValueError(f"{name!r} is both a depot and a refill point; trucks can already refill at any depot")
        for name, point in (self.depots | self.refills).items():
            if None in (point.latitude, point.longitude) and not self.travel_matrix:
                raise ValueError(f"{name!r} needs a latitude and a longitude, or the fleet needs a travel_matrix")
        return self
