"""Numbered buckets of time. A bucket is [end - step, end) and is named by its end."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dustcast_models.data.arrays import Floats, Ints

DAY = 86_400


@dataclass(frozen=True, order=True)
class Grid:
    """Steps of 15, 60 or 1440 minutes, aligned to local time. All times are epoch seconds."""

    step_minutes: int = 15
    timezone: str = "UTC"

    @property
    def step_seconds(self) -> int:
        return self.step_minutes * 60

    @property
    def steps_per_day(self) -> int:
        return DAY // self.step_seconds

    def index(self, times: ArrayLike) -> Ints:
        """The number of the bucket that holds each time."""
        seconds = np.asarray(times).astype(np.int64)
        if self.step_seconds == DAY:
            return self.wall_clock(seconds) // DAY
        return (seconds + self._phase) // self.step_seconds

    def end(self, indices: ArrayLike) -> Ints:
        """When each numbered bucket ends."""
        following = np.asarray(indices, dtype=np.int64) + 1
        if self.step_seconds != DAY:
            return following * self.step_seconds - self._phase
        midnights = pd.to_datetime(following.ravel() * DAY, unit="s").tz_localize(
            self.timezone, ambiguous=np.ones(following.size, dtype=bool), nonexistent="shift_forward"
        )
        return _seconds(midnights.tz_convert(None)).reshape(following.shape)

    def start(self, indices: ArrayLike) -> Ints:
        return self.end(np.asarray(indices) - 1)

    def last_closed(self, now: float) -> int:
        """The number of the latest bucket that has ended."""
        return int(self.index(now)) - 1

    def wall_clock(self, times: ArrayLike) -> Ints:
        """Each time as local clocks show it, in seconds from local 1970."""
        seconds = np.asarray(times, dtype=np.int64)
        local = pd.DatetimeIndex(seconds.ravel().astype("datetime64[s]"), tz="UTC").tz_convert(self.timezone)
        return _seconds(local.tz_localize(None)).reshape(seconds.shape)

    def hour_of_day(self, times: ArrayLike) -> Floats:
        return (self.wall_clock(times) % DAY / 3600).astype(np.float32)

    @cached_property
    def _phase(self) -> int:
        # Clock changes move whole hours, so the part of the offset below a step is fixed.
        offset = datetime(2025, 1, 1, tzinfo=UTC).astimezone(ZoneInfo(self.timezone)).utcoffset()
        return int(offset.total_seconds()) % self.step_seconds if offset else 0


def _seconds(times: pd.DatetimeIndex) -> Ints:
    return times.to_numpy().astype("datetime64[s]").astype(np.int64)
