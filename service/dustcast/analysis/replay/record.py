"""A site's history, ready to be decided on, and the record of what a policy did with it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from dustcast.analysis.replay.episodes import Episodes
from dustcast.planning.alert import Hold
from dustcast.planning.decision_points import NO_FORECASTS, Ahead, gather_points
from dustcast.planning.signals import Signals
from dustcast.settings.alike import Alike
from dustcast.settings.site import SiteSettings
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Origins, Panel


@dataclass(frozen=True)
class SiteHistory:
    """`panel` has this site alone. `columns` are the buckets to replay; earlier ones are only history."""

    panel: Panel
    rules: SiteSettings
    columns: Ints
    excess: Floats  # in each of the panel's buckets
    episodes: Episodes

    @property
    def site(self) -> str:
        return self.panel.sites[0]

    @property
    def start(self) -> int:
        return int(self.panel.grid.start(self.panel.first + self.columns[0]))

    @property
    def end(self) -> int:
        return int(self.panel.ends[self.columns[-1]])

    @property
    def days(self) -> float:
        return len(self.columns) / self.panel.grid.steps_per_day

    def signals(self, times: Ints, ahead: Ahead = NO_FORECASTS) -> Signals:
        """What a cycle at each of these times, which are in order, would have known."""
        columns = np.maximum(np.searchsorted(self.panel.ends, times, "right") - 1, 0)
        known = self.panel.between(0, int(columns[-1]) + 1)
        return Signals(
            gather_points(known, Alike.all(self.rules), Origins(np.zeros_like(columns), columns), times, ahead)
        )


@dataclass
class Record:
    """Times are epoch seconds."""

    trips: list[tuple[float, int]] = field(default_factory=list)  # the time and the litres of each
    warnings: list[tuple[float, float]] = field(default_factory=list)  # when each exceedance alert opened and ended
    held: dict[Hold, list[float]] = field(default_factory=dict)  # when each hold stopped a truck
    messages: Counter[str] = field(default_factory=Counter)

    @property
    def times(self) -> list[float]:
        return sorted(time for time, _ in self.trips)
