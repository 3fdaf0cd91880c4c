"""What the planner is compared with: trucks that go at fixed hours, and trucks that go once the air is dusty."""

import math
import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from dustcast.analysis.replay.record import Record, SiteHistory
from dustcast.core.clock import CYCLE_DELAY_SECONDS, CYCLE_SECONDS
from dustcast.planning.alert import Hold
from dustcast.planning.holds import ProposedPass, weather_holds
from dustcast.planning.schedule import Timetable, round_up
from dustcast.settings.dispatch import WEEKDAYS, parse_hours
from dustcast.settings.fleet import FleetSettings
from dustcast_models.data.grid import DAY
from dustcast_models.errors import DustcastError

# In the order in which a schedule would take them up: far enough apart to be of use, and by day first.
_EVERY_HOUR = tuple(hour + shift for shift in range(3) for hour in (9, 15, 12, 6, 18, 21, 3, 0))
_THURSDAY = 3  # the weekday of the epoch


def parse_schedule(text: str) -> list[int]:
    """`09:00,15:00` as seconds of the day."""
    times = [re.fullmatch(r"\s*([01]?\d|2[0-3]):(00|15|30|45)\s*", part) for part in text.split(",")]
    if not all(times):
        raise DustcastError(f"--schedule {text!r} must list local times on the quarter-hour, as in 09:00,15:30")
    return sorted({int(time[1]) * 3600 + int(time[2]) * 60 for time in times if time})


class Baselines:
    """For one site. They obey its holds and the fleet's shifts, but never lack a truck."""

    def __init__(self, history: SiteHistory, fleet: FleetSettings | None) -> None:
        self._history, self._timetable = history, Timetable(history.rules, fleet=fleet)
        self._cycles = history.panel.ends[history.columns] + CYCLE_DELAY_SECONDS
        self._signals = history.signals(self._cycles)
        self._times = np.arange(self._cycles[0] - CYCLE_DELAY_SECONDS + CYCLE_SECONDS, history.end, CYCLE_SECONDS)
        self._days, self._clock = np.divmod(history.panel.grid.wall_clock(self._times), DAY)
        self._holds = cache(self._find_holds)

    def reactive(self, level: float = 1) -> Record:
        """Goes when the latest bucket is over `level` times the threshold and the road will be dry."""
        history, record, made = self._history, Record(), list[float]()
        rules, cycles = history.rules, np.flatnonzero(history.excess[history.columns] > level - 1)
        ready = 0.0
        for cycle, now in zip(cycles.tolist(), self._cycles[cycles].tolist(), strict=True):
            time = round_up(now + 60 * rules.travel_minutes)
            if ready <= time < history.end and self._try(record, time, self._holds(time, cycle)):
                made.append(time)
                ready = max(time + 60 * rules.wet_minutes, *self._timetable.free_from(made).values())
        return record

    def daily(self, clock_seconds: Sequence[int]) -> Record:
        return self._at(np.isin(self._clock, clock_seconds))

    def rounds(self) -> Record:
        """The site's routine rounds alone, each as its hours begin."""
        chosen = np.zeros(len(self._times), dtype=bool)
        for each in self._history.rules.rounds:
            owed = np.isin((self._days + _THURSDAY) % 7, [WEEKDAYS.index(day) for day in each.days])
            chosen |= owed & (self._clock // CYCLE_SECONDS == parse_hours(each.hours)[0] // CYCLE_SECONDS)
        return self._at(chosen)

    def with_trips(self, trips: int, clock_seconds: Sequence[int]) -> Record:
        """Exactly so many trips: the daily schedule on evenly spread days, or every day and at further hours."""
        further = [[hour * 3600] for hour in _EVERY_HOUR if hour * 3600 not in clock_seconds]
        return self._filled(trips, [clock_seconds, *further])

    def at_best_hours(self, trips: int) -> Record:
        """Likewise, at the hours that would have covered the most dust before the replay."""
        return self._filled(trips, [[hour * 3600] for hour in self._best_hours()])

    def _at(self, chosen: np.ndarray) -> Record:
        record, times = Record(), self._times[chosen]
        for time, cycle in zip(times.tolist(), (np.searchsorted(self._cycles, times) - 1).tolist(), strict=True):
            # A timetable does not read the sensor, so fog on it stops no truck.
            self._try(record, time, [hold for hold in self._holds(time, cycle) if hold != "fog"])
        return record

    def _try(self, record: Record, time: float, holds: Sequence[Hold]) -> bool:
        for hold in holds:
            record.held.setdefault(hold, []).append(time)
        if not holds:
            record.trips.append((time, self._history.rules.water_litres))
        return not holds

    def _find_holds(self, time: float, cycle: int) -> list[Hold]:
        rules = self._history.rules
        holds = weather_holds(ProposedPass(time, self._signals[cycle], rules))
        if rules.maintenance:
            holds.append("maintenance")
        return [*holds, *filter(None, [self._timetable.closed(time)])]

    def _filled(self, trips: int, rounds: Sequence[Sequence[int]]) -> Record:
        record = Record()
        for clock_seconds in rounds:
            if (wanted := trips - len(record.trips)) <= 0:
                break
            own = self.daily(clock_seconds)
            kept = min(wanted, len(own.trips))
            record.trips += [own.trips[math.floor((number + 0.5) * len(own.trips) / kept)] for number in range(kept)]
            for hold, held in own.held.items():
                record.held.setdefault(hold, []).extend(held)
        return record

    def _best_hours(self) -> list[int]:
        """Every hour, each next one covering the most past dust that those before it have not."""
        history, grid = self._history, self._history.panel.grid
        past = np.arange(history.columns[0])
        hours = grid.wall_clock(grid.start(history.panel.first + past)) % DAY // 3600
        dust, wet = np.bincount(hours, history.excess[past], 24), np.arange(math.ceil(history.rules.wet_minutes / 60))
        left, ranked = list(_EVERY_HOUR), []
        while left:
            ranked.append(left.pop(int(np.argmax([dust[(hour + wet) % 24].sum() for hour in left]))))
            dust[(ranked[-1] + wet) % 24] = 0
        return ranked
