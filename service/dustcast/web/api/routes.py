"""The trucks' routes."""

from typing import Annotated

from fastapi import APIRouter, Body, Query, Response

from dustcast.operations import routes
from dustcast.planning.fleet.plan import Route, RoutePlan
from dustcast.planning.requests import Acceptance
from dustcast.web.api.context import Driver, Operator, Viewer
from dustcast.web.context import Running
from dustcast.web.errors import problems
from dustcast.web.route_files import ExportFormat, route_file

router = APIRouter(prefix="/v1/routes", tags=["routes"])


_NOT_FOUND = problems({404: "No fleet is configured, or it has no such truck."})
_WHOLE_ROUTE = Acceptance()


@router.get(
    "",
    summary="Each truck's route, and the passes that no truck will make",
    response_model=RoutePlan,
    responses=_NOT_FOUND | {200: {"content": {"application/geo+json": {}, "text/csv": {}}}},
)
def get_routes(
    access: Viewer,
    runtime: Running,
    truck: Annotated[str | None, Query(description="Only this truck's route.")] = None,
    format: ExportFormat = "json",
) -> Response:
    """Passes that have been withdrawn, held or completed since the plan was made are already left out."""
    return route_file(routes.routes_of(runtime, access.limited_to(truck)), format, runtime.settings.name)


@router.post("", summary="Plan the routes now", responses=_NOT_FOUND)
def replan(_access: Operator, runtime: Running) -> RoutePlan:
    """Every cycle does this too. Work that is accepted or begun stays as it is."""
    return routes.replan(runtime)


@router.post(
    "/{truck:path}/accept",
    summary="Accept a truck's route",
    responses=_NOT_FOUND | problems({409: "The truck is out of service, or its route has not been planned yet."}),
)
def accept(access: Driver, runtime: Running, truck: str, order: Annotated[Acceptance, Body()] = _WHOLE_ROUTE) -> Route:
    """The passes that the driver saw then keep their truck and their times. Their alerts are acknowledged."""
    access.check_truck(truck)
    return routes.accept(runtime, truck, order, access.name)
