"""Smooths a shard's new readings into the windows, and moves them from the log to the archive."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from dustcast.buckets.checkpoints import SmoothingCheckpoint, recipes_of
from dustcast.buckets.history import History, Pending
from dustcast.buckets.steps import new_steps
from dustcast.core.clock import Clock
from dustcast.store.announcements import Announcements
from dustcast.store.archive import FULL_ROWS, despite_compaction, sequence_at
from dustcast.store.leases import Leases
from dustcast.store.log import Log
from dustcast.store.roster import Latest, Roster
from dustcast.store.window_layout import parts_to_fill
from dustcast.store.windows import DamagedWindowsError, Windows
from dustcast_models.data.smoothing import BUCKETS

# Of imported readings. A cycle may have to wait for one pass.
_ROWS_A_PASS = 1_000_000


@dataclass(frozen=True)
class BucketUpdater:
    history: History
    windows: Windows
    roster: Roster
    log: Log
    leases: Leases
    announcements: Announcements
    keep_steps: Callable[[dict[str, int]], None]
    clock: Clock

    def update(self, shard: int, now: float) -> None:
        """Leaves nothing pending."""
        more = self.update_present(shard, now)
        while more:
            # Lets a cycle that waits for the lease have it.
            time.sleep(0.05)
            more = self._pass(shard, self.clock(), present=False)

    def update_present(self, shard: int, now: float) -> bool:
        """Brings the windows up to date and empties the log. Returns whether part of a large import is left."""
        return self._pass(shard, now, present=True)

    def _pass(self, shard: int, now: float, *, present: bool) -> bool:
        """Safe to kill at any point: the checkpoint follows all that it describes, and the log is trimmed last."""
        with self.leases.archive(shard):
            # A repeated import removes its earlier copy without the lease.
            return despite_compaction(partial(self._update, shard, now, present))

    def _update(self, shard: int, now: float, present: bool) -> bool:
        history = self.history
        pending = _one_pass_of(history.pending(shard))
        if steps := new_steps(history, pending):
            self.keep_steps(steps)
            pending = _one_pass_of(history.pending(shard))
        settings, layout = pending.settings, self.windows.layout(shard)
        usable = layout and layout.suits(settings, pending.checkpoint.generation, now) and not pending.reshaped
        if usable and not pending:
            return False
        latest = history.latest_in(pending)
        generation = self.windows.next_generation(shard, pending.checkpoint.generation)

        def rebuild_windows() -> None:
            known = history.latest([shard]) if pending.deferred else latest
            parts = (
                history.measured(sites, *part)
                for grid, sites in settings.by_grid(known).items()
                for part in parts_to_fill(settings, grid, len(sites), now)
            )
            self.windows.write(shard, None, parts, settings, generation, now)
            self.roster.advance(known)
            # A rebuild needs more memory than anything else, and seldom.
            pa.default_memory_pool().release_unused()

        # Either way the windows are written even if the archive cannot be, so that alerts go on.
        if pending.beyond_log:
            try:
                self._archive(pending, history.resmooth(pending), latest, generation)
            finally:
                if present or not pending.deferred:
                    rebuild_windows()
            return bool(pending.deferred)
        fresh = list(history.resmooth(pending))
        try:
            if usable:
                self.windows.write(
                    shard, layout, [pa.concat_tables([BUCKETS.empty_table(), *fresh])], settings, generation, now
                )
            else:
                rebuild_windows()
        except DamagedWindowsError:
            rebuild_windows()
        if pending:
            self._archive(pending, fresh, latest, generation)
        return False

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
        segments = set(written).union(*pending.segments.values()) - pending.deferred
        history.save_checkpoint(
            shard,
            SmoothingCheckpoint(
                generation=generation,
                sequence=sequence,
                expired_before=checkpoint.expired_before,
                gaps=pending.gaps,
                remade={segment.name for segment in pending.lost_buckets},
                smoothed={segment.name for segment in segments if segment.source != "merged"},
                recipes=recipes_of(pending.settings, latest),
                latest=latest,
            ),
        )
        self.log.trim(shard, pending.tail)
        self.announcements.announce("archive")


def _one_pass_of(pending: Pending) -> Pending:
    waiting, rows = sorted(pending.unsmoothed, key=lambda segment: segment.latest), 0
    while waiting and rows < _ROWS_A_PASS:
        rows += waiting.pop().rows
    return replace(pending, deferred=frozenset(waiting))
