"""The overview, the alert queue and the trucks' routes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import APIRouter, Query, Response

from dustcast.operations.routes import routes_of
from dustcast.store.alert_archive import AlertFilter
from dustcast.web.console.board import air_quality, ranked_sites
from dustcast.web.console.drawings import Mark, plan_view, site_marks, sparkline, water_marks
from dustcast.web.console.frame import chosen_standard, page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import SignedIn
from dustcast.web.console.rendering import site_address
from dustcast.web.console.snapshot import snapshot_at
from dustcast.web.console.tasks import STAGES, Stage, Task, tasks_of
from dustcast.web.route_files import ExportFormat, route_file

router = APIRouter(route_class=ConsoleRoute)

_PAGE_SIZE, _FIRST_TASKS, _LATEST_RESOLVED = 25, 4, 200
_RECALL_SECONDS = 1800
PageNumber = Annotated[int, Query(alias="page")]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Paged(Generic[Item]):
    items: Sequence[Item]
    number: int
    pages: int
    total: int


def _paged(items: Sequence[Item], number: int) -> Paged[Item]:
    """A list shrinks as alerts resolve, so a page past the end gives the last one."""
    pages = max(-(-len(items) // _PAGE_SIZE), 1)
    number = min(max(number, 1), pages)
    return Paged(items[(number - 1) * _PAGE_SIZE : number * _PAGE_SIZE], number, pages, len(items))


@router.get("/")
def overview(asking: SignedIn, find: str = "", number: PageNumber = 1) -> Response:
    runtime, standard = asking.runtime, chosen_standard(asking)
    plan = runtime.routes.current()
    recent = runtime.alerts.between(asking.now - _RECALL_SECONDS)
    tasks = tasks_of((alert for alert in recent if not alert.resolved_at), plan)
    snapshot = snapshot_at(runtime, asking.now)
    rows = ranked_sites(runtime, snapshot, tasks, asking.now)
    listed = _paged(
        [row for row in rows if _matches(find, row.site, row.settings.name or "", *row.settings.groups)], number
    )
    return page(
        asking,
        "overview.html",
        tasks=tasks[:_FIRST_TASKS],
        recalled=[alert for alert in recent if alert.resolved_at and alert.recall],
        stages=Counter(task.stage for task in tasks),
        states=Counter(row.state for row in rows),
        plan=plan,
        view=plan_view(site_marks(rows), water_marks(runtime.settings), plan.routes if plan else ()),
        find=find,
        listed=listed,
        targets=runtime.settings.model.targets_for(*(window.panel.values for window in snapshot.windows)),
        sparklines={row.site: sparkline(row) for row in listed.items},
        indices=air_quality(listed.items, standard),
        highest=snapshot.highest_aqi(standard),
    )


@router.get("/console/alerts")
def queue(asking: SignedIn, stage: Stage | None = None, find: str = "", number: PageNumber = 1) -> Response:
    runtime = asking.runtime
    tasks = unresolved = tasks_of(runtime.alerts.open_alerts(), runtime.routes.current())
    if stage == "resolved":
        ended = runtime.alerts.page(AlertFilter(state="resolved"), _LATEST_RESOLVED)
        tasks = [Task(alert, "resolved") for alert in ended]
    name_of = runtime.settings.name
    chosen = [
        task
        for task in tasks
        if stage in (None, task.stage) and _matches(find, task.alert.site, name_of(task.alert.site), *task.alert.groups)
    ]
    stages = Counter(task.stage for task in unresolved)
    return page(
        asking, "alerts.html", listed=_paged(chosen, number), stage=stage, stages=stages, labels=STAGES, find=find
    )


@router.get("/console/trucks")
def trucks(asking: SignedIn) -> Response:
    return page(asking, "trucks.html", plan=asking.runtime.routes.current())


@router.get("/console/truck")
def truck(asking: SignedIn, name: Annotated[str, Query(alias="id")]) -> Response:
    plan = routes_of(asking.runtime, name)
    route = plan.route(name)
    visits = route.visits if route else ()
    stops = dict.fromkeys(call.place for call in reversed(visits) if call.job)
    named = {place.name: place.model_copy(update={"name": asking.runtime.settings.name(place.name)}) for place in stops}
    marks = [Mark(place, "stop", place.name, site_address(site)) for site, place in named.items()]
    called_at = {call.place.name for call in visits} | ({route.origin.name} if route else set())
    water = [mark for mark in water_marks(asking.runtime.settings) if mark.place.name in called_at]
    view = plan_view(marks, water, plan.routes)
    jobs = [call.job for call in visits if call.job]
    values = {"truck": name, "plan": plan, "route": route, "jobs": jobs, "view": view}
    return page(asking, "truck.html", timezone=plan.timezone, **values)


@router.get("/console/routes")
def download(asking: SignedIn, format: ExportFormat, truck: str | None = None) -> Response:
    return route_file(routes_of(asking.runtime, truck), format)


def _matches(wanted: str, *names: str) -> bool:
    return any(wanted.strip().casefold() in name.casefold() for name in names)
