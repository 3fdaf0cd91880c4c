"""Smooths a shard's new readings into the windows, and moves them from the log to the archive."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from dustcast.buckets.history import History, Pending, SmoothingCheckpoint
from dustcast.core.clock import Clock
from dustcast.store.archive import FULL_ROWS, despite_compaction, sequence_at
from dustcast.store.leases import Leases
from dustcast.store.log import Log
from dustcast.store.roster import Latest, Roster
from dustcast.store.windows import Windows, window_start
from dustcast_models.data.smoothing import BUCKETS


@dataclass(frozen=True)
class BucketUpdater:
    history: History
    windows: Windows
    roster: Roster
    log: Log
    leases: Leases
    clock: Clock

    def update(self, shard: int, now: float) -> None:
        """Safe to kill at any point: the checkpoint follows all that it describes, and the log is trimmed last."""
        with self.leases.archive(shard):
            # A repeated import removes its earlier copy without the lease.
            despite_compaction(partial(self._update, shard, now))

    def _update(self, shard: int, now: float) -> None:
        history = self.history
        pending = history.pending(shard)
        settings, layout = pending.settings, self.windows.layout(shard)
        usable = layout and layout.suits(settings, pending.checkpoint.generation, now) and not pending.reshaped
        if usable and not pending:
            return
        latest = history.latest_in(pending)
        generation = self.windows.next_generation(shard, pending.checkpoint.generation)

        def rebuild_windows() -> None:
            start = min((window_start(grid, now) for grid in settings.by_grid(latest)), default=now)
            self.windows.write(shard, None, history.measured(latest, start), settings, generation, now)
            self.roster.advance(latest)

        # Either way the windows are written even if the archive cannot be, so that alerts go on.
        if pending.reshaped or any(pending.unsmoothed(kind) for kind in history.raw):
            # This may be years of history, which is archived part by part.
            try:
                self._archive(pending, history.resmooth(pending), latest, generation)
            finally:
                rebuild_windows()
            return
        fresh = list(history.resmooth(pending))
        buckets = pa.concat_tables([BUCKETS.empty_table(), *fresh])
        if layout and usable and layout.has_room_for(buckets):
            self.windows.write(shard, layout, buckets, settings, generation, now)
        else:
            rebuild_windows()
        if pending:
            self._archive(pending, fresh, latest, generation)

    def _archive(self, pending: Pending, fresh: Iterable[pa.Table], latest: Latest, generation: int) -> None:
        history, shard, checkpoint = self.history, pending.shard, pending.checkpoint
        # Later than every earlier pass, even if the clock has stepped back.
        sequence = max(sequence_at(self.clock()), checkpoint.sequence + 1)
        if (outdated := history.outdated(pending)) is not None:
            history.smoothed.remove(shard, outdated)
        parts: list[pa.Table] = []
        for part in fresh:
            parts.append(part)
            if sum(map(len, parts)) >= FULL_ROWS:
                history.smoothed.append(shard, pa.concat_tables(parts), sequence)
                parts.clear()
        if sum(map(len, parts)):
            history.smoothed.append(shard, pa.concat_tables(parts), sequence)
        written = [history.raw[kind].append(shard, table) for kind, table in pending.tail.readings.items()]
        segments = [*written, *(segment for listed in pending.segments.values() for segment in listed)]
        history.save_checkpoint(
            shard,
            SmoothingCheckpoint(
                generation=generation,
                sequence=sequence,
                expired_before=checkpoint.expired_before,
                smoothed={segment.name for segment in segments if segment.source != "merged"},
                recipes={site: pending.settings.site(site).recipe for site in latest},
                latest=latest,
            ),
        )
        self.log.trim(shard, pending.tail)
