"""What carries over from the last plan. Trucks report no position, so they are taken to follow their routes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from dustcast.core.clock import utc
from dustcast.planning.fleet.plan import PassKey, Route, Standing, Visit
from dustcast.planning.fleet.stops import Stop

# Until then, the first leg of a route that nobody has accepted may still be changed.
_GRACE_SECONDS = 300


@dataclass(frozen=True)
class Progress:
    """`begun` are the visits that can no longer be changed and still matter; `ahead` are the ones that can."""

    start: Standing
    begun: list[Visit]
    standing: Standing
    ahead: list[Visit]


def progress_of(route: Route, stops: Mapping[PassKey, Stop], completed: Collection[str], now: float) -> Progress:
    """`completed` are the alerts of which a pass was reported done since the route was planned."""
    origin, standing, moment = route.origin, route.standing, utc(now)
    begun: list[Visit] = []
    ahead: list[Visit] = []
    reported = set(completed)
    accepted = any(stops[visit.job.key].job.accepted for visit in route.visits if visit.job and visit.job.key in stops)
    cutoff = utc(now if accepted else now - _GRACE_SECONDS)
    for visit in route.visits:
        stop = stops.get(visit.job.key) if visit.job else None
        wanted = stop is not None and stop.truck in (None, route.truck)
        done = visit.job is not None and stop is None and visit.job.alert in reported
        # The standing already allows for the visits that had begun when the route was planned.
        fresh, under_way = visit.finish_at > route.standing.free_at, visit.finish_at == route.standing.free_at
        if fresh and not done and (ahead or visit.leave_at >= cutoff):
            ahead += [visit] if wanted or not visit.job else []
            continue
        if fresh:
            water = standing.water_litres - visit.job.water_litres if visit.job else visit.water_left_litres
            standing = Standing(place=visit.place, free_at=visit.finish_at, water_litres=max(water, 0))
        place = visit.place
        if visit.job and done:
            reported.remove(visit.job.alert)
            if fresh or under_way:
                standing = standing.model_copy(update={"free_at": moment})
        elif visit.job and not wanted and visit.arrive_at > moment and (fresh or under_way):
            # Recalled on the road. Its place is known again at whichever end of the leg it would reach first; going
            # on is what keeps the later promises.
            back_at, free_at = moment + (moment - visit.leave_at), visit.arrive_at
            if back_at < free_at and not accepted:
                place, free_at = begun[-1].place if begun else origin, back_at
            standing = Standing(
                place=place, free_at=free_at, water_litres=standing.water_litres + visit.job.water_litres
            )
        if wanted or (not visit.job and visit.finish_at > moment):
            begun.append(visit.model_copy(update={"job": stop.job if stop else None}))
        elif not begun:
            origin = place
    return Progress(standing.model_copy(update={"place": origin}), begun, standing, ahead)


def hold_to_truck(truck: str, visits: Sequence[Visit], stops: Mapping[PassKey, Stop]) -> None:
    for visit in visits:
        if visit.job and (stop := stops.get(visit.job.key)) and stop.job.accepted:
            stop.truck, stop.promised, stop.earliest = truck, True, int(visit.arrive_at.timestamp())
