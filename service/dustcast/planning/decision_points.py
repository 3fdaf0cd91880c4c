"""The places and times at which to decide: one a site in a live cycle, every bucket of every site in a replay."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dustcast.planning.freshness import are_recent
from dustcast.planning.thresholds import DEPTH
from dustcast.settings.alike import Alike
from dustcast.settings.site import SiteSettings
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import Forecast


class Ahead(NamedTuple):
    """What planning reads of forecasts. `fields` is [cautious, q10, q50, q90][origins, targets, every step ahead]."""

    origins: Origins
    targets: tuple[str, ...]
    fields: Floats

    @classmethod
    def of(cls, origins: Origins, forecast: Forecast) -> Self:
        return cls(origins, forecast.targets, np.stack([forecast.cautious, forecast.q10, forecast.q50, forecast.q90]))


NO_FORECASTS = Ahead(Origins(np.empty(0, np.int64), np.empty(0, np.int64)), (), np.empty((4, 0, 0, 1), np.float32))


@dataclass(frozen=True)
class DecisionPoints:
    """`at` is each moment's forecast origin, or else its latest closed bucket. `alike` is by the panel's rows."""

    panel: Panel
    alike: Alike
    at: Origins
    now: np.ndarray
    forecasts: dict[str, Floats]  # [fields, moments, leads] by pollutant; NaN where there is no forecast
    leads: int
    whole: Panel  # `panel` and all that came before it

    @cached_property
    def earlier(self) -> Panel:
        return self.whole.between(0, self.whole.length - self.panel.length)

    @cached_property
    def ends(self) -> Ints:
        return self.panel.ends[self.at.columns]

    @cached_property
    def cautious(self) -> dict[str, Floats]:
        return {pollutant: fields[0] for pollutant, fields in self.forecasts.items()}

    def pick(self, moments: Ints, channels: Collection[str]) -> Self:
        """Those moments, with only their sites and those channels."""
        rows, places = np.unique(self.at.rows[moments], return_inverse=True)
        whole = self.whole.only(channels).take(rows)
        return replace(
            self,
            panel=whole.between(whole.length - self.panel.length, whole.length),
            alike=self.alike.take(rows),
            at=Origins(places, self.at.columns[moments]),
            now=self.now[moments],
            forecasts={name: fields[:, moments] for name, fields in self.forecasts.items()},
            whole=whole,
        )

    def setting(self, read: Callable[[SiteSettings], float]) -> np.ndarray:
        """A site's setting, for each moment."""
        settings: np.ndarray = self.alike.each(read)[self.at.rows]
        return settings

    def steps(self, minutes: np.ndarray) -> np.ndarray:
        """How many buckets cover so many minutes."""
        return np.asarray(np.ceil(minutes / self.panel.grid.step_minutes))

    def latest(self, values: np.ndarray) -> np.ndarray:
        """Each moment's cell of a [sites, steps] array."""
        picked: np.ndarray = values[self.at.rows, self.at.columns]
        return picked

    def windows(self, values: Floats, steps: int) -> Floats:
        """[moments, steps] of a [sites, steps] array, ending with each moment's own bucket."""
        return replace(self.panel, values={"values": values}).windows("values", self.at, steps)


def gather_points(panel: Panel, alike: Alike, at: Origins, now: np.ndarray, ahead: Ahead) -> DecisionPoints:
    """Gives each moment its site's latest forecast, unless that is stale. `at` names the latest closed buckets."""
    origins, leads = ahead.origins, ahead.fields.shape[-1]
    keys = origins.rows * panel.length + origins.columns
    order = np.argsort(keys)
    # A place of -1 picks the appended entry, which belongs to no site.
    chosen = np.append(order, len(order))[
        np.searchsorted(keys[order], at.rows * panel.length + at.columns, "right") - 1
    ]
    rows, columns = np.append(origins.rows, -1)[chosen], np.append(origins.columns, 0)[chosen]
    fresh = (rows == at.rows) & are_recent(
        alike.rules, alike.of_row[at.rows], last_heard(panel, panel.ends[columns]), now
    )
    forecasts = {}
    for place, target in enumerate(ahead.targets):
        forecasts[target] = np.full((len(ahead.fields), len(fresh), leads), np.nan, dtype=np.float32)
        forecasts[target][:, fresh] = ahead.fields[:, chosen[fresh], place]
    columns = np.where(fresh, columns, at.columns)
    # Yesterday's curve is a reference, and judging its health takes the day before that.
    reach = max(2 * panel.grid.steps_per_day, max(site.dynamic_n for site in alike.rules) + DEPTH) + 1
    first = max(int(columns.min()) - reach, 0)
    recent = panel.between(first, panel.length)
    return DecisionPoints(recent, alike, Origins(at.rows, columns - first), now, forecasts, leads, panel)


def last_heard(panel: Panel, bucket_ends: np.ndarray) -> np.ndarray:
    """The latest time that a reading in such a bucket can carry: a coarse site stamps the start of its period."""
    return np.asarray(bucket_ends - (panel.grid.step_seconds if panel.grid.step_minutes > 15 else 0))
