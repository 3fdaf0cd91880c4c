"""Decides which columns give a row's time: one stamp, a date and a clock, or year, month, day and hour."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dustcast.readings.files.headers import compact, role_of, senses, words
from dustcast.readings.files.layout import Layout
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.roles import NotReadingsError, find_role, named_columns
from dustcast.readings.files.sheet import Sheet, distinct
from dustcast.readings.files.time_cells import DOTTED, TimeColumns, bare_numbers, elapsed_time, read_clock
from dustcast.readings.files.time_text import DAY, HOUR, MINUTE, SECOND, parse_times
from dustcast.readings.files.vocabulary import STANDARD_TIME, ZONE_HOURS
from dustcast.readings.files.zones import OFFSET, offset_of, zone_in, zone_name
from dustcast_models.data.arrays import Doubles
from dustcast_models.errors import DustcastError

_ZONE_WORDS = {"utc", "local", "standard"}
_DATE_CELL = r"\d[-/.]\w+[-/.]\d"
_CLOCK_CELL = r"(?i)^\s*\d\d?:\d\d(:\d\d)?( ?[ap]m)?\s*$"
_ELAPSED = (
    r"(?i)elapsed|since.?start|run.?time|^(time.?)?[(\[]?(s|secs?|seconds|min|minutes)[)\]]?$|(经过|运行|累计)时间"
)
_START = (
    r"(?im)^[^\d\n]*?(?:start|begin|开始|起始)"
    r"(?:ed|ing|[ _/&:：=]|date|time|and|at|on|日期|时间|\[.*?\]|\(.*?\))*(\d.*|[a-z]{3,9} \d.*)"
)
_START_LINE = "Start time,2026-03-01 09:30"
_TICKS = {
    "ms|milliseconds": 1000,
    "s|secs?|seconds|秒": SECOND,
    "mins?|minutes|分钟?": MINUTE,
    "h|hrs?|hours|小时": HOUR,
}
_YEAR_2000 = 10_957 * DAY


def find_time(layout: Layout, options: ReadOptions, zones: Mapping[str, float]) -> TimeColumns:
    sheet = layout.sheet
    zone_column, taken = find_role(sheet, "zone", options), set(layout.columns)
    free = [column for column in range(len(sheet.headers)) if column not in taken and column not in zone_column]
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
    choices = choices or _since_start(sheet, free)
    # Failing that, the rows are read anyway, so that each is left out with its reason.
    plain = [column for column in named if "time" in senses(sheet.headers[column]) or "time" in options.columns]
    choices = choices or [TimeColumns((column,)) for column in plain[:1]]
    if not choices:
        raise NotReadingsError("no column holds times; name it with --column time=HEADER, or time=DATE+CLOCK")
    best = _best(sheet, [_in_zone(sheet, choice, zone_column, zones) for choice in choices], zones)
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
    dotted = [column for column in named if any(re.match(DOTTED, text) for text in _first(sheet, column))]
    for column in sorted(named, key=lambda column: column in dotted):
        parts = parse_times(sheet.sample[column], zones)
        dated = np.fmax.reduce(parts.days) >= _YEAR_2000
        if _common(dated, sheet.sample[column]) and not (dates and column in dotted):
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
    numbers = bare_numbers(cells)
    if not _common(np.isfinite(numbers), cells):
        # Unreadable clock times must cost their rows, not put them all at midnight.
        plain = compact(header) in ("time", "hour") and any(re.search(r"\d", text) for text in distinct(cells).texts)
        return "hours" if plain or _common(np.isfinite(read_clock(cells, "hours", zones)[0]), cells) else None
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


def _in_zone(sheet: Sheet, choice: TimeColumns, column: list[int], zones: Mapping[str, float]) -> TimeColumns:
    """With the zone that its headers state, or else a column, the titles or the publisher's custom."""
    headers = [sheet.headers[column] for column in choice.columns]
    kinds = {word for header in headers for word in senses(header) - ({"unknown"} if role_of(header) else set())}
    choice = replace(choice, words=choice.words | kinds)
    abbreviations = {word for header in headers for word in words(header) if word in ZONE_HOURS}
    if stated := re.search(OFFSET, " ".join(headers)):
        return replace(choice, offset=offset_of(stated[0], zones))
    if "utc" in kinds or len(abbreviations) == 1 or "北京时" in "".join(headers):
        hours = 0 if "utc" in kinds else ZONE_HOURS[abbreviations.pop()] if abbreviations else 8
        return replace(choice, offset=hours * HOUR)
    # Away from the times, a column that is just called "offset" is more likely a calibration's.
    if column and (compact(sheet.headers[column[0]]) != "offset" or column[0] - 1 in choice.columns):
        choice = replace(choice, zone_column=tuple(column))
    titles = "\n".join([sheet.titles, *(header for header in sheet.headers if "time" not in senses(header))])
    zone = zone_in(titles)
    offset = offset_of(zone, zones)
    if not zone and sheet.publisher.ahead is not None and _timed(sheet, choice, zones):
        offset = sheet.publisher.ahead * HOUR
    standard = {"standard"} if re.search(STANDARD_TIME, sheet.titles) else set()
    offset = np.nan if offset == 0 and kinds & _ZONE_WORDS else offset
    return replace(choice, offset=offset, zone=zone_name(zone), words=choice.words | standard)


def _since_start(sheet: Sheet, free: list[int]) -> list[TimeColumns]:
    """For a logger that counts from a start which its titles give."""
    column = next((column for column in free if re.search(_ELAPSED, sheet.headers[column])), None)
    if column is None:
        return []
    header = sheet.headers[column]
    since = " ".join(dict.fromkeys(re.findall(_START, sheet.titles)))
    start = parse_times(pa.array([since]), ZONE_HOURS)
    if np.isnan(start.days).all() or not np.isfinite(start.clock[0]):
        raise DustcastError(f"{header!r} counts from a start that no title gives; add a line such as {_START_LINE!r}")
    tick = next(
        (size for word, size in _TICKS.items() if re.search(rf"(?i)(?<![a-z])({word})(?![a-z])", header)), np.nan
    )
    first = np.fmin.reduce(elapsed_time(sheet.sample[column], tick), initial=np.inf)
    if first == np.inf:
        raise DustcastError(f"{header!r} does not say what it counts; add [s], [min] or [h] to that header")
    # A first row that comes after the start is the mean of the time until then.
    return [TimeColumns((column,), words=frozenset({"end" if first else "start"}), since=since, tick=tick)]


def _common(found: np.ndarray, cells: pa.Array) -> bool:
    """Whether a fair share of the filled cells are as found. The rest may be footers."""
    return bool(found.any() and found.sum() >= 0.3 * (~distinct(cells).among({""})).sum())


def _first(sheet: Sheet, column: int) -> list[str]:
    return [str(cell) for cell in sheet.sample[column][:5].to_pylist()]
