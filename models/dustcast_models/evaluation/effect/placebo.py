"""Makes up passes where no truck went, in the circumstances in which the real ones were sent."""

from collections.abc import Sequence

import numpy as np

from dustcast_models.data.arrays import Bools, Doubles, Floats, Ints
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.evaluation.effect.stages import HOUR, REACH_SECONDS, WET_SECONDS, Passes, starts_of

_TRAVEL_SECONDS = 1800
_LEVELS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9)
_ROAD_EDGES = (WET_SECONDS, WET_SECONDS + HOUR)  # still wet; just dry; long dry


def campaigns(panel: Panel, passes: Passes) -> Bools:
    """[sites, steps]: from each site's first pass until its last has worn off."""
    spans = np.array([(times[0], times[-1] + REACH_SECONDS) if len(times) else (0, 0) for times in passes])
    return np.asarray((panel.ends > spans[:, :1]) & (panel.ends <= spans[:, 1:]))


class Trigger:
    """The chance of a pass in a bucket, by the dust that was last known, the state of the road, and the hour."""

    def __init__(self, panel: Panel, passes: Passes, logs: Sequence[Floats]) -> None:
        """`logs` has each pollutant as it would have been with no water, and no gaps."""
        self._starts, step = starts_of(panel), panel.grid.step_seconds
        sent, roads, offsets = np.zeros(logs[0].shape, dtype=bool), np.zeros(logs[0].shape, dtype=np.int64), []
        for row, times in enumerate(passes):
            inside = times[(times >= self._starts[0]) & (times < panel.ends[-1])]
            columns = np.searchsorted(self._starts, inside, side="right") - 1
            sent[row, columns] = True
            offsets.append(inside - self._starts[columns])
            before = np.r_[-np.inf, self._starts[columns]][np.searchsorted(columns, np.arange(panel.length))]
            roads[row] = np.searchsorted(_ROAD_EDGES, self._starts - before, side="right")
        self._offsets = np.concatenate(offsets)

        last_known = (np.arange(panel.length) - 1 - _TRAVEL_SECONDS // step).clip(0)
        dust = np.max([own - np.median(own[sent]) for own in (each[:, last_known] for each in logs)], axis=0)
        self._levels = np.searchsorted(np.quantile(dust[sent], _LEVELS), dust)
        hours = np.broadcast_to(panel.grid.wall_clock(self._starts) % DAY // HOUR, sent.shape)

        active, shape = campaigns(panel, passes), (len(_LEVELS) + 1, len(_ROAD_EDGES) + 1)
        cells = np.ravel_multi_index((self._levels[active], roads[active]), shape)
        chances = _rates(cells, sent[active], np.ones(len(cells)), shape[0] * shape[1])
        self._chances = chances.reshape(shape)
        self._by_hour = _rates(hours[active], sent[active], chances[cells], 24)[hours[0]]

    def passes(self, allowed: Bools, random: np.random.Generator) -> Passes:
        made = []
        for levels, own in zip(self._levels, allowed, strict=True):
            would = random.random(len(own))[:, None] < self._chances[levels] * self._by_hour[:, None]
            starts, last = [], -np.inf
            columns = np.flatnonzero(own & would.any(axis=1))
            for start, by_road in zip(self._starts[columns].tolist(), would[columns].tolist(), strict=True):
                if by_road[sum(start - last >= edge for edge in _ROAD_EDGES)]:
                    starts.append(last := start)
            made.append(np.array(starts) + random.choice(self._offsets, len(starts)))
        return made


def _rates(groups: Ints, happened: Bools, expected: Doubles, count: int) -> Doubles:
    return np.asarray(np.bincount(groups, happened, count) / np.bincount(groups, expected, count).clip(1e-9))
