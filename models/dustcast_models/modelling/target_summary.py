"""A target's recent past on a log scale, summarised the same way for every forecaster that wants it."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from dustcast_models.data.arrays import Floats
from dustcast_models.data.gaps import last_value
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.distribution import log_offset

# By step in minutes: the buckets in a slot, and the slots in a cycle. Slots are hours of a day, or days of a week.
SLOT_STEPS = {15: 4, 60: 1, 1440: 1}
CYCLE_SLOTS = {15: 24, 60: 24, 1440: 7}
CYCLES = 14
# Well below a site's usual level, ratios are mostly noise, so the log is taken of the value plus a share of that level.
_OFFSET_SHARE = 0.3
_TYPICAL_MEMORY = 0.77
_TINY = np.float32(1e-6)


def window_steps(step_minutes: int) -> int:
    """How many buckets a `History` reads."""
    return CYCLES * CYCLE_SLOTS[step_minutes] * SLOT_STEPS[step_minutes]


@dataclass(frozen=True)
class History:
    """Slots are counted back from each origin, so the last one ends there. A value is `exp(base + level) - offset`.

    `base` is the mean of the latest cycle, and NaN if the whole window is empty. `slots` is [origins, slots] of levels,
    with 0 where `known` is 0. `last` is the level of the latest measured bucket, faded if that is not recent.
    """

    slots: Floats
    known: Floats
    last: Floats
    base: Floats
    offset: Floats
    cycle: int

    @classmethod
    def read(cls, panel: Panel, origins: Origins, target: str) -> Self:
        step = panel.grid.step_minutes
        cycle = CYCLE_SLOTS[step]
        windows = panel.windows(target, origins, window_steps(step))
        slots, known = pool(windows, SLOT_STEPS[step])
        np.maximum(slots, 0, out=slots)
        offset = log_offset(target) / 4 + _OFFSET_SHARE * masked_mean(slots, known)
        slots += offset[:, None]
        np.log(slots, out=slots)
        slots *= known
        base = masked_mean(slots[:, -cycle:], known[:, -cycle:], masked_mean(slots, known))
        slots -= base[:, None]
        slots *= known
        last = np.log(np.maximum(last_value(windows), 0) + offset) - base
        base[np.isnan(last)] = np.nan
        if (late := known[:, -1] == 0).any():
            last[late] *= np.exp(-2 * known[late, ::-1].argmax(axis=1) / cycle)
        return cls(slots, known, np.nan_to_num(last), base, offset, cycle)

    def level(self, slots: int) -> Floats:
        """The mean of the latest `slots`."""
        return masked_mean(self.slots[:, -slots:], self.known[:, -slots:])

    def shape(self, cycles: int) -> Floats:
        """[origins, cycle]: the usual departure from the running level, from the slot after the origin's to its own."""
        weights = np.zeros(CYCLES, dtype=np.float32)
        weights[-cycles:] = 1
        known = self.known.reshape(self._departures.shape)
        # Shrunk as if one flat cycle had been seen too, and smoothed over neighbouring hours.
        shape: Floats = (weights @ self._departures) / (weights @ known + 1)
        return shape @ _smoother(self.cycle)

    def change(self, lag: int, cycles: int, prior: float) -> Floats:
        """The mean absolute change over `lag` slots in the latest `cycles`, drawn to `prior` while data is short."""
        values, known = self.slots[:, -cycles * self.cycle :], self.known[:, -cycles * self.cycle :]
        pairs = known[:, lag:] * known[:, :-lag]
        total = np.einsum("ij,ij->i", np.abs(values[:, lag:] - values[:, :-lag]), pairs)
        mean: Floats = (total + prior * self.cycle / 4) / (_row_sums(pairs) + self.cycle / 4)
        return mean

    @cached_property
    def usual(self) -> Floats:
        """The level of the whole window."""
        return masked_mean(self.slots, self.known)

    @property
    def variation(self) -> Floats:
        """The standard deviation of the whole window."""
        deviation: Floats = np.sqrt(np.maximum(masked_mean(np.square(self.slots), self.known) - self.usual**2, 0))
        return deviation

    @cached_property
    def usual_shape(self) -> Floats:
        return self.shape(CYCLES)

    @cached_property
    def lasting(self) -> Floats:
        """The latest departure from the usual, times how much longer than elsewhere this site's departures now last."""
        shape = self.usual_shape
        departures = self.slots.reshape(-1, CYCLES, self.cycle) - (self.usual[:, None] + 0.8 * shape)[:, None]
        departures = departures.reshape(self.slots.shape) * self.known
        recency = np.exp(np.linspace(-3, 0, self.slots.shape[1] - 2, dtype=np.float32))
        # Across a gap both products are 0, so gaps do not look like a lack of memory.
        together = (departures[:, 2:] * departures[:, :-2]) @ recency
        alone = (np.square(departures[:, 2:]) * self.known[:, :-2]) @ recency
        excess = (together - _TYPICAL_MEMORY * alone) / (alone + 0.01 * recency.sum())
        lasting: Floats = (self.last - self.usual - 0.6 * shape[:, -1]) * np.clip(excess, -0.5, 0.25)
        return lasting

    @cached_property
    def _departures(self) -> Floats:
        """[origins, cycles, cycle]: each slot less a line through the means of the cycles."""
        ones = np.ones(self.cycle, dtype=np.float32)
        sums, counts = ((part.reshape(-1, self.cycle) @ ones).reshape(-1, CYCLES) for part in (self.slots, self.known))
        spread = _between_cycles(self.cycle)
        departures = (self.slots - (sums @ spread) / (counts @ spread + _TINY)) * self.known
        return np.asarray(departures, dtype=np.float32).reshape(-1, CYCLES, self.cycle)


