"""Turns readings into buckets: an Arrow table with one row for each site and bucket that has a reading."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.channels import CHANNELS, FIELDS, Kind
from dustcast_models.data.grid import Grid
from dustcast_models.data.reading_flags import mark_buckets
from dustcast_models.data.readings import TIME, floats, from_floats, from_seconds, merge_repeats, seconds

# `lanes` is how many lanes reported; `marks` holds what sensor health needs to know of the readings inside a bucket.
TALLIES = ("air_count", "traffic_count", "lanes", "marks")
BUCKET_COLUMNS = (*CHANNELS, *TALLIES)
BUCKETS = pa.schema([("site", pa.string()), ("end", TIME), *((name, pa.float32()) for name in BUCKET_COLUMNS)])

_SHORTEST_WIND_VECTOR = 1e-3


def smooth(readings: Mapping[Kind, pa.Table], grid: Grid) -> pa.Table:
    """Rows are in order of arrival; a repeated identity replaces the earlier one and is counted once."""
    tables = {kind: merge_repeats(table, kind) for kind, table in readings.items() if len(table)}
    if not tables:
        return BUCKETS.empty_table()
    identities = pa.concat_tables(table.select(["site", "time"]) for table in tables.values())
    keys, groups = group_rows(identities["site"], grid.index(seconds(identities["time"])), grid)
    size = len(keys)
    columns: dict[str, np.ndarray] = {}
    for kind, table in tables.items():
        group, groups = groups[: len(table)], groups[len(table) :]
        values = {name: floats(table[name]) for name in FIELDS[kind] if table[name].null_count < len(table)}
        columns |= average(values, group, size)
        columns[f"{kind}_count"] = np.bincount(group, minlength=size)
        if kind == "air":
            columns["marks"] = mark_buckets(values, group, size)
        else:
            lanes = table["lane"].combine_chunks().dictionary_encode()
            pairs = pc.unique(group * len(lanes.dictionary) + lanes.indices.to_numpy()).to_numpy()
            columns["lanes"] = np.bincount(pairs // len(lanes.dictionary), minlength=size)
    return bucket_table(keys, columns)


def group_rows(sites: pa.ChunkedArray, indices: Ints, grid: Grid) -> tuple[pa.Table, Ints]:
    """The distinct (site, end) pairs, and which of them each row belongs to."""
    coded = sites.combine_chunks().dictionary_encode()
    pairs = pa.array(coded.indices.to_numpy().astype(np.int64) << 32 | indices).dictionary_encode()
    distinct = pairs.dictionary.to_numpy()
    keys = {"site": coded.dictionary.take(distinct >> 32), "end": from_seconds(grid.end(distinct & 0xFFFFFFFF))}
    return pa.table(keys), pairs.indices.to_numpy().astype(np.int64)


def average(values: Mapping[str, Floats], group: Ints, size: int) -> dict[str, np.ndarray]:
    """Combines each channel within groups, in the channel's own way. A group with no value gives NaN."""

    def total(terms: np.ndarray) -> np.ndarray:
        missing = np.isnan(terms)
        return np.bincount(group, np.where(missing, 0, terms) if missing.any() else terms, size)

    combined, rows = {}, np.bincount(group, minlength=size)
    with np.errstate(invalid="ignore", divide="ignore"):
        for name, column in values.items():
            known = ~np.isnan(column)
            count = rows - np.bincount(group[~known], minlength=size)
            averaging = CHANNELS[name].averaging
            if averaging == "sum":
                combined[name] = np.where(count > 0, total(column), np.nan)
            elif averaging == "direction":
                angle = np.radians(column, dtype=np.float64)
                east, north = total(np.sin(angle)) / count, total(np.cos(angle)) / count
                degrees = np.degrees(np.arctan2(east, north)).round(4) % 360
                combined[name] = np.where(np.hypot(east, north) > _SHORTEST_WIND_VECTOR, degrees, np.nan)
            else:
                combined[name] = total(column) / count
                if averaging == "by_volume" and "volume" in values:
                    volume = values["volume"].astype(np.float64) * known
                    weight = total(volume)
                    combined[name] = np.where(weight > 0, total(volume * column) / weight, combined[name])
    return combined


def bucket_table(keys: pa.Table, columns: Mapping[str, np.ndarray]) -> pa.Table:
    absent = pa.nulls(len(keys), pa.float32())
    values = [from_floats(columns[name]) if name in columns else absent for name in BUCKET_COLUMNS]
    return pa.table([keys["site"], keys["end"], *values], schema=BUCKETS)
