"""Leads a cycle: hands each shard's work to the workers, one stage after another."""

import logging
import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

from pydantic import BaseModel, Field

from dustcast.core.clock import CYCLE_DELAY_SECONDS, utc
from dustcast.operations.runtime import Runtime
from dustcast.store.db import SHARDS, shard_of
from dustcast.store.jobs import JobError
from dustcast.store.leases import BusyError
from dustcast.store.stats import Name
from dustcast_models.data.grid import Grid

log = logging.getLogger(__name__)

_QUARTERS = Grid(15)
_STAGE_SECONDS = 600
_STRAGGLER_SECONDS = 20
_RETRY_SECONDS = 30
_ENDING = "routes and digests"


class CycleReport(BaseModel):
    bucket_end: datetime = Field(description="The end of the latest closed quarter-hour.")
    forecast_sites: int
    stale_sites: int
    seconds: float


class CycleFailed(JobError):
    """Some parts of a cycle failed. The others are done."""


def run_cycle(runtime: Runtime, shards: Sequence[int] = range(SHARDS), patience: float = math.inf) -> CycleReport:
    """If some shards fail, the others are still finished before CycleFailed is raised.

    A shard that lags behind the others by `patience` seconds counts as failed.
    """
    began, now = time.monotonic(), runtime.clock()
    if not runtime.stats.workers():
        raise JobError("a cycle needs a worker; check that one is running")
    stage = partial(runtime.jobs.call_each, timeout=_STAGE_SECONDS, patience=patience)
    # Every shard is smoothed, and then shares, before any is forecast: a site's radar or neighbour may be in another.
    updated = stage("settle", [{"shard": shard} for shard in shards])
    shared, counts = (stage(job, [{"shard": shard, "now": now} for shard in shards]) for job in ("share", "forecast"))
    results = {f"shard {shard}": own for shard, *own in zip(shards, updated, shared, counts, strict=True)}
    results[_ENDING] = stage("finish", [{}])
    # A site's step may have changed.
    runtime.current.reload()
    seconds = time.monotonic() - began
    errors = {part: each for part, own in results.items() for each in reversed(own) if isinstance(each, JobError)}
    runtime.stats.set({("cycle_part_failed", part): int(part in errors) for part in results})
    runtime.stats.add({("cycles", "failed" if errors else "ok"): 1})
    if errors:
        raise CycleFailed(f"the cycle failed in part ({', '.join(errors)}): {next(iter(errors.values()))}")
    whole: dict[Name, float] = {"cycle_seconds": seconds} if len(shards) == SHARDS else {}
    runtime.stats.set(whole | {"cycle_succeeded_at": runtime.clock()})
    totals = sum(map(Counter, counts), Counter[str]())
    end = utc(int(_QUARTERS.end(_QUARTERS.last_closed(now))))
    return CycleReport(bucket_end=end, forecast_sites=totals["forecast"], stale_sites=totals["stale"], seconds=seconds)


def decide_again(runtime: Runtime, site: str) -> None:
    """So that no truck leaves on the old state before the next cycle, which does the same if this fails."""
    if runtime.stats.workers():
        with suppress(JobError):
            runtime.jobs.call("settle", shard=shard_of(site))
            runtime.jobs.call("forecast", shard=shard_of(site), now=runtime.clock())
            runtime.jobs.call("finish")


def run_cycle_if_due(runtime: Runtime) -> None:
    """Any number of processes may call this at any time. After downtime it runs one cycle, for the present.

    Only the shards that failed are tried again, after a wait that doubles until the next cycle.
    """
    if failed := _failed_parts(runtime.stats.all()):
        runtime.stats.note_failing([f"the cycle's {part}" for part in failed])
    if _due(runtime) is None:
        return
    with suppress(BusyError), runtime.leases.hold("the scheduled cycle", wait=0):
        if (due := _due(runtime)) is None:
            return
        try:
            report = run_cycle(runtime, due.shards, _STRAGGLER_SECONDS)
        except CycleFailed as error:
            log.error("%s", error)
        else:
            sites = report.forecast_sites, report.stale_sites
            log.info("cycle: %d sites forecast, %d stale, in %.1f s", *sites, report.seconds)
        runtime.stats.set({"tick": due.tick, "cycle_retries": due.retries, "cycle_ended_at": runtime.clock()})


class _Due(NamedTuple):
    tick: int
    shards: Sequence[int]
    retries: float


def _due(runtime: Runtime) -> _Due | None:
    figures, now = runtime.stats.all(), runtime.clock()
    tick = _QUARTERS.last_closed(now - CYCLE_DELAY_SECONDS)
    if figures.get(("tick",)) != tick:
        return _Due(tick, range(SHARDS), 0)
    failed, retries = _failed_parts(figures), figures.get(("cycle_retries",), 0)
    if not failed or 0 <= now - figures.get(("cycle_ended_at",), 0) < _RETRY_SECONDS * 2**retries:
        return None
    return _Due(tick, [shard for shard in range(SHARDS) if f"shard {shard}" in failed], retries + 1)


def _failed_parts(figures: Mapping[tuple[str, ...], float]) -> list[str]:
    return [name[1] for name, failed in figures.items() if name[0] == "cycle_part_failed" and failed]
