"""Expires old rows of the archive, and merges its small segments."""

from collections.abc import Sequence

from dustcast.buckets.history import History
from dustcast.store.archive import Archive
from dustcast.store.segments import Segment
from dustcast_models.data.grid import DAY

_HOT_SEGMENTS = 8


def tidy_segments(archive: Archive, shard: int, segments: Sequence[Segment], days: int | None, now: float) -> None:
    cutoff = cutoff_of(days, now)
    archive.sweep(shard, now - 2 * DAY)
    archive.expire(shard, cutoff, segments)
    # The newest are read again by the next cycle, which is cheapest while they are small.
    archive.compact(shard, [segment for segment in segments[:-_HOT_SEGMENTS] if segment.earliest >= cutoff])


def cutoff_of(days: int | None, now: float) -> int:
    # In whole days, so that a segment on the edge is rewritten once a day and not on every pass.
    return int(now // DAY - days) * DAY if days else 0


def tidy_history(history: History, shard: int, now: float) -> None:
    """The caller holds the shard's archive lease."""
    checkpoint, retention = history.checkpoint(shard), history.settings.retention
    if checkpoint.latest and (cutoff := cutoff_of(retention.raw_days, now)) > checkpoint.expired_before:
        history.save_checkpoint(shard, checkpoint.model_copy(update={"expired_before": cutoff}))
    for archive in history.raw.values():
        # Readings are not touched until their buckets are safe.
        smoothed = [segment for segment in archive.segments(shard) if checkpoint.covers(segment)]
        tidy_segments(archive, shard, smoothed, retention.raw_days, now)
    tidy_segments(history.smoothed, shard, history.smoothed.segments(shard), retention.bucket_days, now)
