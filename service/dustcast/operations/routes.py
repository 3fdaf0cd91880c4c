"""Reading, planning and accepting the trucks' routes."""

from dustcast.core.errors import Conflict, Invalid, NotFound
from dustcast.core.words import say, translatable
from dustcast.operations.runtime import Runtime
from dustcast.planning.fleet.plan import Route, RoutePlan
from dustcast.planning.pass_actions import accept_seen
from dustcast.planning.requests import Acceptance
from dustcast.settings.fleet import FleetSettings
from dustcast.store.jobs import JobError

NO_SUCH_TRUCK = translatable("the fleet has no truck with that id")
_PATIENCE_SECONDS = 10


def fleet_of(runtime: Runtime, truck: str | None = None) -> FleetSettings:
    """The fleet, which must have the truck if one is named."""
    if (fleet := runtime.settings.fleet) is None:
        raise NotFound(say("no fleet is configured; add a [fleet] table with depots and trucks to the configuration"))
    if truck is not None and truck not in fleet.trucks:
        raise NotFound(say(NO_SUCH_TRUCK))
    return fleet


def check_assignable(runtime: Runtime, truck: str) -> None:
    if truck not in fleet_of(runtime).trucks:
        raise Invalid(say("the fleet has no truck {truck}", truck=repr(truck)))
    if truck in runtime.trucks.out_of_service():
        raise Conflict(say("{truck} is out of service", truck=truck))


def plan_again(runtime: Runtime) -> bool:
    """After an action; says whether it planned. If no worker is free in time, the next cycle does."""
    if runtime.settings.fleet is None:
        return False
    try:
        runtime.jobs.call("routes", timeout=_PATIENCE_SECONDS)
    except JobError:
        return False
    return True


def routes_of(runtime: Runtime, truck: str | None = None) -> RoutePlan:
    """The whole plan, or the plan with one truck's route alone."""
    fleet_of(runtime, truck)
    plan = runtime.routes.current(unrouted=truck is None) or RoutePlan()
    if truck is None:
        return plan
    route = plan.route(truck)
    return plan.model_copy(update={"routes": (route,) if route else ()})


def replan(runtime: Runtime) -> RoutePlan:
    fleet_of(runtime)
    runtime.jobs.call("routes", timeout=120)
    plan = routes_of(runtime)
    if plan.error:
        raise Invalid(plan.error)
    return plan


def accept(runtime: Runtime, truck: str, order: Acceptance, by: str) -> Route:
    """A pass that has changed since the driver saw it stays unaccepted, as the route that comes back shows."""
    with runtime.routes.unchanging():
        if (route := routes_of(runtime, truck).route(truck)) is None:
            raise Conflict(say("the truck is out of service, or its route has not been planned yet"))
        sites = {visit.job.id: visit.place.name for visit in route.visits if visit.job and not visit.job.accepted}
        given = sites if order.passes is None else order.passes
        seen = dict((each, None) if isinstance(each, str) else (each.id, each.version) for each in given)
        for site in {sites[name] for name in seen.keys() & sites.keys()}:
            runtime.changes.on_site(site, accept_seen, truck, seen, order.note, order.author(by))
    return routes_of(runtime, truck).route(truck) or route
