"""Each truck as a dispatcher follows it: where it is, and what it has accepted and done."""

from collections.abc import Sequence
from dataclasses import dataclass

from dustcast.core.clock import utc
from dustcast.core.words import say
from dustcast.core.words.formats import number
from dustcast.operations.runtime import Runtime
from dustcast.operations.trucks import TruckStatus, Whereabouts, statuses
from dustcast.planning.fleet.plan import Place, Route, RoutePlan, Visit
from dustcast.planning.fleet.positions import TruckPosition
from dustcast.planning.fleet.progress import ON_THE_ROAD
from dustcast.planning.passes import Pass
from dustcast.settings.load import Settings
from dustcast_models.data.grid import DAY


@dataclass(frozen=True)
class TruckLine:
    """`passes` are its open ones and those of the last day. `place` is where its tracker or else its route puts it."""

    status: TruckStatus
    route: Route | None
    passes: list[Pass]
    place: Place | None
    where: str

    @property
    def id(self) -> str:
        return self.status.id

    @property
    def ahead(self) -> list[Pass]:
        return [own for own in self.passes if own.is_open]

    def having(self, state: str) -> list[Pass]:
        return [own for own in self.passes if own.state == state]

    @property
    def timeline(self) -> list[Pass | Visit]:
        """Its passes, with the refills and returns of its route between them."""
        water = [visit for visit in self.route.visits if visit.job is None] if self.route else []
        stops: list[Pass | Visit] = [*self.passes, *water]
        return sorted(stops, key=lambda each: each.time if isinstance(each, Pass) else each.arrive_at.timestamp())


def truck_lines(
    runtime: Runtime, plan: RoutePlan | None, passes: Sequence[Pass], now: float, truck: str | None = None
) -> list[TruckLine]:
    if plan is None:
        return []
    work: dict[str | None, list[Pass]] = {}
    for own in sorted(passes, key=lambda own: own.time):
        if own.is_open or (own.time > now - DAY and (own.state != "cancelled" or own.called or own.accepted_at)):
            work.setdefault(own.truck, []).append(own)
    lines = []
    for status in statuses(runtime, truck):
        route, made = plan.route(status.id), work.get(status.id, [])
        if status.tracked and status.position:
            place, where = _by_position(runtime.settings, status.position, route, made)
        elif route:
            place, where = _by_plan(runtime.settings, route, now)
        elif status.position:
            last = _by_position(runtime.settings, status.position, None, made)[1]
            place, where = None, say("Last known position: {place}", place=last)
        else:
            place, where = None, say("Position unknown")
        lines.append(TruckLine(status, route, made, place, where))
    return lines


def water_places(settings: Settings) -> list[Place]:
    points = settings.fleet.depots | settings.fleet.refills if settings.fleet else {}
    return [Place(name=name, latitude=point.latitude, longitude=point.longitude) for name, point in points.items()]


def site_place(settings: Settings, site: str) -> Place:
    own = settings.site(site)
    return Place(name=settings.name(site), latitude=own.latitude, longitude=own.longitude)


def _by_position(
    settings: Settings, fix: Whereabouts, route: Route | None, passes: Sequence[Pass]
) -> tuple[Place | None, str]:
    """At a place that it knows; or else how far from its next stop, or from the nearest place."""
    here = Place(name="", latitude=fix.latitude, longitude=fix.longitude)
    position = TruckPosition(0, fix.latitude, fix.longitude)
    known = [*water_places(settings), *(site_place(settings, own.site) for own in passes)]
    metres = {place.name: position.metres_to(*place.coordinates[::-1]) for place in known if place.coordinates}
    if not metres or settings.fleet is None:
        return here, f"{fix.latitude:.4f}, {fix.longitude:.4f}"
    nearest = min(metres, key=metres.__getitem__)
    if metres[nearest] <= settings.fleet.dwell_metres:
        return here, say("At {place}", place=nearest)
    goal = settings.name(route.visits[0].place.name) if route and route.visits else nearest
    goal = goal if goal in metres else nearest
    return here, say("{km} km from {place}", km=number(metres[goal] / 1000), place=goal)


def _by_plan(settings: Settings, route: Route, now: float) -> tuple[Place | None, str]:
    begun = [visit for visit in route.visits if visit.leave_at <= utc(now)]
    place = begun[-1].place if begun else route.standing.place
    if begun and utc(now) < begun[-1].arrive_at:
        return None, say("By the plan, on its way to {place}", place=settings.name(place.name))
    if place.name == ON_THE_ROAD:
        return None, say("Position unknown")
    return place, say("By the plan, at {place}", place=settings.name(place.name))
