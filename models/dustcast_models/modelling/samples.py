"""Chooses what a model learns from, by the E-TSMixer paper's rules: bridge small gaps and leave out broken days."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.data.gaps import interpolate_gaps
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import Spec

MOST_MISSING = 0.1
# By step in minutes: the usable days that a target needs, and the longest gap that is bridged, in steps.
FEWEST_DAYS = {15: 5, 60: 5, 1440: 60}
_LONGEST_GAP = {15: 4, 60: 2, 1440: 1}
# Beyond this many buckets, training draws on some of the sites, so that its cost has a ceiling.
_MOST_CELLS = 8_000_000
_RATE_DAYS = 15


@dataclass(frozen=True)
class Samples:
    """Training origins, panel after panel.

    `truth` is [samples, targets of the spec, leads]. It is NaN where there is nothing to learn from, and throughout
    for a target that is not in `targets`. `times` are the origins in epoch seconds.
    """

    parts: tuple[tuple[Panel, Origins], ...]
    targets: tuple[str, ...]
    times: Ints
    truth: Floats
    horizon_seconds: int

    def __len__(self) -> int:
        return len(self.times)

    def gather(self, read: Callable[[Panel, Origins], Floats]) -> Floats:
        """One row for each sample, as in `samples.gather(lambda panel, at: panel.windows("pm25", at, 96))`."""
        return np.concatenate([read(panel, origins) for panel, origins in self.parts])

    def subset(self, numbers: Ints) -> Self:
        """`numbers` are in rising order."""
        parts, start = [], 0
        for panel, origins in self.parts:
            own = numbers[(numbers >= start) & (numbers < start + len(origins.rows))] - start
            start += len(origins.rows)
            if len(own):
                parts.append((panel, origins.pick(own)))
        return replace(self, parts=tuple(parts), times=self.times[numbers], truth=self.truth[numbers])

    def last_label_time(self, numbers: Ints) -> int:
        """When the latest bucket that these samples are judged on ends."""
        return int(self.times[numbers].max()) + self.horizon_seconds

    def split(self, held_share: float = 0.2) -> tuple[Ints, Ints]:
        """Samples to fit, and later ones to check the fit on. No label of the first lies in the time of the second."""
        boundary = np.quantile(self.times, 1 - held_share)
        earlier = np.flatnonzero(self.times + self.horizon_seconds <= boundary)
        if not len(earlier):
            raise DustcastError("Too little history to train for so long a lead. Give more history or a shorter lead.")
        return earlier, np.flatnonzero(self.times >= boundary)


def select_samples(panels: Sequence[Panel], spec: Spec, limit: int = 100_000) -> Samples:
    """At most `limit` origins, drawn evenly. Raises DustcastError if none of the spec's targets can be learnt."""
    random = np.random.default_rng(spec.seed)
    panels = _within_budget([panel for panel in panels if panel.length and panel.sites], spec, random)
    labels = [np.stack([training_labels(panel, target) for target in spec.targets], axis=1) for panel in panels]
    obstacles = [
        _obstacle(target, panels, [part[:, number] for part in labels], spec)
        for number, target in enumerate(spec.targets)
    ]
    if all(obstacles):
        raise DustcastError(f"Cannot train: {'; '.join(filter(None, obstacles))}.")
    leads = len(spec.leads)
    candidates = []
    for panel, part in zip(panels, labels, strict=True):
        part[:, [bool(obstacle) for obstacle in obstacles]] = np.nan
        measured = ~np.isnan(np.stack([panel.channel(target) for target in spec.targets], axis=1))
        candidates.append(np.nonzero((measured & _any_ahead(~np.isnan(part), leads)).any(axis=1)))
    total = sum(len(rows) for rows, _ in candidates)
    if not total:
        raise DustcastError("Cannot train: no measured value is followed by another within the forecast's horizon.")
    drawn = np.zeros(total, dtype=bool)
    drawn[random.choice(total, min(total, limit), replace=False)] = True
    parts, truths = [], []
    for panel, part, (rows, columns) in zip(panels, labels, candidates, strict=True):
        kept, drawn = drawn[: len(rows)], drawn[len(rows) :]
        if kept.any():
            origins = Origins(rows[kept], columns[kept])
            parts.append((panel, origins))
            truths.append(values_ahead(part, origins, leads))
    times = np.concatenate([panel.ends[origins.columns] for panel, origins in parts])
    targets = tuple(target for target, obstacle in zip(spec.targets, obstacles, strict=True) if not obstacle)
    return Samples(tuple(parts), targets, times, np.concatenate(truths), spec.leads[-1] * 60)


