"""What is remembered about a site between cycles. A quiet site has no state at all. Times are epoch seconds."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from dustcast.planning.alert import Alert, Record
from dustcast.planning.signals import High

Slot = Literal["episode", "trouble", "job"]


class TrackedAlert(BaseModel):
    """An alert that is not over, with the engine's notes on it. A dismissed one stays, so that it does not reopen."""

    alert: Alert
    first_bucket: float = 0
    warm_bucket: float = 0  # the latest bucket at which the forecast, or a fault, kept it open
    blind_since: float | None = None
    measured: High | None = None
    spacing: int = 0
    wanted: float = 0  # when the truck would come but for a hold
    called: float | None = None  # the pass for which a truck has been told to leave
    told_until: float | None = None  # the last pass that any message has named
    dropped: float | None = None  # the pass that the routes last left out for lack of trucks
    told_dropped: float | None = None
    last_slot: float = 0  # the latest pass whose time has come, whether or not a truck was free
    waiting_since: float | None = None  # for an acknowledgement
    told_urgency: tuple[int, float] = (0, 0)  # the highest that was announced lately, and when
    announced: bool = False
    unsent: bool = False  # it changed while the site was silenced


class Silence(Record):
    site: str
    until: datetime
    by: str
    reason: str


class SiteState(BaseModel):
    version: Literal[1] = 1
    cases: dict[Slot, TrackedAlert] = Field(default_factory=dict)
    passes: list[float] = Field(default_factory=list)  # those of the last day, in order
    silence: Silence | None = None
    decided_at: float = 0
    last_id: str = ""
    last_active: float = 0

    @property
    def alerts(self) -> list[Alert]:
        return [tracked.alert for tracked in self.cases.values() if tracked.alert.state != "resolved"]
