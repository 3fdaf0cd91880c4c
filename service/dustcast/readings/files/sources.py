"""Opens a file, by its content rather than its name, as one or more sheets."""

import gzip
import itertools
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook

from dustcast.readings.files.delimited import Opener, delimited_sheet, encoding_of, open_text
from dustcast.readings.files.heading import HEAD_ROWS, find_heading
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.sheet import CHUNK_ROWS, Chunk, Sheet, cell_text, row_chunks
from dustcast_models.errors import DustcastError

_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
_LARGEST_JSON_ARRAY = 64 * 2**20
_RECORDS_A_CHUNK = 32_768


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
        if not _WORKBOOK_PARTS & set(members):
            tables = [name for name in members if name.lower().endswith(_TEXT_ENDINGS) and "__MACOSX" not in name]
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
        yield file, lambda: raw.tell() / size


def _text(name: str, opener: Opener, options: ReadOptions) -> Sheet:
    encoding = encoding_of(opener, options)
    with open_text(opener, encoding) as (text, _):
        start = "".join(text.read(1000).split())
    if start.startswith(('{"', '[{"')):
        return _json(name, partial(_records, opener, encoding, start.startswith("[")))
    return delimited_sheet(name, opener, encoding, options)


def _parquet(path: Path) -> Sheet:
    def flat(table: pa.Table) -> pa.Table:
        return flat(table.flatten()) if any(pa.types.is_struct(kind) for kind in table.schema.types) else table

    schema = pq.read_schema(path)
    headers = [field.name for field in flat(schema.empty_table()).schema if not pa.types.is_nested(field.type)]

    def chunks(columns: Sequence[int]) -> Iterator[Chunk]:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            done = 0
            for batch in file.iter_batches(CHUNK_ROWS, columns=sorted({headers[column] for column in columns})):
                table = flat(pa.Table.from_batches([batch]))
                cells = {column: _plain(table[headers[column]].combine_chunks()) for column in columns}
                yield Chunk(cells, done + 1, len(batch), (done + len(batch)) / file.metadata.num_rows)
                done += len(batch)

    return Sheet(path.name, headers, chunks, quoted=True)


def _plain(cells: pa.Array) -> pa.Array:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def _workbook(path: Path, options: ReadOptions) -> list[Sheet]:
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    if options.sheet is not None and options.sheet not in book.sheet_names:
        raise DustcastError(f"it has no sheet {options.sheet!r}; --sheet can be {', '.join(book.sheet_names)}")
    sheets = []
    for title in book.sheet_names if options.sheet is None else [options.sheet]:
        rows, start = book.get_sheet_by_name(title, load_merged_cells=False).to_python(), 0
        while heading := find_heading([list(map(cell_text, row)) for row in rows[start : start + HEAD_ROWS]], options):
            # Portals stack tables with different columns on one sheet; each repeats the first header.
            corner = next(((index, name) for index, name in enumerate(heading.headers) if name), (0, None))
            first = start + heading.rows
            repeats = (at for at in range(first, len(rows)) if heading.score > 1 and rows[at][corner[0]] == corner[1])
            start = next(repeats, len(rows))
            name = f"{path.name}, sheet {title}" if len(book.sheet_names) > 1 else path.name
            sheets.append(
                Sheet(name, heading.headers, partial(row_chunks, rows[first:start], first + 1), heading.titles)
            )
    return sheets


def _json(name: str, batches: Callable[[], Iterator[tuple[list[dict[str, Any]], float]]]) -> Sheet:
    # A field may first appear in the last record, so the keys take a pass of their own.
    headers = list(dict.fromkeys(key for records, _ in batches() for record in records for key in record))

    def chunks(columns: Sequence[int]) -> Iterator[Chunk]:
        row = 1
        for records, share in batches():
            texts = {column: [cell_text(record.get(headers[column])) for record in records] for column in columns}
            yield Chunk({column: pa.array(texts[column], pa.string()) for column in columns}, row, len(records), share)
            row += len(records)

    return Sheet(name, headers, chunks, quoted=True)


def _records(opener: Opener, encoding: str, array: bool) -> Iterator[tuple[list[dict[str, Any]], float]]:
    with open_text(opener, encoding) as (text, share):
        if array:
            whole = text.read(_LARGEST_JSON_ARRAY)
            if text.read(1):
                raise DustcastError("a JSON array must be under 64 MiB; write one object a line instead")
            yield [_flatten(record) for record in msgspec.json.decode(whole, type=list[dict[str, Any]])], 1.0
            return
        lines = enumerate(text, 1)
        while batch := list(itertools.islice(lines, _RECORDS_A_CHUNK)):
            yield [_record(number, line) for number, line in batch], share()


def _record(number: int, line: str) -> dict[str, Any]:
    try:
        record = msgspec.json.decode(line.strip() or "{}")
    except msgspec.MsgspecError:
        record = None
        # Python's own writer gives NaN and Infinity, which strict JSON lacks.
        with suppress(ValueError):
            record = json.loads(line)
    if not isinstance(record, dict):
        raise DustcastError(f"line {number} is not one whole JSON object: {line[:60].strip()!r}")
    return _flatten(record)


def _flatten(record: dict[str, Any]) -> dict[str, Any]:
    if dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        nested = isinstance(value, dict)
        flat |= {f"{key}.{inner}": item for inner, item in _flatten(value).items()} if nested else {key: value}
    return flat
