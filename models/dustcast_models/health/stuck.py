"""Sensors that repeat one value."""

import numpy as np

from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel
from dustcast_models.data.reading_flags import PARTICLES, Mark, has_mark, identical_readings, off_scale
from dustcast_models.health.past import age, highest_before, shifted, value_at_latest

# Near an instrument's detection limit, clean air really does read the same for hours. So do calm and dry weather.
_QUIET = {"pm25": 5, "pm10": 10, "tsp": 15, "no2": 10, "so2": 10, "o3": 10, "co": 1, "wind_speed": 0.5, "rainfall": 0}
_FROZEN_HOURS = 6
_ALWAYS_STEADY_HOURS = 12
# Gases and weather are reported coarsely, and real fog holds humidity at its top all night.
_COARSE_HOURS = 18
_HUMIDITY_HOURS = 12
# Whole numbers can repeat a few times by chance.
_FEWEST_BUCKETS = 8
# A cell whose fan or laser has died reads exactly 0. Clean air can too, but not all day, nor straight after dust.
_ZERO_HOURS = 23
_DUSTY = 25
# How many identical readings, as `identical_readings` counts them, prove a feed frozen.
_FEWEST_READINGS, _AMPLE_READINGS = 48, 180
_TIMES_USUAL, _USUAL_HOURS, _FEWEST_MOVES = 6, 10, 3


def stuck(panel: Panel, name: str) -> Bools:
    """As wide as the values that the panel holds."""
    values, floor = panel.values[name], _QUIET.get(name, -np.inf)
    if name not in PARTICLES:
        return _unchanged(values, panel.grid, floor, _COARSE_HOURS, _COARSE_HOURS)
    if panel.grid.steps_per_day == 1:
        return has_mark(panel.recent("marks", values.shape[1]), Mark.FLAT, name) & (values > floor)
    unchanged = _unchanged(values, panel.grid, floor, _FROZEN_HOURS, _ALWAYS_STEADY_HOURS)
    return unchanged | _dead(values, panel.grid) | _frozen(panel, name)


def stuck_humidity(values: Floats, grid: Grid) -> Bools:
    return _unchanged(values, grid, -np.inf, _HUMIDITY_HOURS, _HUMIDITY_HOURS)


def _frozen(panel: Panel, name: str) -> Bools:
    """Far more identical readings than this sensor is used to giving."""
    width, per_hour = panel.values[name].shape[1], 60 // panel.grid.step_minutes
    found, marks = np.zeros((len(panel.sites), width), dtype=bool), panel.recent("marks", width)
    rows = np.flatnonzero((marks > 0).any(axis=1))
    repeats = has_mark(marks[rows], Mark.FLAT | Mark.REPEATED, name)
    rows = rows[(repeats & (panel.values[name][rows] > _QUIET[name])).any(axis=1)]
    if not len(rows):
        return found
    runs = {
        each: _Runs(each, panel.recent(each, width)[rows], marks[rows], per_hour)
        for each in panel.values.keys() & PARTICLES
    }
    own = runs[name]
    moves = own.total_before(own.moves, _USUAL_HOURS * per_hour)
    usual = own.total_before(own.identical, _USUAL_HOURS * per_hour) / np.fmax(moves, 1)
    # Until a sensor's ways are known, it may be one that holds each hour's value, and rounds it.
    unknown = np.where(own.values % 1 == 0, _AMPLE_READINGS, _FEWEST_READINGS)
    needed = np.where(moves >= _FEWEST_MOVES, np.maximum(_TIMES_USUAL * usual, _FEWEST_READINGS), unknown)
    long_enough = age(own.starts) >= np.where(moves >= _FEWEST_MOVES, max(per_hour - 1, 1), per_hour)
    together = sum(run.readings >= _AMPLE_READINGS for run in runs.values()) >= 2
    found[rows] = (long_enough & (own.readings >= needed)) | (together & (own.readings >= _AMPLE_READINGS))
    return found


class _Runs:
    """Stretches of one value. Clean air and the top of the scale belong to none, since both really do repeat."""

    def __init__(self, name: str, values: Floats, marks: Floats, per_hour: int) -> None:
        counted = (values > _QUIET[name]) & ~off_scale(name, values)
        previous = _previous(values, per_hour)
        self.values, self._longest = values, _ALWAYS_STEADY_HOURS * per_hour
        self.identical = identical_readings(marks, name) * counted
        self.starts = ~np.isnan(values) & (values != previous)
        self.moves = self.starts & counted & ~np.isnan(previous)
        total = self.identical.cumsum(axis=1, dtype=np.float32)
        self.readings = (total - value_at_latest(total - self.identical, self.starts, self._longest)) * counted

    def total_before(self, terms: np.ndarray, steps: int) -> Floats:
        """The sum over the `steps` buckets before each run began."""
        total = terms.cumsum(axis=1, dtype=np.float32)
        earlier = np.nan_to_num(shifted(total)) - np.nan_to_num(shifted(total, steps + 1))
        return value_at_latest(earlier, self.starts, self._longest)


def _previous(values: Floats, per_hour: int) -> Floats:
    """Gaps of up to an hour do not end a run."""
    return shifted(value_at_latest(values, ~np.isnan(values), per_hour))


def _unchanged(values: Floats, grid: Grid, floor: float, frozen_hours: int, steady_hours: int) -> Bools:
    """A sensor that was seen to move has `frozen_hours`; one that came up steady has longer."""
    found = np.zeros(values.shape, dtype=bool)
    per_hour = 60 // grid.step_minutes
    if not per_hour:
        return found
    frozen = max(frozen_hours * per_hour, _FEWEST_BUCKETS)
    rows = np.flatnonzero(_has_flat_block(values, frozen // 2, floor))
    if not len(rows):
        return found
    values = values[rows]
    known, previous = ~np.isnan(values), _previous(values, per_hour)
    moved = known & ~np.isnan(previous) & (values != previous)
    run = age(known & (values != previous)) + 1
    found[rows] = (values > floor) & ((run >= steady_hours * per_hour) | ((run >= frozen) & (age(moved) < run)))
    return found


def _dead(values: Floats, grid: Grid) -> Bools:
    found, per_hour = np.zeros(values.shape, dtype=bool), 60 // grid.step_minutes
    rows = np.flatnonzero((values == 0).any(axis=1))
    if not len(rows):
        return found
    values = values[rows]
    zero = values == 0
    falls = zero & (_previous(values, per_hour) != 0)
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
