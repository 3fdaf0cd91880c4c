"""Gas and weather readings that the air cannot have given."""

import numpy as np

from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.grid import Grid
from dustcast_models.health.past import age, row_maximum, shifted, value_at_latest

_BEYOND_AIR = {"no2": 5_000, "so2": 9_000, "o3": 2_000, "co": 99, "temperature": 60, "wind_speed": 60, "rainfall": 9}
_ERROR_VALUES = np.array([999, 999.9, 999.99], dtype=np.float32)
# A value can move this far at once, and as far again in each hour.
_PACE = {"no2": 400, "so2": 400, "o3": 400, "co": 15, "temperature": 5, "wind_speed": 10, "pressure": 1}
_WILD_PACES = 5
_DOUBT_HOURS, _USUAL_HOURS = 8, 12


def off_scale(name: str, values: Floats) -> Bools:
    found: Bools = values >= min(_BEYOND_AIR.get(name, np.inf), _ERROR_VALUES[0])
    if found.any():
        high = values[found]
        found[found] = (high >= _BEYOND_AIR.get(name, np.inf)) | np.isin(high, _ERROR_VALUES)
    return found


def jumps(name: str, values: Floats, grid: Grid) -> Bools:
    """A jump away from the usual level is doubted once; a wild one until the air could have got there."""
    found, per_hour = np.zeros(values.shape, dtype=bool), 60 // grid.step_minutes
    if name not in _PACE or not per_hour:
        return found
    pace = _PACE[name]
    rows = np.flatnonzero(row_maximum(values) - np.fmin.reduce(values, axis=1, initial=np.inf) > pace)
    rows = rows[_may_jump(values[rows], pace * (1 + 1 / per_hour))]
    if not len(rows):
        return found
    values = values[rows]
    values[off_scale(name, values)] = np.nan
    known = ~np.isnan(values)
    previous = shifted(value_at_latest(values, known, 3 * per_hour))
    waited = shifted(age(known).astype(np.float32)) + 1
    jumped = np.abs(values - previous) > pace * (1 + waited / per_hour)
    kept = jumped.any(axis=1)
    rows, values, previous, jumped = rows[kept], values[kept], previous[kept], jumped[kept]
    jumped[jumped] = _away_from_usual(values, previous, jumped, _USUAL_HOURS * per_hour)
    distance = np.abs(values - value_at_latest(previous, jumped, _DOUBT_HOURS * per_hour))
    found[rows] = jumped | (distance > pace * np.maximum(_WILD_PACES, 1 + (age(jumped) + 1) / per_hour))
    return found


def _may_jump(values: Floats, least: float) -> Bools:
    """A quick screen. It sees across a gap of one bucket, and suspects any row with a longer one."""
    bridged = np.where(np.isnan(values[:, 1:]), values[:, :-1], values[:, 1:])
    return np.asarray(~(np.abs(np.diff(bridged, prepend=values[:, :1])) <= least).all(axis=1))


def _away_from_usual(values: Floats, previous: Floats, jumped: Bools, steps: int) -> Bools:
    """For each jump. One that returns to the level of the hours before is the sensor's recovery."""
    rows, columns = np.nonzero(jumped)
    earlier = columns[:, None] - np.arange(1, steps + 1)
    ordered = np.sort(np.where(earlier >= 0, values[rows[:, None], earlier.clip(0)], np.nan))
    usual = ordered[np.arange(len(rows)), (~np.isnan(ordered)).sum(axis=1) // 2]
    return np.asarray(np.abs(values[jumped] - usual) >= np.abs(previous[jumped] - usual))
