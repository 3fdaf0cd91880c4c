"""How far a truck has got along its route: as its positions show, or else as the route and its passes say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dustcast.core.clock import utc
from dustcast.planning.fleet.plan import Place, Route, Standing, Visit
from dustcast.planning.fleet.positions import FRESH_SECONDS, TruckPosition
from dustcast.planning.passes import Pass
from dustcast.settings.fleet import FleetSettings

ON_THE_ROAD = "on the road"


@dataclass(frozen=True)
class Progress:
    """`begun` can no longer be changed, and lead from `start` to `standing`. `ahead` is the rest of the old route."""

    start: Standing
    begun: list[Visit]
    standing: Standing
    ahead: list[Visit]


def progress_of(
    route: Route, passes: Mapping[str, Pass], track: Sequence[TruckPosition], fleet: FleetSettings, now: float
) -> Progress:
    tracked = bool(track) and now - track[-1].time <= FRESH_SECONDS
    start = standing = route.start or route.standing
    begun: list[Visit] = []
    ahead: list[Visit] = []
    moment = utc(now)
    for visit in route.visits:
        own = passes.get(visit.job.id) if visit.job else None
        own = own if own and own.may_be_on(route.truck) else None
        left = not tracked and not ahead and visit.leave_at < moment
        if own and (own.counts or (own.is_open and left and not own.tentative)):
            water = max(standing.water_litres - own.litres, 0)
            standing = Standing(place=visit.place, free_at=_free_at(own, visit), water_litres=water)
            over = own.counts
        elif visit.job and not (own and own.is_open):
            # The pass was called off or could not be made, perhaps with the truck already on its way.
            standing = _diverted(standing, visit, moment) if left else standing
            start = start if begun else standing
            continue
        elif visit.job:
            ahead.append(visit)
            continue
        elif tracked and not ahead and (arrived := _arrival(visit, track, fleet.dwell_metres)):
            free_at = arrived + (visit.finish_at - visit.arrive_at)
            standing, over = Standing(place=visit.place, free_at=free_at, water_litres=visit.water_left_litres), True
        elif left and visit.kind == "return" and moment < visit.arrive_at and _can_turn(standing.place, visit.place):
            # A truck that is merely driving home can be turned round for new work.
            standing = _diverted(standing, visit, moment)
            start = start if begun else standing
            continue
        elif left:
            standing = Standing(place=visit.place, free_at=visit.finish_at, water_litres=visit.water_left_litres)
            over = visit.finish_at <= moment
        else:
            ahead.append(visit)
            continue
        if over and not begun:
            start = standing
        else:
            begun.append(visit)
    if tracked:
        start = standing = _located(standing, track[-1], route, fleet)
    return Progress(start, begun, standing, ahead)


def _free_at(own: Pass, visit: Visit) -> datetime:
    """A person says when the work has ended, and a position when it began."""
    if own.done_at is None:
        return visit.finish_at
    return own.done_at + timedelta(minutes=own.work_minutes if own.evidence == "position" else 0)


def _can_turn(origin: Place, destination: Place) -> bool:
    return origin.coordinates is not None and destination.coordinates is not None


def _diverted(standing: Standing, visit: Visit, moment: datetime) -> Standing:
    """Part of the way along the leg; or at its end, if its places have no positions."""
    origin, end = standing.place.coordinates, visit.place.coordinates
    if moment >= visit.arrive_at or origin is None or end is None:
        return standing.model_copy(update={"place": visit.place, "free_at": visit.arrive_at})
    share = (moment - visit.leave_at) / (visit.arrive_at - visit.leave_at)
    east, north = (round(first + share * (last - first), 6) for first, last in zip(origin, end, strict=True))
    place = Place(name=ON_THE_ROAD, latitude=north, longitude=east)
    return standing.model_copy(update={"place": place, "free_at": moment})


def _arrival(visit: Visit, track: Sequence[TruckPosition], metres: float) -> datetime | None:
    since = visit.leave_at.timestamp()
    return next((utc(each.time) for each in track if each.time >= since and _is_at(each, visit.place, metres)), None)


def _located(standing: Standing, position: TruckPosition, route: Route, fleet: FleetSettings) -> Standing:
    """A truck that is seen at its depot is taken to be full."""
    if _is_at(position, route.depot, fleet.dwell_metres):
        return Standing(place=route.depot, free_at=standing.free_at, water_litres=fleet.trucks[route.truck].tank_litres)
    if _is_at(position, standing.place, fleet.dwell_metres):
        return standing
    place = Place(name=ON_THE_ROAD, latitude=position.latitude, longitude=position.longitude)
    return Standing(place=place, free_at=min(standing.free_at, utc(position.time)), water_litres=standing.water_litres)


def _is_at(position: TruckPosition, place: Place, metres: float) -> bool:
    return place.coordinates is not None and position.metres_to(*reversed(place.coordinates)) <= metres
