"""The forms of passes and trucks."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Response

from dustcast.core.errors import Conflict, NotFound
from dustcast.core.words import say, say_count, translatable
from dustcast.operations import passes, routes, trucks
from dustcast.planning.passes import Pass, PassEntry
from dustcast.planning.requests import Acceptance, Completion, Failure, Note, Service, TruckChoice
from dustcast.store.trucks import ServiceChange
from dustcast.web.console.forms import done, read, saying_who
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import Acting, Fields
from dustcast.web.console.pass_marks import is_early

router = APIRouter(prefix="/console", route_class=ConsoleRoute)

TruckId = Annotated[str, Query(alias="id")]
_ON_PASS: dict[str, tuple[Callable[..., Pass], type[Note], str]] = {
    "complete": (passes.complete, Completion, translatable("The pass at {site} is done.")),
    "miss": (passes.fail, Failure, translatable("The pass at {site} is marked as missed.")),
    "assign": (passes.assign, TruckChoice, translatable("You gave the pass at {site} to {truck}.")),
    "undo": (passes.undo, Note, translatable("You took back the report of the pass at {site}.")),
}


@router.post("/passes/{pass_id}/{action}")
def on_pass(asking: Acting, fields: Fields, pass_id: str, action: str) -> Response:
    if action not in _ON_PASS:
        raise NotFound(say("there is no such action"))
    runtime, (act, form, told) = asking.runtime, _ON_PASS[action]
    if (found := runtime.passes.get(pass_id)) is None:
        raise Conflict(say("Nothing was done, because that pass is no longer in the plan."))
    sure = fields.pop("early", None)
    if action == "complete" and not sure and is_early(found, asking.now):
        raise Conflict(say("That pass is not due yet. If it has really been made, tick the box that says so."))
    with saying_who(asking, PassEntry):
        own = act(runtime, pass_id, read(form, fields), asking.access)
    undo = (f"/console/passes/{pass_id}/undo", own.version) if action in ("complete", "miss") else None
    return done(asking, say(told, site=runtime.settings.name(own.site), truck=own.assigned_to), undo)


@router.post("/truck/accept")
def accept(asking: Acting, fields: Fields, truck: TruckId) -> Response:
    """For a driver who answers by radio. `passes` has the id and version of each that the page showed."""
    seen = dict(each.partition(":")[::2] for each in fields.get("passes", "").split())
    order = read(Acceptance, {"passes": [{"id": name, "version": version} for name, version in seen.items()]})
    route = routes.accept(asking.runtime, truck, order, asking.access.name)
    if left := seen.keys() - {visit.job.id for visit in route.visits if visit.job and visit.job.accepted}:
        raise Conflict(
            say_count(
                "{count} pass has changed since it was shown, and was not accepted.",
                "{count} passes have changed since they were shown, and were not accepted.",
                len(left),
            )
        )
    return done(asking, say("You accepted the route of {truck}.", truck=truck))


@router.post("/truck/service")
def set_service(asking: Acting, fields: Fields, truck: TruckId) -> Response:
    order = read(Service, fields)
    with saying_who(asking, ServiceChange):
        trucks.set_service(asking.runtime, truck, order, asking.access.name, strict=True)
    if order.in_service:
        return done(asking, say("{truck} is back on the road.", truck=truck))
    return done(asking, say("{truck} is off the road.", truck=truck))


@router.post("/trucks/plan")
def replan(asking: Acting, _fields: Fields) -> Response:
    routes.replan(asking.runtime)
    return done(asking, say("The routes have been planned again."))
