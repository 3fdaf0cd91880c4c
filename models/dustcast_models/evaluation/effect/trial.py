"""The passes and the air of one panel, and what they show: first for the real passes, then for made-up ones."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dustcast_models.data.arrays import Bools, Doubles, Ints
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.evaluation.effect.air import Air, logs_of
from dustcast_models.evaluation.effect.fit import LEAST_BUCKETS, Fit, fit_effects
from dustcast_models.evaluation.effect.placebo import Trigger, campaigns
from dustcast_models.evaluation.effect.stages import (
    DRY,
    FIRST_WET,
    HOUR,
    Passes,
    partly_wet,
    seen_passes,
    stages_of,
    starts_of,
)

LEAST_PASSES = 30
MARGIN_SECONDS = 90 * DAY
_MOST_BUCKETS = 1_000_000
_LEAST_SITES = 24
_ROUTINE = 0.8

Log = Mapping[str, Sequence[float]]
"""The times of passes in epoch seconds, by site."""


class Finding(NamedTuple):
    """For one pollutant. `passes` were followed by a measurement, and `compared` of them had a dry site beside them.

    It is `alone` if no two sites ever measured it at once, and `routine` if the wet hours are wet nearly every day.
    """

    passes: Doubles
    compared: int
    wet_buckets: Ints  # of each site
    alone: bool
    routine: bool
    fit: Fit


def run_trial(
    panel: Panel, log: Log, doubtful: Log, pollutants: Sequence[str], random: np.random.Generator
) -> tuple[dict[str, Finding], dict[str, Finding]]:
    """The findings for the real passes and for the placebo. A pollutant that has none is left out."""
    panel = _relevant(panel, log, random)
    passes = _by_row(panel, log)
    stages = stages_of(panel, passes)
    if not (stages >= FIRST_WET).any() or not (names := [name for name in pollutants if name in panel.values]):
        return {}, {}
    unsure = partly_wet(stages_of(panel, _by_row(panel, doubtful)))
    airs = {name: Air(panel, np.where(unsure, np.nan, logs_of(panel.channel(name)))) for name in names}
    real, unwatered = _find(panel, airs, passes)
    if max(finding.compared for finding in real.values()) < 2:
        return real, {}

    trigger = Trigger(panel, passes, [air.filled + air.means for air in unwatered.values()])
    made_up = trigger.passes(~campaigns(panel, passes), random)
    if sum(map(len, made_up)) < 2 * LEAST_PASSES:
        # Every site is watered from first to last, so the dry hours between passes must serve.
        made_up = trigger.passes(np.pad(stages, ((0, 0), (1, 0)))[:, :-1] == DRY, random)
    return real, _find(panel, unwatered, made_up)[0]


def _find(panel: Panel, airs: Mapping[str, Air], passes: Passes) -> tuple[dict[str, Finding], dict[str, Air]]:
    """Also gives the air as it would have been without those passes."""
    stages, findings, unwatered = stages_of(panel, passes), {}, {}
    routine = _is_routine(panel, stages)
    for name, air in airs.items():
        fit, effects = fit_effects(panel, air, stages)
        wet = air.usable & (stages >= FIRST_WET) & (air.usable.sum(axis=1, keepdims=True) >= LEAST_BUCKETS)
        compared = seen_passes(panel, passes, wet & (air.known & ~partly_wet(stages)).any(axis=0))
        alone = bool(air.known.sum(axis=0).max() < 2)
        findings[name] = Finding(seen_passes(panel, passes, wet), len(compared), wet.sum(axis=1), alone, routine, fit)
        unwatered[name] = Air(panel, air.logs - effects[stages])
    return findings, unwatered


def _is_routine(panel: Panel, stages: Ints) -> bool:
    hours = panel.grid.wall_clock(starts_of(panel)) % DAY // HOUR
    wet = (stages >= FIRST_WET) @ np.eye(24)[hours]
    return bool(wet[wet > _ROUTINE * np.bincount(hours, minlength=24)].sum() > wet.sum() / 2)


def _by_row(panel: Panel, log: Log) -> Passes:
    return [np.unique(np.asarray(log.get(site, ()), dtype=np.float64)) for site in panel.sites]


def _relevant(panel: Panel, log: Log, random: np.random.Generator) -> Panel:
    """The months around the passes, at the sites that are studied."""
    passes = _by_row(panel, log)
    if not len(times := np.concatenate([np.empty(0), *passes])):
        return panel
    start, stop = np.searchsorted(panel.ends, [times.min() - MARGIN_SECONDS, times.max() + MARGIN_SECONDS])
    panel = panel.between(int(start), int(stop))
    rows = sampled_sites(np.array([len(own) > 0 for own in passes]), panel.length, random)
    return panel if len(rows) == len(panel.sites) else panel.take(rows)


def sampled_sites(watered: Bools, steps: int, random: np.random.Generator) -> Ints:
    """The rows to study, if each has so many buckets. Of a very large network, a sample: half watered, if it can be."""
    if len(watered) <= (most := max(_MOST_BUCKETS // max(steps, 1), _LEAST_SITES)):
        return np.arange(len(watered))
    rows = random.permutation(len(watered))
    turns = np.where(watered[rows], watered[rows].cumsum(), (~watered[rows]).cumsum())
    return np.sort(rows[np.argsort(turns, kind="stable")[:most]])
