"""The fleet and one truck, as a dispatcher follows them."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Response

from dustcast.core.clock import utc
from dustcast.core.errors import NotFound
from dustcast.core.words import say
from dustcast.operations.routes import routes_of
from dustcast.settings.load import Settings
from dustcast.web.console.deeds import Deed
from dustcast.web.console.fleet_board import TruckLine, truck_lines
from dustcast.web.console.frame import page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import SignedIn
from dustcast.web.console.paging import PageNumber, paged
from dustcast.web.console.pass_marks import mark_of, needing_attention
from dustcast.web.console.plan_view import PlanView, plan_view
from dustcast.web.console.truck_actions import TruckId
from dustcast.web.downloads import file_stem
from dustcast.web.route_files import ExportFormat, route_file

router = APIRouter(prefix="/console", route_class=ConsoleRoute)


@router.get("/trucks")
def trucks(asking: SignedIn, number: PageNumber = 1) -> Response:
    runtime = asking.runtime
    plan, passes = runtime.routes.current(unrouted=False), runtime.passes.recent()
    fleet = truck_lines(runtime, plan, passes, asking.now)
    attention = paged(needing_attention(passes), number, 10)
    return page(asking, "trucks.html", plan=plan, fleet=fleet, listed=attention, view=_view(runtime.settings, fleet))


@router.get("/truck")
def truck(asking: SignedIn, name: TruckId) -> Response:
    runtime = asking.runtime
    if runtime.settings.fleet is None or name not in runtime.settings.fleet.trucks:
        raise NotFound(say("the truck {truck} is not in the fleet; it may have been removed", truck=name))
    plan = routes_of(runtime, name)
    [line] = truck_lines(runtime, plan, runtime.passes.recent(lambda line: line.truck == name), asking.now, name)
    return page(
        asking,
        "truck.html",
        timezone=plan.timezone,
        plan=plan,
        line=line,
        own=runtime.settings.fleet.trucks[name],
        deeds=[Deed(change) for change in reversed(line.status.history)],
        view=_view(runtime.settings, [line]),
    )


@router.get("/routes")
def download(asking: SignedIn, format: ExportFormat, truck: str | None = None) -> Response:
    plan = routes_of(asking.runtime, truck)
    stem = file_stem("routes", truck, f"{utc(asking.now).astimezone(ZoneInfo(plan.timezone)):%Y-%m-%d_%H%M}")
    return route_file(plan, format, asking.runtime.settings.name, stem, plan.timezone)


def _view(settings: Settings, fleet: Sequence[TruckLine]) -> PlanView | None:
    """Each site is marked as its next pass stands."""
    latest_first = sorted((own for line in fleet for own in line.ahead), key=lambda own: -own.time)
    next_pass = {own.site: own for own in latest_first}
    return plan_view(settings, list(next_pass)[::-1], lambda site: ("stop", mark_of(next_pass[site]).label), fleet)
