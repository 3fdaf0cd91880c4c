"""Finds a table's header among its title rows."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from dustcast.core.units import unit_name
from dustcast.readings.files.headers import bare, compact, measure_of, role_of, senses
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.vocabulary import MISSING

HEAD_ROWS = 200
_DATE_LIKE = re.compile(r"\s*(\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|\d{8,}|\d\d?:\d\d)")
_HOUR_OF_DAY = re.compile(r"(?i)(?:h|hr|hour)?[ _]?([01]?\d|2[0-4])(?::00(?::00)?|[时時시h])?")
_NUMBER_LIKE = re.compile(r"\s*[-+]?\d[\d.,]*\s*")


class Heading(NamedTuple):
    headers: list[str]
    titles: str
    rows: int
    score: int


def find_heading(rows: Sequence[Sequence[str]], options: ReadOptions) -> Heading | None:
    """The header is the first row that names the most things. Rows of units or statistics below it are part of it."""
    named = {compact(part) for text in options.columns.values() for part in (text, *text.split("+"))} - {""}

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
    while end < min(len(rows), at + 3) and _qualifies_header(rows[end], rows[end + 1 :]):
        headers, end = _qualified(headers, rows[end]), end + 1
    return Heading(headers, _titles(rows[:at]), end, scores[at])


def hour_columns(headers: Sequence[str]) -> list[int]:
    """The columns of a table that has one for each hour of the day."""
    hours = [column for column, header in enumerate(headers) if _HOUR_OF_DAY.fullmatch(header.strip())]
    return hours if len(hours) == 24 and len({headers[column] for column in hours}) == 24 else []


def _titles(rows: Sequence[Sequence[str]]) -> str:
    """Titles may be a small table themselves, so each cell is also given with the one below it."""
    pairs = [pair for upper, lower in itertools.pairwise(rows) for pair in zip(upper, lower, strict=False)]
    return " ".join(cell for row in (*rows, *pairs) for cell in row)


def _score(row: Sequence[str], named: set[str]) -> int:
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


def _qualifies_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether it has a unit or a statistic, in a column that does not go on with text."""
    if _has_values(row):
        return False
    values = next(filter(_has_values, below), ())
    numeric = [
        cell
        for cell, value in zip(row, values, strict=False)
        if value.strip().lower() in MISSING or _has_values([value])
    ]
    return any(unit_name(cell.strip().strip("()[]")) or _is_statistic(cell) for cell in numeric)


def _has_values(row: Sequence[str]) -> bool:
    return any(_DATE_LIKE.match(cell) or _NUMBER_LIKE.fullmatch(cell) for cell in row)


def _is_statistic(cell: str) -> bool:
    return bool(senses(cell)) and senses(cell) <= {"plain", "not a reading"} and not role_of(cell)


def _qualified(headers: list[str], row: Sequence[str]) -> list[str]:
    joined, group = [], ""
    for header, cell in zip(headers, [*row, *[""] * len(headers)], strict=False):
        group, below, measure = header or group, cell.strip().strip("()[]-"), measure_of(header)
        if _is_statistic(below) and measure_of(group):
            joined.append(f"{group} {below}")
        elif below and not _is_statistic(below) and not (measure and measure.unit):
            joined.append(f"{header} ({below})")
        else:
            joined.append(header)
    return joined
