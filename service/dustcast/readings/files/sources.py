"""Opens a file, by its content rather than its name, as one or more sheets."""

import gzip
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dustcast.readings.files.delimited import Opener, delimited_sheet, encoding_of, open_text
from dustcast.readings.files.heading import HEAD_ROWS, find_heading
from dustcast.readings.files.json_records import json_sheet
from dustcast.readings.files.limits import MOST_CELLS, MOST_CHUNK_BYTES, MOST_TABLES, check_columns, check_unpacked
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.sheet import CHUNK_ROWS, Chunk, Sheet, row_chunks
from dustcast.readings.files.workbook import read_workbook
from dustcast_models.errors import DustcastError

_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")


def open_sheets(path: Path, options: ReadOptions) -> list[Sheet]:
    if path.exists() and not path.is_file():
        raise DustcastError("it is a folder or a pipe; name the files to read")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return [_parquet(path)]
    if magic == b"PK\x03\x04":
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
            check_unpacked(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
        if not _WORKBOOK_PARTS & set(members):
            tables = [name for name in members if name.lower().endswith(_TEXT_ENDINGS) and "__MACOSX" not in name]
            _check_tables(len(tables))
            return [_text(f"{path.name}, {name}", partial(_open, path, name), options) for name in tables]
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _workbook(path, options)
    return [_text(path.name, partial(_open, path, gzipped=magic.startswith(b"\x1f\x8b")), options)]


@contextmanager
def _open(path: Path, member: str = "", gzipped: bool = False) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    size = max(path.stat().st_size, 1)
    with ExitStack() as stack:
        raw = stack.enter_context(path.open("rb"))
        file: IO[bytes] = raw
        if member:
            file = stack.enter_context(stack.enter_context(zipfile.ZipFile(raw)).open(member))
        elif gzipped:
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=raw)))

        def share() -> float:
            check_unpacked(file.tell(), size)
            return raw.tell() / size

        yield file, share


def _check_tables(count: int) -> None:
    if count > MOST_TABLES:
        raise DustcastError(f"it has over {MOST_TABLES:,} tables, which is the limit")


def _text(name: str, opener: Opener, options: ReadOptions) -> Sheet:
    encoding = encoding_of(opener, options)
    with open_text(opener, encoding) as (text, _):
        start = "".join(text.read(1000).split())
    if start.startswith(('{"', '[{"')):
        return json_sheet(name, opener, encoding)
    return delimited_sheet(name, opener, encoding, options)


def _parquet(path: Path) -> Sheet:
    def flat(table: pa.Table) -> pa.Table:
        return flat(table.flatten()) if any(pa.types.is_struct(kind) for kind in table.schema.types) else table

    schema = pq.read_schema(path)
    headers = [field.name for field in flat(schema.empty_table()).schema if not pa.types.is_nested(field.type)]
    check_columns(len(headers))
    metadata = pq.read_metadata(path)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    check_unpacked(sum(max(group.total_byte_size, 8 * group.num_rows) for group in groups), path.stat().st_size)

    def chunks(columns: Sequence[int]) -> Iterator[Chunk]:
        # Text stays coded until its size is known.
        with pq.ParquetFile(path, read_dictionary=headers, buffer_size=2**20, pre_buffer=False) as file:
            done, rows = 0, min(CHUNK_ROWS, MOST_CELLS // max(len(columns), 1))
            for batch in file.iter_batches(rows, columns=sorted({headers[column] for column in columns})):
                table = flat(pa.Table.from_batches([batch]))
                coded = {column: table[headers[column]].combine_chunks() for column in columns}
                if sum(map(_text_bytes, coded.values())) > MOST_CHUNK_BYTES:
                    raise DustcastError(f"the rows from {done + 1:,} on hold over 256 MiB of text, which is the limit")
                cells = {column: _plain(each) for column, each in coded.items()}
                yield Chunk(cells, done + 1, len(batch), (done + len(batch)) / file.metadata.num_rows)
                done += len(batch)

    return Sheet(path.name, headers, chunks, quoted=True)


def _text_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type) or pa.types.is_primitive(cells.type.value_type):
        return 0
    return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices), min_count=0).as_py())


def _plain(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _workbook(path: Path, options: ReadOptions) -> list[Sheet]:
    book, sheets = read_workbook(path, options.sheet), []
    for title, rows in book.items():
        start, name = 0, f"{path.name}, sheet {title}" if len(book) > 1 else path.name
        while heading := find_heading(rows[start : start + HEAD_ROWS], options):
            # Portals stack tables with different columns on one sheet; each repeats the first header.
            corner = next(((index, name) for index, name in enumerate(heading.headers) if name), (0, None))
            first = start + heading.rows
            repeats = (at for at in range(first, len(rows)) if heading.score > 1 and rows[at][corner[0]] == corner[1])
            start = next(repeats, len(rows))
            chunks = partial(row_chunks, rows[first:start], first + 1)
            sheets.append(Sheet(name, heading.headers, chunks, heading.titles, stations=heading.stations))
            _check_tables(len(sheets))
    return sheets
