"""Indices from buckets. An hour is the 60 minutes up to a bucket's end, so an index moves with each bucket."""

from collections.abc import Mapping

import numpy as np

from dustcast_models.aqi import StandardName, daily_indices, hourly_indices
from dustcast_models.aqi.averages import mean_of_known
from dustcast_models.aqi.standard import Indices
from dustcast_models.data.arrays import Doubles, Floats, Ints
from dustcast_models.data.channels import INDEX_POLLUTANTS
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.data.reading_flags import PARTICLES


def measured_indices(standard: StandardName, panel: Panel, columns: Ints) -> Indices:
    """[sites, 1]: each site's index as of its own column."""
    origins = Origins(np.arange(len(panel.sites)), columns)
    days = {
        name: panel.windows(name, origins, panel.grid.steps_per_day)
        for name in INDEX_POLLUTANTS
        if name in panel.values
    }
    return _indices(standard, panel.grid, days, 1)


def forecast_indices(standard: StandardName, panel: Panel, expected: Mapping[str, Floats]) -> tuple[range, Indices]:
    """The steps after the panel's end at which an hour, or a day, is complete, and [sites, those steps].

    `expected` begins at the panel's first column and runs past its last. What was measured wins over it.
    """
    period = _period(panel.grid)
    periods = (min(values.shape[1] for values in expected.values()) - panel.length) // period
    series = {}
    for name, values in expected.items():
        joined = values[:, : panel.length + periods * period].copy()
        measured = panel.channel(name)
        np.copyto(joined[:, : panel.length], measured, where=~np.isnan(measured))
        series[name] = joined[:, panel.length - panel.grid.steps_per_day :]
    steps = range(period, periods * period + 1, period)
    indices = _indices(standard, panel.grid, series, periods)
    # An average over earlier hours would outlive a forecast that has run out.
    ended = np.isnan([values[:, np.array(steps, int) + panel.length - 1] for values in expected.values()]).all(axis=0)
    indices.index[ended] = indices.highest[ended] = np.nan
    return steps, indices


def _period(grid: Grid) -> int:
    return max(60 // grid.step_minutes, 1)


def _indices(standard: StandardName, grid: Grid, buckets: Mapping[str, Floats], latest: int) -> Indices:
    if grid.steps_per_day == 1:
        return daily_indices(standard, {name: values[:, -latest:] for name, values in buckets.items()})
    return hourly_indices(standard, {name: _hourly(name, values, grid) for name, values in buckets.items()}, latest)


def _hourly(pollutant: str, buckets: Floats, grid: Grid) -> Doubles:
    hours = buckets.astype(np.float64).reshape(len(buckets), -1, _period(grid))
    if pollutant in PARTICLES:
        return mean_of_known(hours)
    # A gas needs 45 minutes of the hour, judged by the site's own rate: one reading an hour can be complete.
    usual = (~np.isnan(hours)).sum(axis=-1).max(axis=-1, keepdims=True)
    return mean_of_known(hours, 0.75 * usual)
