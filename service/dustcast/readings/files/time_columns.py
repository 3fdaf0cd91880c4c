"""Decides which columns give a row's time: one stamp, a date and a clock, or year, month, day and hour."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dustcast.readings.files.headers import compact, role_of, senses, words
from dustcast.readings.files.layout import Layout, NotReadingsError, find_role, named_columns
from dustcast.readings.files.numbers import Doubles
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.sheet import Sheet, distinct
from dustcast.readings.files.time_text import DAY, HOUR, MINUTE, SECOND, Parts, day_of, parse_times
from dustcast.readings.files.vocabulary import ALL_IN_UTC, ZONE_HOURS
from dustcast_models.errors import DustcastError

_ZONE_WORDS = {"utc", "local", "standard"}
_DATE_CELL = r"\d[-/.]\w+[-/.]\d"
_CLOCK_CELL = r"(?i)^\s*\d\d?:\d\d(:\d\d)?( ?[ap]m)?\s*$"
_YEAR_2000 = 10_957 * DAY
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

    @property
    def columns(self) -> list[int]:
        return [*self.date, *self.clock, *self.half]

    def read(self, cells: Mapping[int, pa.Array], zones: Mapping[str, float]) -> Parts:
        if len(self.date) == 1:
            days, clock, offset = parse_times(cells[self.date[0]], zones)
        else:
            days = _calendar_days([cells[column] for column in self.date])[np.newaxis]
            clock = offset = np.full(days.shape[1], np.nan)
        if self.clock:
            clock, offset = _read_clock(cells[self.clock[0]], self.style, zones)
            for column, size in zip(self.clock[1:], (MINUTE, SECOND), strict=False):
                count = _bare_numbers(cells[column])
                clock = clock + np.where(count < 60, count * size, np.inf)
        for column in self.half:
            halves = distinct(cells[column])
            after = halves.among({text for text in halves.texts if compact(text) in ("pm", "下午", "오후")})
            with np.errstate(invalid="ignore"):
                clock = np.where(clock < 13 * HOUR, clock % (12 * HOUR) + after * 12 * HOUR, clock)
        if np.isnan(offset).all():
            clock = _restore_24(days, clock)
        return Parts(days, clock, np.where(np.isnan(offset), self.offset, offset))


def find_time(layout: Layout, options: ReadOptions, zones: Mapping[str, float]) -> TimeColumns:
    sheet = layout.sheet
    free = [column for column in range(len(sheet.headers)) if column not in layout.columns]
    named = [column for column in free if senses(sheet.headers[column]) & {"time", "start", "end", *_ZONE_WORDS}]
    named += [column for column in free if role_of(sheet.headers[column]) == "hour" and column not in named]
    if "time" in options.columns:
        free = named = named_columns(sheet, "time", options)
    choices = _choices(sheet, named, free, options, zones)
    # A header in another language, or none, over cells that can only be dates, or the clock times that dates lack.
    for shape in (_DATE_CELL, _CLOCK_CELL):
        if not choices or (shape == _CLOCK_CELL and not any(_timed(sheet, choice, zones) for choice in choices)):
            unnamed = [column for column in free if any(re.search(shape, text) for text in _first(sheet, column))]
            named = list(dict.fromkeys(named + unnamed))
            choices = _choices(sheet, named, free, options, zones)
    # Failing that, the rows are read anyway, so that each is left out with its reason.
    plain = [column for column in named if "time" in senses(sheet.headers[column]) or "time" in options.columns]
    choices = choices or [TimeColumns((column,)) for column in plain[:1]]
    if not choices:
        raise NotReadingsError("no column holds times; name it with --column time=HEADER, or time=DATE+CLOCK")
    zone_cells = {text for column in find_role(sheet, "zone", options) for text in distinct(sheet.sample[column]).texts}
    in_utc = {text.strip().upper() for text in zone_cells} - {""} in ({"UTC"}, {"GMT"}) or bool(
        re.search(ALL_IN_UTC, " ".join([sheet.titles, *(name for name in sheet.headers if "time" not in senses(name))]))
    )
    best = _best(sheet, [_with_header_hints(sheet, choice, in_utc) for choice in choices], zones)
    return replace(best, half=tuple(find_role(sheet, "half", options)))


def _timed(sheet: Sheet, choice: TimeColumns, zones: Mapping[str, float]) -> bool:
    return bool(choice.clock or (choice.read(sheet.sample, zones).clock > 0).any())


def _choices(
    sheet: Sheet, named: list[int], free: list[int], options: ReadOptions, zones: Mapping[str, float]
) -> list[TimeColumns]:
    def role(name: str) -> list[int]:
        return [column for column in find_role(sheet, name, options) if column in free]

    stamps: list[tuple[int, ...]] = []
    dates: list[tuple[int, ...]] = []
    clocks = {}
    for column in named:
        parts = parse_times(sheet.sample[column], zones)
        dated = np.fmax.reduce(parts.days) >= _YEAR_2000
        if _common(dated, sheet.sample[column]):
            (stamps if (parts.clock[dated] > 0).any() else dates).append((column,))
        elif [column] != role("day") and (style := _clock_style(sheet, column, zones)):
            clocks[column] = style
    if len(calendar := (*role("year"), *role("month"), *role("day"))) == 3:
        dates.append(calendar)
    choices = [TimeColumns(stamp) for stamp in stamps]
    for date in dates:
        paired = []
        for column, style in clocks.items():
            ours, theirs = (senses(sheet.headers[each]) for each in (date[0], column))
            if any(
                ours & group and theirs & group and ours & group != theirs & group
                for group in (_ZONE_WORDS, {"start", "end"})
            ):
                continue
            minute = role("minute") if style == "hours" else []
            paired.append(TimeColumns(date, (column, *minute, *(role("second") if minute else [])), style))
        choices += paired or [TimeColumns(date)]
    return choices


def _clock_style(sheet: Sheet, column: int, zones: Mapping[str, float]) -> str | None:
    cells, header = sheet.sample[column], sheet.headers[column]
    numbers = _bare_numbers(cells)
    if not _common(np.isfinite(numbers), cells):
        # Unreadable clock times must cost their rows, not put them all at midnight.
        plain = compact(header) in ("time", "hour") and any(re.search(r"\d", text) for text in distinct(cells).texts)
        return "hours" if plain or _common(np.isfinite(_read_clock(cells, "hours", zones)[0]), cells) else None
    numbers = numbers[np.isfinite(numbers)]
    hours = role_of(header) == "hour"
    # Bare numbers under any other header may be a duration or a counter.
    only_time = senses(header) - _ZONE_WORDS - {"start", "end", "plain"} == {"time"}
    if not hours and (not only_time or re.search(r"(?i)period|interval|day|mean|av|total|平均|평균", header)):
        return None
    if (numbers % 1).any():
        return "fraction" if numbers.max() <= 1 else "hours" if hours else None
    if np.median(numbers) <= 24 and (numbers > 24).mean() < 0.1:
        return "hours"
    return None if (numbers % 100 > 59).any() else "hhmm" if numbers.max() <= 2400 else "hhmmss"


def _best(sheet: Sheet, choices: list[TimeColumns], zones: Mapping[str, float]) -> TimeColumns:
    read = {choice.date + choice.clock: choice.read(sheet.sample, zones) for choice in choices}

    def rank(choice: TimeColumns) -> tuple[bool, ...]:
        parts = read[choice.date + choice.clock]
        timed, absolute = np.isfinite(parts.clock).any(), np.isfinite(parts.offset).any()
        return (
            bool(timed),
            # A column that never changes is the time of the query or the export.
            len(np.unique(np.fmax.reduce(instants(choice)))) > 1,
            "unknown" not in choice.words,
            "end" not in choice.words,
            bool((parts.clock > 0).any()),
            bool(absolute),
            "local" not in choice.words or not absolute,
            "start" in choice.words,
        )

    def instants(choice: TimeColumns) -> Doubles:
        days, clock, offset = read[choice.date + choice.clock]
        return np.asarray(days + np.nan_to_num(clock, posinf=0) - np.nan_to_num(offset))

    top = max(map(rank, choices))
    first, *others = (choice for choice in choices if rank(choice) == top)
    for other in others:
        gaps = np.fmin.reduce(
            np.abs(instants(first)[:, np.newaxis] - instants(other)).reshape(-1, len(instants(first)[0]))
        )
        if (gaps >= MINUTE).mean() > 0.1:
            example = "+".join(sheet.headers[column] for column in first.columns)
            raise DustcastError(
                f"{sheet.label(first.columns)} and {sheet.label(other.columns)} could each be the time; "
                f"choose one, as in --column 'time={example}'"
            )
    return first


def _with_header_hints(sheet: Sheet, choice: TimeColumns, in_utc: bool) -> TimeColumns:
    headers = [sheet.headers[column] for column in choice.columns]
    kinds = {word for header in headers for word in senses(header) - ({"unknown"} if role_of(header) else set())}
    offset = np.nan
    if ahead := re.search(r"(?i)(?:utc|gmt) ?([+-])(\d\d?):?(\d\d|\.5)?", " ".join(headers)):
        minutes = 30 if ahead[3] == ".5" else int(ahead[3] or 0)
        offset = int(f"{ahead[1]}1") * (int(ahead[2]) * HOUR + minutes * MINUTE)
    elif "utc" in kinds or (in_utc and not kinds & _ZONE_WORDS):
        offset = 0
    elif len(hours := {ZONE_HOURS[word] for header in headers for word in words(header) if word in ZONE_HOURS}) == 1:
        offset = hours.pop() * HOUR
    return replace(choice, words=frozenset(kinds), offset=offset)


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


def _read_clock(cells: pa.Array, style: str, zones: Mapping[str, float]) -> tuple[Doubles, Doubles]:
    numbers = _bare_numbers(cells)
    if style in ("hhmm", "hhmmss"):
        hours, rest = np.divmod(numbers * (100 if style == "hhmm" else 1), 10_000)
        counted = np.where(rest < 6000, hours * HOUR + rest // 100 * MINUTE + rest % 100 * SECOND, np.inf)
    else:
        counted = np.round(numbers * (DAY if style == "fraction" else HOUR), -6)
    days, clock, offset = parse_times(cells, zones)
    # A workbook shows the clock time 24:00 as the first day of its calendar.
    clock = np.where((days[0] == _YEAR_1900) & ~(clock > 0), DAY, clock)
    bare = ~np.isnan(numbers)
    clock = np.where(bare, counted, clock)
    return np.where(clock <= DAY, clock, np.inf), np.where(bare, np.nan, offset)


def _bare_numbers(cells: pa.Array) -> Doubles:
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


def _common(found: np.ndarray, cells: pa.Array) -> bool:
    """Whether a fair share of the filled cells are as found. The rest may be footers."""
    return bool(found.any() and found.sum() >= 0.3 * (~distinct(cells).among({""})).sum())


def _first(sheet: Sheet, column: int) -> list[str]:
    return [str(cell) for cell in sheet.sample[column][:5].to_pylist()]
