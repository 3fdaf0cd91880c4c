"""From the passes of all the sites, and where the trucks stand, to a plan of routes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from functools import partial
from zoneinfo import ZoneInfo

from dustcast.core.clock import utc
from dustcast.planning.fleet.duties import refills_of
from dustcast.planning.fleet.plan import Route, RoutePlan, Standing
from dustcast.planning.fleet.planner import make_plan
from dustcast.planning.fleet.positions import TruckPosition
from dustcast.planning.fleet.progress import Progress, progress_of
from dustcast.planning.fleet.stops import Stop, stop_of
from dustcast.planning.fleet.travel import Roads
from dustcast.planning.passes import Pass
from dustcast.settings.fleet import FleetSettings
from dustcast.settings.load import Settings


@dataclass(frozen=True)
class Fleet:
    """The trucks as a cycle finds them. `tracks` has the last hours' positions of each, in order of time."""

    settings: Settings
    previous: RoutePlan
    roads: Roads | None = None
    tracks: Mapping[str, Sequence[TruckPosition]] = field(default_factory=dict)
    out_of_service: Collection[str] = ()

    @property
    def rules(self) -> FleetSettings:
        assert self.settings.fleet
        return self.settings.fleet

    @property
    def in_service(self) -> list[str]:
        return [name for name in self.rules.trucks if name not in self.out_of_service]


def plan_routes(passes: Sequence[Pass], fleet: Fleet, now: float) -> RoutePlan:
    """`passes` are those that are open and those of the last day."""
    rules, by_id = fleet.rules, {own.id: own for own in passes}
    progress = {name: _progress(name, by_id, fleet, now) for name in fleet.in_service}
    begun = {visit.job.id for own in progress.values() for visit in own.begun if visit.job}
    drivers = {visit.job.id: name for name, own in progress.items() for visit in own.ahead if visit.job}
    stops = []
    for own in passes:
        if own.id not in begun and own.is_routable(now + 3600 * rules.horizon_hours):
            kept = None if own.tentative else own.truck or drivers.get(own.id)
            truck = kept or (own.assigned_to if own.assigned_to in progress else None)
            stops.append(stop_of(own, fleet.settings.site(own.site), truck))
    timezone = rules.timezone or "UTC"
    spent = _spent([own for own in passes if own.counts or own.id in begun], timezone, now)
    solve = partial(
        make_plan, fleet=rules, now=now, progress=progress, timezone=timezone, roads=fleet.roads, spent=spent
    )
    plan = solve(stops)
    if failing := _failing(plan, stops, by_id, 60 * rules.late_minutes):
        second = solve([replace(stop, truck=None) if stop.job.id in failing else stop for stop in stops])
        return second if len(_failing(second, stops, by_id, 60 * rules.late_minutes)) < len(failing) else plan
    return plan


def _progress(name: str, passes: Mapping[str, Pass], fleet: Fleet, now: float) -> Progress:
    truck, route = fleet.rules.trucks[name], fleet.previous.route(name)
    depot = refills_of(fleet.rules)[truck.depot].place
    if route is None or route.depot != depot:
        at_home = Standing(place=depot, free_at=utc(0), water_litres=truck.tank_litres)
        route = Route(truck=name, depot=depot, origin=depot, standing=at_home)
    return progress_of(route, passes, fleet.tracks.get(name, ()), fleet.rules, now)


def _spent(passes: Sequence[Pass], timezone: str, now: float) -> tuple[int, int]:
    """The trips and the litres of the local day."""
    zone = ZoneInfo(timezone)
    midnight = datetime.combine(datetime.fromtimestamp(now, zone), time(), zone).timestamp()
    today = [own.litres for own in passes if own.time >= midnight]
    return len(today), sum(today)


def _failing(plan: RoutePlan, stops: Sequence[Stop], passes: Mapping[str, Pass], late_seconds: int) -> set[str]:
    """The fixed passes that their truck would miss or be late for, and that another truck may be given."""
    visits = (visit for route in plan.routes for visit in route.visits)
    arrivals = {visit.job.id: visit.arrive_at.timestamp() for visit in visits if visit.job}
    return {
        stop.job.id
        for stop in stops
        if stop.promised
        and passes[stop.job.id].assigned_to is None
        and arrivals.get(stop.job.id, float("inf")) > stop.due + late_seconds
    }
