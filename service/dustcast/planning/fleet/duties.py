"""The stretches of time in which a truck can work, and the timing of a sequence of calls within one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from dustcast.core.clock import utc
from dustcast.planning.fleet.plan import Place, Standing, Visit
from dustcast.planning.fleet.stops import Stop
from dustcast.planning.fleet.travel import Travel
from dustcast.settings.dispatch import parse_hours
from dustcast.settings.fleet import FleetSettings, Truck
from dustcast_models.data.grid import DAY


@dataclass(frozen=True)
class Refill:
    place: Place
    work_seconds: int


Call = Stop | Refill


@dataclass(eq=False)
class Duty:
    """What is left of one truck's shift. It ends at `home`."""

    name: str
    truck: Truck
    home: Refill
    origin: Place
    water_litres: int
    start: int
    end: int
    calls: list[Call] = field(default_factory=list)

    def suits(self, stop: Stop) -> bool:
        return (
            stop.truck in (None, self.name)
            and stop.job.equipment in self.truck.equipment
            and stop.job.water_litres <= self.truck.tank_litres
            and self.start <= stop.latest
            and stop.earliest < self.end
        )


def refills_of(fleet: FleetSettings) -> dict[str, Refill]:
    return {
        name: Refill(Place(name=name, latitude=point.latitude, longitude=point.longitude), 60 * point.refill_minutes)
        for name, point in (fleet.depots | fleet.refills).items()
    }


def duties_of(
    name: str, truck: Truck, home: Refill, standing: Standing, timezone: str, now: float, until: float
) -> list[Duty]:
    """The shift that is under way goes on from the truck's standing; a later one begins at the depot, full."""
    free_at = math.ceil(max(now, standing.free_at.timestamp()))
    duties = []
    for start, end in _shifts(truck, ZoneInfo(timezone), now):
        if start < until and end > free_at:
            place, water = (standing.place, standing.water_litres) if start <= now else (home.place, truck.tank_litres)
            duties.append(Duty(name, truck, home, place, min(water, truck.tank_litres), max(start, free_at), end))
    return duties


def _shifts(truck: Truck, zone: ZoneInfo, now: float) -> list[tuple[int, int]]:
    """From yesterday to the day after tomorrow. Shifts that touch or overlap are one."""
    midnight = datetime.combine(datetime.fromtimestamp(now, zone), time())
    spans = sorted(
        tuple(
            int((midnight + timedelta(seconds=day * DAY + offset)).replace(tzinfo=zone).timestamp())
            for offset in (start, start + length)
        )
        for start, length in map(parse_hours, truck.shifts)
        for day in range(-1, 3)
    )
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def soonest_arrivals(duty: Duty, calls: Sequence[Call], travel: Travel) -> list[int] | None:
    """At each call and then at home; None if a window, the tank or the shift forbids it."""
    arrivals = []
    place, clock, water = duty.origin, duty.start, duty.water_litres
    for call in (*calls, duty.home):
        arrival = clock + travel.time(place, call.place)
        if isinstance(call, Stop):
            arrival, water = max(arrival, call.earliest), water - call.job.water_litres
            if arrival > call.latest or water < 0:
                return None
        else:
            water = duty.truck.tank_litres
        arrivals.append(arrival)
        place, clock = call.place, arrival + call.work_seconds
    # A truck that cannot be home by the end of its shift takes no more work, but must still get there.
    return arrivals if not calls or arrivals[-1] <= duty.end else None


def deadlines(duty: Duty, soonest: Sequence[int], travel: Travel) -> tuple[list[int], list[int]]:
    """By when the truck must reach each call and then home: to keep every window, and to make no pass later."""
    possible, punctual, onward = [duty.end], [duty.end], duty.home.place
    for call, arrival in zip(reversed(duty.calls), reversed(soonest[:-1]), strict=True):
        taken = call.work_seconds + travel.time(call.place, onward)
        latest, due = (call.latest, max(call.due, arrival)) if isinstance(call, Stop) else (duty.end, duty.end)
        possible.append(min(possible[-1] - taken, latest))
        punctual.append(min(punctual[-1] - taken, latest, due))
        onward = call.place
    return possible[::-1], punctual[::-1]


def drive(duty: Duty, travel: Travel) -> list[Visit]:
    """Each pass when it is due, or early enough to keep the next from being late; then the way home.

    A truck waits where it is, and sets off just in time.
    """
    soonest = soonest_arrivals(duty, duty.calls, travel)
    if not soonest or (not duty.calls and duty.origin == duty.home.place):
        return []
    visits = []
    place, clock, water = duty.origin, duty.start, duty.water_litres
    _, punctual = deadlines(duty, soonest, travel)
    for number, call in enumerate([*duty.calls, duty.home]):
        seconds, stop = travel.time(place, call.place), call if isinstance(call, Stop) else None
        arrival = max(clock + seconds, punctual[number] if stop else 0)
        clock = arrival + call.work_seconds
        water = water - stop.job.water_litres if stop else duty.truck.tank_litres
        visits.append(
            Visit(
                kind="pass" if stop else "refill" if number < len(duty.calls) else "return",
                place=call.place,
                leave_at=utc(arrival - seconds),
                arrive_at=utc(arrival),
                finish_at=utc(clock),
                drive_minutes=round(seconds / 60, 1),
                drive_km=round(travel.distance(place, call.place), 2),
                water_left_litres=water,
                job=stop.job if stop else None,
            )
        )
        place = call.place
    return visits


def routed_stops(duties: Sequence[Duty]) -> set[Stop]:
    return {call for duty in duties for call in duty.calls if isinstance(call, Stop)}


def shorten(duty: Duty, calls: list[Call], travel: Travel) -> bool:
    """Gives the duty these calls, less needless refills, if they can be driven."""
    for option in (_without_idle_refills(duty, calls), calls):
        if soonest_arrivals(duty, option, travel) is not None:
            duty.calls = option
            return True
    return False


def _without_idle_refills(duty: Duty, calls: Sequence[Call]) -> list[Call]:
    """Leaves out each refill that the water on board makes needless."""
    needs = [0]
    for call in calls:
        if isinstance(call, Stop):
            needs[-1] += call.job.water_litres
        else:
            needs.append(0)
    kept: list[Call] = []
    water, trips = duty.water_litres - needs[0], iter(needs[1:])
    for call in calls:
        if isinstance(call, Stop):
            kept.append(call)
            continue
        need = next(trips)
        if need > water:
            kept.append(call)
            water = duty.truck.tank_litres
        water -= need
    return kept
