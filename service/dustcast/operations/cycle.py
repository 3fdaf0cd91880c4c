"""Leads a cycle: hands each shard's work to the workers, one stage after another."""

import logging
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel, Field

from dustcast.core.clock import CYCLE_DELAY_SECONDS, utc
from dustcast.operations.runtime import Runtime
from dustcast.store.db import SHARDS
from dustcast.store.jobs import JobError
from dustcast.store.leases import BusyError
from dustcast_models.data.grid import Grid

log = logging.getLogger(__name__)

_QUARTERS = Grid(15)
_STAGE_SECONDS = 600
_RETRY_SECONDS = 30


class CycleReport(BaseModel):
    bucket_end: datetime = Field(description="The end of the latest closed quarter-hour.")
    forecast_sites: int
    stale_sites: int
    seconds: float


def run_cycle(runtime: Runtime) -> CycleReport:
    """If some shards fail, the others are still finished before JobError is raised."""
    began, now = time.monotonic(), runtime.clock()
    if not runtime.stats.workers():
        raise JobError("a cycle needs a worker; check that one is running")
    shards = [{"shard": shard} for shard in range(SHARDS)]
    # Every shard is smoothed before any is forecast, because a site's radar may be in another.
    results = runtime.jobs.call_each("settle", shards, _STAGE_SECONDS)
    results += runtime.jobs.call_each("forecast", [shard | {"now": now} for shard in shards], _STAGE_SECONDS)
    results += runtime.jobs.call_each("finish", [{}], _STAGE_SECONDS)
    seconds = time.monotonic() - began
    if failures := [result for result in results if isinstance(result, JobError)]:
        runtime.stats.add({("cycles", "failed"): 1})
        raise JobError(f"the cycle failed in part: {failures[0]}")
    totals = sum((Counter(result) for result in results if result), Counter())
    runtime.stats.add({("cycles", "ok"): 1})
    runtime.stats.set({"cycle_seconds": seconds, "cycle_succeeded_at": runtime.clock(), "stale_sites": totals["stale"]})
    end = utc(int(_QUARTERS.end(_QUARTERS.last_closed(now))))
    return CycleReport(bucket_end=end, forecast_sites=totals["forecast"], stale_sites=totals["stale"], seconds=seconds)


def run_cycle_if_due(runtime: Runtime) -> None:
    """Any number of processes may call this at any time. After downtime it runs one cycle, for the present."""

    def due_tick() -> int | None:
        now = runtime.clock()
        tick, failed_at = _QUARTERS.last_closed(now - CYCLE_DELAY_SECONDS), runtime.stats.get("cycle_failed_at") or 0
        return None if runtime.stats.get("tick") == tick or 0 <= now - failed_at < _RETRY_SECONDS else tick

    if due_tick() is None:
        return
    with suppress(BusyError), runtime.leases.hold("the scheduled cycle", wait=0):
        if (tick := due_tick()) is None:
            return
        try:
            report = run_cycle(runtime)
        except JobError as error:
            log.error("%s", error)
            runtime.stats.set({"cycle_failed_at": runtime.clock()})
        else:
            runtime.stats.set({"tick": tick})
            log.info(
                "cycle: %d sites forecast, %d stale, in %.1f s",
                report.forecast_sites,
                report.stale_sites,
                report.seconds,
            )
