"""When trucks may come: outside no-spray hours, within shifts, and no more often than the site allows."""

import math
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from zoneinfo import ZoneInfo

from dustcast.planning.alert import Hold
from dustcast.settings.dispatch import parse_hours
from dustcast.settings.fleet import FleetSettings
from dustcast.settings.site import SiteSettings
from dustcast_models.data.grid import DAY

_ROUND_SECONDS = 300
_EARLY_SECONDS, LATE_SECONDS = 900, 3600

_parse_hours = lru_cache(maxsize=1024)(parse_hours)


def round_up(time: float) -> float:
    return math.ceil(time / _ROUND_SECONDS) * _ROUND_SECONDS


class Timetable:
    """A site's limits on passes, less any that a dispatcher has overridden."""

    def __init__(
        self, rules: SiteSettings, overridden: Collection[Hold] = (), fleet: FleetSettings | None = None
    ) -> None:
        self.rules, self.fleet = rules, fleet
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

    def closed(self, time: float) -> Hold | None:
        """Why no pass can be made at this time, whatever the weather."""
        if self.closure(time):
            return "no_spray_hours"
        if self.fleet is None:
            return None
        wall = time + _offset(time, ZoneInfo(self.fleet.timezone or "UTC"))
        return None if any((wall - start) % DAY < length for start, length in self._shifts) else "off_shift"

    @cached_property
    def _shifts(self) -> set[tuple[int, int]]:
        trucks = self.fleet.trucks.values() if self.fleet else ()
        return {_parse_hours(shift) for truck in trucks for shift in truck.shifts}

    def next_open(self, time: float) -> float | None:
        """The first time from this one that is outside the no-spray hours, if they ever end."""
        until = time + DAY
        while closure := self.closure(time):
            if (time := round_up(closure[1])) > until:
                return None
        return time

    def window(self, time: float, passes: Sequence[float]) -> tuple[float, float]:
        """How early and how late a pass planned for this time may begin."""
        earliest, latest = max([time - _EARLY_SECONDS, *self.free_from(passes).values()]), time + LATE_SECONDS
        if self.closures:
            steps = range(_ROUND_SECONDS, LATE_SECONDS + 1, _ROUND_SECONDS)
            earliest = max([earliest, *(time - step + _ROUND_SECONDS for step in steps if self.closure(time - step))])
            latest = min([latest, *(time + step - _ROUND_SECONDS for step in steps if self.closure(time + step))])
        return min(earliest, time), latest


def _offset(time: float, zone: ZoneInfo) -> float:
    offset = datetime.fromtimestamp(time, zone).utcoffset()
    return offset.total_seconds() if offset else 0
