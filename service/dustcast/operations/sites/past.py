"""A site over some whole days: what was measured, and what had been forecast for it."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.buckets.panels import site_panel
from dustcast.core.errors import Invalid
from dustcast.core.words import say
from dustcast.forecasting.scoring import terms_of
from dustcast.forecasting.skill import Skill, skill_rows
from dustcast.operations.runtime import Runtime
from dustcast.store.skill import AWAITED, LEADS, PREDICTED
from dustcast_models import health
from dustcast_models.data.arrays import Floats
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import floats, from_seconds, seconds

_FIRST_DAY, _MOST_DAYS = date(2000, 1, 1), 3660
_DAYS_A_READ = 90


@dataclass(frozen=True)
class Days:
    """From the start of `first` to the end of `last`."""

    first: date
    last: date
    timezone: str

    @classmethod
    def chosen(cls, first: str, last: str, timezone: str, now: float) -> Self:
        """One date alone is that day. Two may come in either order, and days that are still to come are left out."""
        today = datetime.fromtimestamp(now, ZoneInfo(timezone)).date()
        try:
            ends = [min(max(date.fromisoformat(text), _FIRST_DAY), today) for text in (first or last, last or first)]
        except ValueError:
            raise Invalid(say("write a date like {example}", example=today.isoformat())) from None
        days = cls(min(ends), max(ends), timezone)
        if days.count > _MOST_DAYS:
            raise Invalid(say("choose a period of ten years or less"))
        return days

    @property
    def count(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def start(self) -> float:
        return datetime.combine(self.first, time.min, ZoneInfo(self.timezone)).timestamp()

    @property
    def end(self) -> float:
        return datetime.combine(self.last + timedelta(days=1), time.min, ZoneInfo(self.timezone)).timestamp()

    def moved(self, periods: int) -> "Days":
        by = timedelta(days=periods * self.count)
        return Days(self.first + by, self.last + by, self.timezone)


class SitePast:
    """`shown` are the numbers of the days' closed buckets. The panels begin earlier, since faults look back a day."""

    def __init__(self, runtime: Runtime, site: str, days: Days) -> None:
        self._runtime, self._site, self._settings = runtime, site, runtime.settings.site(site)
        grid = self._settings.grid
        self.shown = range(int(grid.index(days.start)), grid.last_closed(min(days.end, runtime.clock())) + 1)
        span = range(self.shown.start - 2 * grid.steps_per_day, self.shown.stop)
        self.panel = site_panel(runtime.history, site, span)
        self.cleaned = health.clean(self.panel)
        self.leads = LEADS[grid.step_minutes]
        self._columns = np.arange(self.shown.start, self.shown.stop) - span.start

    @property
    def pollutants(self) -> list[str]:
        return [name for name in POLLUTANTS if not np.isnan(self._own(self.panel, name)).all()]

    def measured(self, name: str) -> Floats:
        """NaN where the sensor was silent or faulty."""
        return self._own(self.cleaned, name)

    def forecast(self, target: str, lead: int) -> np.ndarray:
        """For each bucket, the PREDICTED fields as they were issued `lead` minutes before its end, or NaN."""
        grid, cases = self.panel.grid, np.zeros(len(self.shown), AWAITED)
        issued = self._issued.filter((pc.field("target") == target) & (pc.field("lead_minutes") == lead))
        places = grid.index(seconds(issued["origin"])) + lead // grid.step_minutes - 1 - self.shown.start
        inside = (places >= 0) & (places < len(cases))
        for name in PREDICTED:
            cases[name] = np.nan
            cases[name][places[inside]] = floats(issued[name])[inside]
        cases["persistence"] = self._last_known(target)[self._columns - lead // grid.step_minutes]
        return cases

    def skill(self, target: str) -> list[Skill]:
        """By the same measures as the live skill."""
        limit = self._runtime.settings.thresholds([self._site], [target])[0]
        sums = []
        for lead in self.leads:
            cases = self.forecast(target, lead)
            made = ~np.isnan(cases["expected"] + cases["persistence"])
            sums.append(terms_of(cases[made], self.measured(target)[made], limit).sum(axis=0, dtype=np.float64))
        return skill_rows(target, self.panel.grid.step_minutes, np.stack(sums))

    def comparison(self, target: str, lead: int) -> pa.Table:
        """A row for every bucket."""
        cases, count = self.forecast(target, lead), len(self.shown)
        values = {"measured": self.measured(target), **{name: cases[name] for name in PREDICTED}}
        return pa.table(
            {
                "site": pa.repeat(self._site, count),
                "end": from_seconds(self.panel.ends[self._columns]),
                "target": pa.repeat(target, count),
                "lead_minutes": pa.repeat(lead, count),
                **{name: pa.array(own.round(3), from_pandas=True) for name, own in values.items()},
            }
        )

    @cached_property
    def _issued(self) -> pa.Table:
        """Read in parts, since only a few of each forecast's leads are kept."""
        grid, reach = self.panel.grid, _DAYS_A_READ * DAY
        start, end = int(grid.start(self.shown.start)) - DAY, int(grid.start(self.shown.stop))
        return pa.concat_tables(
            table
            for since in range(start, end, reach)
            for table in self._runtime.forecasts.issued([self._site], since, min(since + reach, end), self.leads)
        )

    def _last_known(self, target: str) -> Floats:
        """For each column, the latest sound value of the day up to it."""
        values, columns = self.cleaned.channel(target)[0], np.arange(self.cleaned.length)
        latest = np.maximum.accumulate(np.where(np.isnan(values), 0, columns))
        return np.where(columns - latest < self.panel.grid.steps_per_day, values[latest].clip(min=0), np.float32("nan"))

    def _own(self, panel: Panel, name: str) -> Floats:
        return np.asarray(panel.channel(name)[0, self._columns])
