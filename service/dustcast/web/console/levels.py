"""The sites' latest levels and cautious peaks beside their thresholds, for the overview."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dustcast.operations.sites.snapshot import Snapshot, SoundAir, stacked
from dustcast_models.data.arrays import Floats
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.panel import Origins
from dustcast_models.modelling.forecaster import FORECAST_FIELDS


class LevelTable:
    """Each array is [sites, POLLUTANTS]. A level or a peak is NaN unless the pollutant has a fresh, sound value."""

    def __init__(self, air: SoundAir) -> None:
        self.air, panel, rows = air, air.panel, np.arange(len(air.panel.sites))
        self.limits = air.rules.each(lambda own: [own.threshold(name) for name in POLLUTANTS])
        self.levels, self.peaks, self.peak_times = np.full((3, len(rows), len(POLLUTANTS)), np.nan)
        for column, name in enumerate(POLLUTANTS):
            if name in panel.values:
                self.levels[:, column] = panel.values[name][rows, air.measured.columns]
        self.levels[~air.measured.fresh] = np.nan
        for stack in stacked(air.forecasts, "cautious"):
            cells = np.ix_(stack.rows, np.array([POLLUTANTS.index(name) for name in stack.targets]))
            self.peaks[cells] = stack.values.max(axis=2)
            self.peak_times[cells] = stack.origins[:, None] + panel.grid.step_seconds * (
                stack.values.argmax(axis=2) + 1
            )
        self.peaks[np.isnan(self.levels)] = np.nan
        self.shares = np.nan_to_num(np.fmax(self.levels, self.peaks) / self.limits, nan=-math.inf)

    def states(self) -> list[str]:
        """As far as the buckets tell."""
        unmeasured = self.air.measured.columns < 0
        cases = {
            "feeder": unmeasured & self.air.has_air,
            "waiting": unmeasured,
            "stale": ~self.air.measured.fresh,
            "faulty": np.isnan(self.levels).all(axis=1),
            "above": (self.levels > self.limits).any(axis=1),
        }
        return list(np.select(list(cases.values()), list(cases), "ok").tolist())


class Sight(NamedTuple):
    """`share` is the most that a level or a peak has of its threshold. There is a `table` if the site has a level."""

    state: str
    share: float
    table: LevelTable | None
    row: int


def sights_in(snapshot: Snapshot) -> dict[str, Sight]:
    sights = {}
    for table in map(LevelTable, snapshot.parts):
        found = zip(table.air.panel.sites, table.states(), table.shares.max(axis=1).tolist(), strict=True)
        for row, (site, state, share) in enumerate(found):
            sights[site] = Sight(state, share, table, row) if state in ("ok", "above") else Sight(state, 0, None, row)
    return sights


class Peak(NamedTuple):
    pollutant: str
    value: float
    time: int


@dataclass(frozen=True)
class Levels:
    """One site's."""

    table: LevelTable
    row: int

    def level(self, pollutant: str) -> float:
        return float(self.table.levels[self.row, POLLUTANTS.index(pollutant)])

    def limit(self, pollutant: str) -> float:
        return float(self.table.limits[self.row, POLLUTANTS.index(pollutant)])

    @property
    def leading(self) -> str:
        """The pollutant nearest to its threshold, measured or forecast."""
        return POLLUTANTS[int(self.table.shares[self.row].argmax())]

    @property
    def peak(self) -> Peak | None:
        """The cautious forecast that is nearest to its threshold."""
        peaks, times = self.table.peaks[self.row], self.table.peak_times[self.row]
        if np.isnan(peaks).all():
            return None
        column = np.nanargmax(peaks / self.table.limits[self.row])
        return Peak(POLLUTANTS[column], float(peaks[column]), int(times[column]))

    def past(self, pollutant: str, steps: int) -> Floats:
        air, rows = self.table.air, np.array([self.row])
        return air.panel.windows(pollutant, Origins(rows, air.measured.columns[rows]), steps).ravel()

    def ahead(self, pollutant: str) -> Floats:
        stored = self.table.air.forecasts.get(self.row)
        if stored is None or pollutant not in stored.targets:
            return np.empty(0, dtype=np.float32)
        return np.asarray(stored.values[stored.targets.index(pollutant), FORECAST_FIELDS.index("cautious")])
