"""A site's air quality index, and the highest of all sites, as measured and as forecast."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field

from dustcast.buckets.panels import site_panel
from dustcast.core.clock import utc
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.snapshot import Snapshot, SoundAir, snapshot_of, stacked
from dustcast.planning.freshness import is_stale
from dustcast.settings.load import Settings
from dustcast.store.forecasts import StoredForecast
from dustcast_models import health
from dustcast_models.aqi import STANDARDS, StandardName
from dustcast_models.aqi.panels import forecast_indices, measured_indices
from dustcast_models.aqi.standard import Indices
from dustcast_models.data.arrays import Doubles
from dustcast_models.data.channels import INDEX_POLLUTANTS
from dustcast_models.data.panel import Panel
from dustcast_models.data.reading_flags import PARTICLES


class Level(BaseModel):
    site: str | None = None
    site_name: str | None = None
    valid_at: datetime | None = Field(default=None, description="The end of the hour, or day, that it describes.")
    index: int | None = Field(default=None, description="Null when the standard withholds it for lack of data.")
    category: str | None = None
    local_category: str | None = Field(default=None, description="In the standard's own language.")
    primary: str | None = Field(default=None, description="The first of `primaries`.")
    primaries: list[str] = Field(default=[], description="The pollutants with the highest sub-index.")
    sub_indices: dict[str, int] = {}
    highest_sub_index: int | None = None
    missing: list[str] = Field(default=list(INDEX_POLLUTANTS), description="Not measured, faulty, or short of hours.")
    rolling_sub_indices: dict[str, int] = Field(default={}, description="For cn-2012: PM over 24 h, ozone over 8 h.")

    @property
    def rank(self) -> tuple[int, ...]:
        return tuple(-1 if figure is None else figure for figure in (self.index, self.highest_sub_index))


class SiteAqi(Level):
    standard: StandardName
    stale: bool = Field(description="True when the figures are the last known, not those of the present.")
    stuck: list[str] = Field(default=[], description="Pollutants given at the value on which their sensor has stuck.")
    forecast: list[Level] = Field(default=[], description="Hour by hour, from the `expected` forecast.")


class HighestAqi(SiteAqi):
    counted_sites: int
    stale_sites: int = Field(description="Sites with pollutants that are left out because they have fallen silent.")


def site_aqi(runtime: Runtime, site: str, standard: StandardName) -> SiteAqi:
    """Uses every reading that has been acknowledged, up to the site's latest closed bucket with data."""
    settings, now, latest = runtime.settings.site(site), runtime.clock(), runtime.roster.of(site)
    grid, silent = settings.grid, is_stale(settings, latest, now)
    last = grid.last_closed(now)
    if silent and "air" in latest:
        last = min(last, int(grid.index(latest["air"])))
    # A day of averages, a day before it for sensor health, and the time for which a site may lag.
    panel = site_panel(runtime.history, site, range(last - 3 * grid.steps_per_day - 1, last + 1))
    stored = runtime.forecasts.latest(site)
    air = SoundAir.of(panel, {site: stored} if stored else {}, runtime.settings, now)
    if (column := int(air.indexed.columns[0])) < 0:
        return SiteAqi(site=site, site_name=runtime.settings.name(site), standard=standard, stale=silent)
    stuck = _last_known(panel, column)
    panel = replace(air.panel, values={**air.panel.values, **{name: panel.values[name] for name in stuck}})
    indices = measured_indices(standard, panel, air.indexed.columns)
    level = _level(runtime.settings, standard, indices, (0, 0), site, panel.ends[column])
    stale = bool(stuck) or not air.indexed.fresh[0]
    ahead = () if stale else _highest_ahead(runtime.settings, standard, panel, air.forecasts)
    return SiteAqi(**dict(level), standard=standard, stale=stale, stuck=stuck, forecast=[level for _, level in ahead])


def highest_aqi(runtime: Runtime, standard: StandardName) -> HighestAqi:
    """As of the last cycle, leaving out stale sites and those under maintenance. Each hour names its own site."""
    return snapshot_of(runtime).once(highest_in, standard)


