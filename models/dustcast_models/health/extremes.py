"""Particle readings that are too high, or too sudden, to be the air."""

import numpy as np

from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.data.panel import Panel
from dustcast_models.data.reading_flags import BEYOND_AIR, LOWEST_CEILING, PARTICLES, Mark, has_mark, off_scale
from dustcast_models.health.past import age, shifted, value_at_latest

_LEAP = 10
_FINE_LEAP_LEVEL = 700
_FINE_UNSEEN_LEVEL = 300
_COARSE_LEAP_LEVEL = 2_000
_SETTLING_MINUTES = 240
_SETTLED = 100
# By step: how much of a ceiling the bucket before must have reached. The air gets further in a longer step.
_CLIMB_SHARE = {15: 0.4, 60: 0.25, 1440: 0.25}
_LONGEST_STORM_MINUTES = 12 * 60
_GATES = {"pm25": _FINE_UNSEEN_LEVEL, "pm10": LOWEST_CEILING, "tsp": LOWEST_CEILING, "marks": Mark.SPIKE.value}

Found = dict[str, dict[str, Bools]]


def suspects(panel: Panel) -> Ints:
    """The few rows that need a close look."""
    suspect = np.zeros(len(panel.sites), dtype=bool)
    for name in _GATES.keys() & panel.values.keys():
        suspect |= (panel.values[name] >= _GATES[name]).any(axis=1)
    return np.flatnonzero(suspect)


def extremes(panel: Panel, rows: Ints) -> Found:
    """For those rows, `saturated` and `spike` by pollutant."""
    few = panel.only(_GATES).take(rows)
    marks, values = few.channel("marks"), {name: few.channel(name) for name in PARTICLES}
    spikes = {name: leapt | has_mark(marks, Mark.SPIKE, name) for name, leapt in _leaps(values).items()}
    pinned = {name: _pinned(name, values[name], marks, spikes[name], panel.grid.step_minutes) for name in PARTICLES}
    found: Found = {}
    for name in PARTICLES:
        # One optical cell gives every fraction, so a fraction that went up with a failed one has failed too.
        followed = [pinned[other] & (values[name] >= 0.25 * values[other]) for other in PARTICLES if other != name]
        saturated = np.logical_or.reduce([pinned[name], *followed])
        failed = np.flatnonzero(saturated.any(axis=1))
        jumpy = has_mark(marks[failed], Mark.JUMPY, name)
        saturated[failed] |= _unsettled(values[name][failed], saturated[failed], jumpy, panel.grid.step_minutes)
        found[name] = {"saturated": saturated, "spike": spikes[name] & ~saturated}
    return found


def _pinned(name: str, values: Floats, marks: Floats, spikes: Bools, step_minutes: int) -> Bools:
    """Off the scale, unless the air climbed there: then the ceiling is a true lower bound."""
    off = off_scale(name, values) | has_mark(marks, Mark.SATURATED, name)
    rows = np.flatnonzero(off.any(axis=1))
    level, on_scale = values[rows], ~(off[rows] | spikes[rows] | np.isnan(values[rows]))
    before = value_at_latest(level, on_scale, _LONGEST_STORM_MINUTES // step_minutes)
    climbed = before >= _CLIMB_SHARE[step_minutes] * np.maximum(level, LOWEST_CEILING)
    off[rows] &= ~(climbed & (level < BEYOND_AIR[name]))
    return off


def _leaps(values: dict[str, Floats]) -> dict[str, Bools]:
    """A whole bucket's leap is doubted once. If the next bucket stays up, that one is believed."""
    fine, coarse, total = values["pm25"], values["pm10"], values["tsp"]
    fine_before, coarse_before = shifted(fine), shifted(coarse)
    dust = coarse >= 3 * fine
    unseen_by_coarse = (fine >= _FINE_UNSEEN_LEVEL) & (fine > 2 * coarse)
    fine_leap = (fine >= _LEAP * fine_before) & (((fine >= _FINE_LEAP_LEVEL) & ~dust) | unseen_by_coarse)
    unseen_by_fine = (coarse >= _COARSE_LEAP_LEVEL) & (fine < 1.5 * fine_before)
    coarse_leap = (coarse >= _LEAP * coarse_before) & (fine_leap | unseen_by_fine)
    unseen_below = (total >= 2 * _COARSE_LEAP_LEVEL) & (coarse < 1.5 * coarse_before)
    total_leap = (total >= _LEAP * shifted(total)) & (coarse_leap | unseen_below)
    return {"pm25": fine_leap, "pm10": coarse_leap, "tsp": total_leap}


def _unsettled(values: Floats, saturated: Bools, jumpy: Bools, step_minutes: int) -> Bools:
    """A fouled cell reads high or erratically for hours after it leaves the top of its scale."""
    since, window = age(saturated), _SETTLING_MINUTES // step_minutes
    starts = saturated & ~np.pad(saturated, ((0, 0), (1, 0)))[:, :-1]
    before = value_at_latest(np.fmin(shifted(values, 2), shifted(values, window // 2)), starts, 3 * window)
    settled = (values <= _SETTLED) | (values <= 2 * before)
    return (since <= window) & ~np.isnan(values) & (jumpy | (since < age(settled)))
