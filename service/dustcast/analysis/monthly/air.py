"""What a month's readings and forecasts add up to, one panel at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.analysis.monthly.month import Month
from dustcast.forecasting.scoring import terms_of
from dustcast.store.skill import AWAITED, LEADS, PREDICTED, SUMS
from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.gaps import fill_forward
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import floats, seconds

WATERED_HOURS = 3


@dataclass(frozen=True)
class Exposure:
    """One pollutant at one site. `hours_over` is by day of the month, and leaves out faulty values."""

    threshold: float
    hours_over: Floats
    mean: float
    peak: float


@dataclass(frozen=True)
class Air:
    """One site. `complete` is the share of the month's hours with a sound value; `faulty`, with only faulty ones."""

    complete: float
    faulty: float
    exposure: dict[str, Exposure]


def air_of(measured: Panel, cleaned: Panel, month: Month, targets: Sequence[str], limits: Floats) -> list[Air]:
    """For each site. `limits` is [sites, targets]; the panels cover the month, and may reach beyond it."""
    inside = np.flatnonzero((measured.ends > month.start) & (measured.ends <= month.end))
    if not len(inside):
        return [Air(0, 0, {}) for _ in measured.sites]
    # Counted by the hour, so that a site that reports hourly is neither three quarters empty nor four times cleaner.
    ends = measured.ends[inside]
    slot_hours = max(measured.grid.step_minutes // 60, 1)
    slots = np.arange(0, len(inside), max(60 // measured.grid.step_minutes, 1))
    days = np.eye(len(month.days), dtype=np.float32)[month.day_of(ends[slots] - 1)]

    def by_slot(marked: Bools) -> Floats:
        return np.add.reduceat(marked, slots, axis=1, dtype=np.float32)

    def reported(panel: Panel) -> Floats:
        known = np.any([~np.isnan(panel.channel(target)[:, inside]) for target in targets], axis=0)
        return np.asarray((by_slot(known) > 0).mean(axis=1))

    exposures: list[dict[str, Exposure]] = [{} for _ in measured.sites]
    for number, target in enumerate(targets):
        values = cleaned.channel(target)[:, inside]
        counts = by_slot(~np.isnan(values))
        hours = (by_slot(values > limits[:, number, None]) / np.maximum(counts, 1) * slot_hours) @ days
        for row in np.flatnonzero(counts.any(axis=1)):
            mean, peak = float(np.nanmean(values[row])), float(np.nanmax(values[row]))
            exposures[row][target] = Exposure(float(limits[row, number]), hours[row], mean, peak)
    sound, any_value = reported(cleaned).tolist(), reported(measured).tolist()
    return [Air(good, some - good, own) for good, some, own in zip(sound, any_value, exposures, strict=True)]


def watered_buckets(panel: Panel, passes: Mapping[str, Sequence[float]]) -> Bools:
    """[sites, steps]: those that overlap the hours after a pass began."""
    watered = np.zeros((len(panel.sites), panel.length), dtype=bool)
    for row, site in enumerate(panel.sites):
        for time in passes.get(site, ()):
            first, last = np.searchsorted(panel.ends, [time, time + WATERED_HOURS * 3600 - 1], side="right")
            watered[row, first : last + 1] = True
    return watered


class Scorer:
    """Adds up how forecasts for buckets of the month fared. `sums` is [sites, targets, dry or watered, leads, SUMS]."""

    def __init__(self, cleaned: Panel, month: Month, targets: Sequence[str], limits: Floats, watered: Bools) -> None:
        self.leads = LEADS[cleaned.grid.step_minutes]
        self.sums = np.zeros((len(cleaned.sites), len(targets), 2, len(self.leads), len(SUMS)))
        self._panel, self._month, self._targets, self._limits, self._watered = cleaned, month, targets, limits, watered
        self._truth = np.stack([cleaned.channel(target) for target in targets], axis=1)
        self._latest = np.maximum(fill_forward(self._truth), 0)

    def add(self, issued: pa.Table) -> pa.Table:
        """Takes forecasts at `leads`, and returns those that could be scored."""
        panel = self._panel
        issued = issued.filter(pc.field("target").isin(self._targets))
        rows, targets, leads = (
            pc.index_in(issued[name], pa.array(values)).to_numpy()
            for name, values in (("site", panel.sites), ("target", self._targets), ("lead_minutes", self.leads))
        )
        origins = np.searchsorted(panel.ends, seconds(issued["origin"]))
        columns = origins + issued["lead_minutes"].to_numpy() // panel.grid.step_minutes
        within = columns < panel.length
        origins, columns = origins * within, columns * within
        ends = panel.ends[columns]
        within &= (
            (panel.ends[origins] == seconds(issued["origin"])) & (ends > self._month.start) & (ends <= self._month.end)
        )
        cases = np.zeros(len(issued), AWAITED)
        for name in PREDICTED:
            cases[name] = floats(issued[name])
        cases["persistence"] = self._latest[rows, targets, origins]
        truth = np.where(within & ~np.isnan(cases["persistence"]), self._truth[rows, targets, columns], np.nan)
        terms = terms_of(cases, truth, self._limits[rows, targets])
        cells = np.ravel_multi_index(
            (rows, targets, self._watered[rows, columns].astype(int), leads), self.sums.shape[:4]
        )
        totals = [np.bincount(cells, term, self.sums[..., 0].size) for term in terms.T]
        self.sums += np.stack(totals, axis=1).reshape(self.sums.shape)
        return issued.filter(~np.isnan(truth))
