"""When trucks may come: ahead of the need, outside no-spray hours, and no more often than the site allows."""

import math
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from dustcast.planning.alert import Hold
from dustcast.planning.signals import Signal
from dustcast.settings.dispatch import parse_hours
from dustcast.settings.site import SiteSettings
from dustcast_models.data.grid import DAY

_ROUND_SECONDS = 300
_EARLY_SECONDS, _LATE_SECONDS = 1800, 3600

_parse_hours = lru_cache(maxsize=1024)(parse_hours)


def round_up(time: float) -> float:
    return math.ceil(time / _ROUND_SECONDS) * _ROUND_SECONDS


class Timetable:
    """A site's limits on passes, less any that a dispatcher has overridden."""

    def __init__(self, rules: SiteSettings, overridden: Collection[Hold] = ()) -> None:
        self.rules = rules
        self.overridden = overridden
        self.work = 60 * rules.work_minutes
        self.closures = [] if "no_spray_hours" in overridden else [_parse_hours(text) for text in rules.no_spray_hours]

    def free_from(self, passes: Sequence[float]) -> dict[Hold, float]:
        """When each limit next allows a pass, after the given ones."""
        limits: dict[Hold, float] = {}
        if passes and "min_interval" not in self.overridden:
            limits["min_interval"] = passes[-1] + 60 * self.rules.min_interval_minutes
        if len(passes) >= self.rules.daily_limit and "daily_limit" not in self.overridden:
            limits["daily_limit"] = passes[-self.rules.daily_limit] + DAY
        return limits

    def closure(self, time: float) -> tuple[float, float] | None:
        """The no-spray hours that a pass at this time would touch: the last start before them, and their end."""
        for start, length in self.closures:
            zone = ZoneInfo(self.rules.timezone or "UTC")
            wall = time + _offset(time, zone)
            into = (wall + self.work - start - 1) % DAY + 1
            if into < length + self.work:
                opens = wall - into + self.work + length
                # The clocks may change in between.
                return time - into, max(opens - _offset(time + opens - wall, zone), time + _ROUND_SECONDS)
        return None

    def open_near(self, wanted: float, earliest: float) -> float | None:
        """The wanted time if spraying is allowed; else just before the closure if that still helps, or after it."""
        time = wanted
        while closure := self.closure(time):
            before = closure[0] // _ROUND_SECONDS * _ROUND_SECONDS
            if before >= max(earliest, wanted - 60 * self.rules.spacing_minutes / 2) and not self.closure(before):
                return before
            time = round_up(closure[1])
            if time > wanted + DAY:
                return None
        return time

    def window(self, time: float, passes: Sequence[float]) -> tuple[float, float]:
        """How early and how late a pass planned for this time may begin."""
        earliest, latest = max([time - _EARLY_SECONDS, *self.free_from(passes).values()]), time + _LATE_SECONDS
        if self.closures:
            steps = range(_ROUND_SECONDS, _LATE_SECONDS + 1, _ROUND_SECONDS)
            earliest = max([earliest, *(time - step + _ROUND_SECONDS for step in steps if self.closure(time - step))])
            latest = min([latest, *(time + step - _ROUND_SECONDS for step in steps if self.closure(time + step))])
        return min(earliest, time), latest


class Scheduler:
    """Fits passes to the buckets in which a rule fires."""

    def __init__(self, timetable: Timetable, signal: Signal, now: float) -> None:
        self.timetable = timetable
        self.signal = signal
        self.soonest = round_up(now + 60 * timetable.rules.travel_minutes)
        # The forecast ends before the episode does, or is too coarse to say.
        self.lasting = bool(signal.firing[0] and signal.firing[-1] and signal.firing.count(0) < len(signal.firing) / 2)

    @property
    def spacing(self) -> int:
        """Passes in a lasting episode are spread evenly over the day, so that the daily limit leaves no long gap."""
        rules = self.timetable.rules
        even = int(round_up(DAY / rules.daily_limit)) if self.lasting else 0
        return max(60 * rules.spacing_minutes, 60 * rules.min_interval_minutes, even)

    def next_pass(self, passes: Sequence[float], not_before: float) -> float | None:
        """The first useful time that is allowed, if there is one."""
        earliest = round_up(max(self.soonest, not_before, *self.timetable.free_from(passes).values()))
        # A pass that is only just due again must be borne out by the forecast.
        time, eager = earliest, not_before + self.spacing <= self.soonest
        while time < self.soonest + 2 * DAY and (need := self._need_from(time, eager=eager)) is not None:
            wanted = max(time, round_up(need - 60 * self.timetable.rules.ahead_minutes))
            allowed = self.timetable.open_near(wanted, earliest)
            if allowed is None or allowed <= wanted:
                return allowed
            time = allowed
        return None

    def passes_from(self, first: float, made: Sequence[float], spacing: int) -> list[float]:
        """The passes of the day that begins with `first`."""
        passes = [first]
        while len(passes) < self.timetable.rules.daily_limit:
            following = self.next_pass([*made, *passes], passes[-1] + spacing)
            if following is None or following >= first + DAY:
                break
            passes.append(following)
        return passes

    def obstacles(self, passes: Sequence[float]) -> list[Hold]:
        """Why there is no `next_pass`."""
        limits = self.timetable.free_from(passes)
        return [hold for hold, time in limits.items() if self._need_from(round_up(time)) is None] or ["no_spray_hours"]

    def _need_from(self, time: float, *, eager: bool = True) -> float | None:
        """The start of the first firing bucket that a pass at this time could still help."""
        signal = self.signal
        # A truck that leaves at once counts as in time for what is firing now.
        place = 0 if eager and time <= self.soonest else int((time - signal.end) // signal.step) + 1
        found = signal.firing.find(1, place)
        if found >= 0:
            return signal.end + (found - 1) * signal.step
        return time if self.lasting else None


def _offset(time: float, zone: ZoneInfo) -> float:
    offset = datetime.fromtimestamp(time, zone).utcoffset()
    return offset.total_seconds() if offset else 0
