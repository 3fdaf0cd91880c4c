"""One table of cells in a file, whatever the file's format."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.readings.files.limits import MOST_CELLS
from dustcast.readings.files.publishers import Publisher
from dustcast.readings.files.workbook import cell_text
from dustcast_models.data.arrays import Bools, Ints

CHUNK_ROWS = 131_072
_SAMPLE_ROWS = 2000
_OPENING_ROWS = 12
_LONGEST_LABEL = 200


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
    # For each column, the station that a row of the heading names, if one does.
    stations: Sequence[str] = ()
    publisher: Publisher = field(default_factory=Publisher)

    @cached_property
    def sample(self) -> dict[int, pa.Array]:
        """The first rows of every column."""
        columns = range(len(self.headers))
        for chunk in self.chunks(columns):
            return {column: pa.concat_arrays([cells[:_SAMPLE_ROWS]]) for column, cells in chunk.cells.items()}
        return {column: pa.array([], pa.string()) for column in columns}

    @property
    def opening(self) -> str:
        """The titles, the header and the first rows, as lines with commas."""
        first = (_shortened(as_text(cells[:_OPENING_ROWS])).to_pylist() for cells in self.sample.values())
        lines = (",".join(row)[:2000].rstrip(", ") for row in (self.headers, *zip(*first, strict=True)))
        return "\n".join([self.titles, *filter(None, lines), ""])

    def label(self, columns: Sequence[int]) -> str:
        return " + ".join(repr(self.headers[column] or f"#{column + 1}") for column in columns)


def row_chunks(rows: Sequence[Sequence[str]], first_row: int, columns: Sequence[int]) -> Iterator[Chunk]:
    for start in range(0, len(rows), CHUNK_ROWS):
        part = rows[start : start + CHUNK_ROWS]
        cells = {column: pa.array([row[column] for row in part], pa.string()) for column in columns}
        yield Chunk(cells, first_row + start, len(part), (start + len(part)) / len(rows))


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

    def among(self, wanted: Container[str]) -> Bools:
        return np.array([text in wanted for text in self.texts], dtype=bool)[self.rows]

    def renamed(self, names: Sequence[str]) -> "Coded":
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        return Coded(list(places), np.array([places[name] for name in names], dtype=np.int64)[self.rows])


def distinct(cells: pa.Array) -> Coded:
    coded = as_text(cells).dictionary_encode()
    return Coded(coded.dictionary.to_pylist(), coded.indices.to_numpy().astype(np.int64))


def melted(
    sheet: Sheet, groups: Mapping[str, Sequence[int | str]], name: str, headers: Sequence[str] = ("value",)
) -> Sheet:
    """Turns each group of columns into a row: its label goes in a column `name`, and its cells under `headers`.

    Text in place of a column stands for one that has that text in every row.
    """
    spread = {column for group in groups.values() for column in group if isinstance(column, int)}
    kept = [column for column in range(len(sheet.headers)) if column not in spread]
    alike, stride = [list(groups), *zip(*groups.values(), strict=True)], len(groups)

    def unfolded(chunk: Chunk, column: int, start: int, size: int) -> pa.Array:
        rows, places = np.divmod(np.arange(size * stride), stride)
        if column < len(kept):
            return _shortened(chunk.cells[kept[column]][start : start + size]).take(rows)
        parts = [
            pa.repeat(each[:_LONGEST_LABEL], size) if isinstance(each, str) else chunk.cells[each][start : start + size]
            for each in alike[column - len(kept)]
        ]
        return pa.concat_arrays(list(map(as_text, parts))).take(places * size + rows)

    def chunks(columns: Sequence[int]) -> Iterator[Chunk]:
        step = max(min(CHUNK_ROWS, MOST_CELLS // len(columns)) // stride, 1)
        for chunk in sheet.chunks([*kept, *spread]):
            for start in range(0, chunk.size, step):
                size = min(step, chunk.size - start)
                faults = {
                    (at - start) * stride: why for at, why in (chunk.faults or {}).items() if 0 <= at - start < size
                }
                cells = {column: unfolded(chunk, column, start, size) for column in columns}
                yield Chunk(cells, chunk.first_row + start, size * stride, chunk.share, faults, stride)

    notes = [*sheet.notes, f"the columns from {sheet.label([min(spread)])} on are {stride:,} {name}s side by side"]
    headers = [*(sheet.headers[column] for column in kept), name, *headers]
    return replace(sheet, headers=headers, chunks=chunks, notes=notes, stations=())


def _shortened(cells: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(cells, 0, _LONGEST_LABEL) if pa.types.is_string(cells.type) else cells
