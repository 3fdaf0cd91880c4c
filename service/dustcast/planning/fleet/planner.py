"""Plans every truck's route afresh, around the work that is begun or accepted."""

import time
from collections.abc import Collection, Sequence
from datetime import datetime

from dustcast.core.clock import utc
from dustcast.planning.alert import URGENCIES
from dustcast.planning.fleet.duties import Duty, Refill, drive, duties_of, refills_of, routed_stops, shorten
from dustcast.planning.fleet.insertion import insert_stops
from dustcast.planning.fleet.plan import Cause, Route, RoutePlan, Standing, Unrouted, Visit
from dustcast.planning.fleet.progress import Progress, hold_to_truck, progress_of, resume
from dustcast.planning.fleet.solver import improve, level, prize
from dustcast.planning.fleet.stops import Stop
from dustcast.planning.fleet.travel import Matrix, Travel
from dustcast.settings.fleet import FleetSettings

MOST_STOPS = 1_000


def make_plan(
    stops: Sequence[Stop],
    fleet: FleetSettings,
    now: float,
    *,
    timezone: str = "UTC",
    matrix: Matrix | None = None,
    previous: RoutePlan | None = None,
    completed: Collection[str] = (),
) -> RoutePlan:
    """Takes about `fleet.solve_seconds` at most. `completed` are alerts with a pass reported done since `previous`."""
    deadline = time.monotonic() + fleet.solve_seconds
    refills, waiting = refills_of(fleet), {stop.job.key: stop for stop in stops}
    progress, duties = {}, {}
    for name, truck in fleet.trucks.items():
        home = refills[truck.depot]
        old = previous.route(name) if previous else None
        if old is None or old.depot != home.place:
            at_home = Standing(place=home.place, free_at=utc(0), water_litres=truck.tank_litres)
            old = Route(truck=name, depot=home.place, origin=home.place, standing=at_home)
        progress[name] = progress_of(old, waiting, completed, now)
        until = now + 3600 * fleet.horizon_hours
        duties[name] = duties_of(name, truck, home, progress[name].standing, timezone, now, until)
        for visit in progress[name].begun:
            if visit.job:
                del waiting[visit.job.key]
        hold_to_truck(name, progress[name].ahead, waiting)

    every_duty = [duty for own in duties.values() for duty in own]
    causes, candidates = _sift(list(waiting.values()), fleet, every_duty, matrix)
    places = [refill.place for refill in refills.values()] + [stop.place for stop in candidates]
    places += [duty.origin for duty in every_duty]
    travel = Travel(places, fleet, matrix)
    by_key = {stop.job.key: stop for stop in candidates}
    for duty in every_duty:
        resume(duty, progress[duty.name].ahead, by_key, refills, travel)
    if candidates:
        problem = every_duty, candidates, list(refills.values()), travel
        _fill(*problem)
        improve(*problem, deadline)
        _fill(*problem)

    routed = routed_stops(every_duty)
    for stop in candidates:
        if stop not in routed:
            causes[stop] = "short_of_trucks" if _in_reach(stop, every_duty, travel) else "out_of_reach"
    return RoutePlan(
        planned_at=utc(now),
        timezone=timezone,
        routes=tuple(
            _route(name, refills[truck.depot], progress[name], duties[name], travel)
            for name, truck in fleet.trucks.items()
        ),
        unrouted=tuple(
            Unrouted(place=stop.place, job=stop.job, reason=causes[stop]) for stop in sorted(causes, key=_rank)
        ),
    )


def _rank(stop: Stop) -> tuple[int, datetime, str]:
    return -prize(stop), stop.job.due_at, stop.job.alert


def _sift(
    stops: Sequence[Stop], fleet: FleetSettings, duties: Sequence[Duty], matrix: Matrix | None
) -> tuple[dict[Stop, Cause], list[Stop]]:
    """The stops that cannot be planned, with the cause, and the rest by rank."""
    listed = set(matrix.names if matrix else ())
    causes: dict[Stop, Cause] = {}
    candidates: list[Stop] = []
    for stop in sorted(stops, key=_rank):
        if stop.place.coordinates is None and stop.place.name not in listed:
            causes[stop] = "no_position"
        elif len(candidates) >= MOST_STOPS:
            causes[stop] = "too_many_stops"
        elif any(duty.suits(stop) for duty in duties):
            candidates.append(stop)
        else:
            trucks = [fleet.trucks[stop.truck]] if stop.truck else fleet.trucks.values()
            tank = max((truck.tank_litres for truck in trucks if stop.job.equipment in truck.equipment), default=0)
            causes[stop] = (
                "off_shift" if tank >= stop.job.water_litres else "tank_too_small" if tank else "no_equipment"
            )
    return causes, candidates


def _fill(duties: Sequence[Duty], stops: Sequence[Stop], refills: list[Refill], travel: Travel) -> None:
    """Fits in what can be fitted. Where a stop is left out while less urgent ones are in, tries it the other way."""

    def refit(lowest: int) -> int:
        for duty in duties:
            shorten(duty, [call for call in duty.calls if isinstance(call, Refill) or level(call) >= lowest], travel)
        insert_stops(duties, stops, refills, travel)
        return sum(map(prize, routed_stops(duties)))

    worth = refit(0)
    for lowest in range(len(URGENCIES), 0, -1):
        routed, kept = routed_stops(duties), [list(duty.calls) for duty in duties]
        displaced = any(level(stop) == lowest and stop not in routed for stop in stops)
        if not displaced or all(level(stop) >= lowest for stop in routed):
            continue
        if (better := refit(lowest)) > worth:
            worth = better
        else:
            for duty, calls in zip(duties, kept, strict=True):
                duty.calls = calls


def _in_reach(stop: Stop, duties: Sequence[Duty], travel: Travel) -> bool:
    """Whether a truck with nothing else to do could make the pass."""

    def alone(duty: Duty) -> bool:
        arrival = max(duty.start + travel.leg(duty.origin, stop.place)[0], stop.earliest)
        back = arrival + stop.work_seconds + travel.leg(stop.place, duty.home.place)[0]
        return arrival <= stop.latest and back <= duty.end

    return any(duty.suits(stop) and alone(duty) for duty in duties)


def _route(name: str, home: Refill, progress: Progress, duties: Sequence[Duty], travel: Travel) -> Route:
    visits: list[Visit] = [*progress.begun]
    for duty in duties:
        visits += drive(duty, duty.calls, travel) or []
    origin = progress.origin if progress.begun else duties[0].origin if duties else progress.standing.place
    return Route(truck=name, depot=home.place, origin=origin, visits=tuple(visits), standing=progress.standing)
