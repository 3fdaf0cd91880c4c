"""Buckets of many sites as dense arrays, which is what models and dispatch rules work on."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.data.grid import Grid
from dustcast_models.data.readings import floats, seconds
from dustcast_models.data.smoothing import BUCKET_COLUMNS
from dustcast_models.data.weather import NO_WEATHER, WeatherForecasts


class Lookback(NamedTuple):
    """How many buckets, the origin's own included, a forecaster may read."""

    targets: int
    covariates: int


# By step in minutes. The live windows are sized from this, so reading further would differ from a backtest.
LOOKBACK = {15: Lookback(14 * 96, 96), 60: Lookback(28 * 24, 72), 1440: Lookback(366, 60)}


class Origins(NamedTuple):
    """Places to forecast from: a panel's row, and the column of the last bucket that is known there."""

    rows: Ints
    columns: Ints

    def pick(self, numbers: Ints | slice) -> "Origins":
        return Origins(self.rows[numbers], self.columns[numbers])


class Neighbours(Protocol):
    """The air around each site at the bucket ends in `times`. `modelling.neighbours.Network` gives the meanings."""

    times: Ints

    def near(self, sites: Sequence[str], rows: Ints, times: Ints, signals: Sequence[str]) -> tuple[Floats, Floats]: ...

    def wide(self, sites: Sequence[str], rows: Ints, times: Ints, signals: Sequence[str], centre: Floats) -> Floats: ...


@dataclass(frozen=True)
class Panel:
    """Column 0 is bucket number `first` of `grid`.

    `values` maps a bucket column to [sites, steps], NaN where nothing was measured. A channel that no site has is
    left out. An array may hold only the latest steps, as live covariates do, so read through the methods.

    `weather` and `neighbours` know sites by name and buckets by time, so they serve any part of the panel as they are.
    """

    sites: tuple[str, ...]
    grid: Grid
    first: int
    length: int
    values: Mapping[str, Floats]
    weather: WeatherForecasts = NO_WEATHER
    neighbours: Neighbours | None = None

    @classmethod
    def from_buckets(
        cls, buckets: pa.Table, grid: Grid, sites: Sequence[str] | None = None, span: range | None = None
    ) -> Self:
        """`span` is a range of bucket numbers. By default the panel covers all the table's sites and buckets."""
        indices = grid.index(seconds(buckets["end"]) - 1)
        if sites is None:
            sites = sorted(pc.unique(buckets["site"]).to_pylist())
        if span is None:
            span = range(indices.min(), indices.max() + 1) if len(indices) else range(0)
        rows = pc.index_in(buckets["site"], pa.array(sites, pa.string())).fill_null(-1).to_numpy()
        inside = np.flatnonzero((rows >= 0) & (indices >= span.start) & (indices < span.stop))
        cells = rows[inside].astype(np.int64) * len(span) + indices[inside] - span.start
        values = {}
        for name in BUCKET_COLUMNS:
            if buckets[name].null_count < len(buckets):
                values[name] = np.full((len(sites), len(span)), np.nan, dtype=np.float32)
                values[name].ravel()[cells] = floats(buckets[name])[inside]
        return cls(tuple(sites), grid, span.start, len(span), values)

    @property
    def span(self) -> range:
        return range(self.first, self.first + self.length)

    @cached_property
    def ends(self) -> Ints:
        """When each column's bucket ends, in epoch seconds."""
        return self.grid.end(np.arange(self.first, self.first + self.length))

    def last_measured(self, channels: Iterable[str]) -> Ints:
        """For each site, the last column in which one of the channels has a value, or -1."""
        last = np.full(len(self.sites), -1)
        for held in (self.values[name] for name in channels if name in self.values):
            if held.shape[1]:
                # Most sites have a value in the latest column, and need no search.
                back, rows = np.zeros(len(held), dtype=np.int64), np.flatnonzero(np.isnan(held[:, -1]))
                known = ~np.isnan(held[rows, ::-1])
                back[rows] = np.where(known.any(axis=1), known.argmax(axis=1), self.length)
                np.maximum(last, self.length - 1 - back, out=last)
        return last

    def channel(self, name: str) -> Floats:
        """[sites, length]; do not write to it."""
        return self.recent(name, self.length)

    def recent(self, name: str, steps: int) -> Floats:
        """The last `steps` columns, NaN before the data begins; do not write to it."""
        held = self.values.get(name, np.empty((len(self.sites), 0), dtype=np.float32))
        if held.shape[1] >= steps:
            return held[:, held.shape[1] - steps :]
        return np.pad(held, ((0, 0), (steps - held.shape[1], 0)), constant_values=np.nan)

    def windows(self, name: str, origins: Origins, steps: int) -> Floats:
        """[origins, steps]: the buckets up to and including each origin's."""
        if not len(origins.rows):
            return np.empty((0, steps), dtype=np.float32)
        earliest = int(origins.columns.min())
        needed = self.recent(name, self.length - earliest + steps - 1)
        if earliest == origins.columns.max():
            return needed[origins.rows, :steps]
        views = np.lib.stride_tricks.sliding_window_view(needed, steps, axis=1)
        return views[origins.rows, origins.columns - earliest]

    def weather_at(self, origins: Origins, seconds_ahead: Ints) -> dict[str, Floats]:
        """Each forecast field as [origins, times], by the newest row issued by each origin; NaN where there is none."""
        ends = self.ends[origins.columns]
        return self.weather.at(self.sites, origins.rows, ends, ends[:, None] + seconds_ahead)

    def between(self, start: int, stop: int) -> Self:
        """Columns `start` up to `stop`."""
        start, stop = (min(max(column, 0), self.length) for column in (start, stop))
        values = {}
        for name, held in self.values.items():
            lacking = self.length - held.shape[1]
            values[name] = held[:, max(start - lacking, 0) : max(stop - lacking, 0)]
        return replace(self, first=self.first + start, length=max(stop - start, 0), values=values)

    def only(self, names: Collection[str]) -> Self:
        """Without the other channels."""
        return replace(self, values={name: held for name, held in self.values.items() if name in names})

    def before(self, time: float) -> Self:
        """The buckets that had ended by `time`."""
        return self.between(0, self.grid.last_closed(time) + 1 - self.first)

    def where(self, kept: Bools) -> Self:
        """Without the other sites."""
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def take(self, rows: Sequence[int] | Ints | slice) -> Self:
        """A slice copies no values."""
        picked = rows if isinstance(rows, slice) else np.asarray(rows, dtype=np.int64)
        sites = self.sites[picked] if isinstance(picked, slice) else tuple(self.sites[row] for row in picked.tolist())
        return replace(self, sites=sites, values={name: held[picked] for name, held in self.values.items()})
