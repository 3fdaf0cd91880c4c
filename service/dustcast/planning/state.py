"""What is remembered about a site between cycles. A quiet site has no state at all. Times are epoch seconds."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from dustcast.planning.alert import Alert, Entry, EventType, Hold, Record
from dustcast.planning.passes import Pass
from dustcast.planning.signals import High

MOST_JOBS = 20


class TrackedAlert(BaseModel):
    """An alert with the planner's notes on it. One that a person ended stays a while, so that it can be reopened."""

    alert: Alert
    first_bucket: float = 0
    warm_bucket: float = 0  # the latest bucket at which the forecast, or a fault, kept it open
    blind_since: float | None = None
    measured: High | None = None
    holds: tuple[Hold, ...] = ()  # why the latest cycle chose no pass
    wanted: float = 0  # when the truck would come but for those

    news: EventType | None = None  # a message that is owed
    announced: bool = False
    told_held: bool = False  # the latest message told of a safety hold
    told_pass: str | None = None  # the pass that it named
    told_dropped: bool = False
    waiting_since: float | None = None  # for an acknowledgement


class Silence(Record):
    site: str
    until: datetime
    by: str
    reason: str


class SiteState(BaseModel):
    version: Literal[2] = 2
    cases: dict[str, TrackedAlert] = Field(default_factory=dict)  # "episode", "trouble", and a key for each job
    passes: list[Pass] = Field(default_factory=list)  # those that are open, and those of the last day
    silence: Silence | None = None
    silence_log: list[Entry] = Field(default_factory=list)  # who began and ended the silences of the last week
    silence_version: int = 0
    unanswered_at: float = 0  # the latest escalation, until someone takes up an alert
    decided_at: float = 0
    last_id: str = ""
    last_pass_id: str = ""
    last_active: float = 0

    @property
    def unresolved(self) -> list[TrackedAlert]:
        return [tracked for tracked in self.cases.values() if tracked.alert.state != "resolved"]

    @property
    def alerts(self) -> list[Alert]:
        return [tracked.alert for tracked in self.unresolved]

    @property
    def open_passes(self) -> list[Pass]:
        """In order of time."""
        return sorted((each for each in self.passes if each.is_open), key=lambda each: each.planned_at)

    @property
    def has_room_for_job(self) -> bool:
        return sum(alert.manual for alert in self.alerts) < MOST_JOBS

    def silence_at(self, now: float) -> Silence | None:
        return self.silence if self.silence and self.silence.until.timestamp() > now else None

    def passes_of(self, alert: Alert) -> list[Pass]:
        """The alert's open passes, in order of time."""
        return [each for each in self.open_passes if each.alert == alert.id]

    def case_of(self, alert_id: str | None) -> TrackedAlert | None:
        return next((tracked for tracked in self.cases.values() if tracked.alert.id == alert_id), None)

    def booked(self, but: Pass | None = None) -> list[float]:
        """The times of the passes that are made or certain, in order."""
        return sorted(
            each.time
            for each in self.passes
            if each is not but and (each.counts or (each.is_open and not each.is_choice and not each.is_waiting))
        )
