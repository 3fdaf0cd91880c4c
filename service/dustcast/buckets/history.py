"""Raw and smoothed history. Reads merge the archive with the log, so they hold all that was acknowledged."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from dustcast.buckets.changed_buckets import following_buckets, tiles, touched_buckets
from dustcast.buckets.corrections import correct_buckets
from dustcast.settings.load import Settings
from dustcast.store.archive import ROOT, Archive, despite_compaction, in_order, latest_rows
from dustcast.store.blobs import Blobs
from dustcast.store.db import SHARDS, by_shard
from dustcast.store.log import Tail
from dustcast.store.roster import Latest, merge_latest
from dustcast.store.segments import Segment
from dustcast.store.windows import split_by_grid
from dustcast_models.data.channels import KINDS, Kind
from dustcast_models.data.counters import difference, reach
from dustcast_models.data.grid import Grid
from dustcast_models.data.readings import SCHEMAS, merge_repeats, seconds
from dustcast_models.data.smoothing import BUCKETS, smooth


class SmoothingCheckpoint(BaseModel):
    """What a shard's smoothed buckets were made from. Only the holder of the shard's archive lease writes it."""

    generation: int = 0
    sequence: int = 0
    expired_before: int = 0
    smoothed: set[str] = set()
    recipes: dict[str, str] = {}
    latest: Latest = {}

    def covers(self, segment: Segment) -> bool:
        # Only smoothed segments are ever merged.
        return segment.source == "merged" or segment.name in self.smoothed


@dataclass(frozen=True)
class Pending:
    """What a shard's smoothed buckets do not yet reflect."""

    shard: int
    settings: Settings
    checkpoint: SmoothingCheckpoint
    tail: Tail
    segments: dict[Kind, list[Segment]]
    reshaped: set[str]

    def unsmoothed(self, kind: Kind) -> list[Segment]:
        return [segment for segment in self.segments[kind] if not self.checkpoint.covers(segment)]

    def __bool__(self) -> bool:
        return bool(self.tail.readings or self.reshaped or any(self.unsmoothed(kind) for kind in KINDS))