def pool(windows: Floats, steps: int) -> tuple[Floats, Floats]:
    """Means over runs of `steps` along the last axis, with 0 for an empty run; and 1 where a run had a value."""
    runs = windows.reshape(-1, steps)
    means = runs @ np.full(steps, 1 / steps, dtype=np.float32) if steps > 1 else runs[:, 0].copy()
    known = np.ones_like(means)
    broken = np.flatnonzero(np.isnan(means))
    if len(broken):
        values = runs.take(broken, axis=0)
        missing = np.isnan(values)
        np.putmask(values, missing, 0)
        counts = steps - _row_sums(missing.astype(np.float32))
        means[broken], known[broken] = _row_sums(values) / np.maximum(counts, 1), np.minimum(counts, 1)
    shape = (*windows.shape[:-1], windows.shape[-1] // steps)
    return means.reshape(shape), known.reshape(shape)


def masked_mean(values: Floats, known: Floats, fallback: Floats | float = 0.0) -> Floats:
    """Along the last axis, of values that are 0 where they are not known."""
    count = _row_sums(known)
    return np.where(count > 0, _row_sums(values) / np.maximum(count, _TINY), fallback).astype(np.float32, copy=False)


def _row_sums(values: Floats) -> Floats:
    # Several times faster than sum() on short rows.
    sums: Floats = np.einsum("...i->...", values)
    return sums


@cache
def _smoother(cycle: int) -> Floats:
    same = np.eye(cycle, dtype=np.float32)
    neighbours = np.roll(same, 1, axis=0) + np.roll(same, -1, axis=0)
    return same if cycle < 24 else np.asarray(same / 2 + neighbours / 4, dtype=np.float32)


@cache
def _between_cycles(cycle: int) -> Floats:
    """[cycles, slots]: linear interpolation from the middles of the cycles."""
    middles = np.arange(CYCLES) * cycle + (cycle - 1) / 2
    return interpolation(middles, np.arange(CYCLES * cycle))


@cache
def along_cycle(cycle: int, ahead: tuple[float, ...]) -> Floats:
    """[cycle, ahead]: multiplying a shape by this gives its value so many slots ahead."""
    return interpolation(np.arange(1, cycle + 1), np.array(ahead), cycle)


def interpolation(given: np.ndarray, wanted: np.ndarray, period: int | None = None) -> Floats:
    """[given, wanted]: multiplying values at the `given` places by this interpolates them."""
    return np.array([np.interp(wanted, given, row, period=period) for row in np.eye(len(given))], dtype=np.float32)
