"""Keeps the archive small and Redis complete, between cycles."""

from contextlib import suppress
from functools import partial

from dustcast.buckets.retention import tidy_history, tidy_segments
from dustcast.operations.runtime import Runtime
from dustcast.server.attempts import attempt
from dustcast.store.archive import IMPORTS
from dustcast.store.db import SHARDS
from dustcast.store.leases import BusyError

# Enough to make good-sized segments, and little enough to keep Redis and the reads of the log small.
_DRAIN_AT_BYTES = 4 * 2**20
_DRAIN_AT_ENTRIES = 8_000


class BacklogDrainer:
    """Updates the buckets of shards whose backlog should not wait for the next cycle."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._imports: list[str] | None = None

    def __call__(self) -> None:
        runtime = self._runtime
        imports = runtime.blobs.names(IMPORTS)
        limit = min(_DRAIN_AT_BYTES, runtime.settings.limits.backlog_bytes // SHARDS // 2)
        for shard, (backlog, entries) in enumerate(zip(runtime.log.backlog(), runtime.log.lengths(), strict=True)):
            full = backlog >= limit or entries >= _DRAIN_AT_ENTRIES
            if full or imports != self._imports or not runtime.windows.exist(shard):
                attempt(f"archiving shard {shard}", partial(runtime.bucket_updater.update, shard, runtime.clock()))
        self._imports = imports


def tidy_all(runtime: Runtime) -> None:
    """Once an hour, among all the workers, midway between two cycles."""
    hour = (runtime.clock() - 400) // 3600
    with suppress(BusyError), runtime.leases.hold("upkeep", wait=0):
        if runtime.stats.get("tidied_hour") != hour:
            for shard in range(SHARDS):
                attempt(f"upkeep of shard {shard}", partial(tidy, runtime, shard, runtime.clock()))
            runtime.jobs.forget_idle_consumers()
            runtime.stats.set({"tidied_hour": hour})


def tidy(runtime: Runtime, shard: int, now: float) -> None:
    """Applies retention to a shard's archive, and merges its small segments."""
    retention = runtime.settings.retention
    with runtime.leases.archive(shard):
        tidy_history(runtime.history, shard, now)
        for archive, days in (
            (runtime.forecasts.archive, retention.forecast_days),
            (runtime.alerts.past.archive, retention.alert_days),
        ):
            tidy_segments(archive, shard, archive.segments(shard), days, now)
