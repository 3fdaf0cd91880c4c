"""Running totals as vehicles since each lane's last reading."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast_models.data.grid import Grid
from dustcast_models.data.readings import floats, from_floats, merge_repeats

# A float32 holds whole numbers exactly up to here, so a larger total is stored as its remainder.
WRAP = 2**24

# Several times what a motorway carries. A larger step is a new counter or a glitch.
_MOST_A_SECOND = 10
_SLACK = 20


def reach(grid: Grid) -> int:
    """The longest gap, in seconds, that a count may span. After an outage it would all land in one bucket."""
    return max(3600, 2 * grid.step_seconds) + 300


def difference(traffic: pa.Table, counters: Mapping[str, Sequence[str]], grid: Grid) -> pa.Table:
    """`counters` names, by site, the channels that are totals. A count that cannot be known is null."""
    traffic = merge_repeats(traffic, "traffic")
    site, lane = (traffic[name].combine_chunks().dictionary_encode() for name in ("site", "lane"))
    series = site.indices.to_numpy().astype(np.int64) << 32 | lane.indices.to_numpy()
    times = traffic["time"].cast(pa.int64()).to_numpy()
    order = np.lexsort((times, series))
    for name in {name for names in counters.values() for name in names}:
        totalling = pa.array([site for site, names in counters.items() if name in names], pa.string())
        values = floats(traffic[name]).astype(np.float64)
        rows = order[(pc.is_in(traffic["site"], totalling).to_numpy() & ~np.isnan(values))[order]]
        totals, elapsed = values[rows], np.diff(times[rows]) / 1e6
        most, steps = _SLACK + _MOST_A_SECOND * elapsed, np.diff(totals) % WRAP
        # A total that fell has wrapped round, or else was reset and has counted from zero.
        counts = np.where((totals[1:] < totals[:-1]) & (steps > most), totals[1:], steps)
        known = (np.diff(series[rows]) == 0) & (elapsed <= reach(grid)) & (counts <= most)
        values[rows[:1]], values[rows[1:]] = np.nan, np.where(known, counts, np.nan)
        traffic = traffic.set_column(traffic.column_names.index(name), name, from_floats(values))
    return traffic
