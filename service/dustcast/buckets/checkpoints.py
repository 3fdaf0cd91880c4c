"""What a shard's smoothed buckets were made from, and how that is worked out again if its file is lost."""

from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from dustcast.settings.load import Settings
from dustcast.store.archive import Archive
from dustcast.store.roster import Latest, merge_latest
from dustcast.store.segments import Segment
from dustcast_models.data.channels import Kind
from dustcast_models.data.grid import DAY


class SmoothingCheckpoint(BaseModel):
    """Only the holder of the shard's archive lease writes it.

    Readings may be missing before `expired_before`, and in `gaps`, such as the periods of damaged segments.
    `remade` names the damaged segments of buckets that have been made again.
    """

    generation: int = 0
    sequence: int = 0
    expired_before: int = 0
    gaps: set[tuple[int, int]] = set()
    remade: set[str] = set()
    smoothed: set[str] = set()
    recipes: dict[str, str] = {}
    latest: Latest = {}
    unsaved: bool = Field(default=False, exclude=True)

    def covers(self, segment: Segment) -> bool:
        # Only smoothed segments are ever merged.
        return segment.source == "merged" or segment.name in self.smoothed


def rebuild_checkpoint(
    raw: Mapping[Kind, Archive], smoothed: Archive, shard: int, settings: Settings
) -> SmoothingCheckpoint:
    """It leaves every segment that has not been merged to be smoothed again."""
    if not (buckets := smoothed.segments(shard)):
        return SmoothingCheckpoint()
    latest: Latest = {}
    for kind, archive in raw.items():
        segments, count = archive.segments(shard), pc.field(f"{kind}_count")
        read = [latest_of(kind, archive.load(shard, [each], columns=["site", "time"])) for each in segments]
        ends = pa.concat_tables(smoothed.load(shard, [each], count > 0, ["site", "end"]) for each in buckets)
        # A site whose readings have all expired is known only by its buckets.
        by_buckets = {site: {kind: times[kind] - 1} for site, times in latest_of(kind, ends, "end").items()}
        latest = merge_latest(latest, by_buckets | merge_latest(*read))
    newest = max((time for times in latest.values() for time in times.values()), default=0)
    return SmoothingCheckpoint(
        sequence=max(each.sequence for each in buckets),
        expired_before=cutoff_of(settings.retention.raw_days, newest),
        # Nothing is left to say which readings have gone.
        gaps={(0, int(newest))},
        recipes=recipes_of(settings, latest),
        latest=latest,
        unsaved=True,
    )


def recipes_of(settings: Settings, sites: Collection[str]) -> dict[str, str]:
    return dict(zip(sites, settings.alike(list(sites)).each(lambda own: own.recipe, object), strict=True))


def cutoff_of(days: int | None, now: float) -> int:
    # In whole days, so that a segment on the edge is rewritten once a day and not on every pass.
    return int(now // DAY - days) * DAY if days else 0


def latest_of(kind: Kind, readings: pa.Table, column: str = "time") -> Latest:
    newest = readings.group_by("site", use_threads=False).aggregate([(column, "max")])
    times = zip(newest["site"].to_pylist(), newest[f"{column}_max"].cast(pa.int64()).to_pylist(), strict=True)
    return {site: {kind: time / 1e6} for site, time in times}
