"""The lines of every history as sentences: who did what. Logs and refusals both speak through these."""

from dataclasses import dataclass
from datetime import datetime

from dustcast.core.words import say, translatable
from dustcast.planning.alert import Alert, Entry
from dustcast.planning.history import note_of
from dustcast.planning.passes import PassEntry
from dustcast.settings.edits import EditEntry
from dustcast.store.trucks import ServiceChange

Line = Entry | PassEntry | ServiceChange | EditEntry

_OF_ALERTS = {
    "opened": translatable("An alert opened"),
    "updated": translatable("The plan for the alert changed"),
    "resolved": translatable("The alert was resolved"),
    "escalated": translatable("Nobody answered, so the alert was escalated"),
    "acknowledged": translatable("{who} acknowledged the alert"),
    "assigned": translatable("{who} assigned the alert to {name}"),
    "completed": translatable("{who} completed a pass"),
    "dismissed": translatable("{who} dismissed the alert"),
    "overridden": translatable("{who} overrode the hold"),
    "silenced": translatable("{who} silenced the site"),
    "unsilenced": translatable("{who} ended the silence"),
    "missed": translatable("{who} reported that the pass could not be made"),
    "undone": translatable("{who} took back a report of the pass"),
    "reopened": translatable("{who} brought the alert back"),
}
_OF_PASSES = {
    "fixed": translatable("The time of the pass was fixed"),
    "accepted": translatable("{who} accepted the pass"),
    "assigned": translatable("{who} gave the pass to {name}"),
    "released": translatable("The pass was taken from its truck"),
    "late": translatable("The truck fell behind"),
    "undone": translatable("{who} took back a report of the pass"),
    "done": translatable("The truck's position confirmed the pass"),
    "unconfirmed": translatable("The time of the pass went by with no word"),
    "missed": translatable("The pass was missed"),
    "cancelled": translatable("The pass was cancelled"),
}
_OF_PASSES_BY_HAND = {
    "done": translatable("{who} completed a pass"),
    "missed": translatable("{who} reported that the pass could not be made"),
    "cancelled": translatable("{who} cancelled the pass"),
}
_OF_EDITS = {
    "site_changed": translatable("{who} set up or changed the site"),
    "sites_changed": translatable("{who} changed many sites at once"),
    "maintenance_started": translatable("{who} started maintenance"),
    "maintenance_ended": translatable("{who} ended maintenance"),
    "truck_changed": translatable("{who} set up or changed the truck {name}"),
    "truck_removed": translatable("{who} removed the truck {name}"),
    "depot_changed": translatable("{who} set up or changed the depot {name}"),
}


@dataclass(frozen=True)
class Deed:
    """A line of some history. It is put into words only if it is shown."""

    line: Line
    site: str | None = None
    truck: str | None = None
    alert: Alert | None = None
    pass_at: datetime | None = None

    @property
    def at(self) -> datetime:
        return self.line.at

    @property
    def is_trouble(self) -> bool:
        if isinstance(self.line, ServiceChange):
            return not self.line.in_service
        return self.line.change in ("escalated", "late", "unconfirmed", "missed")

    @property
    def text(self) -> str:
        line = self.line
        if isinstance(line, ServiceChange):
            if line.in_service:
                return say("{who} put the truck back on the road", who=line.by)
            return say("{who} took the truck off the road", who=line.by)
        if isinstance(line, EditEntry):
            return say(_OF_EDITS[line.change], who=line.by, name=line.name)
        if isinstance(line, PassEntry):
            table = _OF_PASSES | _OF_PASSES_BY_HAND if line.by else _OF_PASSES
            return say(table[line.change], who=line.by or "dustcast", name=line.note)
        if line.change == "opened" and line.by:
            return say("{who} ordered a job", who=line.by)
        if self._ends_job:
            return say("The job was finished")
        if self.alert and self.alert.kind == "maintenance" and line.change == "opened":
            return say("A sensor alert opened")
        if self.alert and self.alert.kind == "maintenance" and line.change == "completed":
            return say("{who} marked the sensor as repaired", who=line.by)
        return say(_OF_ALERTS[line.change], who=line.by or "dustcast", name=line.note)

    @property
    def note(self) -> str:
        line = self.line
        if isinstance(line, ServiceChange):
            return line.reason or ""
        return "" if isinstance(line, EditEntry) or line.change == "assigned" or self._ends_job else note_of(line)

    @property
    def _ends_job(self) -> bool:
        ends = isinstance(self.line, Entry) and self.line.change == "resolved" and self.line.note != "missed"
        return bool(self.alert and self.alert.manual and ends)
