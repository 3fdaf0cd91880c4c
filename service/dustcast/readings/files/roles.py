"""Finds the columns that say whose reading a row is, and those that the user has named."""

import re

from dustcast.readings.files.headers import compact, ranked_role, role_of
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.sheet import Sheet, as_text, distinct
from dustcast.readings.files.vocabulary import ROW_NUMBER, SEQUELS, SITE_PARTS
from dustcast_models.errors import DustcastError


class NotReadingsError(DustcastError):
    """The sheet is not a table of readings. In a workbook, others may be."""


def find_role(sheet: Sheet, role: str, options: ReadOptions) -> list[int]:
    if role in options.columns:
        return named_columns(sheet, role, options)
    names = [compact(header) for header in sheet.headers]
    for parts in SITE_PARTS if role == "site" else ():
        if all(part in names for part in parts):
            return [names.index(part) for part in parts]
    ranked = sorted(range(len(names)), key=lambda column: ranked_role(sheet.headers[column]))
    ranked = [
        column for column in ranked if role_of(sheet.headers[column]) == role and not _numbers_rows(sheet, column)
    ]
    filled = [column for column in ranked if len(ranked) == 1 or any(distinct(sheet.sample[column]).texts)]
    if not ranked and role in SEQUELS:
        before, spellings = SEQUELS[role]
        following = [column + 1 for column in find_role(sheet, before, options) if column + 1 < len(names)]
        return [column for column in following if names[column] in spellings.split()]
    return (filled or ranked)[:1]


def _numbers_rows(sheet: Sheet, column: int) -> bool:
    """A serial number may be a device's, or just the row's."""
    if not re.fullmatch(ROW_NUMBER, compact(sheet.headers[column])):
        return False
    return as_text(sheet.sample[column][:3]).to_pylist() in (["1", "2", "3"], ["0", "1", "2"])


def named_columns(sheet: Sheet, field: str, options: ReadOptions) -> list[int]:
    """The columns of a --column option: a header, a position such as #3, or several of these joined by +."""
    text = options.columns[field]
    if not text:
        return []

    def matching(name: str) -> list[int]:
        if re.fullmatch(r"#\d+", name):
            return [column for column in range(len(sheet.headers)) if column + 1 == int(name[1:])]
        exact = [column for column, header in enumerate(sheet.headers) if header == name]
        return exact or [column for column, header in enumerate(sheet.headers) if compact(header) == compact(name)]

    matches = [matching(text)] if matching(text) else [matching(part.strip()) for part in text.split("+")]
    if not all(matches):
        raise NotReadingsError(f"--column {field}={text}: no such column among {', '.join(map(repr, sheet.headers))}")
    if repeated := next((columns for columns in matches if len(columns) > 1), None):
        raise DustcastError(
            f"several columns are called {text!r}; give a position: --column '{field}=#{repeated[0] + 1}'"
        )
    return [columns[0] for columns in matches]


def unit_column_of(sheet: Sheet, value: int) -> int | None:
    """A column of units, or of statuses that include them, belongs to the values just before it."""
    found = None
    for column in range(value + 1, min(value + 3, len(sheet.headers))):
        header = re.sub(r"[._]\d+$", "", sheet.headers[column])
        role = role_of(header) or role_of(compact(header).removeprefix(compact(sheet.headers[value])))
        if role not in ("unit", "status"):
            break
        found = column if role == "unit" or found is None else found
    return found
