"""The episodes that really happened, against which every rule is scored."""

from typing import NamedTuple

import numpy as np

from dustcast.analysis.replay.record import SiteHistory
from dustcast_models import health
from dustcast_models.data.arrays import Ints

SHORTEST_MINUTES = 30
LONGEST_DIP_HOURS = 2
# How long a pass is taken to be of use. Nothing here supposes that it changes the air.
USEFUL_HOURS = 3


class Episodes(NamedTuple):
    starts: Ints
    ends: Ints

    def within(self, start: float, end: float) -> "Episodes":
        kept = (self.starts >= start) & (self.starts < end)
        return Episodes(self.starts[kept], self.ends[kept])


def useful_seconds(history: SiteHistory) -> int:
    return max(USEFUL_HOURS * 3600, history.panel.grid.step_seconds)


def find_episodes(history: SiteHistory) -> Episodes:
    """Runs of buckets above a fixed threshold, over the whole panel. Faulty values do not count."""
    panel, grid = health.clean(history.panel), history.panel.grid
    above = np.any([panel.channel(name)[0] > limit for name, limit in history.rules.fixed_threshold.items()], axis=0)
    columns = np.flatnonzero(above)
    breaks = np.diff(columns) > LONGEST_DIP_HOURS * 3600 // grid.step_seconds + 1
    first, last = columns[np.r_[True, breaks][: len(columns)]], columns[np.r_[breaks, True][: len(columns)]]
    starts, ends = grid.start(panel.first + first), panel.ends[last]
    lasting = ends - starts >= SHORTEST_MINUTES * 60
    return Episodes(starts[lasting], ends[lasting])
