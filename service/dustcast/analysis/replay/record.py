"""A site's history, ready to be decided on, and the record of what a rule did with it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from dustcast.core.clock import CYCLE_DELAY_SECONDS
from dustcast.planning.alert import Hold
from dustcast.planning.decision_points import NO_FORECASTS, Ahead, gather_points
from dustcast.planning.signals import Signals
from dustcast.settings.site import SiteSettings
from dustcast_models.data.arrays import Ints
from dustcast_models.data.panel import Origins, Panel


@dataclass(frozen=True)
class SiteHistory:
    """`panel` has this site alone. `columns` are the buckets to replay; earlier ones are only history."""

    panel: Panel
    rules: SiteSettings
    columns: Ints

    @property
    def site(self) -> str:
        return self.panel.sites[0]

    @property
    def times(self) -> Ints:
        """When each cycle runs."""
        return self.panel.ends[self.columns] + CYCLE_DELAY_SECONDS

    @property
    def days(self) -> float:
        return len(self.columns) / self.panel.grid.steps_per_day

    def signals(self, rules: SiteSettings, ahead: Ahead | None) -> Signals:
        at = Origins(np.zeros_like(self.columns), self.columns)
        return Signals(gather_points(self.panel, [rules], at, self.times, ahead or NO_FORECASTS))


@dataclass
class Record:
    """Times are epoch seconds."""

    trips: dict[float, int] = field(default_factory=dict)  # litres, by the time of the pass
    warnings: list[tuple[float, float]] = field(default_factory=list)  # when each exceedance alert opened and ended
    held: dict[Hold, list[float]] = field(default_factory=dict)  # when each hold stopped a truck
    messages: Counter[str] = field(default_factory=Counter)
