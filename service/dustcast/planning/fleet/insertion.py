"""Fits stops into routes one at a time.

It gives PyVRP a feasible start however short the time is, and fills any room that the search has left. PyVRP knows
only hard windows, so it is here too that a stop is moved to a truck that can be there sooner.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dustcast.planning.fleet.duties import Call, Duty, Refill, deadlines, shorten, soonest_arrivals
from dustcast.planning.fleet.stops import Stop
from dustcast.planning.fleet.travel import Travel
from dustcast_models.data.arrays import Ints

# What an opening costs, each outweighing all that follows: it cannot be driven; it makes another stop late; each
# second that this stop is late. The last is the driving that it adds, in seconds.
_NEVER, _DELAYING, _LATE_SECOND = 1 << 60, 1 << 50, 1 << 20
_MOST_SWEEPS = 4


class _Opening(NamedTuple):
    duty: Duty
    position: int
    calls: list[Call]
    arrival: int
    delays_others: bool


class Inserter:
    """It changes the duties' calls, and nothing else may do so while it is in use."""

    def __init__(self, duties: Sequence[Duty], refills: Sequence[Refill], travel: Travel) -> None:
        self._duties, self._refills, self._travel = duties, refills, travel
        self._points = np.array([travel.index[refill.place] for refill in refills])
        self._filling = np.array([refill.work_seconds for refill in refills])
        self._gaps: dict[Duty, Ints] = {}
        self._all_gaps: Ints | None = None
        self.arrivals: dict[Stop, int] = {}  # the soonest at which each routed stop can begin
        for duty in duties:
            self._survey(duty)

    def insert(self, stop: Stop) -> bool:
        """Returns whether the stop is in a route. It gets a refill just before or after it if it needs one."""
        if stop not in self.arrivals and (opening := self._best_opening(stop)):
            self._take(opening)
        return stop in self.arrivals

    def pin(self, stop: Stop) -> None:
        """Closes a routed stop's window on its arrival, so that nothing inserted later delays it."""
        stop.latest = self.arrivals[stop]
        self._survey(next(duty for duty in self._duties if stop in duty.calls))

    def hasten(self, stops: Sequence[Stop]) -> None:
        """Moves each late stop to where it is least late, if that makes no other stop late."""
        for _ in range(_MOST_SWEEPS):
            late = [stop for stop in stops if self.arrivals.get(stop, 0) > max(stop.due, stop.earliest)]
            if not sum(map(self._move_sooner, late)):
                return

    def _move_sooner(self, stop: Stop) -> bool:
        arrival = self.arrivals[stop]

        def sooner() -> _Opening | None:
            opening = self._best_opening(stop)
            return opening if opening and not opening.delays_others and opening.arrival < arrival else None

        if not sooner():
            return False
        owner = next(duty for duty in self._duties if stop in duty.calls)
        calls = owner.calls
        if shorten(owner, [call for call in calls if call is not stop], self._travel):
            self._survey(owner)
            if opening := sooner():
                self._take(opening)
                return True
        owner.calls = calls
        self._survey(owner)
        return False

    def _take(self, opening: _Opening) -> None:
        opening.duty.calls[opening.position : opening.position] = opening.calls
        self._survey(opening.duty)

    def _best_opening(self, stop: Stop) -> _Opening | None:
        free, deadline, punctual, owner, position, before, after, aboard, ahead, tank = self._gaps_with_room(stop)
        if not len(free):
            return None
        seconds, points = self._travel.seconds, self._points
        here, litres = self._travel.index[stop.place], stop.job.water_litres
        there, onward = seconds[before, here], seconds[here, after]
        via_there = seconds[before[:, None], points] + (self._filling + seconds[points, here])
        via_onward = (seconds[here, points] + self._filling) + seconds[points, after[:, None]]
        # The three ways: no refill, one before the stop, one after it.
        going = np.array([there, via_there.min(axis=1), there])
        leaving = np.array([onward, onward, via_onward.min(axis=1)])
        water = np.array([aboard - ahead, tank - ahead, aboard]) >= litres
        arrival = np.maximum(free + going, stop.earliest)
        next_arrival = arrival + stop.work_seconds + leaving
        cost = going + leaving - seconds[before, after]
        cost += _LATE_SECOND * np.maximum(arrival - stop.due, 0) + _DELAYING * (next_arrival > punctual)
        cost[~water | (arrival > stop.latest) | (next_arrival > deadline)] = _NEVER
        way, gap = best = divmod(int(cost.argmin()), len(free))
        if cost[best] == _NEVER:
            return None
        first, last = (self._refills[via[gap].argmin()] for via in (via_there, via_onward))
        ways: list[list[Call]] = [[stop], [first, stop], [stop, last]]
        delays = next_arrival[best] > punctual[gap]
        return _Opening(self._duties[owner[gap]], int(position[gap]), ways[way], int(arrival[best]), bool(delays))

    def _gaps_with_room(self, stop: Stop) -> Ints:
        """The gaps of suitable duties with time for the stop, driving aside. A busy fleet has few."""
        if self._all_gaps is None:
            self._all_gaps = np.concatenate([self._gaps[duty] for duty in self._duties], axis=1)
        free, deadline, _, owner = self._all_gaps[:4]
        roomy = np.flatnonzero(
            (free <= stop.latest) & (np.maximum(free, stop.earliest) + stop.work_seconds <= deadline)
        )
        suited = np.zeros(len(self._duties), dtype=bool)
        for number in set(owner[roomy].tolist()):
            suited[number] = self._duties[number].suits(stop)
        return self._all_gaps[:, roomy[suited[owner[roomy]]]]

    def _survey(self, duty: Duty) -> None:
        """Notes a column for each gap between the duty's calls.

        The rows: when the truck is free; by when it must reach the next place, and by when to make nothing late; the
        duty and the position; the places before and after; the water aboard, and that needed until the next refill;
        the tank.
        """
        calls, tank, travel = duty.calls, duty.truck.tank_litres, self._travel
        arrivals = soonest_arrivals(duty, calls, travel)
        assert arrivals is not None, "a duty's calls can always be driven"
        self.arrivals |= {call: time for call, time in zip(calls, arrivals, strict=False) if isinstance(call, Stop)}
        places = [travel.index[call.place] for call in (*calls, duty.home)]
        aboard, ahead = [duty.water_litres], [0]
        for call, mirrored in zip(calls, reversed(calls), strict=True):
            aboard.append(aboard[-1] - call.job.water_litres if isinstance(call, Stop) else tank)
            ahead.append(ahead[-1] + mirrored.job.water_litres if isinstance(mirrored, Stop) else 0)
        rows = [
            [duty.start, *(time + call.work_seconds for call, time in zip(calls, arrivals, strict=False))],
            *deadlines(duty, arrivals, travel),
            [self._duties.index(duty)] * len(places),
            range(len(places)),
            [travel.index[duty.origin], *places[:-1]],
            places,
            aboard,
            ahead[::-1],
            [tank] * len(places),
        ]
        self._gaps[duty], self._all_gaps = np.array(rows, dtype=np.int64), None
