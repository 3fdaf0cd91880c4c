"""Reads a row's time from the cells that hold its parts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.readings.files.headers import compact
from dustcast.readings.files.sheet import distinct
from dustcast.readings.files.time_text import DAY, HOUR, MINUTE, SECOND, Parts, day_of, parse_times
from dustcast.readings.files.zones import offset_of
from dustcast_models.data.arrays import Doubles

# A date or, beside one, a clock time.
DOTTED = r"^\s*(\d\d?)\.(\d\d)\.(\d\d)\s*$"
_YEAR_1900 = -25_567 * DAY


@dataclass(frozen=True)
class TimeColumns:
    """`date` is one column, or year, month and day. `clock` is none, one, or hour, minute and second."""

    date: tuple[int, ...]
    clock: tuple[int, ...] = ()
    # How a bare number in the clock column is read: "hours", "hhmm", "hhmmss" or "fraction" of a day.
    style: str = "hours"
    words: frozenset[str] = frozenset()
    offset: float = np.nan
    # A column that says AM or PM.
    half: tuple[int, ...] = ()
    # A column that gives each row's zone or offset, and the name of the zone that the titles give.
    zone_column: tuple[int, ...] = ()
    zone: str = ""
    # If `date` counts the time elapsed: since when, as the titles have it, and in what.
    since: str = ""
    tick: float = SECOND

    @property
    def columns(self) -> list[int]:
        return [*self.date, *self.clock, *self.half]

    @property
    def needed(self) -> list[int]:
        return [*self.columns, *self.zone_column]

    def read(self, cells: Mapping[int, pa.Array], zones: Mapping[str, float]) -> Parts:
        if self.since:
            elapsed = elapsed_time(cells[self.date[0]], self.tick)
            days, clock, offset = parse_times(pa.repeat(self.since, len(elapsed)), zones)
            clock = np.where(np.isnan(elapsed), np.inf, clock + elapsed)
        elif len(self.date) == 1:
            days, clock, offset = parse_times(cells[self.date[0]], zones)
        else:
            days = _calendar_days([cells[column] for column in self.date])[np.newaxis]
            clock = offset = np.full(days.shape[1], np.nan)
        if self.clock:
            clock, offset = read_clock(cells[self.clock[0]], self.style, zones)
            for column, size in zip(self.clock[1:], (MINUTE, SECOND), strict=False):
                count = bare_numbers(cells[column])
                clock = clock + np.where(count < 60, count * size, np.inf)
        for column in self.half:
            halves = distinct(cells[column])
            after = halves.among({text for text in halves.texts if compact(text) in ("pm", "下午", "오후")})
            with np.errstate(invalid="ignore"):
                clock = np.where(clock < 13 * HOUR, clock % (12 * HOUR) + after * 12 * HOUR, clock)
        if np.isnan(offset).all():
            clock = _restore_24(days, clock)
        for column in self.zone_column:
            texts, rows = distinct(cells[column])
            offset = np.where(np.isnan(offset), np.array([offset_of(text, zones) for text in texts])[rows], offset)
        return Parts(days, clock, np.where(np.isnan(offset), self.offset, offset))


def elapsed_time(cells: pa.Array, tick: float) -> Doubles:
    texts, rows = distinct(cells)
    spans = [re.fullmatch(r"\s*(\d{1,5}):(\d\d):(\d\d)\s*", text) for text in texts]
    spelled = [
        int(span[1]) * HOUR + int(span[2]) * MINUTE + int(span[3]) * SECOND if span else np.nan for span in spans
    ]
    return np.fmin(np.array(spelled, dtype=np.float64)[rows], np.round(bare_numbers(cells) * tick))


def _restore_24(days: Doubles, clock: Doubles) -> Doubles:
    """A spreadsheet saves 24:00 as 00:00 of the same date, which then lies between 23:00 and the next date's 01:00."""
    midnights = clock == 0
    if not midnights.any():
        return clock
    with np.errstate(invalid="ignore"):
        steps = np.diff(days + clock, prepend=np.nan, append=np.nan)
    back = (np.abs(steps[:, :-1] + DAY - HOUR / 2) <= HOUR / 2).any(axis=0)
    onward = (np.abs(steps[:, 1:] - DAY - HOUR / 2) <= HOUR / 2).any(axis=0) & (np.roll(clock, -1) > 0)
    # Every midnight must be so placed, since one may be by chance among unsorted rows.
    misplaced = (back & onward)[midnights].any() and (back | onward)[midnights].all()
    return np.where(midnights, DAY, clock) if misplaced else clock


def read_clock(cells: pa.Array, style: str, zones: Mapping[str, float]) -> tuple[Doubles, Doubles]:
    numbers = bare_numbers(cells)
    if style in ("hhmm", "hhmmss"):
        hours, rest = np.divmod(numbers * (100 if style == "hhmm" else 1), 10_000)
        counted = np.where(rest < 6000, hours * HOUR + rest // 100 * MINUTE + rest % 100 * SECOND, np.inf)
    else:
        counted = np.round(numbers * (DAY if style == "fraction" else HOUR), -6)
    if pa.types.is_string(cells.type):
        cells = pc.replace_substring_regex(cells, DOTTED, r"\1:\2:\3")
    days, clock, offset = parse_times(cells, zones)
    # A workbook shows the clock time 24:00 as the first day of its calendar.
    clock = np.where((days[0] == _YEAR_1900) & ~(clock > 0), DAY, clock)
    bare = ~np.isnan(numbers)
    clock = np.where(bare, counted, clock)
    return np.where(clock <= DAY, clock, np.inf), np.where(bare, np.nan, offset)


def bare_numbers(cells: pa.Array) -> Doubles:
    texts, rows = distinct(cells)
    numbers = [float(text) if re.fullmatch(r"\s*\d+(\.\d*)?\s*", text) else np.nan for text in texts]
    return np.array(numbers, dtype=np.float64)[rows]


def _calendar_days(columns: list[pa.Array]) -> Doubles:
    year, month, day = (distinct(cells) for cells in columns)
    keys = (year.rows * len(month.texts) + month.rows) * len(day.texts) + day.rows
    _, firsts, rows = np.unique(keys, return_index=True, return_inverse=True)

    def field(text: str) -> str:
        return text.strip().lower().removesuffix(".0").rstrip("年月日년월일")

    days = [day_of(*(field(part.texts[part.rows[row]]) for part in (year, month, day))) for row in firsts]
    return np.array(days, dtype=np.float64)[rows]