class History:
    """Buckets here are not fused. Time bounds are [start, end) in seconds."""

    def __init__(self, blobs: Blobs, read_tail: Callable[[int], Tail], settings: Callable[[], Settings]) -> None:
        self.raw = {kind: Archive(blobs, kind, SCHEMAS[kind], "time") for kind in KINDS}
        self.smoothed = Archive(blobs, "buckets", BUCKETS, "end")
        self._blobs, self._read_tail, self._settings = blobs, read_tail, settings

    @property
    def settings(self) -> Settings:
        return self._settings()

    def readings(
        self, kind: Kind, sites: Collection[str], start: float | None = None, end: float | None = None
    ) -> pa.Table:
        """One row an identity, with the `sequence` of its latest arrival."""
        parts = [self.raw[kind].schema.empty_table()]
        for shard, members in by_shard(sites).items():
            parts.append(merge_repeats(self._arrivals(kind, shard, self._read_tail(shard), members, start, end), kind))
        return pa.concat_tables(parts)

    def buckets(self, sites: Collection[str], start: float | None = None, end: float | None = None) -> pa.Table:
        """The buckets that end after `start` and no later than `end`, each on its own site's grid."""
        return correct_buckets(self.settings, self.measured(sites, start, end))

    def measured(self, sites: Collection[str], start: float | None = None, end: float | None = None) -> pa.Table:
        """Likewise, without calibrations and exclusions."""

        def read(shard: int, members: list[str]) -> pa.Table:
            pending = self.pending(shard)
            bounds = [None if bound is None else math.floor(bound) + 1 for bound in (start, end)]
            stored = self.smoothed.read(shard, members, *bounds).drop_columns("sequence")
            if not pending:
                return latest_rows(stored, ["site", "end"])
            if (outdated := self.outdated(pending)) is not None:
                stored = stored.filter(~outdated)
            fresh = self.resmooth(pending, members, self.smoothed.selection(None, *bounds))
            return latest_rows(pa.concat_tables([stored, *fresh]), ["site", "end"])

        parts = [despite_compaction(partial(read, *place)) for place in by_shard(sites).items()]
        return pa.concat_tables([BUCKETS.empty_table(), *parts])

    def latest(self, shards: Collection[int] = range(SHARDS)) -> Latest:
        """Like the roster, but slower, and right even when Redis is empty or stopped."""
        return merge_latest(*despite_compaction(lambda: [self.latest_in(self.pending(shard)) for shard in shards]))

    def pending(self, shard: int) -> Pending:
        # In this order, a reading on its way from the log to a smoothed bucket is seen at least once.
        tail = self._read_tail(shard)
        checkpoint, settings = self.checkpoint(shard), self.settings
        reshaped = {site for site, recipe in checkpoint.recipes.items() if settings.site(site).recipe != recipe}
        return Pending(
            shard, settings, checkpoint, tail, {kind: self.raw[kind].segments(shard) for kind in KINDS}, reshaped
        )

    def checkpoint(self, shard: int) -> SmoothingCheckpoint:
        stored = self._blobs.get(_checkpoint_name(shard))
        return SmoothingCheckpoint.model_validate_json(stored) if stored else SmoothingCheckpoint()

    def save_checkpoint(self, shard: int, checkpoint: SmoothingCheckpoint) -> None:
        self._blobs.put(_checkpoint_name(shard), checkpoint.model_dump_json().encode())

    def latest_in(self, pending: Pending) -> Latest:
        return merge_latest(pending.checkpoint.latest, *(latest_of(*change) for change in self._changes(pending, None)))

    def outdated(self, pending: Pending) -> pc.Expression | None:
        """Selects, if there are any, the stored buckets that a changed recipe replaces. Older ones have no raw left."""
        starts = [segment.earliest for kind in KINDS for segment in pending.segments[kind]]
        if not (pending.reshaped and starts):
            return None
        # One stray old reading does not mean that its neighbours are still there.
        return self.smoothed.selection(pending.reshaped, max(min(starts), pending.checkpoint.expired_before) + 1, None)

    def resmooth(
        self, pending: Pending, sites: Collection[str] | None = None, wanted: pc.Expression | None = None
    ) -> Iterator[pa.Table]:
        """Recomputes the buckets that pending readings fall in, in parts of bounded size."""
        touched: dict[Grid, list[pa.Table]] = defaultdict(list)
        for kind, table in self._changes(pending, sites):
            for grid, part in split_by_grid(table, pending.settings):
                keys = touched_buckets(part, grid)
                if kind == "traffic" and (counting := counters_in(keys, pending.settings)):
                    # A late total also changes the count of the reading after it.
                    later = following_buckets(keys.filter(pc.field("site").isin(list(counting))), grid, reach(grid))
                    keys = pa.concat_tables([keys, later])
                if pending.checkpoint.expired_before:
                    keys = self._recomputable(pending, keys, grid)
                touched[grid].append(keys if wanted is None else keys.filter(wanted))
        for grid, parts in touched.items():
            for tile in tiles(pa.concat_tables(parts), grid):
                earlier = {"air": 0, "traffic": reach(grid) if counters_in(tile.keys, pending.settings) else 0}
                arrivals = {
                    kind: self._arrivals(
                        kind, pending.shard, pending.tail, tile.sites, tile.start - earlier[kind], tile.end
                    )
                    for kind in KINDS
                }
                yield smooth_sites(pending.settings, arrivals, grid).join(
                    tile.keys, ["site", "end"], join_type="left semi"
                )

    def _recomputable(self, pending: Pending, keys: pa.Table, grid: Grid) -> pa.Table:
        """Leaves out stored buckets whose readings have expired: one late reading must not replace their mean."""
        whole_from = int(grid.end(grid.index(pending.checkpoint.expired_before - 1))) + 1
        old = keys.filter(self.smoothed.selection(None, None, whole_from))
        if not len(old):
            return keys
        sites = set(pc.unique(old["site"]).to_pylist())
        stored = self.smoothed.read(pending.shard, sites, int(seconds(old["end"]).min()), whole_from)
        if (outdated := self.outdated(pending)) is not None:
            stored = stored.filter(~outdated)
        return keys.join(stored.select(["site", "end"]), ["site", "end"], join_type="left anti")

    def _changes(self, pending: Pending, sites: Collection[str] | None) -> Iterator[tuple[Kind, pa.Table]]:
        """The site and time of each reading whose bucket is out of date."""
        reshaped = pending.reshaped if sites is None else pending.reshaped.intersection(sites)
        for kind, archive in self.raw.items():
            selection = archive.selection(sites, None, None)
            if kind in pending.tail.readings:
                yield kind, pending.tail.readings[kind].select(["site", "time"]).filter(selection)
            for segment in pending.segments[kind]:
                if not pending.checkpoint.covers(segment):
                    yield kind, archive.load(pending.shard, [segment], selection, ["site", "time"])
                elif reshaped:
                    theirs = archive.selection(reshaped, None, None)
                    yield kind, archive.load(pending.shard, [segment], theirs, ["site", "time"])

    def _arrivals(
        self, kind: Kind, shard: int, tail: Tail, sites: Collection[str], start: float | None, end: float | None
    ) -> pa.Table:
        archive = self.raw[kind]
        archived = archive.read(shard, sites, start, end)
        if kind not in tail.readings:
            return archived
        return in_order(pa.concat_tables([archived, tail.readings[kind].filter(archive.selection(sites, start, end))]))


def smooth_sites(settings: Settings, readings: Mapping[Kind, pa.Table], grid: Grid) -> pa.Table:
    """Buckets by the sites' recipes, live and offline alike."""
    if "traffic" in readings and (counters := counters_in(readings["traffic"], settings)):
        readings = {**readings, "traffic": difference(readings["traffic"], counters, grid)}
    return smooth(readings, grid)


def counters_in(table: pa.Table, settings: Settings) -> dict[str, tuple[str, ...]]:
    return {site: names for site in pc.unique(table["site"]).to_pylist() if (names := settings.site(site).cumulative)}


def by_own_names(table: pa.Table, aliases: Mapping[str, str]) -> pa.Table:
    """Puts each site's id in place of its aliases."""
    if not aliases:
        return table
    coded = table["site"].combine_chunks().dictionary_encode()
    names = pa.array([aliases.get(name, name) for name in coded.dictionary.to_pylist()], pa.string())
    return table.set_column(table.column_names.index("site"), "site", names.take(coded.indices))


def latest_of(kind: Kind, readings: pa.Table) -> Latest:
    newest = readings.group_by("site", use_threads=False).aggregate([("time", "max")])
    times = zip(newest["site"].to_pylist(), newest["time_max"].cast(pa.int64()).to_pylist(), strict=True)
    return {site: {kind: time / 1e6} for site, time in times}


def _checkpoint_name(shard: int) -> str:
    return f"{ROOT}/ledgers/{shard:02}.json"
