"""One table of cells in a file, whatever the file's format."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dustcast_models.data.arrays import Ints

CHUNK_ROWS = 131_072
_SAMPLE_ROWS = 2000


class Chunk(NamedTuple):
    """Some rows of the wanted columns. `faults` says, by position, why a row could not be split into cells."""

    cells: dict[int, pa.Array]
    first_row: int
    size: int
    share: float
    faults: dict[int, str] | None = None
    # How many of these rows one row of the file became.
    stride: int = 1

    def row(self, position: int) -> int:
        return self.first_row + position // self.stride


@dataclass
class Sheet:
    """`chunks` can be called again and again: what one chunk leaves open is settled by a scan of a few columns."""

    name: str
    headers: list[str]
    chunks: Callable[[Sequence[int]], Iterator[Chunk]]
    titles: str = ""
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    # Whether the format marks where text begins and ends, so that spaces around it are meant.
    quoted: bool = False

    @cached_property
    def sample(self) -> dict[int, pa.Array]:
        """The first rows of every column."""
        columns = range(len(self.headers))
        for chunk in self.chunks(columns):
            return {column: pa.concat_arrays([cells[:_SAMPLE_ROWS]]) for column, cells in chunk.cells.items()}
        return {column: pa.array([], pa.string()) for column in columns}

    def label(self, columns: Sequence[int]) -> str:
        return " + ".join(repr(self.headers[column] or f"#{column + 1}") for column in columns)


def row_chunks(rows: Sequence[Sequence[object]], first_row: int, columns: Sequence[int]) -> Iterator[Chunk]:
    for start in range(0, len(rows), CHUNK_ROWS):
        part = rows[start : start + CHUNK_ROWS]
        cells = {column: pa.array([cell_text(row[column]) for row in part], pa.string()) for column in columns}
        yield Chunk(cells, first_row + start, len(part), (start + len(part)) / len(rows))


def cell_text(value: object) -> str:
    """A workbook's or JSON record's value, as text that reads back to the same value."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        text = str(int(value)) if value.is_integer() else repr(value)
        # A fourth decimal keeps 1.234 from being taken for a thousand and more.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(value, datetime):
        # Workbooks hold times as fractions of a day, so 01:00 may come back as 00:59:59.999.
        nudged = value + timedelta(milliseconds=2)
        return (nudged.replace(microsecond=0) if nudged.microsecond <= 4000 else value).isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def as_text(cells: pa.Array) -> pa.Array:
    """Any column as text, with "" for null and no ".0" on whole numbers."""
    if pa.types.is_floating(cells.type):
        coded = cells.dictionary_encode()
        texts = ["" if value != value else cell_text(value) for value in coded.dictionary.to_pylist()]
        cells = pa.array(texts, pa.string()).take(coded.indices)
    return pc.fill_null(cells.cast(pa.string()), "")


class Coded(NamedTuple):
    """A column's different texts, and each row's position among them."""

    texts: list[str]
    rows: Ints

    def among(self, wanted: Container[str]) -> NDArray[np.bool_]:
        return np.array([text in wanted for text in self.texts], dtype=bool)[self.rows]

    def renamed(self, names: Sequence[str]) -> "Coded":
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        return Coded(list(places), np.array([places[name] for name in names], dtype=np.int64)[self.rows])


def distinct(cells: pa.Array) -> Coded:
    coded = as_text(cells).dictionary_encode()
    return Coded(coded.dictionary.to_pylist(), coded.indices.to_numpy().astype(np.int64))


def melted(sheet: Sheet, groups: Mapping[str, Sequence[int]], name: str, headers: Sequence[str] = ("value",)) -> Sheet:
    """Turns each group of columns into a row: its label goes in a column `name`, and its cells under `headers`."""
    spread = {column for group in groups.values() for column in group}
    kept = [column for column in range(len(sheet.headers)) if column not in spread]
    labels, stride = pa.array(list(groups)), len(groups)

    def chunks(columns: Sequence[int]) -> Iterator[Chunk]:
        for chunk in sheet.chunks([*kept, *spread]):
            for start in range(0, chunk.size, step := max(CHUNK_ROWS // stride, 1)):
                size = min(step, chunk.size - start)
                rows, places = np.divmod(np.arange(size * stride), stride)
                made = [*(chunk.cells[column].take(rows + start) for column in kept), labels.take(places)]
                for alike in zip(*groups.values(), strict=True):
                    values = pa.concat_arrays([as_text(chunk.cells[column][start : start + size]) for column in alike])
                    made.append(values.take(places * size + rows))
                faults = {
                    (at - start) * stride: why for at, why in (chunk.faults or {}).items() if 0 <= at - start < size
                }
                cells = {column: made[column] for column in columns}
                yield Chunk(cells, chunk.first_row + start, size * stride, chunk.share, faults, stride)

    notes = [*sheet.notes, f"the columns from {sheet.label([min(spread)])} on are {stride:,} {name}s side by side"]
    return replace(
        sheet, headers=[*(sheet.headers[column] for column in kept), name, *headers], chunks=chunks, notes=notes
    )
