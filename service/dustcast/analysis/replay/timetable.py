"""The baseline: trucks that go at fixed hours, whatever the air is like, unless the weather stops them."""

import math
import re
from collections.abc import Sequence

import numpy as np

from dustcast.analysis.replay.episodes import USEFUL_HOURS, Episodes
from dustcast.analysis.replay.record import Record, SiteHistory
from dustcast.core.clock import CYCLE_SECONDS
from dustcast.planning.holds import ProposedPass, weather_holds
from dustcast.planning.schedule import Timetable
from dustcast_models.data.grid import DAY
from dustcast_models.errors import DustcastError

# In the order in which a schedule would take them up: far enough apart to be of use, and by day first.
_EVERY_HOUR = tuple(hour + shift for shift in range(3) for hour in (9, 15, 12, 6, 18, 21, 3, 0))


def parse_schedule(text: str) -> list[int]:
    """`09:00,15:00` as seconds of the day."""
    times = [re.fullmatch(r"\s*([01]?\d|2[0-3]):(00|15|30|45)\s*", part) for part in text.split(",")]
    if not all(times):
        raise DustcastError(f"--schedule {text!r} must list local times on the quarter-hour, as in 09:00,15:30")
    return [int(time[1]) * 3600 + int(time[2]) * 60 for time in times if time]


class Schedules:
    """The hours of a site's replay, each with the holds that would have stopped a truck then."""

    def __init__(self, history: SiteHistory) -> None:
        self._history, self._signals = history, history.signals(history.rules, None)
        self._cycles, grid = history.times, history.panel.grid
        first, last = grid.start(history.panel.first + history.columns[[0, -1]] + 1)
        self._times = np.arange(first + CYCLE_SECONDS, last, CYCLE_SECONDS)
        self._clock = grid.wall_clock(self._times) % DAY

    def daily(self, clock_seconds: Sequence[int]) -> Record:
        record, rules = Record(), self._history.rules
        timetable = Timetable(rules)
        times = self._times[np.isin(self._clock, clock_seconds)]
        for time, cycle in zip(times.tolist(), (np.searchsorted(self._cycles, times) - 1).tolist(), strict=True):
            holds = weather_holds(ProposedPass(time, self._signals[max(cycle, 0)], rules))
            # A timetable does not read the sensor, so fog on it stops no truck.
            holds = [hold for hold in holds if hold != "fog"]
            if rules.maintenance:
                holds.append("maintenance")
            if timetable.closure(time):
                holds.append("no_spray_hours")
            for hold in holds:
                record.held.setdefault(hold, []).append(time)
            if not holds:
                record.trips[time] = rules.water_litres
        return record

    def with_trips(self, trips: int, clock_seconds: Sequence[int]) -> Record:
        """Exactly so many trips: the daily schedule on evenly spread days, or every day and at further hours."""
        further = [[hour * 3600] for hour in _EVERY_HOUR if hour * 3600 not in clock_seconds]
        return self._filled(trips, [clock_seconds, *further])

    def at_best_hours(self, trips: int, past: Episodes) -> Record:
        """Likewise, at the hours that would have met most past episodes."""
        return self._filled(trips, [[hour * 3600] for hour in self._best_hours(past)])

    def _filled(self, trips: int, rounds: Sequence[Sequence[int]]) -> Record:
        record, chosen = Record(), dict[float, int]()
        for clock_seconds in rounds:
            wanted = trips - len(chosen)
            if wanted <= 0:
                break
            own = self.daily(clock_seconds)
            times = sorted(own.trips)
            if len(times) > wanted:
                times = [times[math.floor((number + 0.5) * len(times) / wanted)] for number in range(wanted)]
            chosen |= {time: own.trips[time] for time in times}
            for hold, held in own.held.items():
                record.held.setdefault(hold, []).extend(held)
        record.trips = chosen
        return record

    def _best_hours(self, past: Episodes) -> list[int]:
        """Every hour, each next one meeting the most episodes that those before it have not."""
        starts = self._history.panel.grid.wall_clock(past.starts) % DAY
        left = list(_EVERY_HOUR)
        ranked = []
        while left:
            met = [(starts - hour * 3600) % DAY <= USEFUL_HOURS * 3600 for hour in left]
            best = int(np.argmax([found.sum() for found in met]))
            ranked.append(left.pop(best))
            starts = starts[~met[best]]
        return ranked
