"""The fleet's daily budget of trips and of water."""

import math
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dustcast.planning.fleet.stops import Stop
from dustcast.settings.fleet import FleetSettings


class Spent(NamedTuple):
    """By the passes of the local day so far, with those that are under way."""

    trips: int = 0
    litres: int = 0


class Budget:
    """A pass is charged to the local day on which it is due."""

    def __init__(self, fleet: FleetSettings, timezone: str, now: float, spent: Spent) -> None:
        self._trips = math.inf if fleet.daily_trips is None else fleet.daily_trips
        self._litres = math.inf if fleet.daily_litres is None else fleet.daily_litres
        self._zone, self._now, self._spent = ZoneInfo(timezone), now, spent

    def affordable(self, stops: Iterable[Stop]) -> list[Stop]:
        """Those that fit, taken in order. A promise is kept even if the budget has since been cut."""
        if self._trips == self._litres == math.inf:
            return list(stops)
        spent, kept = {self._midnight(self._now): self._spent}, []
        for stop in stops:
            day = self._midnight(stop.due)
            trips, litres = spent.get(day, Spent())
            if stop.promised or (trips < self._trips and litres + stop.job.water_litres <= self._litres):
                spent[day] = Spent(trips + 1, litres + stop.job.water_litres)
                kept.append(stop)
        return kept

    def confine(self, stop: Stop) -> None:
        """Keeps a pass within the day that pays for it."""
        if not stop.promised and min(self._trips, self._litres) < math.inf:
            day = self._midnight(stop.due)
            stop.earliest = max(stop.earliest, int(day.timestamp()))
            stop.latest = min(stop.latest, int((day + timedelta(days=1)).timestamp()) - 1)

    def _midnight(self, time: float) -> datetime:
        """The start of its day, or of today if it is past."""
        return datetime.fromtimestamp(max(time, self._now), self._zone).replace(
            hour=0, minute=0, second=0, microsecond=0, fold=0
        )
