"""Verifies every stored file, sets aside those that are damaged, and rebuilds what can be rebuilt."""

from contextlib import suppress
from typing import NamedTuple

from dustcast.core.errors import Conflict
from dustcast.operations.runtime import Runtime
from dustcast.store.blobs import DAMAGED
from dustcast.store.damage import damaged_files, set_aside
from dustcast.store.db import SHARDS
from dustcast.store.site_edits import LEASE
from dustcast.store.verifying import fault_of, stored_files
from dustcast_models.data.grid import DAY
from dustcast_models.errors import DustcastError


class Damage(NamedTuple):
    """The files that have been found damaged, by the names that they had."""

    repaired: list[str]
    lost: list[str]


def check(runtime: Runtime, *, clear: bool = False) -> tuple[int, Damage]:
    """Returns how many files were read, and all the damage since the last `clear`. The service may be running."""
    blobs = runtime.blobs
    with runtime.redis_running():
        if not (names := stored_files(blobs)):
            raise DustcastError(f"nothing is stored in {blobs.path('')}; give the service's --data-dir or --config")
        with suppress(DustcastError):
            _mend_edits(runtime)
        for name in names:
            if (data := blobs.get(name)) is not None and (fault := fault_of(name, data)):
                set_aside(blobs, name, data, fault)
        _mend_edits(runtime)
        # Reading them finds the records that are whole JSON, and yet not what was written.
        runtime.keys.all()
        runtime.registry.versions()
        for shard in range(SHARDS):
            _mend_buckets(runtime, shard)
        damage = damage_so_far(runtime)
        for name in damaged_files(blobs) if clear else ():
            blobs.delete(f"{DAMAGED}/{name}")
    return len(names), damage


def damage_so_far(runtime: Runtime) -> Damage:
    blobs, history = runtime.blobs, runtime.history
    damaged, remade = damaged_files(blobs), set()
    for shard in range(SHARDS):
        if segments := history.smoothed.lost(shard, damaged):
            checkpoint = history.checkpoint(shard)
            missing = [(0, checkpoint.expired_before), *(gap for gap in checkpoint.gaps if gap[0])]
            whole = (each for each in segments if not any(each.overlaps(start, end + DAY) for start, end in missing))
            remade |= checkpoint.remade.intersection(each.name for each in whole)

    def is_repaired(name: str) -> bool:
        if name.startswith("redis/") or name.rpartition("/")[2] in remade:
            return True
        return (data := blobs.get(name)) is not None and not fault_of(name, data)

    repaired = [name for name in damaged if is_repaired(name)]
    return Damage(repaired, sorted(set(damaged).difference(repaired)))


def _mend_edits(runtime: Runtime) -> None:
    with runtime.leases.hold(LEASE):
        runtime.site_edits.mend()
    runtime.current.reload()


def _mend_buckets(runtime: Runtime, shard: int) -> None:
    if (pending := runtime.history.pending(shard)).needs_repair:
        if pending.reshaped:
            raise Conflict("the buckets were made with other settings than these; give the service's --config")
        runtime.bucket_updater.update(shard, runtime.clock())
