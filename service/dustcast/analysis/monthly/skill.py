"""How the forecasts that were issued for a month's buckets fared."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.analysis.monthly.month import Month
from dustcast.forecasting.scoring import terms_of
from dustcast.store.forecasts import Forecasts
from dustcast.store.skill import AWAITED, LEADS, PREDICTED, SUMS
from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.gaps import fill_forward
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import floats, seconds

WATERED_HOURS = 3
_ORIGINS_AT_ONCE = 100_000


@dataclass
class MonthSkill:
    """`pooled` has [dry or watered, leads, SUMS] for each target and step, and `dry` each scored site's SUMS."""

    pooled: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)
    dry: dict[str, np.ndarray] = field(default_factory=dict)
    models: Counter[str] = field(default_factory=Counter)  # the cases of each

    def add(self, forecasts: Forecasts, scorer: "Scorer") -> None:
        panel, month = scorer.panel, scorer.month
        stride = max(_ORIGINS_AT_ONCE // len(panel.sites), 1) * panel.grid.step_seconds
        for start in range(month.start - DAY, month.end, stride):
            for issued in forecasts.issued(panel.sites, start, min(start + stride, month.end), scorer.leads, PREDICTED):
                counted = pc.value_counts(scorer.add(issued)["model"]).to_pylist()
                self.models.update({each["values"]: each["counts"] for each in counted})
        for number, target in enumerate(scorer.targets):
            place = target, panel.grid.step_minutes
            self.pooled[place] = self.pooled.get(place, 0) + scorer.sums[:, number].sum(axis=0)
        self.dry |= dict(zip(panel.sites, scorer.sums[:, :, 0].sum(axis=(1, 2)), strict=True))

    def percent(self, site: str | None = None) -> float | None:
        """How much lower the error is than that of persistence, in unwatered periods. By default over all sites."""
        sums = sum(self.dry.values()) if site is None else self.dry.get(site)
        if not isinstance(sums, np.ndarray):
            return None
        error, naive = (float(sums[SUMS.index(name)]) for name in ("absolute", "persistence_absolute"))
        return 100 * (1 - error / naive) if naive else None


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
        self.panel, self.month, self.targets, self._limits, self._watered = cleaned, month, targets, limits, watered
        self._truth = np.stack([cleaned.channel(target) for target in targets], axis=1)
        self._latest = np.maximum(fill_forward(self._truth), 0)

    def add(self, issued: pa.Table) -> pa.Table:
        """Takes forecasts at `leads`, and returns those that could be scored."""
        panel = self.panel
        issued = issued.filter(pc.field("target").isin(self.targets))
        rows, targets, leads = (
            pc.index_in(issued[name], pa.array(values)).to_numpy()
            for name, values in (("site", panel.sites), ("target", self.targets), ("lead_minutes", self.leads))
        )
        origins = np.searchsorted(panel.ends, seconds(issued["origin"]))
        columns = origins + issued["lead_minutes"].to_numpy() // panel.grid.step_minutes
        within = columns < panel.length
        origins, columns = origins * within, columns * within
        ends = panel.ends[columns]
        within &= (
            (panel.ends[origins] == seconds(issued["origin"])) & (ends > self.month.start) & (ends <= self.month.end)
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
