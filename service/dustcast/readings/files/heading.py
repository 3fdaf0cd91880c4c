"""Finds a table's header among its title rows, and joins a header of several rows."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from dustcast.core.units import unit_name
from dustcast.readings.files.headers import NO_READING, bare, compact, measure_of, role_of, senses
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.vocabulary import MISSING

Row = Sequence[str]

HEAD_ROWS = 200
_HEADER_ROWS = 10
# Finding the header looks only at the start of each row, and of each cell.
_JUDGED_CELLS, _JUDGED_CHARACTERS = 150, 300
_LONGEST_TITLES = 10_000
_DATE_LIKE = re.compile(r"\s*(\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|\d{8,}|\d\d?:\d\d)")
_NUMBER_LIKE = re.compile(r"\s*[-+]?\d[\d.,]*\s*")
_CLOCK = r"(\d\d?)(?::(\d\d)(?::00)?)? ?(?:([ap])m|[时時点시h])?"
_TIME_OF_DAY = re.compile(rf"(?:h|hr|hour|hora)?[ _]?{_CLOCK}(?: ?(?:[-–~]|to) ?{_CLOCK})?")


class Heading(NamedTuple):
    headers: list[str]
    titles: str
    rows: int
    score: int
    stations: list[str]


def find_heading(rows: Sequence[Row], options: ReadOptions) -> Heading | None:
    """The header is the first row that names the most things. Rows of units or labels around it are part of it."""
    named = {compact(part) for text in options.columns.values() for part in (text, *text.split("+"))} - {""}
    rows = [[cell[:_JUDGED_CHARACTERS] for cell in row] for row in rows]

    def headers_at(at: int) -> list[str]:
        # Where a heading spans two rows, the time and site are often named in the upper one only.
        above = rows[at - 1] if at and len(rows[at - 1]) == len(rows[at]) else [""] * len(rows[at])
        pairs = zip(rows[at], above, strict=True)
        return [" ".join((cell.strip() or (upper if _score([upper], named) else "")).split()) for cell, upper in pairs]

    filled = {at: count for at, row in enumerate(rows) if (count := sum(bool(cell.strip()) for cell in row))}
    if not filled:
        return None
    scores = {at: _score(headers_at(at), named) if _score(rows[at], named) else 0 for at in filled}
    at = max(filled, key=lambda at: (scores[at], filled[at], -at))
    headers, end = headers_at(at), at + 1
    for below in (below for below in filled if at < below < at + _HEADER_ROWS):
        if not _continues_header(rows[below], rows[below + 1 :]):
            break
        headers, end = _qualified(headers, rows[below]), below + 1
    stations = _stations(headers, [*rows[at + 1 : end], *rows[:at][::-1][:_HEADER_ROWS]], rows[at - 1] if at else ())
    # Such a header labels its own row, and the column below it holds the times.
    if role_of(headers[0]) == "parameter" and _starts_with_date(rows[end:]):
        headers[0] = "Date"
    return Heading(headers, _titles([*rows[:at], *rows[at + 1 : end]]), end, scores[at], stations)


def hour_columns(headers: Row) -> dict[int, str]:
    """The time of day of each column, in a table that has one for each hour or part of an hour."""
    found = {column: _TIME_OF_DAY.fullmatch(header.strip().lower()) for column, header in enumerate(headers)}
    clocks = {column: _minutes_of(match) for column, match in found.items() if match}
    steps = {(later - earlier) % 1440 for earlier, later in itertools.pairwise(clocks.values())}
    # Fewer bare numbers may be months, classes or stations.
    fewest = 24 if all(re.fullmatch(r"(?i)h?\s*\d+\s*", headers[column]) for column in clocks) else 4
    if len(clocks) < fewest or len(steps) > 1 or not 0 < min(steps) <= 360 or max(clocks.values()) > 1440:
        return {}
    return {column: f"{minutes // 60}:{minutes % 60:02}" for column, minutes in clocks.items()}


def _minutes_of(match: re.Match[str]) -> int:
    """Of a time, or of the start of a range. In 11:00-12:00PM, only the end is after noon."""

    def minutes(hour: str, minute: str | None, half: str | None) -> int:
        return (int(hour) % 12 + 12 * (half == "p") if half else int(hour)) * 60 + int(minute or 0)

    start = minutes(match[1], match[2], match[3])
    if match[6] and not match[3]:
        end = minutes(match[4], match[5], match[6])
        start = end - (end - start) % 720
    return start % 1440 if match[4] else start


def _titles(rows: Sequence[Row]) -> str:
    """Titles may be a small table themselves, so each cell is also given with the one below it."""
    pairs = [pair for upper, lower in itertools.pairwise(rows) for pair in zip(upper, lower, strict=False) if all(pair)]
    return "\n".join(" ".join(" ".join(row).split())[:_JUDGED_CHARACTERS] for row in (*rows, *pairs))[:_LONGEST_TITLES]


def _score(row: Row, named: set[str]) -> int:
    row = row[:_JUDGED_CELLS]
    if any(_DATE_LIKE.match(cell) for cell in row) and not hour_columns(row):
        return 0
    meanings = set()
    for cell in {cell for cell in row if cell.strip() and not _NUMBER_LIKE.fullmatch(cell)}:
        if compact(cell) in named or bare(cell) in named:
            meanings.add(cell)
        elif role := role_of(cell):
            meanings.add(role)
        elif measure := measure_of(cell):
            meanings.add(measure.channel)
        elif "time" in senses(cell):
            meanings.add("time")
    return len(meanings)


def _continues_header(row: Row, below: Sequence[Row]) -> bool:
    """Whether it has a label where the rows have a date, or a unit or statistic where they have no text."""
    if any(_DATE_LIKE.match(cell) for cell in row if not cell.strip().isdigit()):
        return False
    if row and (re.fullmatch(r"\D*[^\W\d]\D*", row[0]) or "unit" in map(role_of, row[:2])) and _starts_with_date(below):
        return True
    values = next(filter(_has_values, below), ())
    pairs = zip(row, values, strict=False)
    numeric = [cell for cell, value in pairs if value.strip().lower() in MISSING or _has_values([value])]
    return not _has_values(row) and any(_is_unit(cell) or _is_statistic(cell) for cell in numeric)


def _starts_with_date(rows: Sequence[Row]) -> bool:
    """Whether the first row with a date has it in its first cell."""
    dated = (row for row in rows[:_HEADER_ROWS] if any(_DATE_LIKE.match(cell) for cell in row[:_JUDGED_CELLS]))
    return bool(_DATE_LIKE.match(next(dated, [""])[0]))


def _has_values(row: Row) -> bool:
    return any(_DATE_LIKE.match(cell) or _NUMBER_LIKE.fullmatch(cell) for cell in row)


def _is_unit(cell: str) -> bool:
    return bool(unit_name(cell.strip().strip("()[]")))


def _is_statistic(cell: str) -> bool:
    return bool(senses(cell)) and senses(cell) <= {"plain", *NO_READING} and role_of(cell) in ("", "value", "status")


def _qualified(headers: list[str], row: Row) -> list[str]:
    label = role_of(row[0])
    of_units = label != "site" and ("unit" in map(role_of, row[:2]) or any(map(_is_unit, row)))
    joined, group = [], ""
    for header, cell in zip(headers, [*row, *[""] * len(headers)], strict=False):
        group, below, measure = header or group, cell.strip().strip("[]-"), measure_of(header)
        if below and label != "site" and (_is_statistic(below) or label == "duration") and measure_of(group):
            header = f"{group} {below}"
        elif "time" in senses(below) - senses(header) and not (measure or role_of(below)):
            header = below
        elif of_units and below and not (_is_statistic(below) or role_of(below) or (measure and measure.unit)):
            header = f"{header} ({below.strip('()')})"
        joined.append(header)
    return joined


def _stations(headers: Row, around: Sequence[Row], above: Row) -> list[str]:
    """From a row that is labelled as the stations', or else from the one above, where channels occur more than once."""
    channels = {column: measure.channel for column, header in enumerate(headers) if (measure := measure_of(header))}
    repeated = len(set(channels.values())) < len(channels)
    labelled = [row for row in around if row and role_of(row[0]) == "site"]
    for row in [*labelled, above] if repeated else labelled if role_of(headers[0]) == "parameter" else []:
        cells = ["", *(" ".join(cell.split()) for cell in row[1:]), *[""] * len(headers)][: len(headers)]
        # A merged cell has its text in its first column only.
        latest = ""
        names = [latest := cell or latest for cell in cells]
        found = {names[column] for column in channels}
        unlike = row not in labelled and any(_has_values([name]) or "unknown" not in senses(name) for name in found)
        if len(found) > 1 and all(found) and not unlike:
            return names
    return []
