"""Reads a month from the stores, some sites at a time, so that memory does not grow with the fleet."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dustcast.analysis.monthly.air import Air, air_of
from dustcast.analysis.monthly.month import Month
from dustcast.analysis.monthly.skill import MonthSkill, Scorer, watered_buckets
from dustcast.analysis.monthly.standards import Standard
from dustcast.analysis.monthly.watering_effect import MonthEffect, month_effect
from dustcast.analysis.monthly.work import Work
from dustcast.buckets.history_panels import narrow_panel
from dustcast.core.garbage import reuse_freed_memory
from dustcast.core.words import say
from dustcast.operations.runtime import Runtime
from dustcast.store.db import by_shard
from dustcast_models import health
from dustcast_models.data.arrays import Bools, Floats
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.panel import Panel
from dustcast_models.data.reading_flags import PARTICLES
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.accelerator import one_thread
from dustcast_models.modelling.forecaster import Progress, no_progress

_SITES_AT_ONCE = 1000
_THREADS = 2


@dataclass(frozen=True)
class Findings:
    """`air` and `before` have a row for each of `sites`. `names` are those of the sites that have one."""

    month: Month
    standard: Standard
    targets: tuple[str, ...]
    sites: list[str]
    has_sensor: Bools
    names: dict[str, str]
    air: Air
    before: Air
    work: Work
    skill: MonthSkill
    sampled: bool  # whether some sites were left out of `skill`
    effect: MonthEffect

    def percent_of_hours(self, shares: Floats) -> np.ndarray:
        """NaN for a site that is watered but has no sensor."""
        return np.where(self.has_sensor, 100 * shares, np.nan)

    @property
    def measured(self) -> dict[int, str]:
        """The targets that some site measured, by their places."""
        return {place: name for place, name in enumerate(self.targets) if not np.isnan(self.air.mean[:, place]).all()}


class _Group(NamedTuple):
    air: Air
    before: Air
    scored: Panel  # cleaned, of the sites whose forecasts are to be scored


def gather(
    runtime: Runtime, month: Month, standard: Standard, sites: Collection[str] = (), progress: Progress = no_progress
) -> Findings:
    """Of `sites`, or of all."""
    settings, chosen = runtime.settings, set(sites)
    latest = {site: times["air"] for site, times in runtime.history.latest().items() if "air" in times}
    work = Work.read(runtime, month, chosen or None)
    worked = {*work.passes["site"].unique(), *work.alerts["site"].unique()}
    if unknown := chosen - latest.keys() - worked - settings.sites.keys():
        raise DustcastError(say("there is no air-quality site with the id {site}", site=repr(min(unknown))))
    targets = settings.model.targets_for(POLLUTANTS)
    groups = [
        (grid, alike[first : first + _SITES_AT_ONCE])
        for _, members in sorted(by_shard(chosen or latest.keys() | worked).items())
        for grid, alike in settings.by_grid(sorted(members)).items()
        for first in range(0, len(alike), _SITES_AT_ONCE)
    ]
    every = [site for _, members in groups for site in members]
    # Shards go by a hash of the id, so the first sites in this order are a sample, and one that is cheap to read.
    forecast = [site for site in every if latest.get(site, 0) > month.start]
    scored, parts, skill = set(forecast[: settings.report.skill_sites]), list[_Group](), MonthSkill()
    reuse_freed_memory()
    with one_thread(), ThreadPoolExecutor(_THREADS) as pool:
        effect = pool.submit(month_effect, runtime, month, work, latest.keys())
        for part in pool.map(partial(_read_group, runtime, month, standard, targets, scored), groups):
            parts.append(part)
            if part.scored.sites:
                _score(skill, runtime, month, targets, work, part.scored)
            progress(say("Reading {month}", month=month.name), len(parts) / len(groups))
    reporting = np.concatenate([[], *(part.air.complete + part.air.faulty for part in parts)]) > 0
    if not (reporting.any() or worked):
        raise DustcastError(say("there are no air-quality readings, alerts or passes in {month}", month=month.name))
    # One that had fallen silent is shown as empty. One that had yet to begin, or has been retired, is not shown.
    earlier = np.concatenate([part.before.complete for part in parts]) > 0
    rows = [
        row
        for row, site in enumerate(every)
        if reporting[row]
        or chosen
        or site in worked
        or ((earlier[row] or latest[site] < month.start) and not settings.site(site).retired)
    ]
    shown = [every[row] for row in rows]
    return Findings(
        month=month,
        standard=standard,
        targets=targets,
        sites=shown,
        has_sensor=np.array([site in latest for site in shown]),
        names={site: name for site in shown if (name := settings.site(site).name)},
        air=Air.joined([part.air for part in parts], rows),
        before=Air.joined([part.before for part in parts], rows),
        work=work,
        skill=skill,
        sampled=len(scored) < len(forecast),
        effect=effect.result(),
    )


def _read_group(
    runtime: Runtime,
    month: Month,
    standard: Standard,
    targets: Sequence[str],
    scored: Collection[str],
    group: tuple[Grid, list[str]],
) -> _Group:
    grid, sites = group
    # Sensor health looks a day back.
    start, channels = month.before.start - DAY, {*targets, *PARTICLES, "marks"}
    measured = narrow_panel(runtime.history, sites, grid, start, month.end, channels)
    cleaned, thresholds = health.clean(measured), runtime.settings.thresholds(sites, targets)
    air, before = (air_of(measured, cleaned, each, targets, standard, thresholds) for each in (month, month.before))
    return _Group(air, before, cleaned.take([row for row, site in enumerate(sites) if site in scored]))


def _score(skill: MonthSkill, runtime: Runtime, month: Month, targets: Sequence[str], work: Work, panel: Panel) -> None:
    watered = watered_buckets(panel, work.trip_times(panel.sites))
    thresholds = runtime.settings.thresholds(panel.sites, targets)
    skill.add(runtime.forecasts, Scorer(panel, month, targets, thresholds, watered))
