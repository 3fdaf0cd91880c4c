"""Everything that E-TSMixer reads at an origin, made from what was known there and nothing else."""

from typing import NamedTuple

import numpy as np

from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.forecasters.simple import slots_ahead
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.modelling.target_summary import CYCLE_SLOTS, CYCLES, SLOT_STEPS, History, along_cycle

LEVELS = ("last", "usual", "lasting", "shape_now", "slot", "eighth", "quarter", "half", "three_cycles", "rise", "swing")
SPREADS = ("swing", "jitter", "week_change", "week_jitter")
COMING = ("shape", "recent_shape", "weekend", "weekend_shape")
CLOCK = 4
_RECENT_CYCLES = 3
_LOST_SHARE = 0.1


class Past(NamedTuple):
    """The targets' own history and the calendar. The first two axes are origins and, but for `clock`, targets."""

    levels: Floats  # [.., LEVELS]
    spreads: Floats  # [.., SPREADS], logs of ratios to what is typical
    shapes: Floats  # [.., 2, slots]: the usual and the recent daily shape
    coming: Floats  # [.., COMING, knots]
    clock: Floats  # [origins, CLOCK]: two harmonics of the origin's place in the cycle
    base: Floats
    offset: Floats


class Inputs(NamedTuple):
    past: Past
    series: Floats
    summaries: Floats
    around: Floats  # [origins, targets, AROUND]
    ahead: Floats  # [origins, AHEAD, knots]

    @property
    def has_neighbours(self) -> Bools:
        """[origins, targets]"""
        return self.around[..., 0] > 0

    @property
    def has_weather(self) -> Bools:
        return self.ahead[:, 0, 0] > 0

    def thinned(self, random: np.random.Generator) -> "Inputs":
        """Some origins lose their neighbours or their weather forecast, so that either loss is ordinary."""
        around, ahead = random.random((2, len(self.series), 1, 1)) > _LOST_SHARE
        return self._replace(around=self.around * around, ahead=self.ahead * ahead)


def knots_of(spec: Spec) -> Floats:
    """The leads, in slots, that the model gives directly. Those between are interpolated."""
    ahead, cycle = slots_ahead(spec), CYCLE_SLOTS[spec.step_minutes]
    stride = max(1, int(ahead[-1]) // (2 * cycle))
    kept = (ahead <= 0.5) | ((ahead % 1 == 0) & ((ahead <= cycle) | (ahead % stride == 0)))
    kept[-1] = True
    knots: Floats = ahead[kept]
    return knots


def read_past(panel: Panel, origins: Origins, targets: tuple[str, ...], knots: Floats) -> Past:
    step = panel.grid.step_minutes
    cycle, slot_seconds = CYCLE_SLOTS[step], SLOT_STEPS[step] * step * 60
    parts = zip(*(_summarise(History.read(panel, origins, target)) for target in targets), strict=True)
    levels, spreads, shapes, base, offset = (np.stack(part, axis=1) for part in parts)
    columns, place = np.unique(origins.columns, return_inverse=True)
    wall = panel.grid.wall_clock(panel.ends[columns])
    angle = (2 * np.pi * (wall / (cycle * slot_seconds) % 1))[:, None] * [1, 2]
    clock = 0.3 * np.concatenate([np.sin(angle), np.cos(angle)], axis=1, dtype=np.float32)
    ahead = wall[:, None] + knots.astype(np.float64) * slot_seconds - 1
    behind = wall[:, None] - np.arange(cycle) * slot_seconds - 1
    weekend = 0.3 * (_is_weekend(ahead) - _is_weekend(behind).mean(axis=1, keepdims=True))
    coming = np.empty((*base.shape, len(COMING), len(knots)), dtype=np.float32)
    to_knots = along_cycle(cycle, tuple(knots))
    coming[:, :, :2] = (shapes.reshape(-1, cycle) @ to_knots).reshape(*shapes.shape[:3], -1)
    coming[:, :, 2] = weekend[place, None]
    coming[:, :, 3] = coming[:, :, 0] * (_is_weekend(ahead) - 2 / 7)[place, None]
    return Past(levels, spreads, shapes, coming, clock[place], base, offset)


def _summarise(history: History) -> tuple[Floats, ...]:
    cycle, last = history.cycle, history.last
    shapes = np.stack([history.usual_shape, history.shape(_RECENT_CYCLES)], axis=1)
    latest = history.slots[:, -cycle:]
    swing = np.sqrt(np.einsum("ok,ok->o", latest, latest) / cycle + 1e-3)
    jitter = history.change(1, 1, 0.1)
    means = map(history.level, (1, max(cycle // 8, 2), max(cycle // 4, 3), max(cycle // 2, 4), 3 * cycle))
    levels = [last, history.usual, history.lasting, shapes[:, 0, -1], *means, np.maximum(last, 0), swing - 0.3]
    changes = history.change(cycle // 4, CYCLES, 0.28) / 0.28, history.change(1, 7, 0.1) / 0.1
    spreads = np.log(np.stack([swing / 0.3, jitter / 0.1, *changes], axis=1))
    present = ~np.isnan(history.base)[:, None]
    return np.stack(levels, axis=1).clip(-3, 3) * present, spreads * present, shapes, history.base, history.offset


def _is_weekend(wall: np.ndarray) -> np.ndarray:
    # 1 January 1970 was a Thursday.
    return np.asarray((wall // DAY + 3) % 7 >= 5, dtype=np.float32)
