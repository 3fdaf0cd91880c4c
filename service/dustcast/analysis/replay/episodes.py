"""The episodes that really happened, against which every policy is scored."""

from typing import NamedTuple

import numpy as np

from dustcast.planning.need import CALM_SECONDS
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Panel

SHORTEST_MINUTES = 30


class Episodes(NamedTuple):
    starts: Ints
    ends: Ints

    def within(self, start: float, end: float) -> "Episodes":
        kept = (self.starts >= start) & (self.starts < end)
        return Episodes(self.starts[kept], self.ends[kept])


def find_episodes(panel: Panel, excess: Floats) -> Episodes:
    """Runs of buckets with an excess, over the whole panel."""
    columns = np.flatnonzero(excess)
    breaks = np.diff(columns) > CALM_SECONDS // panel.grid.step_seconds + 1
    first, last = columns[np.r_[True, breaks][: len(columns)]], columns[np.r_[breaks, True][: len(columns)]]
    starts, ends = panel.grid.start(panel.first + first), panel.ends[last]
    lasting = ends - starts >= SHORTEST_MINUTES * 60
    return Episodes(starts[lasting], ends[lasting])
