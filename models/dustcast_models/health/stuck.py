"""Sensors that repeat one value."""

import numpy as np

from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel
from dustcast_models.data.reading_flags import PARTICLES, Mark, has_mark
from dustcast_models.health.past import age, highest_before, shifted, value_at_latest

# Near an instrument's detection limit, clean air really does read the same for hours.
_CLEAN_AIR = {"pm25": 5.0, "pm10": 10.0, "tsp": 10.0, "no2": 10.0, "so2": 10.0, "o3": 10.0, "co": 1.0}
_FROZEN_HOURS = 6
_ALWAYS_STEADY_HOURS = 12
# Gases are reported coarsely, and real fog holds humidity at its top all night.
_GAS_HOURS = 18
_HUMIDITY_HOURS = 12
# Whole numbers can repeat a few times by chance.
_FEWEST_BUCKETS = 8
# A cell whose fan or laser has died reads exactly 0. Clean air can too, but not all day, nor straight after dust.
_ZERO_HOURS = 23
_DUSTY = 25


def stuck_pollutant(panel: Panel, pollutant: str) -> Bools:
    """As wide as the values that the panel holds."""
    values, floor = panel.values[pollutant], _CLEAN_AIR[pollutant]
    if pollutant not in PARTICLES:
        return _unchanged(values, panel.grid, floor, _GAS_HOURS, _GAS_HOURS)
    if panel.grid.steps_per_day == 1:
        return has_mark(panel.recent("marks", values.shape[1]), Mark.FLAT, pollutant) & (values > floor)
    return _unchanged(values, panel.grid, floor, _FROZEN_HOURS, _ALWAYS_STEADY_HOURS) | _dead(values, panel.grid)


def stuck_humidity(values: Floats, grid: Grid) -> Bools:
    return _unchanged(values, grid, -np.inf, _HUMIDITY_HOURS, _HUMIDITY_HOURS)


def _unchanged(values: Floats, grid: Grid, floor: float, frozen_hours: int, steady_hours: int) -> Bools:
    """A sensor that was seen to move has `frozen_hours`; one that came up steady, as a test rig does, has longer."""
    found = np.zeros(values.shape, dtype=bool)
    per_hour = 60 // grid.step_minutes
    if not per_hour:
        return found
    frozen = max(frozen_hours * per_hour, _FEWEST_BUCKETS)
    rows = np.flatnonzero(_has_flat_block(values, frozen // 2, floor))
    values = values[rows]
    known = ~np.isnan(values)
    # Gaps of up to an hour do not end a run.
    previous = shifted(value_at_latest(values, known, per_hour))
    moved = known & ~np.isnan(previous) & (values != previous)
    run = age(known & (values != previous)) + 1
    found[rows] = (values > floor) & ((run >= steady_hours * per_hour) | ((run >= frozen) & (age(moved) < run)))
    return found


def _dead(values: Floats, grid: Grid) -> Bools:
    found, per_hour = np.zeros(values.shape, dtype=bool), 60 // grid.step_minutes
    rows = np.flatnonzero((values == 0).any(axis=1))
    values = values[rows]
    zero = values == 0
    falls = zero & (shifted(value_at_latest(values, ~np.isnan(values), per_hour)) != 0)
    run = age(falls) + 1
    before = value_at_latest(highest_before(values, per_hour + 1), falls, _ZERO_HOURS * per_hour)
    found[rows] = zero & ((run >= _ZERO_HOURS * per_hour) | ((run >= max(per_hour, 2)) & (before >= _DUSTY)))
    return found


def _has_flat_block(values: Floats, size: int, floor: float) -> Bools:
    """A quick screen: any run of twice `size` covers a whole block."""
    blocks = values[:, : values.shape[1] // size * size].reshape(len(values), values.shape[1] // size, size)
    first, middle, last = blocks[..., 0], blocks[..., size // 2], blocks[..., -1]
    rows, columns = np.nonzero(~((np.abs(first - middle) > 0) | (np.abs(first - last) > 0)))
    suspects = np.ascontiguousarray(blocks[rows, columns].T)
    lowest = np.fmin.reduce(suspects, axis=0)
    flat = (lowest == np.fmax.reduce(suspects, axis=0)) & (lowest > floor)
    return np.bincount(rows[flat], minlength=len(values)).astype(bool)
