"""Routes as users see them. Every time is UTC."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from dustcast.core.words import say, translatable
from dustcast.planning.alert import Record, Urgency
from dustcast.planning.passes import Purpose
from dustcast.settings.dispatch import Equipment

Cause = Literal[
    "no_position",
    "no_equipment",
    "tank_too_small",
    "out_of_service",
    "off_shift",
    "out_of_reach",
    "over_budget",
    "short_of_trucks",
    "too_many_stops",
    "not_planned",
]

_EXPLANATIONS: dict[str, str] = {
    "no_position": translatable("The site has no latitude and longitude, and no travel matrix names it."),
    "no_equipment": translatable("No truck that may take it has the equipment."),
    "tank_too_small": translatable("A pass needs more water than any suitable truck carries."),
    "out_of_service": translatable("Every truck that could take it is out of service."),
    "off_shift": translatable("No suitable truck is on shift during its time window."),
    "out_of_reach": translatable(
        "No suitable truck can get there in its time window and be back by the end of its shift."
    ),
    "over_budget": translatable(
        "Dropped: the day's budget of trips or water is spent, or kept for passes that are worth more."
    ),
    "short_of_trucks": translatable("Dropped: the trucks are busy with work that is fixed or worth more."),
    "too_many_stops": translatable(
        "There are more passes than can be planned at once, and the others are sooner or worth more."
    ),
    "not_planned": translatable("The last attempt to plan the routes failed."),
}


def why_unrouted(cause: str) -> str:
    return say(_EXPLANATIONS[cause])


class Place(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    latitude: float | None = None
    longitude: float | None = None

    def __hash__(self) -> int:
        # Planning looks places up very often, and pydantic's own hash and comparison are slow.
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.__dict__ == other.__dict__

    @property
    def coordinates(self) -> tuple[float, float] | None:
        """In GeoJSON's order."""
        return None if self.longitude is None or self.latitude is None else (self.longitude, self.latitude)


class Job(Record):
    """The pass that a visit is for."""

    id: str = Field(default="", description="The id of the pass.")
    alert: str | None = Field(description="Null for a routine round.")
    purpose: Purpose = "episode"
    due_at: datetime
    earliest: datetime = Field(description="The pass may begin between `earliest` and `latest`.")
    latest: datetime
    urgency: Urgency
    equipment: Equipment
    water_litres: int
    accepted: bool = Field(description="The driver has accepted it, so it keeps its truck and its time.")
    tentative: bool = Field(default=False, description="It may still move or go, with no message.")
    late: bool = False
    version: int = 0


class Visit(Record):
    kind: Literal["pass", "refill", "return"]
    place: Place
    leave_at: datetime = Field(description="When to set off for this place.")
    arrive_at: datetime
    finish_at: datetime
    drive_minutes: float
    drive_km: float
    water_left_litres: int = Field(description="In the tank afterwards.")
    job: Job | None = Field(default=None, description="Null unless it is a pass.")


class Standing(Record):
    """Where a truck is taken to be once the work that it has begun is over."""

    place: Place
    free_at: datetime
    water_litres: int


class Route(Record):
    truck: str
    depot: Place
    origin: Place = Field(description="Where the first visit is driven from.")
    visits: tuple[Visit, ...] = ()
    start: Standing | None = Field(default=None, description="Where the truck stood before the first visit.")
    standing: Standing

    @computed_field  # type: ignore[prop-decorator]
    @property
    def drive_km(self) -> float:
        return round(sum(visit.drive_km for visit in self.visits), 1)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def drive_minutes(self) -> float:
        return round(sum(visit.drive_minutes for visit in self.visits), 1)


class Unrouted(Record):
    place: Place
    job: Job
    reason: Cause

    @computed_field  # type: ignore[prop-decorator]
    @property
    def message(self) -> str:
        return why_unrouted(self.reason)


class RoutePlan(Record):
    planned_at: datetime | None = Field(default=None, description="Null until routes have been planned.")
    stale: bool = Field(default=False, description="The last plan is over two cycles old, or planning failed.")
    error: str | None = Field(default=None, description="Why the last attempt to plan failed.")
    awaiting_plan: int = Field(default=0, description="Passes that are new or reassigned since the plan was made.")
    timezone: str = Field(default="UTC", description="That of the shifts.")
    routes: tuple[Route, ...] = ()
    unrouted: tuple[Unrouted, ...] = Field(default=(), description="Passes that no truck will make, most urgent first.")

    def route(self, truck: str) -> Route | None:
        return next((route for route in self.routes if route.truck == truck), None)
