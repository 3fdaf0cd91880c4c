"""The air around each site: what every site shares of its own, and the network that looks it up by position."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from dustcast_models import health
from dustcast_models.data.arrays import Floats, Ints
from dustcast_models.data.panel import Panel
from dustcast_models.data.reading_flags import PARTICLES
from dustcast_models.data.weather import wind_vector
from dustcast_models.modelling.distribution import log_offset
from dustcast_models.modelling.geometry import SCALES_KM, Positions, geometry_of

# The latest hour's log level; and how far that is above the day's mean, and the levels 1 and 3 hours before.
SIGNALS = ("level", "day", "hour", "hours")
WIND = ("wind:east", "wind:north")
# How much stronger the wind is than over the day, on a log scale.
FRESHENING = "wind:day"
# A live origin may be some buckets old, as when a site reports hourly.
LIVE_STEPS = 8
# A faulty sensor that no check has caught moves a mean by no more than this, on the log scale, times its weight.
_FARTHEST = 1.5
# What a share is made from, beside its targets.
ALSO_READ = (*PARTICLES, "marks", "wind_speed", "wind_direction")
_LEVELS_AT_ONCE = 1 << 16


def signals_of(target: str) -> list[str]:
    return [f"{target}:{signal}" for signal in SIGNALS]


def share_of(panel: Panel, targets: Sequence[str], steps: int | None = None) -> Panel:
    """What the sites of a fused panel tell their neighbours, in its latest `steps`. Faulty values are left out.

    Daily sites tell nothing, since a day's mean comes too late.
    """
    hour, day = 60 // panel.grid.step_minutes, panel.grid.steps_per_day
    steps = panel.length if steps is None else min(steps, panel.length)
    if not hour or not steps:
        return replace(panel.between(0, 0), values={})
    read = panel.only({*targets, *ALSO_READ})
    # Sensor health judges each bucket by the day before it.
    cleaned = health.clean(read.between(panel.length - steps - 2 * day - 2 * hour, panel.length))
    values: dict[str, Floats] = {}
    for target in (target for target in targets if target in panel.values):
        level = np.log(_running_mean(cleaned.recent(target, steps + day + hour).clip(0), hour) + _offset(target))
        latest, earlier = level[:, -steps:], (level[:, -steps - lag : -lag] for lag in (hour, 3 * hour))
        changes = (latest - before for before in (_running_mean(level, day)[:, -steps:], *earlier))
        values |= dict(zip(signals_of(target), (latest.copy(), *changes), strict=True))
    if "wind_direction" in panel.values:
        wind = wind_vector(*(cleaned.recent(name, steps + 2 * hour) for name in ("wind_speed", "wind_direction")))
        values |= {name: _running_mean(part, 2 * hour)[:, -steps:] for name, part in zip(WIND, wind, strict=True)}
    if "wind_speed" in panel.values:
        speed = np.log1p(_running_mean(cleaned.recent("wind_speed", steps + day + hour), hour))
        values[FRESHENING] = speed[:, -steps:] - _running_mean(speed, day)[:, -steps:]
    return Panel(panel.sites, panel.grid, panel.first + panel.length - steps, steps, values)


class Network:
    """All sites' shares on one time axis. A look-up costs the same however many sites there are.

    A site's neighbours are the nearest ones if it has a position, and otherwise all the other sites.
    """

    def __init__(self, shares: Sequence[Panel], positions: Positions) -> None:
        shares = [share for share in shares if share.length and share.values]
        sites = sorted({*positions, *(site for share in shares for site in share.sites)})
        names = sorted({name for share in shares for name in share.values})
        self._rows = {site: row for row, site in enumerate(sites)}
        self._places = {name: place for place, name in enumerate(names)}
        self.times = np.unique(np.concatenate([np.zeros(1, np.int64), *(share.ends for share in shares)]))
        # The first time, the last site and the last signal stay empty, and stand for whatever is not known.
        self._signals = np.full((len(self.times), len(sites) + 1, len(names) + 1), np.nan, dtype=np.float32)
        for share in shares:
            columns = np.searchsorted(share.ends, self.times, side="right") - 1
            times = np.flatnonzero((columns >= 0) & (self.times - share.ends[columns] < share.grid.step_seconds))
            rows = self._numbers(share.sites, np.arange(len(share.sites)))
            values = np.stack([share.channel(name).T for name in names], axis=2)
            self._signals[times[:, None], rows, :-1] = values[columns[times]]
        self._geometry = geometry_of((*map(positions.get, sites), None))
        self._pooled = np.zeros(len(self.times), dtype=bool)
        self._means = [
            np.empty((len(self.times), cells.count, len(names) + 1), np.float32) for cells in self._geometry.cells
        ]

    def around(self, panel: Panel) -> Panel:
        """The panel, with this network as its sites' neighbours."""
        return replace(panel, neighbours=self) if panel.grid.steps_per_day > 1 else panel

    def near(self, sites: Sequence[str], rows: Ints, times: Ints, signals: Sequence[str]) -> tuple[Floats, Floats]:
        """For `sites[rows]` at `times`: each one's own signals, and the median of its neighbours'. [rows, signals]"""
        numbers, moments, places = self._numbers(sites, rows), self._moments(times), self._signal_places(signals)
        own = self._signals[moments, numbers][:, places]
        medians, placed = np.empty_like(own), self._geometry.placed[numbers]
        nearest = _gather(self._signals, moments[placed], self._geometry.nearest[numbers[placed]])
        medians[placed] = _median(nearest.transpose(0, 2, 1)[:, places])
        if not placed.all():
            medians[~placed] = self._median_of_others(own[~placed], moments[~placed, None], places)
        return own, medians

    def wide(self, sites: Sequence[str], rows: Ints, times: Ints, signals: Sequence[str], centre: Floats) -> Floats:
        """[rows, scales, 3, signals]: the surrounding air's mean less `centre`, and its rise to the east and north.

        It is 0 for a site with no position.
        """
        numbers, places = self._numbers(sites, rows), self._signal_places(signals)
        found = np.zeros((len(rows), len(SCALES_KM), 3, len(signals)), dtype=np.float32)
        placed = np.flatnonzero(self._geometry.placed[numbers])
        moments = self._moments(times[placed])
        for scale, means in enumerate(self._cell_means(moments) if len(placed) else ()):
            cells, weights = self._geometry.cells[scale].around(numbers[placed])
            values = _gather(means, moments, cells).take(places, axis=2) - centre[placed, None]
            missing = np.isnan(values)
            np.putmask(values, missing, 0)
            sums, shares = weights @ values.clip(-_FARTHEST, _FARTHEST), weights @ (~missing).astype(np.float32)
            # Cells that are all far away say little.
            total = shares[:, :1] + np.float32(0.05)
            sums[:, 1:] -= shares[:, 1:] * sums[:, :1] / total
            found[placed, scale] = sums / total
        return found

    def _cell_means(self, moments: Ints) -> list[Floats]:
        """By scale, [times, cells, signals]. Each time is worked out when it is first needed."""
        if len(lacking := np.unique(moments[~self._pooled[moments]])):
            for means, cells in zip(self._means, self._geometry.cells, strict=True):
                means[lacking] = cells.means(self._signals[lacking])
            self._pooled[lacking] = True
        return self._means

    @cached_property
    def _ranked(self) -> tuple[Floats, Ints]:
        return np.sort(self._signals, axis=1), np.count_nonzero(~np.isnan(self._signals), axis=1)

    def _median_of_others(self, own: Floats, moments: Ints, places: Ints) -> Floats:
        ranked, counts = self._ranked
        others = counts[moments, places] - ~np.isnan(own)
        # From a site's own value on, each of the others is one place further up.
        middles = [
            ranked[moments, rank + (ranked[moments, rank, places] >= own), places]
            for rank in ((others - 1) // 2, others // 2)
        ]
        return np.where(others > 0, (middles[0] + middles[1]) / 2, np.float32(np.nan))

    def _numbers(self, sites: Sequence[str], rows: Ints) -> Ints:
        distinct, places = np.unique(rows, return_inverse=True)
        return np.array([self._rows.get(sites[row], -1) for row in distinct.tolist()], dtype=np.int64)[places]

    def _moments(self, times: Ints) -> Ints:
        moments = np.searchsorted(self.times, times).clip(max=len(self.times) - 1)
        return np.where(self.times[moments] == times, moments, 0)

    def _signal_places(self, signals: Sequence[str]) -> Ints:
        return np.array([self._places.get(name, -1) for name in signals], dtype=np.int64)


def with_neighbours(panels: Sequence[Panel], positions: Positions, targets: Sequence[str]) -> list[Panel]:
    """For fused panels that between them hold every site."""
    network = Network([share_of(panel, targets) for panel in panels], positions)
    return [network.around(panel) for panel in panels]


def neighbours_level(panel: Panel, target: str) -> Floats:
    """[sites, length]: the median of each site's neighbours' latest hour, in the target's unit; NaN if it has none."""
    levels = np.full((len(panel.sites), panel.length), np.nan, dtype=np.float32)
    if panel.neighbours is None:
        return levels
    columns = np.flatnonzero(np.isin(panel.ends, panel.neighbours.times))
    for start in range(0, len(panel.sites) * len(columns), _LEVELS_AT_ONCE):
        cells = np.arange(start, min(start + _LEVELS_AT_ONCE, len(panel.sites) * len(columns)))
        rows, at = cells // len(columns), columns[cells % len(columns)]
        levels[rows, at] = panel.neighbours.near(panel.sites, rows, panel.ends[at], signals_of(target)[:1])[1][:, 0]
    return np.maximum(np.exp(levels) - _offset(target), 0)


def _offset(target: str) -> float:
    return 4 * log_offset(target)


def _running_mean(values: Floats, steps: int) -> Floats:
    """The mean of the known values in each run of `steps` columns, so the result is `steps` - 1 narrower."""
    missing = np.isnan(values.T)
    with np.errstate(invalid="ignore"):
        means = _running_sum(np.where(missing, np.float32(0), values.T), steps) / _running_sum(~missing, steps)
    return np.asarray(means.T)


def _running_sum(values: np.ndarray, steps: int) -> Floats:
    """Along the first axis, by doubling. Unlike a cumulative sum, it rounds alike wherever the array starts."""
    if steps == 1:
        return np.ascontiguousarray(values, dtype=np.float32)
    halves = _running_sum(values, steps // 2)
    sums = halves[: -(steps // 2)] + halves[steps // 2 :]
    return sums[:-1] + values[steps - 1 :] if steps % 2 else sums


def _gather(values: Floats, moments: Ints, members: Ints) -> Floats:
    """From [times, members, signals], several members at each moment. `take` is much faster than indexing."""
    count = values.shape[1]
    gathered: Floats = values.reshape(-1, values.shape[2]).take(moments[:, None] * count + members % count, axis=0)
    return gathered


def _median(values: Floats) -> Floats:
    """Of the known values along the last axis. It is many times faster than `np.nanmedian`."""
    ranked, counts = np.sort(values), np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True)
    middles = np.take_along_axis(ranked, np.concatenate([(counts - 1) // 2, counts // 2], axis=-1), axis=-1)
    medians: Floats = (middles[..., 0] + middles[..., 1]) / 2
    return medians
