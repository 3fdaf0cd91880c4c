"""Plans every truck's route afresh, around the work that is begun or promised."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dustcast.core.clock import utc
from dustcast.planning.fleet.budget import Budget, Spent
from dustcast.planning.fleet.duties import Call, Duty, Refill, drive, duties_of, refills_of, routed_stops, shorten
from dustcast.planning.fleet.insertion import Inserter
from dustcast.planning.fleet.plan import Cause, Route, RoutePlan, Unrouted, Visit
from dustcast.planning.fleet.progress import Progress
from dustcast.planning.fleet.solver import improve, prizes_of
from dustcast.planning.fleet.stops import Stop
from dustcast.planning.fleet.travel import Roads, Travel
from dustcast.settings.fleet import FleetSettings

MOST_STOPS = 1_000


def make_plan(
    stops: Sequence[Stop],
    fleet: FleetSettings,
    now: float,
    progress: Mapping[str, Progress],
    *,
    timezone: str = "UTC",
    roads: Roads | None = None,
    spent: tuple[int, int] = (0, 0),
) -> RoutePlan:
    """Takes about `fleet.solve_seconds` at most. `progress` has the trucks that are in service."""
    deadline, until = time.monotonic() + fleet.solve_seconds, now + 3600 * fleet.horizon_hours
    roads, refills, budget = roads or Roads(), refills_of(fleet), Budget(fleet, timezone, now, Spent(*spent))
    homes = {name: refills[fleet.trucks[name].depot] for name in progress}
    duties = [
        duty
        for name, own in progress.items()
        for duty in duties_of(name, fleet.trucks[name], homes[name], own.standing, timezone, now, until)
    ]
    # Copies, since their windows are narrowed as the plan takes shape.
    stops = [replace(stop) for stop in stops]
    for stop in stops:
        budget.confine(stop)
    causes, candidates = _sift(stops, fleet, progress, duties, roads)
    calls: list[Call] = [*refills.values(), *candidates]
    travel = Travel([call.place for call in calls] + [duty.origin for duty in duties], fleet, roads)

    reachable = sorted((stop for stop in candidates if _in_reach(stop, duties, travel)), key=_rank)
    causes |= dict.fromkeys(candidates, "out_of_reach")
    causes |= dict.fromkeys(reachable, "over_budget")
    if reachable:
        affordable = budget.affordable(reachable)
        causes |= dict.fromkeys(affordable, "short_of_trucks")
        inserter = _solve(duties, affordable, progress, refills, travel, deadline)
        # What was set aside for passes that found no truck goes to the next best.
        others = [stop for stop in reachable if causes[stop] == "over_budget"]
        for stop in budget.affordable([*inserter.arrivals, *others]):
            inserter.insert(stop)
    return RoutePlan(
        planned_at=utc(now),
        timezone=timezone,
        routes=tuple(_route(name, homes[name], own, duties, travel) for name, own in progress.items()),
        unrouted=tuple(
            Unrouted(place=stop.place, job=stop.job, reason=causes[stop])
            for stop in sorted(causes.keys() - routed_stops(duties), key=_rank)
        ),
    )


def _rank(stop: Stop) -> tuple[bool, bool, float, int, str]:
    return not stop.promised, not stop.ordered, -stop.value, stop.due, stop.job.id


def _sift(
    stops: Sequence[Stop], fleet: FleetSettings, serving: Mapping[str, Progress], duties: Sequence[Duty], roads: Roads
) -> tuple[dict[Stop, Cause], list[Stop]]:
    """The stops that cannot be planned, with the cause, and the rest. Of too many, the soonest hours are planned."""
    listed = set(roads.matrix.names if roads.matrix else ())
    causes: dict[Stop, Cause] = {}
    candidates: list[Stop] = []
    for stop in sorted(stops, key=lambda stop: (not (stop.promised or stop.ordered), stop.due // 3600, _rank(stop))):
        if stop.place.coordinates is None and stop.place.name not in listed:
            causes[stop] = "no_position"
        elif len(candidates) >= MOST_STOPS:
            causes[stop] = "too_many_stops"
        elif any(duty.suits(stop) for duty in duties):
            candidates.append(stop)
        else:
            equipped = {
                name: truck
                for name, truck in fleet.trucks.items()
                if stop.truck in (None, name) and stop.job.equipment in truck.equipment
            }
            able = {name for name, truck in equipped.items() if truck.tank_litres >= stop.job.water_litres}
            if able:
                causes[stop] = "out_of_service" if able.isdisjoint(serving) else "off_shift"
            else:
                causes[stop] = "tank_too_small" if equipped else "no_equipment"
    return causes, candidates


def _in_reach(stop: Stop, duties: Sequence[Duty], travel: Travel) -> bool:
    """Whether a truck with nothing else to do could make the pass."""

    def alone(duty: Duty) -> bool:
        arrival = max(duty.start + travel.time(duty.origin, stop.place), stop.earliest)
        back = arrival + stop.work_seconds + travel.time(stop.place, duty.home.place)
        return arrival <= stop.latest and back <= duty.end

    return any(duty.suits(stop) and alone(duty) for duty in duties)


def _solve(
    duties: Sequence[Duty],
    stops: Sequence[Stop],
    progress: Mapping[str, Progress],
    refills: Mapping[str, Refill],
    travel: Travel,
    deadline: float,
) -> Inserter:
    """Gives the duties their calls. `stops` are by rank."""
    points, prizes = list(refills.values()), prizes_of(stops)

    def fill() -> Inserter:
        inserter = Inserter(duties, points, travel)
        for stop in stops:
            inserter.insert(stop)
        return inserter

    _keep_promises(stops, Inserter(duties, points, travel))
    promised, by_id = [list(duty.calls) for duty in duties], {stop.job.id: stop for stop in stops}
    for duty in duties:
        _resume(duty, progress[duty.name].ahead, by_id, refills, travel)
    inserter = fill()
    if len(inserter.arrivals) < len(stops) and any(own.ahead for own in progress.values()):
        # The old routes may be full of lesser work, so the most valuable gets the first choice in a second try.
        resumed, afresh = _swap(duties, promised), fill()
        if sum(prizes[stop] for stop in afresh.arrivals) > sum(prizes[stop] for stop in inserter.arrivals):
            inserter = afresh
        else:
            _swap(duties, resumed)
    inserter.hasten(stops)
    if len(stops) > 1 and time.monotonic() < deadline:
        # While there are trucks enough, no pass is made later to save driving.
        for stop in stops if len(inserter.arrivals) == len(stops) else ():
            stop.latest = min(stop.latest, max(stop.due, inserter.arrivals[stop]))
        improve(duties, prizes, points, travel, deadline)
        inserter = fill()
        inserter.hasten(stops)
    return inserter


def _swap(duties: Sequence[Duty], calls: Sequence[list[Call]]) -> list[list[Call]]:
    old = [duty.calls for duty in duties]
    for duty, own in zip(duties, calls, strict=True):
        duty.calls = own
    return old


def _keep_promises(stops: Sequence[Stop], inserter: Inserter) -> None:
    """Routes each promised stop, then each ordered one, for its time or as soon after as can be. It then stays."""
    owed = sorted((stop for stop in stops if stop.promised), key=lambda stop: stop.due)
    for stop in [*owed, *(stop for stop in stops if stop.ordered and not stop.promised)]:
        stop.earliest = min(max(stop.earliest, stop.due), stop.latest)
        if inserter.insert(stop):
            inserter.pin(stop)


def _resume(
    duty: Duty, visits: Sequence[Visit], waiting: dict[str, Stop], refills: Mapping[str, Refill], travel: Travel
) -> None:
    """Goes back to the duty's old calls, if they keep its promises and can still be driven. Takes from `waiting`."""
    calls: list[Call] = []
    promised = routed_stops([duty])
    for visit in visits:
        if not duty.start <= visit.arrive_at.timestamp() <= duty.end:
            continue
        if not visit.job:
            calls += [refills[visit.place.name]] if visit.kind == "refill" and visit.place.name in refills else []
        elif (stop := waiting.pop(visit.job.id, None)) and duty.suits(stop):
            calls += [stop] if stop in promised or not (stop.promised or stop.ordered) else []
    if calls and promised.issubset(calls):
        shorten(duty, calls, travel)


def _route(name: str, home: Refill, progress: Progress, duties: Sequence[Duty], travel: Travel) -> Route:
    own = [duty for duty in duties if duty.name == name]
    return Route(
        truck=name,
        depot=home.place,
        origin=progress.start.place if progress.begun else own[0].origin if own else progress.standing.place,
        visits=(*progress.begun, *(visit for duty in own for visit in drive(duty, travel))),
        start=progress.start,
        standing=progress.standing,
    )
