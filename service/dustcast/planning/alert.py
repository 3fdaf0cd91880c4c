"""An alert as users see it, and the events that announce it. Every time is UTC."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from dustcast.settings.dispatch import Equipment, Rule

AlertKind = Literal["exceedance", "maintenance"]
State = Literal["open", "acknowledged", "resolved"]
Reason = Literal["cleared", "forecast_withdrawn", "data_lost", "dismissed", "missed"]
Basis = Literal["measured", "forecast"]
Action = Literal["dispatch", "hold"]
Hold = Literal[
    "frost",
    "rain",
    "fog",
    "wind",
    "sensor_fault",
    "maintenance",
    "no_spray_hours",
    "min_interval",
    "daily_limit",
    "easing",
    "off_shift",
    "no_truck",
    "road_wet",
    "routine_round",
    "little_benefit",
    "next_cycle",
]
Urgency = Literal["low", "medium", "high"]
EventType = Literal[
    "alert.opened", "alert.updated", "alert.resolved", "alert.reminder", "alert.escalated", "alert.dropped"
]
Change = Literal[
    "opened",
    "updated",
    "resolved",
    "escalated",
    "acknowledged",
    "assigned",
    "completed",
    "dismissed",
    "overridden",
    "silenced",
    "unsilenced",
    "missed",
    "undone",
    "reopened",
]

URGENCIES: tuple[Urgency, ...] = get_args(Urgency)
HOLDS: tuple[Hold, ...] = get_args(Hold)
# These stop even a pass that is fixed. The others say why no pass is worth making, or possible, for the moment.
SAFETY_HOLDS: frozenset[Hold] = frozenset(("frost", "rain", "fog", "wind", "sensor_fault", "maintenance"))


class Record(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Peak(Record):
    """The episode's highest value: as measured so far, or as now forecast if that is higher."""

    value: float
    time: datetime
    pollutant: str
    threshold: float = Field(description="The site's fixed threshold for this pollutant.")
    basis: Basis
    measured: float | None = Field(default=None, description="The highest that was measured, once it has crossed.")


class Trigger(Record):
    """What crossed at the alert's `starts_at`."""

    rule: Rule
    pollutant: str


class Plan(Record):
    """A summary of the alert's open passes. The first is at the alert's `act_at`."""

    passes: tuple[datetime, ...] = Field(description="When each remaining pass should begin.")
    trucks: tuple[str | None, ...] = Field(default=(), description="The truck of each.")
    spacing_minutes: int
    equipment: Equipment
    water_litres: int = Field(description="For one pass.")
    work_minutes: int = Field(description="How long one pass takes.")
    earliest: datetime = Field(description="The next pass may begin between `earliest` and `latest`.")
    latest: datetime


class Trip(Record):
    """A pass that is done, and so `confirmed`, or whose time went by with no word."""

    at: datetime
    water_litres: int
    confirmed: bool = False
    pass_id: str | None = None


class Entry(Record):
    """One line of an alert's history. `by` is null when the service itself made the change."""

    at: datetime
    change: Change
    by: str | None = None
    note: str | None = None


class Alert(Record):
    """One episode at one site, one spell of sensor trouble, or one job made by hand."""

    id: str = Field(description="The same for the whole episode.")
    site: str
    site_name: str | None = Field(default=None, description="The site's `name`, which the message uses.")
    message: str = Field(default="", description="A sentence that a dispatcher can act on.")
    kind: AlertKind
    state: State = "open"
    reason: Reason | None = Field(default=None, description="Why it was resolved.")
    pollutants: tuple[str, ...] = Field(default=(), description="Those that crossed, or whose sensor is faulty.")
    rules: tuple[Rule, ...] = ()
    basis: Basis = "measured"
    starts_at: datetime = Field(description="When the episode begins or began.")
    peak: Peak | None = Field(default=None, description="Null for maintenance and for a job made by hand.")
    action: Action | None = Field(default=None, description="Null for maintenance.")
    holds: tuple[Hold, ...] = Field(default=(), description="Why no pass is planned.")
    act_at: datetime | None = Field(default=None, description="The `planned_at` of its next pass, if it has one.")

    next_pass: str | None = Field(default=None, description="The id of that pass.")
    truck: str | None = Field(default=None, description="The truck of that pass.")
    tentative: bool = Field(default=False, description="That pass may still move or go, with no message.")
    late: bool = Field(default=False, description="Its truck will not be there by the time that was promised.")
    no_truck: str | None = Field(default=None, description="Why no route has the pass that is wanted next.")
    held: tuple[Hold, ...] = Field(default=(), description="Every hold that it has had.")
    local_share: float | None = Field(
        default=None, description="How much of the dust is the site's own, from 0 to 1. Null with no neighbours."
    )
    trigger: Trigger | None = None
    plan: Plan | None = Field(default=None, description="Null when no pass is left to make.")
    urgency: Urgency = "low"
    recall: bool = Field(default=False, description="A truck that was called for is no longer wanted.")
    dropped: bool = Field(default=False, description="A pass is wanted now, and no truck can make it.")
    faults: tuple[str, ...] = Field(default=(), description="For maintenance: `silent`, or the kinds of fault.")
    manual: bool = Field(default=False, description="A job made by hand.")
    overridden: tuple[Hold, ...] = Field(default=(), description="Holds that a dispatcher has set aside for one pass.")
    assignee: str | None = None
    trips: tuple[Trip, ...] = Field(default=(), description="The latest; an export has them all.")
    history: tuple[Entry, ...] = Field(default=(), description="The latest entries; an export has them all.")
    opened_at: datetime
    updated_at: datetime
    acknowledged_at: datetime | None = None
    escalated_at: datetime | None = None
    resolved_at: datetime | None = None
    silenced_until: datetime | None = None
    revision: int = Field(default=0, description="How many events the alert has had; a later event has a higher one.")
    version: int = Field(default=0, description="Rises with each line of history. An action can be tied to it.")
    groups: tuple[str, ...] = ()
    timezone: str = "UTC"
    language: str = "en"

    @property
    def rank(self) -> tuple[bool, bool, int, float]:
        """A sort key that puts what most needs doing first."""
        excess = self.peak.value / self.peak.threshold if self.peak else 0.0
        return self.state == "resolved", self.action != "dispatch", -URGENCIES.index(self.urgency), -excess


class Event(Record):
    """Dumped as JSON, this is the body of a standard webhook."""

    type: EventType
    timestamp: datetime
    data: Alert

    @property
    def id(self) -> str:
        """The same in every process and on every retry; it holds no dot."""
        return f"{self.data.id}_{self.data.revision}"