def highest_in(snapshot: Snapshot, standard: StandardName) -> HighestAqi:
    settings, highest, ahead = snapshot.settings, Level(), dict[int, Level]()
    counted = stale = 0
    for air in snapshot.parts:
        columns, fresh = air.indexed.columns, air.indexed.fresh
        working = air.rules.each(lambda own: not own.maintenance, bool)
        rows = np.flatnonzero(fresh & working)
        counted, stale = counted + len(rows), stale + int((working & ~fresh & (columns >= 0)).sum())
        if not len(rows):
            continue
        panel = air.panel.where(fresh & working)
        indices = measured_indices(standard, panel, columns[rows])
        row = _highest_row(indices, 0)
        level = _level(settings, standard, indices, (row, 0), panel.sites[row], panel.ends[columns[rows[row]]])
        highest = max(highest, level, key=lambda level: level.rank)
        forecasts = {place: air.forecasts[row] for place, row in enumerate(rows.tolist()) if row in air.forecasts}
        for lead, level in _highest_ahead(settings, standard, panel, forecasts):
            ahead[lead] = max(ahead.get(lead, level), level, key=lambda level: level.rank)
    forecast = [ahead[lead] for lead in sorted(ahead)]
    aqi = SiteAqi(**dict(highest), standard=standard, stale=not counted, forecast=forecast)
    return HighestAqi(**dict(aqi), counted_sites=counted, stale_sites=stale)


def _last_known(panel: Panel, column: int) -> list[str]:
    """The stuck pollutants, if every particle reading is one. Like a silent site, it still has last known figures."""
    present = [name for name in INDEX_POLLUTANTS if not np.isnan(panel.channel(name)[0, column])]
    stuck = []
    for name in present:
        faults = [kind for kind, found in health.faults(panel, name).items() if found[0, column]]
        if faults == ["stuck"] and panel.channel(name)[0, column] > 0:
            stuck.append(name)
    particles = set(present) & set(PARTICLES)
    return stuck if particles and particles <= set(stuck) else []


def _highest_ahead(
    settings: Settings, standard: StandardName, panel: Panel, forecasts: Mapping[int, StoredForecast]
) -> Iterator[tuple[int, Level]]:
    """For each lead in minutes, the level of the panel's highest site. `forecasts` are by row."""
    if not forecasts:
        return
    blocks = stacked(forecasts, "expected")
    starts = [panel.grid.index(block.origins) - panel.first for block in blocks]
    width = max(panel.length, *(own.max() for own in starts)) + max(block.values.shape[2] for block in blocks)
    targets = {target for block in blocks for target in block.targets}
    expected = {target: np.full((len(panel.sites), width), np.nan, np.float32) for target in targets}
    for block, start in zip(blocks, starts, strict=True):
        cells = block.rows[:, None], start[:, None] + np.arange(block.values.shape[2])
        for number, target in enumerate(block.targets):
            expected[target][cells] = block.values[:, number]
    steps, indices = forecast_indices(standard, panel, expected)
    for position, step in enumerate(steps):
        row = _highest_row(indices, position)
        if not np.isnan(indices.highest[row, position]):
            end = panel.grid.end(panel.span.stop - 1 + step)
            yield (
                step * panel.grid.step_minutes,
                _level(settings, standard, indices, (row, position), panel.sites[row], end),
            )


def _highest_row(indices: Indices, position: int) -> int:
    keys = np.nan_to_num([indices.highest[:, position], indices.index[:, position]], nan=-1)
    return int(np.lexsort(keys)[-1])


def _level(
    settings: Settings, name: StandardName, indices: Indices, cell: tuple[int, int], site: str, end: np.ndarray
) -> Level:
    def known(figures: Mapping[str, Doubles]) -> dict[str, int]:
        return {pollutant: int(sub[cell]) for pollutant, sub in figures.items() if not np.isnan(sub[cell])}

    standard, subs = STANDARDS[name], known(indices.sub_indices)
    index = None if np.isnan(indices.index[cell]) else int(indices.index[cell])
    highest = max(subs.values(), default=None)
    category = None if index is None else standard.category(index)
    named = index is not None and index > standard.primary_above
    primaries = [pollutant for pollutant, sub in subs.items() if named and sub == highest]
    return Level(
        site=site,
        site_name=settings.name(site),
        valid_at=utc(int(end)),
        index=index,
        category=category.name if category else None,
        local_category=category.local_name if category else None,
        primary=next(iter(primaries), None),
        primaries=primaries,
        sub_indices=subs,
        highest_sub_index=highest,
        missing=[pollutant for pollutant in INDEX_POLLUTANTS if pollutant not in subs],
        rolling_sub_indices=known(indices.rolling),
    )
