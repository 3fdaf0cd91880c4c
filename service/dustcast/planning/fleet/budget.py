"""The fleet's daily budget of trips and of water."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from dustcast.planning.fleet.stops import Stop
from dustcast.settings.fleet import FleetSettings
from dustcast_models.data.grid import Grid


class Spent(NamedTuple):
    """By the passes of the local day so far, with those that are under way."""

    trips: int = 0
    litres: int = 0


class Budget:
    """A pass is charged to the local day on which it is due."""

    def __init__(self, fleet: FleetSettings, timezone: str, now: float, spent: Spent) -> None:
        self._trips = math.inf if fleet.daily_trips is None else fleet.daily_trips
        self._litres = math.inf if fleet.daily_litres is None else fleet.daily_litres
        self._days = Grid(1440, timezone)
        self._spent = {int(self._days.index(now)): spent}
        self._now = now

    def affordable(self, stops: Iterable[Stop]) -> list[Stop]:
        """Those that fit, taken in order. A promise is kept even if the budget has since been cut."""
        if self._trips == self._litres == math.inf:
            return list(stops)
        spent, kept = dict(self._spent), []
        for stop in stops:
            day = self._day(stop)
            trips, litres = spent.get(day, Spent())
            if stop.promised or (trips < self._trips and litres + stop.job.water_litres <= self._litres):
                spent[day] = Spent(trips + 1, litres + stop.job.water_litres)
                kept.append(stop)
        return kept

    def confine(self, stop: Stop) -> None:
        """Keeps a pass within the day that pays for it."""
        if not stop.promised and min(self._trips, self._litres) < math.inf:
            day = self._day(stop)
            stop.earliest = max(stop.earliest, int(self._days.start(day)))
            stop.latest = min(stop.latest, int(self._days.end(day)) - 1)

    def _day(self, stop: Stop) -> int:
        return int(self._days.index(max(stop.due, self._now)))
