"""Finds the rows that average over a longer period than others of their series, such as a day's among its hours."""

import re
from collections.abc import Collection
from functools import cached_property

import numpy as np

from dustcast.readings.files.headers import senses
from dustcast.readings.files.identities import Identities
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.roles import find_role
from dustcast.readings.files.sheet import Chunk, distinct
from dustcast.readings.files.time_text import DAY, HOUR, MINUTE, parse_times
from dustcast.readings.files.vocabulary import ZONE_HOURS
from dustcast_models.data.arrays import Bools, Doubles

_MOST_LENGTHS = 8
_LENGTHS = (
    (r"min|分钟|분|(?<=\d)m\b", MINUTE),
    (r"h(?:ou)?r|(?<![a-z])h\b|(?<=\d)h\b|小时|时均|시간", HOUR),
    (r"da(?:y|ily)|(?<=\d)d\b|日|天|일", DAY),
    (r"week|周", 7 * DAY),
    (r"month|月", 30 * DAY),
    (r"year|annual|年", 365 * DAY),
)
# With no unit, only these can be told: an hour and a day, in hours, minutes and seconds.
_BARE = {**dict.fromkeys(("1", "60", "3600"), HOUR), **dict.fromkeys(("24", "1440", "86400"), DAY)}


class Durations:
    """A row's length is in a column of its own, or lies between its start and its end."""

    def __init__(self, identities: Identities, times: Collection[int], options: ReadOptions) -> None:
        self._identities, self._sheet = identities, identities.layout.sheet
        kinds = [senses(header) for header in self._sheet.headers]
        bounds = [[column for column, own in enumerate(kinds) if bound in own][:1] for bound in ("start", "end")]
        given = "duration" in options.columns or not all(bounds)
        # A "period" with many values is a row's place in the day.
        own = [
            column
            for column in find_role(self._sheet, "duration", options)[:1]
            if column not in times and len(distinct(self._sheet.sample[column]).texts) <= _MOST_LENGTHS
        ]
        self.columns = own or ([] if given else bounds[0] + bounds[1])

    def longer(self, chunk: Chunk) -> Bools:
        lengths = self._lengths(chunk)
        if not (lengths >= HOUR).any():
            return np.zeros(chunk.size, dtype=bool)
        series = self._identities.series(chunk)
        return np.asarray(lengths >= np.array([self._limits.get(name, np.inf) for name in series.texts])[series.rows])

    @cached_property
    def _limits(self) -> dict[str, float]:
        """For each series, the least length that is too long. Periods between two stamps vary, so only days are."""
        shortest: dict[str, float] = {}
        for chunk in self._sheet.chunks(sorted({*self.columns, *self._identities.columns})):
            series = self._identities.series(chunk)
            least = np.full(len(series.texts), np.inf)
            np.fmin.at(least, series.rows, self._lengths(chunk))
            shortest |= {name: min(own, shortest.get(name, own)) for name, own in zip(series.texts, least, strict=True)}
        return {name: max(3 * own, HOUR if len(self.columns) == 1 else 23 * HOUR) for name, own in shortest.items()}

    def _lengths(self, chunk: Chunk) -> Doubles:
        if len(self.columns) == 2:
            start, end = (parse_times(chunk.cells[column], ZONE_HOURS) for column in self.columns)
            with np.errstate(invalid="ignore"):
                spans = end.days - start.days + np.nan_to_num(end.clock) - np.nan_to_num(start.clock)
            return np.asarray(np.fmin.reduce(np.where(spans >= MINUTE, spans, np.nan)))
        if not self.columns:
            return np.full(chunk.size, np.nan)
        texts, rows = distinct(chunk.cells[self.columns[0]])
        return np.array([_length(text[:60].strip().lower()) for text in texts], dtype=np.float64)[rows]


def _length(text: str) -> float:
    if clock := re.fullmatch(r"(\d\d?):(\d\d):00", text):
        return int(clock[1]) * HOUR + int(clock[2]) * MINUTE or np.nan
    if len(counts := re.findall(r"\d+", text)) > 1:
        return np.nan
    sizes = (size for pattern, size in _LENGTHS if re.search(pattern, text))
    return _BARE.get(text) or next(sizes, np.nan) * float(counts[0] if counts else 1) or np.nan
