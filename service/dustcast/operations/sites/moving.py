"""Takes all that is stored under one id away, to another id or to nowhere."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.buckets.corrections import with_corrections_made
from dustcast.buckets.history import by_own_names
from dustcast.buckets.incomplete import fuller, lack_readings
from dustcast.operations.runtime import Runtime
from dustcast.planning import actions
from dustcast.planning.alert import Alert
from dustcast.planning.history import SITE_DELETED, SITE_MERGED
from dustcast.store.archive import FULL_ROWS, SEQUENCE_BITS, Archive, despite_compaction, latest_rows
from dustcast.store.db import by_shard, shard_of
from dustcast.store.roster import merge_latest
from dustcast.store.segments import Segment
from dustcast_models.data.readings import seconds


def holding_data(runtime: Runtime, sites: Iterable[str]) -> list[str]:
    """A site stays among these until its move is complete, since the checkpoint is the last to forget it."""
    found = []
    for shard, members in by_shard(sites).items():
        held = runtime.roster.all([shard], retired=True).keys() | runtime.history.checkpoint(shard).latest.keys()
        found += [site for site in members if site in held]
    return found


def move(runtime: Runtime, old: str, new: str | None, by: str) -> None:
    """Safe to kill and repeat: rows are copied before they are removed, and a row stored twice counts once."""
    shards = sorted({shard_of(site) for site in (old, new) if site is not None})
    with ExitStack() as cycles:
        for shard in shards:
            cycles.enter_context(runtime.leases.forecasts(shard))
        runtime.bucket_updater.update(shard_of(old), runtime.clock())
        with ExitStack() as archives:
            for shard in shards:
                archives.enter_context(runtime.leases.archive(shard))
            _move_alerts(runtime, old, new, by)
            runtime.forecasts.forget(old)
            runtime.skill.forget(old)
            runtime.rejections.forget(old)
            despite_compaction(partial(_move_history, runtime, old, new))
        for shard in shards:
            runtime.bucket_updater.update(shard, runtime.clock())


def end_alerts(runtime: Runtime, site: str, by: str, note: str, chosen: Callable[[Alert], bool] | None = None) -> None:
    """Dismisses the chosen alerts, or else all of them and the site's rounds, which recalls any truck."""
    runtime.changes.on_site(site, actions.end_alerts, by, note, chosen)


def _move_alerts(runtime: Runtime, old: str, new: str | None, by: str) -> None:
    if new is None:
        end_alerts(runtime, old, by, SITE_DELETED)
        runtime.states.forget(old)
        return
    # The same ids on both sides are from an earlier attempt at this move.
    theirs, ours = ({alert.id for alert in runtime.alerts.open_alerts(site)} for site in (new, old))
    # A silence is its own site's: in a merge, neither does the source's spread nor is the target's lifted.
    merging = old in runtime.site_edits.current().merged
    replacing = not theirs - ours and not (merging and any(runtime.states.of(site).silence for site in (old, new)))
    if not replacing:
        end_alerts(runtime, old, by, SITE_MERGED)
    runtime.states.rename(old, new, with_state=replacing)


def _move_history(runtime: Runtime, old: str, new: str | None) -> None:
    history, shard = runtime.history, shard_of(old)
    own = pc.field("site") == old
    listed = {archive: archive.segments(shard) for archive in runtime.blobs.archives.values() if archive.follows_site}
    if new is not None:
        _copy_history(runtime, listed, old, new)
    checkpoint = history.checkpoint(shard)
    for archive in history.raw.values():
        before = set(archive.segments(shard))
        archive.remove(shard, own, [segment for segment in listed[archive] if checkpoint.covers(segment)])
        # What was rewritten holds the other sites' readings as they were, and need not be smoothed again.
        checkpoint.smoothed |= {each.name for each in set(archive.segments(shard)) - before if each.source == "live"}
        archive.remove(shard, own, set(listed[archive]).intersection(archive.segments(shard)))
    for archive in listed.keys() - history.raw.values():
        archive.remove(shard, own, listed[archive])
    runtime.roster.forget(old)
    checkpoint.latest.pop(old, None)
    checkpoint.recipes.pop(old, None)
    checkpoint.generation = runtime.windows.next_generation(shard, checkpoint.generation)
    history.save_checkpoint(shard, checkpoint)


def _copy_history(runtime: Runtime, listed: Mapping[Archive, Sequence[Segment]], old: str, new: str) -> None:
    history, merged = runtime.history, runtime.site_edits.current().merged.get(old)

    def renamed(table: pa.Table) -> pa.Table:
        return by_own_names(table, {old: new})

    def corrected(table: pa.Table) -> pa.Table:
        return renamed(with_corrections_made(table, merged, runtime.settings.site(new)) if merged else table)

    def yielding(table: pa.Table) -> pa.Table:
        # Where both sites have a row, the target's is the later, and so counts.
        earlier = pc.shift_right(table["sequence"], SEQUENCE_BITS)
        return renamed(table.drop_columns("sequence").append_column("sequence", earlier) if merged else table)

    for archive, segments in listed.items():
        if archive is not history.smoothed:
            _copy(archive, segments, old, new, corrected if archive in history.raw.values() else yielding)
    source, target = history.checkpoint(shard_of(old)), history.checkpoint(shard_of(new))
    # Buckets are made again from the readings, except where those are missing.
    theirs, ours = (latest_rows(history.smoothed.read(shard_of(site), [site]), ["end"]) for site in (new, old))
    grid = merged.grid if merged else runtime.settings.site(new).grid
    ours = corrected(ours.filter(lack_readings(seconds(ours["end"]), grid, source.expired_before, source.gaps)))
    if len(ours):
        target.sequence += 1
        target.expired_before, target.gaps = (
            max(target.expired_before, source.expired_before),
            target.gaps | source.gaps,
        )
        history.smoothed.append(shard_of(new), fuller(theirs, ours, stored_wins_ties=True), target.sequence)
    if old in source.latest:
        arriving = {new: source.latest[old]}
        target.latest = merge_latest(target.latest, arriving)
        target.generation = runtime.windows.next_generation(shard_of(new), target.generation)
        history.save_checkpoint(shard_of(new), target)
        runtime.roster.advance(arriving)


def _copy(
    archive: Archive, segments: Sequence[Segment], old: str, new: str, change: Callable[[pa.Table], pa.Table]
) -> None:
    parts: list[pa.Table] = []
    rows = 0
    for place, segment in enumerate(segments, 1):
        parts.append(archive.load(shard_of(old), [segment], pc.field("site") == old))
        rows += len(parts[-1])
        if rows >= FULL_ROWS or (rows and place == len(segments)):
            if len(table := change(pa.concat_tables(parts))):
                archive.append(shard_of(new), table)
            parts, rows = [], 0
