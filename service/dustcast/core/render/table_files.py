"""Streams tables as CSV or Parquet. No text in a CSV can run as a formula, and the reader undoes the guard."""

import codecs
import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from dustcast_models.data.grid import Grid
from dustcast_models.errors import DustcastError

Format = Literal["csv", "parquet"]
MEDIA_TYPES: dict[Format, str] = {"csv": "text/csv; charset=utf-8", "parquet": "application/vnd.apache.parquet"}

_BATCH_ROWS = 100_000
# Text that already starts with apostrophes gains one too, so that removing one is always right.
_FORMULA = r"'*(?:[\s\p{Z}]*[=+\-@＝＋－＠]|[\t\r\n])"


def csv_chunks(tables: Iterable[pa.Table], schema: pa.Schema) -> Iterator[bytes]:
    """UTF-8 with a header. Times are ISO 8601 UTC, lists are joined with semicolons, and null is an empty cell."""
    names = _guard(pa.array(schema.names, pa.string())).to_pylist()
    yield (",".join(name if name.isidentifier() else _quoted(name) for name in names) + "\n").encode()
    for table in tables:
        for batch in table.select(schema.names).to_batches(_BATCH_ROWS):
            sink = io.BytesIO()
            cells = pa.table([_cells(column) for column in batch.columns], names=schema.names)
            pyarrow.csv.write_csv(cells, sink, pyarrow.csv.WriteOptions(include_header=False, batch_size=8192))
            yield sink.getvalue()


def spreadsheet_chunks(tables: Iterable[pa.Table], schema: pa.Schema, timezone: str) -> Iterator[bytes]:
    """A CSV for Excel, which takes UTF-8 only after a byte order mark, and takes no time that has an offset.

    Times are local, to the second, and a last column names their zone.
    """

    def local(table: pa.Table) -> pa.Table:
        columns = [_wall_clock(column, timezone) for column in table.select(schema.names).columns]
        return pa.table([*columns, pa.repeat(timezone, len(table))], names=[*schema.names, "timezone"])

    yield codecs.BOM_UTF8
    yield from csv_chunks(map(local, tables), local(schema.empty_table()).schema)


def csv_bytes(table: pa.Table) -> bytes:
    return b"".join(csv_chunks([table], table.schema))


def parquet_chunks(tables: Iterable[pa.Table], schema: pa.Schema) -> Iterator[bytes]:
    sink = io.BytesIO()
    with pq.ParquetWriter(pa.PythonFile(sink, mode="w"), schema, compression="zstd") as writer:
        for table in tables:
            if len(table):
                writer.write_table(table.select(schema.names).cast(schema))
                yield _drain(sink)
    yield _drain(sink)


def encode(tables: Iterable[pa.Table], schema: pa.Schema, format: Format) -> Iterator[bytes]:
    return csv_chunks(tables, schema) if format == "csv" else parquet_chunks(tables, schema)


def write_tables(path: Path, tables: Iterable[pa.Table], schema: pa.Schema) -> int:
    """Writes CSV or Parquet, as the name's ending says, and counts the rows. A failure leaves any earlier file."""
    sizes: list[int] = []

    def counted() -> Iterator[pa.Table]:
        for table in tables:
            sizes.append(len(table))
            yield table

    chunks = encode(counted(), schema, format_of(path))
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        draft.replace(path)
    except OSError as error:
        raise DustcastError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if draft.exists():
            draft.unlink()
    return sum(sizes)


def format_of(path: Path) -> Format:
    ending = path.suffix.lower()
    if ending not in (".csv", ".parquet"):
        raise DustcastError(f"cannot tell which format to write to {path}: end its name with .csv or .parquet")
    return "csv" if ending == ".csv" else "parquet"


def unguard(text: pa.Array) -> pa.Array:
    """Removes the apostrophe that the CSV writer puts before text that looks like a formula."""
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1")


def _guard(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^({_FORMULA})", r"'\1")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _wall_clock(column: pa.ChunkedArray, timezone: str) -> pa.ChunkedArray | pa.Array:
    if not pa.types.is_timestamp(column.type):
        return column
    times = column.cast(pa.timestamp("s", "UTC"), safe=False).cast(pa.int64())
    shown = Grid(timezone=timezone).wall_clock(times.fill_null(0).to_numpy())
    return pa.array(shown, pa.timestamp("s"), mask=times.is_null().to_numpy()).cast(pa.string())


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        times = column.cast(pa.timestamp("us"), safe=False).dictionary_encode()
        text = pc.replace_substring(times.dictionary.cast(pa.string()), " ", "T")
        text = pc.binary_join_element_wise(pc.replace_substring(text, ".000000", ""), "Z", "")
        return text.take(times.indices)
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), ";")
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        coded = column.dictionary_encode()
        return _guard(coded.dictionary).take(coded.indices)
    return column


def _drain(sink: io.BytesIO) -> bytes:
    data = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return data
