"""Works out which buckets new readings fall in, and how to recompute them with few, bounded reads."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast_models.data.arrays import Ints
from dustcast_models.data.grid import Grid
from dustcast_models.data.readings import seconds
from dustcast_models.data.smoothing import group_rows

_LARGEST_TILE_MINUTES = 150_000
_CHEAP_TILE = 2_000


@dataclass(frozen=True)
class Tile:
    """Some sites over a stretch of time. Within it, only `keys` (site, end) have changed."""

    sites: list[str]
    start: int
    end: int
    keys: pa.Table


def touched_buckets(readings: pa.Table, grid: Grid) -> pa.Table:
    return group_rows(readings["site"], grid.index(seconds(readings["time"])), grid)[0]


def following_buckets(keys: pa.Table, grid: Grid, span: int) -> pa.Table:
    """Those that a time up to `span` seconds later could fall in."""
    ahead = np.arange(1, span // grid.step_seconds + 2)
    indices = grid.index(seconds(keys["end"]) - 1)[:, None] + ahead
    return group_rows(keys["site"].take(np.repeat(np.arange(len(keys)), len(ahead))), indices.ravel(), grid)[0]


def tiles(keys: pa.Table, grid: Grid) -> Iterator[Tile]:
    """Covers the keys so that a late reading of one site does not make its neighbours be read for days."""
    keys = keys.group_by(["site", "end"], use_threads=False).aggregate([])
    if not len(keys):
        return
    ranks = pc.rank(keys["site"], tiebreaker="dense").to_numpy().astype(np.int64)
    indices = grid.index(seconds(keys["end"]) - 1)
    for rows in _split(np.arange(len(keys)), ranks, indices, _LARGEST_TILE_MINUTES // grid.step_minutes):
        chosen = keys.take(rows)
        start, end = grid.start(indices[rows].min()), grid.end(indices[rows].max())
        yield Tile(pc.unique(chosen["site"]).to_pylist(), int(start), int(end), chosen)


def _split(rows: Ints, ranks: Ints, indices: Ints, largest: int) -> Iterator[Ints]:
    sites, first, last = np.unique(ranks[rows]), indices[rows].min(), indices[rows].max()
    steps = last - first + 1
    area = len(sites) * steps
    dense = area <= max(4 * len(rows), _CHEAP_TILE)
    if dense and area <= largest:
        yield rows
        return
    # Files come ordered by site or by time; tiles that are long in time but not thin suit both.
    by_site = dense and len(sites) > 1 and len(sites) * 100 > steps
    lower = ranks[rows] < sites[len(sites) // 2] if by_site else indices[rows] <= (first + last) // 2
    yield from _split(rows[lower], ranks, indices, largest)
    yield from _split(rows[~lower], ranks, indices, largest)
