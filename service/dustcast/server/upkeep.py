"""Keeps the archive small and Redis complete, between cycles."""

from contextlib import suppress

from dustcast.buckets.retention import tidy_history, tidy_segments
from dustcast.core.supervision import Supervisor
from dustcast.operations.runtime import Runtime
from dustcast.store.archive import IMPORTS
from dustcast.store.db import SHARDS
from dustcast.store.leases import BusyError

# Enough to make good-sized segments, and little enough to keep Redis and the reads of the log small.
_DRAIN_AT_BYTES = 4 * 2**20
_DRAIN_AT_ENTRIES = 8_000


class BacklogDrainer:
    """Updates the buckets of shards whose backlog should not wait for the next cycle."""

    def __init__(self, runtime: Runtime, tasks: Supervisor) -> None:
        self._runtime, self._tasks = runtime, tasks
        self._imports: list[str] | None = None

    def __call__(self) -> None:
        runtime = self._runtime
        imports = runtime.blobs.names(IMPORTS)
        limit = min(_DRAIN_AT_BYTES, runtime.settings.limits.backlog_bytes // SHARDS // 2)
        for shard, (backlog, entries) in enumerate(zip(runtime.log.backlog(), runtime.log.lengths(), strict=True)):
            full = backlog >= limit or entries >= _DRAIN_AT_ENTRIES
            name = f"archiving shard {shard}"
            due = full or imports != self._imports or self._tasks.last_failed(name) or not runtime.windows.exist(shard)
            if due and not self._tasks.wait_left(name):
                with self._tasks.attempt(name):
                    runtime.bucket_updater.update(shard, runtime.clock())
        self._imports = imports


def tidy_all(runtime: Runtime, tasks: Supervisor) -> None:
    """Once an hour, among all the workers, midway between two cycles."""
    hour = (runtime.clock() - 400) // 3600
    with suppress(BusyError), runtime.leases.hold("upkeep", wait=0):
        if runtime.stats.get("tidied_hour") != hour:
            for shard in range(SHARDS):
                with tasks.attempt(f"upkeep of shard {shard}"):
                    tidy(runtime, shard, runtime.clock())
            runtime.jobs.forget_idle_consumers()
            runtime.stats.set({"tidied_hour": hour})


def tidy(runtime: Runtime, shard: int, now: float) -> None:
    """Applies retention to a shard's archive, and merges its small segments."""
    retention = runtime.settings.retention
    with runtime.leases.archive(shard):
        tidy_history(runtime.history, shard, now)
        for archive, days in (
            (runtime.forecasts.archive, retention.forecast_days),
            (runtime.weather.archive, retention.weather_days),
            (runtime.alerts.past.archive, retention.alert_days),
        ):
            tidy_segments(archive, shard, archive.segments(shard), days, now)
