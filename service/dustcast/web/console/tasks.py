"""Alerts as a dispatcher's tasks: what stage each is at, and which comes first."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from dustcast.core.clock import CYCLE_SECONDS
from dustcast.planning.alert import Alert
from dustcast.planning.fleet.plan import RoutePlan, Unrouted
from dustcast.settings.load import Settings

Stage = Literal["send", "planned", "hold", "sensor", "accepted", "done", "resolved"]

# In order of how much each needs a dispatcher.
STAGES: dict[Stage, str] = {
    "send": "Send now",
    "planned": "Coming up",
    "hold": "On hold",
    "sensor": "Check sensor",
    "accepted": "Accepted",
    "done": "Passes over",
    "resolved": "Resolved",
}
_ORDER = {stage: number for number, stage in enumerate(STAGES)}


@dataclass(frozen=True)
class Task:
    """`truck` and `arrives_at` are those of the alert's next pass, if a route has it."""

    alert: Alert
    stage: Stage
    truck: str | None = None
    arrives_at: datetime | None = None
    unrouted: Unrouted | None = None

    @property
    def label(self) -> str:
        return STAGES[self.stage]

    @property
    def rank(self) -> tuple[object, ...]:
        due = self.alert.act_at.timestamp() if self.alert.act_at and self.stage in ("planned", "accepted") else 0
        return _ORDER[self.stage], due, self.alert.rank, self.alert.site


def tasks_of(alerts: Iterable[Alert], settings: Settings, now: float, plan: RoutePlan | None = None) -> list[Task]:
    plan = plan or RoutePlan()
    passes = [(visit.arrive_at, route.truck, visit.job) for route in plan.routes for visit in route.visits]
    routed = {job.key: (truck, time) for time, truck, job in passes if job}
    dropped = {entry.job.key: entry for entry in plan.unrouted}
    tasks = []
    for alert in alerts:
        key = (alert.id, alert.plan.passes[0] if alert.plan else alert.opened_at)
        truck, time = routed.get(key, (None, None))
        tasks.append(Task(alert, _stage(alert, settings, now), truck, time, dropped.get(key)))
    return sorted(tasks, key=lambda task: task.rank)


def _stage(alert: Alert, settings: Settings, now: float) -> Stage:
    if alert.state == "resolved":
        return "resolved"
    if alert.kind == "maintenance":
        return "sensor"
    if alert.action == "hold":
        return "hold"
    if alert.plan is None:
        return "done"
    if alert.state == "acknowledged":
        return "accepted"
    leave_by = alert.plan.passes[0].timestamp() - 60 * settings.site(alert.site).travel_minutes
    return "send" if leave_by <= now + CYCLE_SECONDS else "planned"
