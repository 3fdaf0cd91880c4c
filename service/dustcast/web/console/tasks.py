"""Alerts as a dispatcher's tasks: what stage each is at, and which comes first."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from dustcast.planning.alert import Alert
from dustcast.planning.fleet.plan import RoutePlan, Unrouted

Stage = Literal["send", "planned", "hold", "sensor", "accepted", "done", "resolved"]

# In order of how much each needs a dispatcher.
STAGES: dict[Stage, str] = {
    "send": "Send now",
    "planned": "Coming up",
    "hold": "On hold",
    "sensor": "Check sensor",
    "accepted": "Acknowledged",
    "done": "Passes over",
    "resolved": "Resolved",
}
_ORDER = {stage: number for number, stage in enumerate(STAGES)}


@dataclass(frozen=True)
class Task:
    alert: Alert
    stage: Stage
    unrouted: Unrouted | None = None

    @property
    def label(self) -> str:
        return STAGES[self.stage]

    @property
    def rank(self) -> tuple[object, ...]:
        due = self.alert.act_at.timestamp() if self.alert.act_at and self.stage in ("planned", "accepted") else 0
        return _ORDER[self.stage], due, self.alert.rank, self.alert.site


def tasks_of(alerts: Iterable[Alert], plan: RoutePlan | None = None) -> list[Task]:
    unrouted = {entry.job.alert: entry for entry in reversed(plan.unrouted)} if plan else {}
    tasks = [Task(alert, _stage(alert), unrouted.get(alert.id) if alert.no_truck else None) for alert in alerts]
    return sorted(tasks, key=lambda task: task.rank)


def _stage(alert: Alert) -> Stage:
    if alert.state == "resolved":
        return "resolved"
    if alert.kind == "maintenance":
        return "sensor"
    if alert.plan is None:
        return "done" if alert.holds in ((), ("road_wet",)) else "hold"
    if alert.state == "acknowledged":
        return "accepted"
    return "planned" if alert.tentative else "send"
