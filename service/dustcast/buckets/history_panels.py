"""Panels for training, backtests, comparisons and replays, from files or from stored history."""

from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.buckets.corrections import correct_buckets
from dustcast.buckets.history import History, by_own_names, smooth_sites
from dustcast.buckets.panels import feeders, panels_of
from dustcast.buckets.steps import steps_in
from dustcast.settings.edits import with_steps
from dustcast.settings.load import Settings
from dustcast.store.windows import split_by_grid
from dustcast_models.data.channels import KINDS, POLLUTANTS, Kind
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import LOOKBACK, Panel
from dustcast_models.data.smoothing import BUCKETS
from dustcast_models.errors import DustcastError


class NoReadingsError(DustcastError):
    """No site measured a pollutant."""


def on_grid(settings: Settings, step_minutes: int | None, timezone: str | None) -> Settings:
    """Applies a command's --step and --timezone to every site."""
    if step_minutes is not None and step_minutes not in LOOKBACK:
        raise DustcastError(f"--step must be one of {', '.join(map(str, LOOKBACK))} minutes")
    given = {"step_minutes": step_minutes, "timezone": timezone}
    changes = {name: value for name, value in given.items() if value is not None}
    sites = {site: own.model_copy(update=changes) for site, own in settings.sites.items()}
    return settings.model_copy(update={"defaults": settings.defaults.model_copy(update=changes), "sites": sites})


def panels_from_readings(settings: Settings, chunks: Iterable[tuple[Kind, pa.Table]]) -> list[Panel]:
    """Fused panels, not yet cleaned, of the sites that measure a pollutant: one for each step and time zone."""
    gathered: dict[Grid, dict[Kind, list[pa.Table]]] = {}
    aliases = settings.aliases()
    named = [(kind, by_own_names(table, aliases)) for kind, table in chunks]
    if air := [table for kind, table in named if kind == "air"]:
        settings = with_steps(settings, steps_in(settings, pa.concat_tables(air)))
    for kind, table in named:
        for grid, part in split_by_grid(table, settings):
            gathered.setdefault(grid, {}).setdefault(kind, []).append(part)
    parts = [
        smooth_sites(settings, {kind: pa.concat_tables(tables[kind]) for kind in KINDS if kind in tables}, grid)
        for grid, tables in gathered.items()
    ]
    return _air_panels(settings, correct_buckets(settings, pa.concat_tables([BUCKETS.empty_table(), *parts])), None)


def panels_from_history(
    history: History,
    now: float,
    sites: Collection[str] | None = None,
    start: float | None = None,
    end: float | None = None,
) -> list[Panel]:
    """Likewise from the archive and the log, up to the latest closed bucket. By default, of every site.

    Retired sites are left out, unless no other is asked for.
    """
    if sites is None:
        sites = [site for site, latest in history.latest().items() if "air" in latest]
    sites = [site for site in sites if not history.settings.site(site).retired] or sites
    until = now if end is None else min(end, now)
    buckets = history.buckets({*sites, *feeders(history.settings, sites)}, start, until)
    return _air_panels(history.settings, buckets, sites)


def _air_panels(settings: Settings, buckets: pa.Table, sites: Collection[str] | None) -> list[Panel]:
    measuring = {
        site for name in POLLUTANTS for site in pc.unique(buckets["site"].filter(buckets[name].is_valid())).to_pylist()
    }
    if sites is not None:
        measuring.intersection_update(sites)
    if not measuring:
        raise NoReadingsError("there are no air-quality readings to work on; give a file, or import some history first")
    return panels_of(settings, buckets, measuring)
