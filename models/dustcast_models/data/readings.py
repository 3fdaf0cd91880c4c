"""Raw readings as Arrow tables: identity columns, then one float32 column a channel, null where absent."""

import numpy as np
import pyarrow as pa

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.channels import FIELDS, KINDS, Kind

TIME = pa.timestamp("us", tz="UTC")
IDENTITY: dict[Kind, list[str]] = {"air": ["site", "time"], "traffic": ["site", "lane", "time"]}
SCHEMAS: dict[Kind, pa.Schema] = {
    kind: pa.schema(
        [(name, TIME if name == "time" else pa.string()) for name in IDENTITY[kind]]
        + [(name, pa.float32()) for name in FIELDS[kind]]
    )
    for kind in KINDS
}
# Large and odd, so that a product with it tells numbers apart and spreads them out.
_SCATTER = 0x5851F42D4C957F2D


def conform(table: pa.Table, kind: Kind) -> pa.Table:
    """Gives a table in the product's column names the exact schema. A reading with no lane has lane ""."""
    columns = []
    for field in SCHEMAS[kind]:
        present = field.name in table.column_names
        column = table[field.name].cast(field.type, safe=False) if present else pa.nulls(len(table), field.type)
        if field.name == "lane":
            column = column.fill_null("")
        elif present and field.name in FIELDS[kind]:
            column = from_floats(floats(column))
        columns.append(column)
    return pa.table(columns, schema=SCHEMAS[kind])


def merge_repeats(table: pa.Table, kind: Kind) -> pa.Table:
    return merge_rows(table, IDENTITY[kind])


def merge_rows(table: pa.Table, identity: list[str]) -> pa.Table:
    """Leaves one row an identity. For each field, the last row that gives it wins."""
    if not may_repeat(table, identity):
        return table
    others = [name for name in table.column_names if name not in identity]
    merged = table.group_by(identity, use_threads=False).aggregate([(name, "last") for name in others])
    return merged.rename_columns({f"{name}_last": name for name in others}).select(table.column_names)


def may_repeat(table: pa.Table, identity: list[str]) -> bool:
    """A quick screen: if this is false, no two rows have the same identity."""
    hashes = np.zeros(len(table), dtype=np.int64)
    for column in table.select(identity).columns:
        if pa.types.is_string(column.type):
            column = column.combine_chunks().dictionary_encode(null_encoding="encode").indices
        hashes = (hashes + column.cast(pa.int64()).to_numpy()) * _SCATTER
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def floats(column: pa.ChunkedArray) -> Floats:
    """A column's values, with NaN for null."""
    return np.asarray(column.to_numpy(zero_copy_only=False), dtype=np.float32)


def from_floats(values: np.ndarray) -> pa.Array:
    """A float32 column, with null for NaN."""
    values = np.ascontiguousarray(values, dtype=np.float32)
    known = np.packbits(~np.isnan(values), bitorder="little")
    return pa.Array.from_buffers(pa.float32(), len(values), [pa.py_buffer(known), pa.py_buffer(values)])


def seconds(column: pa.ChunkedArray) -> Ints:
    """A time column in whole epoch seconds."""
    return np.asarray(column.cast(pa.int64()).to_numpy(), dtype=np.int64) // 1_000_000


def from_seconds(times: np.ndarray) -> pa.Array:
    return pa.array(np.asarray(times, dtype=np.int64) * 1_000_000, TIME)
