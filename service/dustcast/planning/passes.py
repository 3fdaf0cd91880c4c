"""A pass as users see it: one visit of a truck to a site. Every time is UTC."""

import hashlib
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from dustcast.planning.alert import Hold, Record, Trip, Urgency
from dustcast.settings.dispatch import Equipment

Ending = Literal["done", "unconfirmed", "missed", "cancelled"]
PassState = Literal["planned", "under_way", Ending]
Purpose = Literal["episode", "override", "job", "round", "logged"]
Evidence = Literal["position", "person"]
Obstacle = Literal["blocked", "unsafe", "no_water", "breakdown", "other"]
PassChange = Literal["fixed", "accepted", "assigned", "released", "late", "undone", Ending]

OPEN: tuple[PassState, ...] = ("planned", "under_way")
_VERY_EARLY = timedelta(minutes=30)


class PassEntry(Record):
    """One line of a pass's history. `by` is null when the service itself made the change."""

    at: datetime
    change: PassChange
    by: str | None = None
    truck: str | None = None
    note: str | None = None


class Pass(Record):
    """One visit of a truck to a site."""

    id: str
    alert: str | None = Field(default=None, description="Null for a routine round, and for a pass that was logged.")
    site: str
    truck: str | None = Field(default=None, description="Null with no fleet, and until a route has the pass.")
    state: PassState = "planned"
    planned_at: datetime = Field(description="When the truck should be there.")
    done_at: datetime | None = None
    evidence: Evidence | None = Field(default=None, description="What shows that it is done.")
    litres: int = Field(description="As planned, unless whoever completed it gave the amount.")

    purpose: Purpose
    tentative: bool = Field(default=True, description="It may still move or go, with no message.")
    called: bool = Field(default=False, description="Its truck has been told to leave.")
    leave_at: datetime | None = Field(default=None, description="When the truck must set off.")
    due_at: datetime = Field(description="Its best time; once it is fixed, the time that was promised.")
    earliest: datetime = Field(description="The pass may begin between `earliest` and `latest`.")
    latest: datetime
    round_at: datetime | None = Field(default=None, description="For a routine round: when its hours begin.")
    equipment: Equipment = "water_truck"
    work_minutes: int
    drive_km: float | None = Field(default=None, description="From the place before it on the route.")
    onward_km: float | None = Field(default=None, description="On to refills and depots, before the next pass.")
    urgency: Urgency = "low"
    value: float = Field(default=0, description="What it is expected to be worth. Scarce trucks go to the highest.")
    holds: tuple[Hold, ...] = Field(default=(), description="Why a job or a round is waiting.")
    no_truck: str | None = Field(default=None, description="Why no route has it: a `reason` of `unrouted`.")
    late: bool = Field(default=False, description="The truck will not be there by the time that was promised.")
    reason: str | None = Field(default=None, description="Why it was missed or cancelled.")
    assigned_to: str | None = Field(default=None, description="The truck that a dispatcher chose.")
    accepted_at: datetime | None = Field(default=None, description="When the driver of `truck` accepted it.")
    version: int = Field(default=0, description="Rises when its truck or time is changed, or someone acts on it.")
    history: tuple[PassEntry, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def is_waiting(self) -> bool:
        return bool(self.holds or self.no_truck)

    @property
    def counts(self) -> bool:
        """For planning, the road is taken to have been watered."""
        return self.state in ("done", "unconfirmed")

    @property
    def is_choice(self) -> bool:
        """The next cycle chooses it afresh."""
        return self.tentative and self.purpose == "episode"

    @property
    def is_listed(self) -> bool:
        """A choice that no truck can serve is promised to nobody. It shows only in the routes' `unrouted`."""
        return not (self.is_choice and self.no_truck)

    @property
    def time(self) -> float:
        """When it was made, or is to be."""
        return (self.done_at or self.planned_at).timestamp()

    @property
    def early_before(self) -> datetime:
        """Before this, whoever says that it is done is asked whether they mean it."""
        return self.planned_at - _VERY_EARLY

    def may_be_on(self, truck: str) -> bool:
        """Whether that truck's stored route is still right to have the pass. Routes are stored a moment before it."""
        if self.truck is not None:
            return self.truck == truck
        return not self.is_waiting and all(entry.change != "released" for entry in self.history)

    def is_routable(self, horizon: float) -> bool:
        return self.is_open and not self.holds and (self.earliest.timestamp() < horizon or not self.tentative)

    def awaits_route(self, horizon: float) -> bool:
        return self.truck is None and not self.no_truck and self.is_routable(horizon)


class PassEvent(Record):
    """News of a routine round, which has no alert to carry it. Dumped as JSON, it is the body of a standard webhook."""

    type: Literal["pass.updated"] = "pass.updated"
    timestamp: datetime
    data: Pass
    message: str = ""
    site_name: str | None = None
    groups: tuple[str, ...] = ()
    timezone: str = "UTC"
    language: str = "en"

    @property
    def id(self) -> str:
        return f"{self.data.id}_{self.data.version}"


def pass_id(*seed: object) -> str:
    """Every process arrives at the same id from the same seed."""
    return "ps" + hashlib.blake2b(repr(seed).encode(), digest_size=10).hexdigest()


def id_of_trip(alert_id: str, trip: Trip) -> str:
    """Release 0.1 stored its trips with no pass."""
    return trip.pass_id or pass_id(alert_id, "trip", trip.at.timestamp())
