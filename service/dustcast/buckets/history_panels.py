"""Panels for training, backtests, comparisons and replays, from files or from stored history."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.buckets.corrections import correct_buckets, correct_panel
from dustcast.buckets.history import History, by_own_names, smooth_sites
from dustcast.buckets.panels import feeders, panels_of
from dustcast.buckets.steps import steps_in
from dustcast.settings.edits import with_steps
from dustcast.settings.load import Settings
from dustcast.store.archive import despite_compaction
from dustcast.store.db import by_shard
from dustcast.store.windows import split_by_grid
from dustcast_models.data.channels import KINDS, POLLUTANTS, Kind
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import LOOKBACK, Panel
from dustcast_models.data.readings import floats, seconds
from dustcast_models.data.smoothing import BUCKETS
from dustcast_models.errors import DustcastError


class NoReadingsError(DustcastError):
    """No site measured a pollutant."""

    def __init__(self) -> None:
        super().__init__("there are no air-quality readings to work on; give a file, or import some history first")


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


def narrow_panels(
    history: History, sites: Collection[str], start: float, end: float, channels: Collection[str]
) -> list[Panel]:
    """A few channels, not fused, of the sites that measured a pollutant among them. Retired ones are as above."""
    sites = [site for site in sites if not history.settings.site(site).retired] or sites
    grids = sorted(history.settings.by_grid(sorted(sites)).items())
    panels = [narrow_panel(history, alike, grid, start, end, channels) for grid, alike in grids]
    panels = [panel.where(panel.last_measured(POLLUTANTS) >= 0) for panel in panels]
    if not any(panel.sites for panel in panels):
        raise NoReadingsError
    return [panel for panel in panels if panel.sites]


def narrow_panel(
    history: History, sites: Sequence[str], grid: Grid, start: float, end: float, channels: Collection[str]
) -> Panel:
    """Of the buckets that end after `start` and no later than `end`, from the first that is stored to the last.

    It reads no other column, so it suits long spans and many sites.
    """
    archive, columns, first, stop = history.smoothed, ["site", "end", *channels], int(start) + 1, int(end) + 1

    def read(shard: int, members: list[str]) -> pa.Table:
        pending, site = history.pending(shard), pc.field("site")
        chosen = archive.selection(None, first, stop) & (site >= min(members)) & (site <= max(members))
        if (outdated := history.outdated(pending)) is not None:
            chosen &= ~outdated
        segments = [segment for segment in archive.segments(shard) if segment.overlaps(first, stop)]
        parts = [archive.load(shard, segments, chosen, [*columns, "sequence"])]
        for fresh in history.resmooth(pending, members, first, stop) if pending else ():
            parts.append(fresh.select(columns).append_column("sequence", pa.repeat(2**63 - 1, len(fresh))))
        table = pa.concat_tables(parts)
        rows = pc.index_in(table["site"], pa.array(sites, pa.string()))
        table = table.set_column(0, "row", rows)
        return table.filter(rows.is_valid()) if rows.null_count else table

    table = pa.concat_tables(despite_compaction(partial(read, *place)) for place in by_shard(sites).items())
    if not len(table):
        return Panel(tuple(sites), grid, int(grid.index(start)), 1, {})
    earliest, latest = grid.index([each.value // 1_000_000 - 1 for each in pc.min_max(table["end"]).values()]).tolist()
    span = range(earliest, latest + 1)
    # A bucket that has been replaced goes to a spare cell at the end.
    newest = np.zeros(len(sites) * len(span) + 1, np.int64)
    laid = {name: np.full(len(newest), np.nan, np.float32) for name in channels if table[name].null_count < len(table)}
    for batch in table.to_batches():
        cells = batch["row"].to_numpy() * np.int64(len(span)) + (grid.index(seconds(batch["end"]) - 1) - span.start)
        sequences = batch["sequence"].to_numpy()
        np.maximum.at(newest, cells, sequences)
        cells[sequences < newest[cells]] = -1
        for name, own in laid.items():
            own[cells] = floats(batch[name])
    values = {name: own[:-1].reshape(-1, len(span)) for name, own in laid.items()}
    return correct_panel(history.settings, Panel(tuple(sites), grid, span.start, len(span), values))


def _air_panels(settings: Settings, buckets: pa.Table, sites: Collection[str] | None) -> list[Panel]:
    measuring = {
        site for name in POLLUTANTS for site in pc.unique(buckets["site"].filter(buckets[name].is_valid())).to_pylist()
    }
    if sites is not None:
        measuring.intersection_update(sites)
    if not measuring:
        raise NoReadingsError
    return panels_of(settings, buckets, measuring)