def values_ahead(values: Floats, origins: Origins, steps: int) -> Floats:
    """From [sites, targets, time], the `steps` values after each origin, as [origins, targets, steps]."""
    columns = origins.columns[:, None] + np.arange(1, steps + 1)
    found = values[origins.rows[:, None], :, np.minimum(columns, values.shape[2] - 1)]
    found[columns >= values.shape[2]] = np.nan
    return np.ascontiguousarray(found.transpose(0, 2, 1))


def training_labels(panel: Panel, target: str) -> Floats:
    """[sites, steps], with small gaps interpolated, and NaN on each day that lacks over a tenth of its usual data."""
    values = panel.channel(target)
    labels = interpolate_gaps(values, _LONGEST_GAP[panel.grid.step_minutes]).clip(0)
    if panel.grid.steps_per_day > 1:
        labels[~_on_whole_days(~np.isnan(values), panel)] = np.nan
    return labels


def _on_whole_days(measured: Bools, panel: Panel) -> Bools:
    days = panel.grid.wall_clock(panel.ends - 1) // DAY
    starts = np.flatnonzero(np.diff(days, prepend=days[0] - 1))
    lengths = np.diff(starts, append=panel.length)
    filled = np.add.reduceat(measured, starts, axis=1, dtype=np.int32) / lengths
    # A site's own rate is that of its better days around that time, so hourly and changing rates are judged fairly.
    reporting = pd.DataFrame(np.where(filled > 0, filled, np.nan).T)
    usual = reporting.rolling(_RATE_DAYS, center=True, min_periods=1).quantile(0.75).to_numpy().T
    return np.repeat(filled >= (1 - MOST_MISSING) * usual, lengths, axis=1)


def _obstacle(target: str, panels: Sequence[Panel], labels: Sequence[Floats], spec: Spec) -> str | None:
    if all(np.isnan(panel.channel(target)).all() for panel in panels):
        return f"the history has no usable {target} values (they are absent, constant or flagged as sensor faults)"
    steps = [
        np.flatnonzero(~np.isnan(part).all(axis=0)) + panel.first for panel, part in zip(panels, labels, strict=True)
    ]
    days, needed = len(np.unique(np.concatenate(steps))) * spec.step_minutes / 1440, FEWEST_DAYS[spec.step_minutes]
    if days < needed:
        return (
            f"too little history of {target}: {days:.1f} usable days, and {needed} are needed "
            f"(days with over {MOST_MISSING:.0%} missing, constant or faulty values are left out)"
        )
    if not any((np.fmax.reduce(part, axis=1) > np.fmin.reduce(part, axis=1)).any() for part in labels):
        return f"{target} is constant, so there is nothing to learn (check the sensor)"
    return None


def _any_ahead(known: Bools, steps: int) -> Bools:
    """Where a value is known and so is one of the `steps` after it."""
    counts = np.cumsum(known, axis=-1, dtype=np.int32)
    ahead = np.minimum(np.arange(known.shape[-1]) + steps, known.shape[-1] - 1)
    return np.asarray(known & (counts[..., ahead] > counts))


def _within_budget(panels: Sequence[Panel], spec: Spec, random: np.random.Generator) -> list[Panel]:
    share = _MOST_CELLS / max(sum(len(panel.sites) * panel.length for panel in panels), 1)
    if share >= 1:
        return list(panels)
    reduced = []
    for panel in panels:
        empty = [np.isnan(np.fmax.reduce(panel.channel(target), axis=1)) for target in spec.targets]
        rows = np.flatnonzero(~np.all(empty, axis=0))
        if len(rows):
            count = min(len(rows), max(1, int(share * len(panel.sites))))
            reduced.append(panel.take(np.sort(random.choice(rows, count, replace=False))))
    return reduced
