"""Keeps the archive small and Redis complete, between cycles."""

from contextlib import suppress
from functools import partial

from dustcast.buckets.retention import LEAP_SECONDS, tidy_shard, trusted_time
from dustcast.core.supervision import Supervisor
from dustcast.operations.runtime import Runtime
from dustcast.store import site_edits
from dustcast.store.archive import despite_compaction
from dustcast.store.db import SHARDS
from dustcast.store.leases import BusyError

# Enough to make good-sized segments, and little enough to keep Redis and the reads of the log small.
_DRAIN_AT_BYTES = 4 * 2**20
_DRAIN_AT_ENTRIES = 8_000


class BacklogDrainer:
    """Updates the buckets of shards whose backlog should not wait for the next cycle."""

    def __init__(self, runtime: Runtime, tasks: Supervisor) -> None:
        self._runtime, self._tasks = runtime, tasks
        self._imports: bytes | None = None

    def __call__(self) -> None:
        runtime, imports = self._runtime, self._runtime.announcements.latest("imports")
        due = self._due(imports)
        for shard in range(SHARDS):
            if shard in due and not self._tasks.wait_left(name := _task_name(shard)):
                # Another worker that is at it keeps the shard, and what it has done meanwhile is not done again.
                with suppress(BusyError), runtime.leases.hold(name, wait=0, fenced=False), self._tasks.attempt(name):
                    runtime.bucket_updater.update(shard, runtime.clock())
                due = self._due(imports)
        self._imports = imports

    def _due(self, imports: bytes | None) -> set[int]:
        runtime, due = self._runtime, set[int]()
        limit = min(_DRAIN_AT_BYTES, runtime.settings.limits.backlog_bytes // SHARDS // 2)
        for shard, (backlog, entries) in enumerate(zip(runtime.log.backlog(), runtime.log.lengths(), strict=True)):
            full, failed = backlog >= limit or entries >= _DRAIN_AT_ENTRIES, self._tasks.last_failed(_task_name(shard))
            if full or failed or imports != self._imports or not runtime.windows.exist(shard):
                due.add(shard)
        return due


def _task_name(shard: int) -> str:
    return f"archiving shard {shard}"


def tidy_all(runtime: Runtime, tasks: Supervisor) -> None:
    """Once an hour, among all the workers, midway between two cycles."""
    hour = (runtime.clock() - 400) // 3600
    with suppress(BusyError), runtime.leases.hold("upkeep", wait=0):
        if runtime.stats.get("tidied_hour") != hour:
            for shard in range(SHARDS):
                with tasks.attempt(f"upkeep of shard {shard}"):
                    tidy(runtime, shard, runtime.clock())
            with tasks.attempt("upkeep of the edits of sites"), runtime.leases.hold(site_edits.LEASE):
                runtime.site_edits.mend()
            runtime.jobs.forget_idle_consumers()
            runtime.stats.set({"tidied_hour": hour})


def tidy(runtime: Runtime, shard: int, now: float) -> None:
    """Applies retention to a shard's archive, and merges its small segments."""
    trusted = trusted_time(runtime.blobs, now)
    runtime.stats.set({"retention_held": int(now - trusted > LEAP_SECONDS)})
    # The readings bear witness to the clock: nothing is old unless something newer has arrived.
    present = min(trusted, runtime.roster.newest())
    with runtime.leases.archive(shard):
        despite_compaction(partial(tidy_shard, runtime.history, runtime.blobs.archives.values(), shard, present))
