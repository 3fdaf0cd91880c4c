"""Alerts as a dispatcher's tasks: what stage each is at, what can be done with it, and which comes first."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from dustcast.core.words import say, translatable
from dustcast.planning.alert import Alert, Entry
from dustcast.planning.passes import Pass
from dustcast.planning.state import SiteState, TrackedAlert
from dustcast.settings.load import Settings

Stage = Literal[
    "send", "untrucked", "planned", "hold", "sensor", "accepted", "done", "repaired", "dismissed", "resolved"
]

# In order of how much each needs a dispatcher.
STAGES: dict[Stage, str] = {
    "send": translatable("Send now"),
    "untrucked": translatable("No truck"),
    "planned": translatable("Coming up"),
    "hold": translatable("On hold"),
    "sensor": translatable("Check sensor"),
    "accepted": translatable("Acknowledged"),
    "done": translatable("Passes over"),
    "repaired": translatable("Repaired"),
    "dismissed": translatable("Dismissed"),
    "resolved": translatable("Resolved"),
}
_ORDER = {stage: number for number, stage in enumerate(STAGES)}


@dataclass(frozen=True)
class Task:
    """One at the stage `dismissed` can still be brought back. `passes` are the alert's own, in order of time."""

    alert: Alert
    stage: Stage
    passes: tuple[Pass, ...] = ()
    under_maintenance: bool = False
    silence_version: int = 0

    @property
    def label(self) -> str:
        return say(STAGES[self.stage])

    @property
    def rank(self) -> tuple[object, ...]:
        due = self.alert.act_at.timestamp() if self.alert.act_at and self.stage in ("planned", "accepted") else 0
        return _ORDER[self.stage], due, self.alert.rank, self.alert.site

    @property
    def repair(self) -> Entry | None:
        return _repair(self.alert)

    @property
    def may_override(self) -> bool:
        ordered = any(own.is_open and own.no_truck and not own.is_choice for own in self.passes)
        return bool(self.alert.holds) and not (self.under_maintenance or ordered)

    @property
    def to_confirm(self) -> list[Pass]:
        """Those that await word, and the next."""
        return [own for own in self.passes if own.state == "unconfirmed" or own.id == self.alert.next_pass]


def tasks_of(states: Iterable[SiteState], settings: Settings) -> list[Task]:
    tasks = []
    for state in states:
        passes = sorted((own for own in state.passes if own.is_listed), key=lambda own: own.time)
        for tracked in state.cases.values():
            alert, rules = tracked.alert, settings.site(tracked.alert.site)
            if alert.reason in (None, "dismissed"):
                own = tuple(each for each in passes if each.alert == alert.id and each.state != "cancelled")
                stage = _stage(tracked, rules.stale_after_seconds)
                tasks.append(Task(alert, stage, own, rules.maintenance, state.silence_version))
    return sorted(tasks, key=lambda task: task.rank)


def _stage(tracked: TrackedAlert, patience: float) -> Stage:
    alert = tracked.alert
    if alert.state == "resolved":
        return "dismissed"
    if alert.kind == "maintenance":
        # Trouble that goes on well after a repair needs another look.
        repair = _repair(alert)
        return "repaired" if repair and tracked.warm_bucket - repair.at.timestamp() <= patience else "sensor"
    if alert.plan is None:
        if "no_truck" in alert.holds:
            return "untrucked"
        return "done" if alert.holds in ((), ("road_wet",)) else "hold"
    if alert.state == "acknowledged":
        return "accepted"
    return "planned" if alert.tentative else "send"


def _repair(alert: Alert) -> Entry | None:
    repairs = (entry for entry in reversed(alert.history) if entry.change == "completed")
    return next(repairs, None) if alert.kind == "maintenance" else None
