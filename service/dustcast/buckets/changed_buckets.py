"""Works out which buckets new readings fall in, and how to recompute them with few, bounded reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast_models.data.arrays import Bools, Ints
from dustcast_models.data.grid import Grid
from dustcast_models.data.readings import seconds
from dustcast_models.data.smoothing import group_rows

_LARGEST_TILE_MINUTES = 150_000
_CHEAP_TILE = 2_000


@dataclass(frozen=True)
class Tile:
    """The buckets `keys` (site, end), which begin at `starts`. Unless it is `dense`, they are few and far between."""

    keys: pa.Table
    starts: Ints
    dense: bool

    @cached_property
    def ends(self) -> Ints:
        return seconds(self.keys["end"])

    def sites_in(self, earliest: float = -np.inf, latest: float = np.inf) -> list[str]:
        """Those with a bucket that holds any of these times."""
        return list(pc.unique(self.keys["site"].filter((self.ends > earliest) & (self.starts <= latest))).to_pylist())

    def holds(self, sites: pa.ChunkedArray, times: Ints, earlier: int) -> Bools:
        """Which rows lie in one of the buckets, or up to `earlier` seconds before one."""
        names = pc.unique(self.keys["site"])
        # Each site gets a stretch of its own on one axis.
        ours, theirs = (
            pc.index_in(column, names).fill_null(len(names)).to_numpy().astype(np.int64) << 36
            for column in (self.keys["site"], sites)
        )
        order = np.argsort(ours + self.ends)
        following = np.searchsorted((ours + self.ends)[order], theirs + times, side="right")
        starts = np.append((ours + self.starts - earlier)[order], np.iinfo(np.int64).max)
        return np.asarray(starts[following] <= theirs + times)


def touched_buckets(readings: pa.Table, grid: Grid) -> pa.Table:
    return group_rows(readings["site"], grid.index(seconds(readings["time"])), grid)[0]


def following_buckets(keys: pa.Table, grid: Grid, span: int) -> pa.Table:
    """Those that a time up to `span` seconds later could fall in."""
    ahead = np.arange(1, span // grid.step_seconds + 2)
    indices = grid.index(seconds(keys["end"]) - 1)[:, None] + ahead
    return group_rows(keys["site"].take(np.repeat(np.arange(len(keys)), len(ahead))), indices.ravel(), grid)[0]


def tiles(keys: pa.Table, grid: Grid) -> Iterator[Tile]:
    """Covers the keys with tiles whose number follows that of the keys, and not the time that they span."""
    keys = keys.group_by(["site", "end"], use_threads=False).aggregate([])
    if not len(keys):
        return
    ranks = pc.rank(keys["site"], tiebreaker="dense").to_numpy().astype(np.int64)
    indices = grid.index(seconds(keys["end"]) - 1)
    for rows, dense in _split(np.arange(len(keys)), ranks, indices, _LARGEST_TILE_MINUTES // grid.step_minutes):
        yield Tile(keys.take(rows), grid.start(indices[rows]), dense)


def _split(rows: Ints, ranks: Ints, indices: Ints, largest: int) -> Iterator[tuple[Ints, bool]]:
    sites, first, last = np.unique(ranks[rows]), indices[rows].min(), indices[rows].max()
    steps = last - first + 1
    area = len(sites) * steps
    dense = bool(area <= max(4 * len(rows), min(_CHEAP_TILE, largest)))
    if (area if dense else len(rows)) <= largest:
        yield rows, dense
        return
    # Files come ordered by site or by time; tiles that are long in time but not thin suit both.
    by_site = dense and len(sites) > 1 and len(sites) * 100 > steps
    lower = ranks[rows] < sites[len(sites) // 2] if by_site else indices[rows] <= (first + last) // 2
    yield from _split(rows[lower], ranks, indices, largest)
    yield from _split(rows[~lower], ranks, indices, largest)
