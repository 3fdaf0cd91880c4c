"""Reading, planning and accepting the trucks' routes."""

from contextlib import suppress

from dustcast.core.errors import Conflict, Invalid, NotFound
from dustcast.operations.runtime import Runtime
from dustcast.planning import actions
from dustcast.planning.fleet.plan import Route, RoutePlan
from dustcast.planning.requests import Note
from dustcast.store.jobs import JobError

_PATIENCE_SECONDS = 10


def plan_new_work(runtime: Runtime) -> None:
    """After a dispatcher's action. If no worker is free in time, the next cycle plans it."""
    if (plan := runtime.routes.current()) and plan.awaiting_plan:
        with suppress(JobError):
            runtime.jobs.call("routes", timeout=_PATIENCE_SECONDS)


def routes_of(runtime: Runtime, truck: str | None = None) -> RoutePlan:
    """The whole plan, or the plan with one truck's route alone."""
    fleet, plan = runtime.settings.fleet, runtime.routes.current()
    if fleet is None or plan is None:
        raise NotFound("no fleet is configured; add a [fleet] table with depots and trucks to the configuration")
    if truck is None:
        return plan
    if truck not in fleet.trucks:
        raise NotFound("the fleet has no truck with that id")
    route = plan.route(truck)
    return plan.model_copy(update={"routes": (route,) if route else (), "unrouted": ()})


def replan(runtime: Runtime) -> RoutePlan:
    if runtime.settings.fleet:
        runtime.jobs.call("routes", timeout=120)
    plan = routes_of(runtime)
    if plan.error:
        raise Invalid(plan.error)
    return plan


def accept(runtime: Runtime, truck: str, order: Note, by: str) -> Route:
    if (route := routes_of(runtime, truck).route(truck)) is None:
        raise Conflict("the truck's route has not been planned yet")
    for alert in {visit.job.alert for visit in route.visits if visit.job and not visit.job.accepted}:
        # One that was resolved a moment ago has left the route anyway.
        with suppress(Conflict, NotFound):
            runtime.alert_changes.on_alert(alert, actions.acknowledge, order.author(by), order.note)
    return routes_of(runtime, truck).route(truck) or route
