"""Particle readings that are too high, or too sudden, to be the air."""

import numpy as np

from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.data.panel import Panel
from dustcast_models.data.reading_flags import LOWEST_CEILING, PARTICLES, Mark, has_mark, off_scale
from dustcast_models.health.past import age, row_maximum, shifted, value_at_latest

_LEAP = 10
_FINE_LEAP_LEVEL = 700
_FINE_UNSEEN_LEVEL = 300
_COARSE_LEAP_LEVEL = 2_000
_SETTLING_MINUTES = 240
_SETTLED = 100

Found = dict[str, dict[str, Bools]]


def extremes(panel: Panel) -> tuple[Ints, Found]:
    """The few rows that need a close look, and for those, `saturated` and `spike` by pollutant."""
    gates = {"pm25": _FINE_UNSEEN_LEVEL, "pm10": LOWEST_CEILING, "marks": Mark.SPIKE.value}
    suspect = np.zeros(len(panel.sites), dtype=bool)
    for name in gates.keys() & panel.values.keys():
        suspect |= row_maximum(panel.values[name]) >= gates[name]
    rows = np.flatnonzero(suspect)
    few = Panel(
        tuple(panel.sites[row] for row in rows),
        panel.grid,
        panel.first,
        panel.length,
        {name: panel.values[name][rows] for name in gates.keys() & panel.values.keys()},
    )
    marks, values = few.channel("marks"), {name: few.channel(name) for name in PARTICLES}
    pinned = {name: off_scale(name, values[name]) | has_mark(marks, Mark.SATURATED, name) for name in PARTICLES}
    leaps = _leaps(values["pm25"], values["pm10"])
    found: Found = {}
    for name, other in zip(PARTICLES, reversed(PARTICLES), strict=True):
        # One optical cell gives both fractions, so a fraction that went up with the failed one has failed too.
        saturated = pinned[name] | (pinned[other] & (values[name] >= 0.25 * values[other]))
        failed = np.flatnonzero(saturated.any(axis=1))
        jumpy = has_mark(marks[failed], Mark.JUMPY, name)
        saturated[failed] |= _unsettled(values[name][failed], saturated[failed], jumpy, panel.grid.step_minutes)
        found[name] = {"saturated": saturated, "spike": (leaps[name] | has_mark(marks, Mark.SPIKE, name)) & ~saturated}
    return rows, found


def _leaps(fine: Floats, coarse: Floats) -> dict[str, Bools]:
    """A whole bucket's leap is doubted once. If the next bucket stays up, that one is believed."""
    fine_before, coarse_before = shifted(fine), shifted(coarse)
    dust = coarse >= 3 * fine
    unseen_by_coarse = (fine >= _FINE_UNSEEN_LEVEL) & (fine > 2 * coarse)
    fine_leap = (fine >= _LEAP * fine_before) & (((fine >= _FINE_LEAP_LEVEL) & ~dust) | unseen_by_coarse)
    unseen_by_fine = (coarse >= _COARSE_LEAP_LEVEL) & (fine < 1.5 * fine_before)
    coarse_leap = (coarse >= _LEAP * coarse_before) & (fine_leap | unseen_by_fine)
    return {"pm25": fine_leap, "pm10": coarse_leap}


def _unsettled(values: Floats, saturated: Bools, jumpy: Bools, step_minutes: int) -> Bools:
    """A fouled cell reads high or erratically for hours after it leaves the top of its scale."""
    since, window = age(saturated), _SETTLING_MINUTES // step_minutes
    starts = saturated & ~np.pad(saturated, ((0, 0), (1, 0)))[:, :-1]
    before = value_at_latest(np.fmin(shifted(values, 2), shifted(values, window // 2)), starts, 3 * window)
    settled = (values <= _SETTLED) | (values <= 2 * before)
    return (since <= window) & ~np.isnan(values) & (jumpy | (since < age(settled)))
