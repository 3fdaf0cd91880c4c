"""Takes all that is stored under one id away, to another id or to nowhere."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.buckets.history import by_own_names
from dustcast.operations.runtime import Runtime
from dustcast.planning.alert import Alert
from dustcast.planning.editor import AlertEditor
from dustcast.store.alerts import Outcome
from dustcast.store.archive import FULL_ROWS, Archive
from dustcast.store.db import by_shard, shard_of
from dustcast.store.roster import merge_latest
from dustcast.store.segments import Segment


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
            _move_history(runtime, old, new)
        for shard in shards:
            runtime.bucket_updater.update(shard, runtime.clock())


def end_alerts(
    runtime: Runtime, site: str, by: str, note: str, chosen: Callable[[Alert], bool] = lambda _alert: True
) -> None:
    """Dismisses them, which recalls any truck. Unlike a dispatcher's dismissal, it does not hold back the next."""

    def dismiss(editor: AlertEditor) -> None:
        for slot in [slot for slot, tracked in editor.state.cases.items() if chosen(tracked.alert)]:
            editor.resolve(slot, "dismissed", by, note)
            editor.state.cases.pop(slot, None)

    runtime.alert_changes.on_site(site, dismiss)


def _move_alerts(runtime: Runtime, old: str, new: str | None, by: str) -> None:
    store = runtime.alerts
    if new is None:
        end_alerts(runtime, old, by, "the site was deleted")
        store.forget(old)
        return
    # The same ids on both sides are from an earlier attempt at this move.
    theirs, ours = ({alert.id for alert in store.open_alerts(site)} for site in (new, old))
    if theirs - ours:
        end_alerts(runtime, old, by, "the site was merged into another")
        store.change(old, lambda _site, _state: Outcome(None))
    store.rename(old, new)


def _move_history(runtime: Runtime, old: str, new: str | None) -> None:
    history, shard = runtime.history, shard_of(old)
    checkpoint, own = history.checkpoint(shard), pc.field("site") == old
    archives = [*history.raw.values(), history.smoothed, runtime.forecasts.archive]
    listed = {archive: archive.segments(shard) for archive in archives}
    if new is not None:
        # Buckets are made again from the readings, except where those have expired.
        expired = history.smoothed.selection(None, None, checkpoint.expired_before + 1)
        for archive, segments in listed.items():
            _copy(archive, segments, old, new, own & expired if archive is history.smoothed else own)
        if old in checkpoint.latest:
            target, arriving = history.checkpoint(shard_of(new)), {new: checkpoint.latest[old]}
            target.latest = merge_latest(target.latest, arriving)
            target.generation = runtime.windows.next_generation(shard_of(new), target.generation)
            history.save_checkpoint(shard_of(new), target)
            runtime.roster.advance(arriving)
    checkpoint = history.checkpoint(shard)
    for archive in history.raw.values():
        before = set(archive.segments(shard))
        archive.remove(shard, own, [segment for segment in listed[archive] if checkpoint.covers(segment)])
        # What was rewritten holds the other sites' readings as they were, and need not be smoothed again.
        checkpoint.smoothed |= {each.name for each in set(archive.segments(shard)) - before if each.source == "live"}
        archive.remove(shard, own, set(listed[archive]).intersection(archive.segments(shard)))
    for archive in (history.smoothed, runtime.forecasts.archive):
        archive.remove(shard, own, listed[archive])
    runtime.roster.forget(old)
    checkpoint.latest.pop(old, None)
    checkpoint.recipes.pop(old, None)
    checkpoint.generation = runtime.windows.next_generation(shard, checkpoint.generation)
    history.save_checkpoint(shard, checkpoint)


def _copy(archive: Archive, segments: Sequence[Segment], old: str, new: str, chosen: pc.Expression) -> None:
    parts: list[pa.Table] = []
    rows = 0
    for place, segment in enumerate(segments, 1):
        parts.append(archive.load(shard_of(old), [segment], chosen))
        rows += len(parts[-1])
        if rows >= FULL_ROWS or (rows and place == len(segments)):
            archive.append(shard_of(new), by_own_names(pa.concat_tables(parts), {old: new}))
            parts, rows = [], 0
