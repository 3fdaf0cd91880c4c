"""A stored plan as it stands now: work that has been withdrawn, held or done leaves it at once."""

from collections.abc import Mapping, Sequence

from dustcast.core.clock import utc
from dustcast.planning.fleet.plan import PassKey, Route, RoutePlan, Visit
from dustcast.planning.fleet.stops import Stop


def still_wanted(plan: RoutePlan, stops: Sequence[Stop], now: float) -> RoutePlan:
    """`stops` are what the open alerts want now, up to the plan's horizon."""
    wanted = {stop.job.key: stop for stop in stops}
    routes = tuple(_trimmed(route, wanted, now) for route in plan.routes)
    unrouted = tuple(entry for entry in plan.unrouted if entry.job.key in wanted)
    shown = {visit.job.key for route in routes for visit in route.visits if visit.job}
    unplanned = len(wanted.keys() - shown - {entry.job.key for entry in unrouted})
    return plan.model_copy(update={"routes": routes, "unrouted": unrouted, "awaiting_plan": unplanned})


def _trimmed(route: Route, wanted: Mapping[PassKey, Stop], now: float) -> Route:
    visits: list[Visit] = []
    # Whether the truck will have left the depot by this point of the route.
    out = route.origin != route.depot
    for position, visit in enumerate(route.visits):
        if visit.job:
            stop = wanted.get(visit.job.key)
            if stop and stop.truck in (None, route.truck):
                visits.append(visit.model_copy(update={"job": stop.job}))
                out = True
            out = out or visit.leave_at < utc(now)
            continue
        if visit.kind == "return":
            needed, out = out, False
        else:
            needed = any(later.job and later.job.key in wanted for later in route.visits[position:])
            out = out or needed
        if needed and visit.finish_at > utc(now):
            visits.append(visit)
    return route.model_copy(update={"visits": tuple(visits)})
