"""Reads a month from the stores, a few sites and days at a time, so that memory does not grow with the fleet."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from dustcast.analysis.monthly.air import Air, Scorer, air_of, watered_buckets
from dustcast.analysis.monthly.month import Month
from dustcast.analysis.monthly.work import Work
from dustcast.operations.runtime import Runtime
from dustcast.store.db import by_shard
from dustcast.store.pass_archive import PassFilter
from dustcast.store.skill import SUMS
from dustcast_models import health
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.modelling.forecaster import Progress, no_progress

_ORIGINS_AT_ONCE = 20_000


@dataclass
class SiteMonth:
    air: Air
    work: Work
    # SUMS of the forecasts for buckets that were not watered, over targets and leads.
    dry: np.ndarray = field(default_factory=lambda: np.zeros(len(SUMS)))


@dataclass
class Findings:
    """`skill` holds [dry or watered, leads, SUMS] for each target and step. `models` counts the scored cases."""

    month: Month
    targets: tuple[str, ...]
    work: Work
    sites: dict[str, SiteMonth] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    skill: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)
    models: Counter[str] = field(default_factory=Counter)


def gather(runtime: Runtime, month: Month, sites: Collection[str] = (), progress: Progress = no_progress) -> Findings:
    """Of `sites`, or of all that measure the air."""
    latest = {site: times["air"] for site, times in runtime.history.latest().items() if "air" in times}
    if unknown := [site for site in sites if site not in latest]:
        raise DustcastError(f"there is no air-quality site with the id {unknown[0]!r}")
    alerts = runtime.alerts.between(month.start - DAY, month.end, set(sites) or None)
    wanted = PassFilter(set(sites) or None, start=month.start - DAY, end=month.end + 7 * DAY)
    made = [own for own in runtime.passes.page(wanted) if own.counts]
    by_site: dict[str, Work] = defaultdict(Work)
    for alert in alerts:
        by_site[alert.site].opened.append(alert)
    for own in made:
        by_site[own.site].trips.append(own)
    findings = Findings(month, runtime.settings.model.targets_for(POLLUTANTS), Work.of(alerts, made, month))
    groups = [
        place
        for members in by_shard(set(sites) or latest).values()
        for place in runtime.settings.by_grid(members).items()
    ]
    for done, (grid, members) in enumerate(groups):
        progress(f"Reading {month.name}", done / len(groups))
        _add_sites(runtime, findings, grid, members, by_site)
    progress(f"Reading {month.name}", 1)
    if not findings.sites:
        raise DustcastError(f"there are no air-quality readings or alerts in {month.name}; choose another --month")
    # One that had fallen silent is shown as empty. One that had yet to begin is not shown.
    for site in sites or [site for site, time in latest.items() if time < month.start]:
        findings.sites.setdefault(site, SiteMonth(Air(0, 0, {}), Work()))
    findings.names = {site: name for site in findings.sites if (name := runtime.settings.site(site).name)}
    return findings


def _add_sites(
    runtime: Runtime, findings: Findings, grid: Grid, sites: Sequence[str], by_site: dict[str, Work]
) -> None:
    month, targets = findings.month, findings.targets
    # The first forecasts were made up to a day before, and sensor health looks a day further.
    span = range(int(grid.index(month.start - 2 * DAY)), grid.last_closed(month.end) + 1)
    buckets = runtime.history.buckets(sites, int(grid.start(span.start)), month.end)
    measured = Panel.from_buckets(buckets, grid, sites, span)
    cleaned, limits = health.clean(measured), runtime.settings.thresholds(sites, targets)
    passes = {site: [trip.time for trip in by_site[site].trips] for site in sites}
    scorer = Scorer(cleaned, month, targets, limits, watered_buckets(measured, passes))
    stride = max(_ORIGINS_AT_ONCE // len(sites), 1) * grid.step_seconds
    for start in range(month.start - DAY, month.end, stride):
        for issued in runtime.forecasts.issued(sites, start, min(start + stride, month.end), scorer.leads):
            counted = pc.value_counts(scorer.add(issued)["model"]).to_pylist()
            findings.models.update({each["values"]: each["counts"] for each in counted})
    for number, target in enumerate(targets):
        place = target, grid.step_minutes
        findings.skill[place] = findings.skill.get(place, 0) + scorer.sums[:, number].sum(axis=0)
    for row, (site, air) in enumerate(zip(sites, air_of(measured, cleaned, month, targets, limits), strict=True)):
        work = Work.of(by_site[site].opened, by_site[site].trips, month)
        if air.complete or air.faulty or work.opened or work.trips:
            findings.sites[site] = SiteMonth(air, work, scorer.sums[row, :, 0].sum(axis=(0, 1)))
