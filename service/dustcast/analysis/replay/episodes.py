"""The dust that really came, against which every way of sending trucks is scored. Faulty values do not count."""

from typing import NamedTuple

import numpy as np

from dustcast.planning.need import CALM_SECONDS, MOST_EXCESS
from dustcast.settings.site import SiteSettings
from dustcast_models import health
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Panel

SHORTEST_MINUTES = 30


class Episodes(NamedTuple):
    starts: Ints
    ends: Ints

    def within(self, start: float, end: float) -> "Episodes":
        kept = (self.starts >= start) & (self.starts < end)
        return Episodes(self.starts[kept], self.ends[kept])


def find_excess(panel: Panel, rules: SiteSettings) -> Floats:
    """How far each bucket of one site's panel is over a fixed threshold, in multiples of that threshold."""
    cleaned = health.clean(panel)
    ratios = [cleaned.channel(name)[0] / np.float32(limit) for name, limit in rules.fixed_threshold.items()]
    return np.asarray(np.nan_to_num(np.fmax.reduce(ratios) - 1).clip(0, MOST_EXCESS))


def find_episodes(panel: Panel, excess: Floats) -> Episodes:
    """Runs of buckets with an excess, over the whole panel."""
    columns = np.flatnonzero(excess)
    breaks = np.diff(columns) > CALM_SECONDS // panel.grid.step_seconds + 1
    first, last = columns[np.r_[True, breaks][: len(columns)]], columns[np.r_[breaks, True][: len(columns)]]
    starts, ends = panel.grid.start(panel.first + first), panel.ends[last]
    lasting = ends - starts >= SHORTEST_MINUTES * 60
    return Episodes(starts[lasting], ends[lasting])
