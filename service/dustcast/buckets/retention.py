"""Expires old rows of the archive, and merges its small segments."""

from collections.abc import Iterable

from pydantic import BaseModel, ValidationError

from dustcast.buckets.checkpoints import cutoff_of
from dustcast.buckets.history import History
from dustcast.store.archive import ROOT, Archive
from dustcast.store.blobs import Blobs
from dustcast.store.damage import keep_copy
from dustcast_models.data.grid import DAY

LEAP_SECONDS = 2 * DAY
_STEADY_SECONDS = 7 * DAY
_CLOCK_FILE = f"{ROOT}/clock.json"
_HOT_SEGMENTS = 8


class _ClockRecord(BaseModel):
    trusted: float
    seen: float
    steady_since: float


def trusted_time(blobs: Blobs, now: float) -> float:
    """The present, unless the clock has leapt. Then it stays where it was until the clock has run steadily for a week.

    A long stop looks the same as a leap, and merely delays retention.
    """
    last = _ClockRecord(trusted=now, seen=now, steady_since=now)
    if (stored := blobs.get(_CLOCK_FILE)) is not None:
        try:
            last = _ClockRecord.model_validate_json(stored)
        except ValidationError:
            keep_copy(blobs, _CLOCK_FILE, stored)
            last.trusted = last.seen = 0
    steady_since = last.steady_since if abs(now - last.seen) <= LEAP_SECONDS else now
    sound = 0 <= now - last.trusted <= LEAP_SECONDS or now - steady_since >= _STEADY_SECONDS
    record = _ClockRecord(trusted=now if sound else last.trusted, seen=now, steady_since=steady_since)
    if stored is None or record != last:
        blobs.put(_CLOCK_FILE, record.model_dump_json().encode())
    return min(now, record.trusted)


def tidy_shard(history: History, archives: Iterable[Archive], shard: int, present: float) -> None:
    """Ages are counted back from `present`. The caller holds the shard's archive lease."""
    pending = history.pending(shard)
    checkpoint = pending.checkpoint
    newest = max((time for times in checkpoint.latest.values() for time in times.values()), default=None)
    if newest is not None:
        # No reading can have expired that is later than the newest, whatever a wrong clock has recorded.
        mark = max(checkpoint.expired_before, cutoff_of(pending.settings.retention.raw_days, present))
        if (mark := min(mark, int(newest) + 1)) != checkpoint.expired_before:
            history.save_checkpoint(shard, checkpoint.model_copy(update={"expired_before": mark}))
    for archive in archives:
        archive.sweep(shard, present - 2 * DAY)
        segments = archive.segments(shard)
        if archive in history.raw.values():
            # Readings are not touched until their buckets are safe.
            segments = [] if pending.unmade else [segment for segment in segments if checkpoint.covers(segment)]
        cutoff = cutoff_of(getattr(pending.settings.retention, archive.kept) if archive.kept else None, present)
        archive.expire(shard, cutoff, segments)
        # The newest are read again by the next cycle, which is cheapest while they are small.
        archive.compact(shard, [segment for segment in segments[:-_HOT_SEGMENTS] if segment.earliest >= cutoff])
