"""JSON as a table: a record on each line, an array of records, or an API's reply with the records inside it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa

from dustcast.readings.files.delimited import BLOCK_CHARACTERS, Opener, lines_of, open_text
from dustcast.readings.files.headers import role_of, senses
from dustcast.readings.files.limits import LARGEST_JSON, LONGEST_LINE, MOST_CELLS, check_columns
from dustcast.readings.files.sheet import Chunk, Sheet
from dustcast.readings.files.workbook import cell_text
from dustcast_models.errors import DustcastError

Record = dict[str, Any]

_RECORDS_A_CHUNK = 32_768
_LONGEST_KEY = 200
_MOST_SHARED = 8


def json_sheet(name: str, opener: Opener, encoding: str) -> Sheet:
    # A field may first appear in the last record, so the keys take a pass of their own.
    keys: dict[str, None] = {}
    for records, _ in _batches(opener, encoding):
        keys |= dict.fromkeys(key for record in records for key in record)
        check_columns(len(keys))
    headers = list(keys)

    def chunks(columns: Sequence[int]) -> Iterator[Chunk]:
        row, step = 1, min(_RECORDS_A_CHUNK, MOST_CELLS // 8 // max(len(columns), 1))
        for records, share in _batches(opener, encoding):
            for start in range(0, len(records), step):
                part = records[start : start + step]
                texts = {column: [cell_text(record.get(headers[column])) for record in part] for column in columns}
                yield Chunk({column: pa.array(texts[column], pa.string()) for column in columns}, row, len(part), share)
                row += len(part)

    return Sheet(name, headers, chunks, quoted=True)


def _batches(opener: Opener, encoding: str) -> Iterator[tuple[list[Record], float]]:
    with open_text(opener, encoding) as (text, _):
        whole = text.read(LONGEST_LINE)
        if not re.match(r"\s*\{[^\n]*\}[^\S\n]*\n\s*\{", whole):
            yield list(_records_in(_document(whole + text.read(LARGEST_JSON)))), 1.0
            return
    with open_text(opener, encoding) as (text, share):
        batch, size = [], 0
        for number, line in enumerate(lines_of(text), 1):
            record = _decoded(line.strip() or "{}")
            if not isinstance(record, dict):
                raise DustcastError(f"line {number} is not one whole JSON object: {line[:60].strip()!r}")
            batch.append(_flatten(record))
            if (size := size + len(line)) > BLOCK_CHARACTERS or len(batch) == _RECORDS_A_CHUNK:
                yield batch, share()
                batch, size = [], 0
        yield batch, 1.0


def _document(text: str) -> object:
    if len(text) > LARGEST_JSON or sum(map(text.count, ",[{")) > MOST_CELLS:
        what = "it" if "\n" in text.strip() else "line 1"
        raise DustcastError(
            f"{what} is past the limit for one JSON value, which is 64 MiB or {MOST_CELLS:,} values; "
            "write one object a line instead"
        )
    return _decoded(text) or msgspec.json.decode(text)


def _decoded(text: str) -> object:
    with suppress(msgspec.MsgspecError):
        return msgspec.json.decode(text)
    # Python's own writer gives NaN and Infinity, which strict JSON lacks. It also lets halves of characters through.
    with suppress(ValueError):
        return json.loads(re.sub(r"(?i)\\ud[89a-f]..", "?", text))
    return None


def _records_in(value: object) -> Iterator[Record]:
    """The rows inside a value. Each also gets the site, the unit and the like that stand around it."""
    if isinstance(value, list):
        yield from (record for item in value for record in _records_in(item))
    elif isinstance(value, dict):
        flat = _flatten(value)
        lists = {key: items for key, items in flat.items() if isinstance(items, list) and items}
        rows = max((_rows_of(key, lists, flat) for key in lists), key=len, default=[])
        # A reading may have a list of its own, such as of its sources.
        if not any(_is_telling(key) or "time" in senses(key) for row in rows[:1] for key in _flatten(row)):
            yield flat
            return
        short = [key for key, item in flat.items() if key not in lists and len(str(item)) < _LONGEST_KEY]
        shared = {key: flat[key] for key in [key for key in short if _is_telling(key)][:_MOST_SHARED]}
        yield from (shared | record for record in _records_in(rows))


def _rows_of(key: str, lists: dict[str, list[Any]], flat: Record) -> list[Record]:
    """From a list of records, a list of rows beside their names, or a list of times beside lists of values."""
    items = lists[key]
    if all(isinstance(item, dict) for item in items):
        return items
    if all(isinstance(item, list) for item in items):
        headings = (each for each in lists.values() if len(each) == len(items[0]) and isinstance(each[0], str))
        names = list(map(str, next(headings, ())))
        return [dict(zip(names, item, strict=False)) for item in items] if names else []
    parent, _, name = key.rpartition(".")
    if name.lower() not in ("time", "times", "timestamp", "timestamps", "date", "dates", "datetime"):
        return []
    columns = {}
    for other, values in lists.items():
        if other.rpartition(".")[0] == parent and len(values) == len(items):
            field = other.rpartition(".")[2]
            unit = flat.get(f"{parent}_units.{field}") or flat.get(f"units.{field}")
            columns[f"{field} ({unit})" if unit and other != key else field] = values
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _is_telling(key: str) -> bool:
    return role_of(key) in ("site", "parameter", "value", "unit", "zone") or senses(key) - {"utc", "local"} == {"time"}


def _flatten(record: Record) -> Record:
    if dict not in map(type, record.values()):
        return record
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key[:_LONGEST_KEY]}.{inner}"[:_LONGEST_KEY]: item for inner, item in _flatten(value).items()}
        else:
            flat[key] = value
    return flat
