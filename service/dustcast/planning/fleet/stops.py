"""The passes that open alerts want, each with its place and time window."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from dustcast.core.clock import utc
from dustcast.planning.alert import Alert, Plan
from dustcast.planning.fleet.plan import Job, Place
from dustcast.planning.schedule import Timetable
from dustcast.settings.load import Settings


@dataclass(eq=False)
class Stop:
    """`promised` work keeps its `truck` and its time. It ranks first, then work `ordered` by hand, then by `value`."""

    place: Place
    job: Job
    earliest: int
    latest: int
    work_seconds: int
    value: float = 0
    ordered: bool = False
    truck: str | None = None
    promised: bool = False

    @cached_property
    def due(self) -> int:
        return int(self.job.due_at.timestamp())


def wanted_plan(alert: Alert) -> Plan | None:
    return alert.plan if alert.state != "resolved" and alert.action == "dispatch" else None


def stops_of(alerts: Iterable[Alert], settings: Settings, now: float, until: float) -> list[Stop]:
    """An alert that is assigned to a name in the fleet goes to that truck alone."""
    trucks = settings.fleet.trucks if settings.fleet else {}
    stops = []
    for alert in alerts:
        if not (plan := wanted_plan(alert)):
            continue
        site = settings.site(alert.site)
        place = Place(name=alert.site, latitude=site.latitude, longitude=site.longitude)
        windows = _windows(plan, Timetable(site, alert.overridden))
        for number, (due_at, (earliest, latest)) in enumerate(zip(plan.passes, windows, strict=True)):
            if earliest >= until:
                break
            if latest < now:
                continue
            job = Job(
                id=f"{alert.id}/{due_at.timestamp():.0f}",
                alert=alert.id,
                due_at=due_at,
                earliest=utc(earliest),
                latest=utc(latest),
                urgency=alert.urgency,
                equipment=plan.equipment,
                water_litres=plan.water_litres,
                accepted=alert.state == "acknowledged",
            )
            excess = alert.peak.value / alert.peak.threshold if alert.peak else 1
            truck = alert.assignee if alert.assignee in trucks else None
            work = 60 * plan.work_minutes
            stops.append(Stop(place, job, int(earliest), int(latest), work, excess / (1 + number), alert.manual, truck))
    return stops


def _windows(plan: Plan, timetable: Timetable) -> Iterator[tuple[float, float]]:
    earliest, latest = plan.earliest.timestamp(), plan.latest.timestamp()
    yield earliest, latest
    for due_at in plan.passes[1:]:
        # However late one pass is, the next keeps the site's minimum interval if its own window allows.
        rested = timetable.free_from([latest]).get("min_interval", 0)
        earliest, latest = timetable.window(due_at.timestamp(), [])
        yield min(max(earliest, rested), latest), latest
