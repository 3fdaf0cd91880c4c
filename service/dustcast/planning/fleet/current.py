"""A stored plan as it stands now: a pass that has been made, cancelled or taken from its truck leaves it at once."""

from collections.abc import Collection, Mapping, Sequence

from dustcast.core.clock import utc
from dustcast.planning.fleet.plan import Route, RoutePlan, Unrouted, Visit
from dustcast.planning.fleet.stops import stop_of
from dustcast.planning.passes import Pass
from dustcast.settings.load import Settings

_CHANGING = ("accepted", "tentative", "late", "version")


def still_wanted(
    plan: RoutePlan, passes: Sequence[Pass], settings: Settings, horizon: float, now: float, done: Collection[str] = ()
) -> RoutePlan:
    """`passes` are all that are open. `done` has the ids of those that have lately been made."""
    wanted = {own.id: own for own in passes}
    routes = tuple(_trimmed(route, wanted, done, settings, now) for route in plan.routes)
    shown = {visit.job.id for route in routes for visit in route.visits if visit.job}
    unrouted = []
    for own in sorted(passes, key=lambda own: (own.purpose in ("episode", "round"), -own.value, own.due_at, own.id)):
        if own.no_truck:
            stop = stop_of(own, settings.site(own.site))
            unrouted.append(Unrouted.model_validate({"place": stop.place, "job": stop.job, "reason": own.no_truck}))
    unplanned = sum(own.id not in shown and not own.no_truck and own.is_routable(horizon) for own in passes)
    return plan.model_copy(update={"routes": routes, "unrouted": tuple(unrouted), "awaiting_plan": unplanned})


def _trimmed(route: Route, wanted: Mapping[str, Pass], done: Collection[str], settings: Settings, now: float) -> Route:
    def pass_of(visit: Visit) -> Pass | None:
        own = wanted.get(visit.job.id) if visit.job else None
        return own if own and own.may_be_on(route.truck) else None

    visits: list[Visit] = []
    # Whether the truck will have left the depot by this point of the route.
    out = route.origin != route.depot
    for position, visit in enumerate(route.visits):
        if visit.job:
            if own := pass_of(visit):
                latest = stop_of(own, settings.site(own.site)).job
                job = visit.job.model_copy(update={name: getattr(latest, name) for name in _CHANGING})
                visits.append(visit.model_copy(update={"job": job}))
            out = out or own is not None or visit.job.id in done or visit.leave_at < utc(now)
            continue
        if visit.kind == "return":
            needed, out = out, False
        else:
            needed = any(map(pass_of, route.visits[position:]))
            out = out or needed
        if needed and visit.finish_at > utc(now):
            visits.append(visit)
    return route.model_copy(update={"visits": tuple(visits)})
