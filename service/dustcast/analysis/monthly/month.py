"""A calendar month in a time zone."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike

from dustcast.core.words import formats, say
from dustcast.store.model_records import Extent
from dustcast_models.data.arrays import Ints
from dustcast_models.data.grid import Grid
from dustcast_models.errors import DustcastError


@dataclass(frozen=True)
class Month:
    """`start` and `end` are epoch seconds. The month under way ends at the present."""

    first_day: date
    timezone: str
    start: int
    end: int
    whole: bool

    @classmethod
    def named(cls, text: str, timezone: str, now: float) -> Self:
        found = re.fullmatch(r"((?:19|2\d)\d\d)-(0?[1-9]|1[0-2])", text.strip())
        if not found:
            raise DustcastError(f"{text!r} is not a month; write it like 2026-03")
        year, month, zone = int(found[1]), int(found[2]), ZoneInfo(timezone)
        first = datetime(year, month, 1, tzinfo=zone)
        start, end = first.timestamp(), datetime(year + month // 12, month % 12 + 1, 1, tzinfo=zone).timestamp()
        if start >= now:
            raise DustcastError(say("{month} has not begun", month=formats.day(first, "yMMMM")))
        return cls(first.date(), timezone, int(start), int(min(end, now)), end <= now)

    @classmethod
    def latest(cls, extent: Extent, timezone: str, now: float) -> "Month":
        """The last one with readings that has ended, or else the one under way."""

        def holding(time: float) -> "Month":
            return cls.named(f"{datetime.fromtimestamp(time, ZoneInfo(timezone)):%Y-%m}", timezone, now)

        # Less a second, since a bucket that ends at midnight belongs to the day before.
        month = holding(min(extent.latest, now) - 1)
        return month if month.whole or extent.earliest >= month.start else holding(month.start - 1)

    @property
    def name(self) -> str:
        return formats.day(self.first_day, "yMMMM")

    @property
    def before(self) -> "Month":
        return Month.named(f"{self.first_day - timedelta(days=1):%Y-%m}", self.timezone, self.start)

    @property
    def days(self) -> list[date]:
        first, last = Grid(1440, self.timezone).index([self.start, self.end - 1])
        return list(np.arange(first, last + 1).astype("datetime64[D]").tolist())

    def day_of(self, times: ArrayLike) -> Ints:
        """Each time's place in `days`."""
        grid = Grid(1440, self.timezone)
        return grid.index(times) - grid.index(self.start)

    def date_of(self, time: float) -> date:
        return datetime.fromtimestamp(time, ZoneInfo(self.timezone)).date()
