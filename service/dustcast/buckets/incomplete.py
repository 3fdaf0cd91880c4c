"""Buckets that cannot simply be made again, because some of their readings have expired or were damaged."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.data.channels import FIELDS, KINDS
from dustcast_models.data.grid import Grid
from dustcast_models.data.readings import floats
from dustcast_models.data.smoothing import bucket_table

_TALLIES = {"air": "marks", "traffic": "lanes"}


def lack_readings(ends: Ints, grid: Grid, expired_before: int, gaps: Collection[tuple[int, int]] = ()) -> Bools:
    """Which of the buckets with these ends may."""
    found = ends <= grid.end(grid.index(expired_before - 1)) if expired_before else np.zeros(len(ends), dtype=bool)
    for earliest, latest in gaps:
        found |= (ends > earliest) & (ends <= grid.end(grid.index(latest)))
    return np.asarray(found)


def fuller(stored: pa.Table, fresh: pa.Table, stored_wins_ties: Bools | bool) -> pa.Table:
    """The rows of `fresh`. Where a bucket is in both, the one made from more readings counts, so that a late reading
    cannot replace the mean of many. The other adds the channels that it lacks."""
    keys = ["site", "end"]
    ours, theirs = (
        table.select(keys).append_column(name, pa.array(np.arange(len(table))))
        for name, table in (("fresh", fresh), ("stored", stored))
    )
    matched = stored.take(ours.join(theirs, keys, use_threads=False).sort_by("fresh")["stored"])
    columns: dict[str, Floats] = {}
    for kind in KINDS:
        before, after = (np.nan_to_num(floats(table[f"{kind}_count"])) for table in (matched, fresh))
        keeping = (before > after) | ((before == after) & stored_wins_ties)
        added = np.zeros(len(fresh), dtype=bool)
        for name in (*FIELDS[kind], f"{kind}_count", _TALLIES[kind]):
            old, new = floats(matched[name]), floats(fresh[name])
            first, second = np.where(keeping, old, new), np.where(keeping, new, old)
            if name == "marks":
                both = np.nan_to_num(first).astype(np.int32) | np.nan_to_num(second).astype(np.int32)
                first = np.where(added, both, first)
            added |= np.isnan(first) & ~np.isnan(second)
            columns[name] = np.where(np.isnan(first), second, first)
    return bucket_table(fresh, columns)
