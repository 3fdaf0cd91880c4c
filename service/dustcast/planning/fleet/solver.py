"""The routing problem in PyVRP's terms. Driving time is the cost, and each stop has a prize for its value."""

import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pyvrp
from pyvrp.exceptions import PenaltyBoundWarning
from pyvrp.search import NeighbourhoodParams, PerturbationParams
from pyvrp.stop import MaxRuntime, MultipleCriteria, NoImprovement

from dustcast.planning.fleet.duties import Call, Duty, Refill, routed_stops
from dustcast.planning.fleet.stops import Stop
from dustcast.planning.fleet.travel import Travel

# More than the seconds of any detour, so that no stop is dropped to save driving.
_LEAST_PRIZE = 20_000
# What the most valuable pass earns beyond that.
_VALUE_PRIZE = 2_000_000
# More than the stops that one stop could displace.
_RANK_FACTOR = 40
_RIGHT_OF_WAY = 10_000
# PyVRP's defaults suit a search of minutes. In a second, many small steps that seldom go uphill get further.
_SHORT_SEARCH: dict[str, Any] = {
    "neighbourhood": NeighbourhoodParams(num_neighbours=20),
    "perturbation": PerturbationParams(max_perturbations=10),
    "ils": pyvrp.IteratedLocalSearchParams(history_length=20, exhaustive_on_best=False),
}


def prizes_of(stops: Sequence[Stop]) -> dict[Stop, int]:
    """Promised work outweighs all else, and then work that was ordered by hand. The rest earns by its value."""
    most = max((stop.value for stop in stops if not stop.promised and not stop.ordered), default=0) or 1
    return {
        stop: _VALUE_PRIZE * _RANK_FACTOR ** (1 + stop.promised)
        if stop.promised or stop.ordered
        else _LEAST_PRIZE + int(_VALUE_PRIZE * stop.value / most)
        for stop in stops
    }


def improve(
    duties: Sequence[Duty], prizes: Mapping[Stop, int], refills: Sequence[Refill], travel: Travel, deadline: float
) -> None:
    """Replaces each duty's calls, which must be feasible, with the best found by `deadline` on the monotonic clock."""
    stops, data = list(prizes), _problem(duties, prizes, refills, travel)
    activities: dict[Call, pyvrp.Activity] = {}
    activities |= {stop: pyvrp.Activity(pyvrp.ActivityType.CLIENT, number) for number, stop in enumerate(stops)}
    activities |= {refill: pyvrp.Activity(pyvrp.ActivityType.DEPOT, number) for number, refill in enumerate(refills)}
    routes = [
        pyvrp.Route(data, [activities[call] for call in duty.calls], number)
        for number, duty in enumerate(duties)
        if any(isinstance(call, Stop) for call in duty.calls)
    ]
    patience = NoImprovement(100 + 20 * len(stops))
    penalties = pyvrp.PenaltyParams(solutions_between_updates=50, max_penalty=2.0 * max(prizes.values()))
    with warnings.catch_warnings(action="ignore", category=PenaltyBoundWarning):
        best = pyvrp.solve(
            data,
            MultipleCriteria([MaxRuntime(max(deadline - time.monotonic(), 0)), patience]),
            collect_stats=False,
            params=pyvrp.SolveParams(penalty=penalties, **_SHORT_SEARCH),
            initial_solution=pyvrp.Solution(data, routes),
        ).best
    found = {route.vehicle_type(): list(route)[1:-1] for route in best.routes()}
    kept = {stops[step.idx] for steps in found.values() for step in steps if step.is_client()}
    if not best.is_feasible() or any(stop.promised for stop in routed_stops(duties) - kept):
        return
    for number, duty in enumerate(duties):
        duty.calls = [stops[step.idx] if step.is_client() else refills[step.idx] for step in found.get(number, [])]


def _problem(
    duties: Sequence[Duty], prizes: Mapping[Stop, int], refills: Sequence[Refill], travel: Travel
) -> pyvrp.ProblemData:
    stops, zero = list(prizes), min(duty.start for duty in duties)
    # PyVRP charges a depot's service time at the start of a route too, so routes start and end at depots of their own.
    ends = list(dict.fromkeys(place for duty in duties for place in (duty.origin, duty.home.place)))
    depots = [pyvrp.Depot(travel.index[refill.place], service_duration=refill.work_seconds) for refill in refills]
    depots += [pyvrp.Depot(travel.index[place]) for place in ends]
    # A stop that only some trucks may take asks for a kind of load that only those carry.
    needs = list(dict.fromkeys((stop.job.equipment, stop.truck) for stop in stops))
    needs = [need for need in needs if not all(_meets(duty, *need) for duty in duties)]
    clients = [
        pyvrp.Client(
            travel.index[stop.place],
            [stop.job.water_litres, *(_RIGHT_OF_WAY * (need == (stop.job.equipment, stop.truck)) for need in needs)],
            service_duration=stop.work_seconds,
            tw_early=max(stop.earliest - zero, 0),
            tw_late=stop.latest - zero,
            prize=prizes[stop],
            required=False,
        )
        for stop in stops
    ]
    vehicles = [
        pyvrp.VehicleType(
            capacity=[duty.truck.tank_litres, *(_RIGHT_OF_WAY * len(stops) * _meets(duty, *need) for need in needs)],
            # Water already used takes up room until the first refill.
            initial_load=[duty.truck.tank_litres - duty.water_litres, *(0 for _ in needs)],
            start_depot=len(refills) + ends.index(duty.origin),
            end_depot=len(refills) + ends.index(duty.home.place),
            tw_early=duty.start - zero,
            tw_late=duty.end - zero,
            reload_depots=list(range(len(refills))),
        )
        for duty in duties
    ]
    locations = [pyvrp.Location(*(place.coordinates or (0, 0))) for place in travel.index]
    seconds: list[Any] = [travel.seconds]
    return pyvrp.ProblemData(locations, clients, depots, vehicles, seconds, seconds)


def _meets(duty: Duty, equipment: str, truck: str | None) -> bool:
    return equipment in duty.truck.equipment and truck in (None, duty.name)
