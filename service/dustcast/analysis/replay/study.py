"""The sites and the period of a replay, over which a policy is played and scored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dustcast.analysis.replay.baselines import Baselines
from dustcast.analysis.replay.episodes import find_episodes
from dustcast.analysis.replay.forecasts import Forecasts
from dustcast.analysis.replay.record import Record, SiteHistory
from dustcast.analysis.replay.scores import Score, score_record, total
from dustcast.analysis.replay.service import play
from dustcast.analysis.replay.sweep import Trial, apply_trial
from dustcast.core.clock import iso
from dustcast.planning.fleet.travel import Roads
from dustcast.planning.need import measured_excess
from dustcast.settings.fleet import FleetSettings
from dustcast.settings.load import Settings
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import Progress, no_progress

WEEK = 7 * DAY
_SHARE_FOR_FITTING = 0.6


def default_start(panels: Sequence[Panel]) -> float:
    """Leaves the earlier part of the measured buckets for fitting."""
    times = np.concatenate([panel.ends[np.nonzero(panel.channel("air_count") > 0)[1]] for panel in panels])
    return float(np.quantile(times, _SHARE_FOR_FITTING, method="lower"))


@dataclass(frozen=True)
class Study:
    """Dust is always that over the configured thresholds, so a sweep cannot win by redefining it."""

    settings: Settings
    sites: Sequence[SiteHistory]
    roads: Roads

    @classmethod
    def of(cls, settings: Settings, panels: Sequence[Panel], start: float, roads: Roads | None = None) -> Self:
        sites = []
        for panel in panels:
            for row, site in enumerate(panel.sites):
                measured = np.flatnonzero((panel.channel("air_count")[row] > 0) & (panel.ends >= start))
                if len(measured) > 1:
                    own, rules, columns = (
                        panel.take([row]),
                        settings.site(site),
                        np.arange(measured[0], measured[-1] + 1),
                    )
                    excess = measured_excess(own, [rules])[0]
                    sites.append(SiteHistory(own, rules, columns, excess, find_episodes(own, excess)))
        if not sites:
            raise DustcastError(f"there is nothing to replay after {iso(start)}; choose an earlier --test-from")
        return cls(settings, sites, roads or Roads())

    @property
    def start(self) -> int:
        return min(site.start for site in self.sites)

    @property
    def end(self) -> int:
        return max(site.end for site in self.sites)

    @cached_property
    def baselines(self) -> list[Baselines]:
        return [Baselines(site, self.settings.fleet) for site in self.sites]

    def during(self, start: float, end: float) -> Self:
        """It may have no sites."""
        sites = []
        for site in self.sites:
            ends = site.panel.ends[site.columns]
            if len(columns := site.columns[(ends > start) & (ends <= end)]) > 1:
                sites.append(replace(site, columns=columns))
        return replace(self, sites=sites)

    def sample(self, share: float) -> list[Self]:
        """That share of the weeks, evenly spread; or the study itself, if they would be most of it."""
        weeks = math.ceil((self.end - self.start) / WEEK)
        wanted = math.ceil(weeks * share)
        if wanted > 0.75 * weeks:
            return [self]
        starts = self.start + WEEK * ((np.arange(wanted) + 0.5) * weeks // wanted)
        return [part for start in starts.tolist() if (part := self.during(start, start + WEEK)).sites] or [self]

    def with_fleet(self, fleet: FleetSettings | None, roads: Roads | None = None) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"fleet": fleet}), roads=roads or self.roads)

    def play(self, forecasts: Forecasts, trial: Trial | None = None, progress: Progress = no_progress) -> list[Record]:
        """What the service would have done at each site, under its settings with the trial's laid over them."""
        sites = [replace(site, rules=apply_trial(site.rules, trial)) for site in self.sites] if trial else self.sites
        # The search that shortens the driving takes seconds in every cycle.
        fleet = self.settings.fleet and self.settings.fleet.model_copy(update={"solve_seconds": 0})
        return play(sites, forecasts.by_site, self.with_fleet(fleet).settings, self.roads, progress)

    def scores(self, records: Sequence[Record]) -> list[Score]:
        return [score_record(site, record) for site, record in zip(self.sites, records, strict=True)]

    def score(self, records: Sequence[Record]) -> Score:
        return total(self.scores(records))
