"""What a truck's driver has been shown, so that a stop which is recalled or moved stays in view until it is seen."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from dustcast.planning.passes import Pass, pass_id

NoticeKind = Literal["recalled", "moved", "retimed", "done", "missed", "service"]

_MOVE_WORTH_TELLING = timedelta(minutes=10)
_STILL_IN_STATE = timedelta(days=1)
_MOST_KEPT = 100


class Shown(BaseModel):
    site: str
    at: datetime
    provisional: bool


class Refused(BaseModel):
    """A tap that was not recorded, because someone else came first."""

    action: str
    at: datetime
    litres: int | None = None


class Notice(BaseModel):
    """What became of a stop that was shown for the time `was`. `by` is null for the service's own doing."""

    kind: NoticeKind
    stop: str = ""
    site: str = ""
    was: datetime | None = None
    at: datetime
    by: str | None = None
    reason: str | None = None
    truck: str | None = None
    new_time: datetime | None = None
    refused: Refused | None = None

    @property
    def id(self) -> str:
        """Seeing one notice does not clear a later one of the same stop."""
        return pass_id(self.stop, self.kind, self.at.timestamp(), self.new_time and self.new_time.timestamp())


class Memory(BaseModel):
    shown: dict[str, Shown] = {}
    gone: dict[str, Shown] = {}  # a phone with no signal may still be showing these
    notices: dict[str, Notice] = {}  # by stop
    refilled: list[str] = []
    told: dict[str, list[str]] = {}  # what each chat's last message covered

    def follow(self, truck: str, passes: Mapping[str, Pass], now: datetime) -> None:
        """`passes` has the truck's own, and those that were shown if they still exist."""
        mine = {name: own for name, own in passes.items() if own.is_open and own.truck == truck}
        for name in [name for name in self.shown if name not in mine]:
            self.gone[name] = self.shown.pop(name)
            self._replace(name, _loss(truck, name, self.gone[name], passes.get(name), now))
        for own in mine.values():
            self._note_time(own, now)
        for name, notice in self.notices.items():
            # A stop leaves one truck a moment before the plan gives it to another.
            if notice.kind in ("recalled", "moved") and name in passes and passes[name].truck not in (None, truck):
                notice.kind, notice.truck = "moved", passes[name].truck
        self.notices = dict(list(self.notices.items())[-_MOST_KEPT:])
        self.gone = dict(list(self.gone.items())[-_MOST_KEPT:])

    def see(self, ids: Collection[str]) -> None:
        self.notices = {name: notice for name, notice in self.notices.items() if notice.id not in ids}

    def _note_time(self, own: Pass, now: datetime) -> None:
        shown, unseen = self.shown.get(own.id), self.notices.get(own.id)
        firm = shown if shown and not shown.provisional else None
        if firm and abs(own.planned_at - firm.at) < _MOVE_WORTH_TELLING:
            return
        self.shown[own.id] = Shown(site=own.site, at=own.planned_at, provisional=own.is_choice)
        # A stop that has come back must not stay marked as gone.
        if firm or (unseen and not shown):
            was = (unseen and unseen.was) or (firm or self.shown[own.id]).at
            moved = Notice(kind="retimed", stop=own.id, site=own.site, was=was, at=now, new_time=own.planned_at)
            worth_telling = abs(own.planned_at - was) >= _MOVE_WORTH_TELLING or (unseen and unseen.refused)
            self._replace(own.id, moved if worth_telling else None)

    def _replace(self, name: str, notice: Notice | None) -> None:
        """That a tap was not recorded stays until it is seen, whatever else becomes of the stop."""
        earlier = self.notices.pop(name, None)
        refused = earlier.refused if earlier else None
        if notice:
            self.notices[name] = notice.model_copy(update={"refused": refused})
        elif earlier and refused and earlier.kind != "retimed":
            self.notices[name] = earlier


def _loss(truck: str, name: str, shown: Shown, own: Pass | None, now: datetime) -> Notice | None:
    """None if it is no news to the driver."""
    if own is None and now - shown.at > _STILL_IN_STATE:
        return None
    notice = what_became(truck, name, shown, own, now)
    if own and own.truck == truck and (notice.by == truck or (own.counts and notice.by is None)):
        return None
    # The plan moves and drops provisional stops every cycle, and the page says that it may.
    was_fixed = own is not None and any(entry.change == "fixed" and entry.truck == truck for entry in own.history)
    return notice if notice.by or was_fixed or not shown.provisional else None


def what_became(truck: str, name: str, shown: Shown, own: Pass | None, now: datetime) -> Notice:
    """Of a pass that is not, or not as it was, the truck's to make."""
    notice = Notice(kind="recalled", stop=name, site=shown.site, was=shown.at, at=now)
    if own is None:
        return notice
    change = "released" if own.is_open else own.state
    entries = (entry for entry in reversed(own.history) if entry.change == change)
    if entry := next((entry for entry in entries if not own.is_open or entry.truck == truck), None):
        notice.at, notice.by = entry.at, entry.by
    notice.reason = own.holds[0] if own.holds else own.reason
    if own.state == "done":
        notice.kind = "done"
    elif own.state == "missed" and notice.by:
        notice.kind = "missed"
    elif own.state != "cancelled" and (other := own.truck or own.assigned_to) not in (None, truck):
        notice.kind, notice.truck = "moved", other
    elif own.is_open and own.truck == truck:
        notice.kind, notice.new_time = "retimed", own.planned_at
    return notice
