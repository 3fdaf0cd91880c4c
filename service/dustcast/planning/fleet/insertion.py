"""Fits stops into routes one at a time, most urgent first.

It gives PyVRP a feasible start however short the time is, and fills any room that the search has left.
"""

from collections.abc import Sequence

import numpy as np

from dustcast.planning.fleet.duties import Call, Duty, Refill, routed_stops
from dustcast.planning.fleet.stops import Stop
from dustcast.planning.fleet.travel import Travel
from dustcast_models.data.arrays import Ints

_NEVER = 1 << 40


def insert_stops(duties: Sequence[Duty], stops: Sequence[Stop], refills: Sequence[Refill], travel: Travel) -> None:
    """Each stop goes where it adds the least time, with a refill just before or after it if it needs one."""
    routed = routed_stops(duties)
    gaps = [_gaps(duty, travel) for duty in duties]
    points = np.array([travel.index[refill.place] for refill in refills])
    filling, seconds = np.array([refill.work_seconds for refill in refills]), travel.seconds
    for stop in stops:
        owners = [] if stop in routed else [number for number, duty in enumerate(duties) if duty.suits(stop)]
        if not owners:
            continue
        position, before, after, free, due, aboard, ahead, tank = np.concatenate([gaps[at] for at in owners], axis=1)
        here, litres = travel.index[stop.place], stop.job.water_litres
        there, onward = seconds[before, here], seconds[here, after]
        via_there = seconds[before[:, None], points] + filling + seconds[points, here]
        via_onward = seconds[here, points] + filling + seconds[points[:, None], after].T
        first, last = via_there.argmin(axis=1), via_onward.argmin(axis=1)
        rows = np.arange(len(before))
        # The three ways: no refill, one before the stop, one after it.
        going = np.stack([there, via_there[rows, first], there])
        leaving = np.stack([onward, onward, via_onward[rows, last]])
        arrival = np.maximum(free + going, stop.earliest)
        on_time = arrival + stop.work_seconds + leaving <= due
        water = np.stack([aboard >= litres + ahead, tank >= litres + ahead, aboard >= litres])
        added = np.where(water & on_time & (arrival <= stop.latest), going + leaving - seconds[before, after], _NEVER)
        way, gap = np.unravel_index(added.argmin(), added.shape)
        if added[way, gap] == _NEVER:
            continue
        owner = owners[np.count_nonzero(position[: gap + 1] == 0) - 1]
        ways: list[list[Call]] = [[stop], [refills[first[gap]], stop], [stop, refills[last[gap]]]]
        duties[owner].calls[position[gap] : position[gap]] = ways[way]
        gaps[owner] = _gaps(duties[owner], travel)


def _gaps(duty: Duty, travel: Travel) -> Ints:
    """A column for each gap between calls.

    The rows: its position; the places before and after; when the truck is free; when it must reach the next place;
    the water aboard; the water needed until the next refill; the tank.
    """
    places = [travel.index[place] for place in (duty.origin, *(call.place for call in duty.calls), duty.home.place)]
    legs, tank = travel.seconds[places[:-1], places[1:]].tolist(), duty.truck.tank_litres
    free, aboard = [duty.start], [duty.water_litres]
    for call, leg in zip(duty.calls, legs, strict=False):
        stop = call if isinstance(call, Stop) else None
        free.append(max(free[-1] + leg, stop.earliest if stop else 0) + call.work_seconds)
        aboard.append(aboard[-1] - stop.job.water_litres if stop else tank)
    due, ahead = [duty.end], [0]
    for call, leg in zip(reversed(duty.calls), reversed(legs), strict=False):
        stop = call if isinstance(call, Stop) else None
        due.append(min(due[-1] - leg - call.work_seconds, stop.latest if stop else _NEVER))
        ahead.append(ahead[-1] + stop.job.water_litres if stop else 0)
    rows = [range(len(legs)), places[:-1], places[1:], free, due[::-1], aboard, ahead[::-1], [tank] * len(legs)]
    return np.array(rows, dtype=np.int64)
