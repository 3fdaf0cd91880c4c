"""Raw and smoothed history. Reads merge the archive with the log, so they hold all that was acknowledged."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from dustcast.buckets.changed_buckets import Tile, following_buckets, tiles, touched_buckets
from dustcast.buckets.checkpoints import SmoothingCheckpoint, latest_of, rebuild_checkpoint, recipes_of
from dustcast.buckets.corrections import correct_buckets
from dustcast.buckets.incomplete import fuller, lack_readings
from dustcast.settings.load import Settings
from dustcast.store.archive import ROOT, Archive, despite_compaction, in_order, latest_rows
from dustcast.store.blobs import Blobs
from dustcast.store.damage import damaged_files, keep_copy
from dustcast.store.db import SHARDS, by_shard
from dustcast.store.log import Tail
from dustcast.store.roster import Latest, merge_latest
from dustcast.store.segments import Segment
from dustcast.store.windows import split_by_grid
from dustcast_models.data.channels import KINDS, Kind
from dustcast_models.data.counters import difference, reach
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.readings import SCHEMAS, from_seconds, merge_repeats, seconds
from dustcast_models.data.smoothing import BUCKET_COLUMNS, BUCKETS, smooth

# A reading changes no bucket that ends later than this after it, even as a daily site's running total.
_LONGEST_EFFECT = 5 * DAY


@dataclass(frozen=True)
class Pending:
    """What a shard's smoothed buckets do not yet reflect. The `deferred` segments are left for a later pass."""

    shard: int
    settings: Settings
    checkpoint: SmoothingCheckpoint
    tail: Tail
    segments: dict[Kind, list[Segment]]
    reshaped: set[str]
    gaps: set[tuple[int, int]]
    lost_buckets: list[Segment]
    deferred: frozenset[Segment] = frozenset()

    @property
    def unsmoothed(self) -> list[Segment]:
        return [each for listed in self.segments.values() for each in listed if not self.checkpoint.covers(each)]

    @property
    def unmade(self) -> list[Segment]:
        """Damaged segments of buckets, whose periods are still to be smoothed again."""
        return [segment for segment in self.lost_buckets if segment.name not in self.checkpoint.remade]

    @property
    def beyond_log(self) -> bool:
        """Whether there is work in the archive itself, which may be years of history."""
        return bool(self.reshaped or self.unsmoothed or self.unmade)

    @property
    def needs_repair(self) -> bool:
        return self.checkpoint.unsaved or self.gaps != self.checkpoint.gaps or bool(self.unmade)

    def __bool__(self) -> bool:
        return bool(self.tail.readings) or self.beyond_log or self.needs_repair


class History:
    """Buckets here are not fused. Time bounds are [start, end) in seconds."""

    def __init__(self, blobs: Blobs, read_tail: Callable[[int], Tail], settings: Callable[[], Settings]) -> None:
        self.raw = {kind: Archive(blobs, kind, SCHEMAS[kind], "time", "raw_days") for kind in KINDS}
        self.smoothed = Archive(blobs, "buckets", BUCKETS, "end", "bucket_days")
        self._blobs, self._read_tail, self._settings = blobs, read_tail, settings

    @property
    def settings(self) -> Settings:
        return self._settings()

    def readings(
        self, kind: Kind, sites: Collection[str], start: float | None = None, end: float | None = None
    ) -> pa.Table:
        """One row an identity, with the `sequence` of its latest arrival."""
        archive = self.raw[kind]
        parts = [archive.schema.empty_table()]
        for shard, members in by_shard(sites).items():
            logged = self._read_tail(shard).readings.get(kind, parts[0]).filter(archive.selection(members, start, end))
            arrivals = in_order(pa.concat_tables([archive.read(shard, members, start, end), logged]))
            parts.append(merge_repeats(arrivals, kind))
        return pa.concat_tables(parts)

    def buckets(self, sites: Collection[str], start: float | None = None, end: float | None = None) -> pa.Table:
        """The buckets that end after `start` and no later than `end`, each on its own site's grid."""
        return correct_buckets(self.settings, self.measured(sites, start, end))

    def measured(
        self,
        sites: Collection[str],
        start: float | None = None,
        end: float | None = None,
        columns: Sequence[str] = BUCKET_COLUMNS,
    ) -> pa.Table:
        """Likewise, without calibrations and exclusions."""
        first, stop = (None if bound is None else math.floor(bound) + 1 for bound in (start, end))
        names = ["site", "end", *columns]

        def read(shard: int, members: list[str]) -> pa.Table:
            pending = self.pending(shard)
            stored = self.smoothed.read_once(shard, members, first, stop, [*names, "sequence"]).select(names)
            if not pending:
                return latest_rows(stored, ["site", "end"])
            if (outdated := self.outdated(pending)) is not None:
                stored = stored.filter(~outdated)
            fresh = (part.select(names) for part in self.resmooth(pending, members, first, stop))
            return latest_rows(pa.concat_tables([stored, *fresh]), ["site", "end"])

        parts = [despite_compaction(partial(read, *place)) for place in by_shard(sites).items()]
        return pa.concat_tables([BUCKETS.empty_table().select(names), *parts])

    def latest(self, shards: Collection[int] = range(SHARDS)) -> Latest:
        """Like the roster, but slower, and right even when Redis is empty or stopped."""

        def read(shard: int) -> Latest:
            return self.latest_in(self.pending(shard))

        return merge_latest(*(despite_compaction(partial(read, shard)) for shard in shards))

    def pending(self, shard: int) -> Pending:
        # In this order, a reading on its way from the log to a smoothed bucket is seen at least once.
        tail = self._read_tail(shard)
        checkpoint, settings = self.checkpoint(shard), self.settings
        recipes = recipes_of(settings, checkpoint.recipes)
        reshaped = {site for site, _ in recipes.items() - checkpoint.recipes.items()}
        segments = {kind: self.raw[kind].segments(shard) for kind in KINDS}
        damaged = damaged_files(self._blobs, ROOT)
        gaps = {(each.earliest, each.latest) for raw in self.raw.values() for each in raw.lost(shard, damaged)}
        lost_buckets = self.smoothed.lost(shard, damaged)
        return Pending(shard, settings, checkpoint, tail, segments, reshaped, checkpoint.gaps | gaps, lost_buckets)

    def checkpoint(self, shard: int) -> SmoothingCheckpoint:
        if (stored := self._blobs.get(_checkpoint_name(shard))) is not None:
            try:
                return SmoothingCheckpoint.model_validate_json(stored)
            except ValidationError:
                keep_copy(self._blobs, _checkpoint_name(shard), stored)
        rebuilt = despite_compaction(partial(rebuild_checkpoint, self.raw, self.smoothed, shard, self.settings))
        return rebuilt if stored is None else rebuilt.model_copy(update={"unsaved": True})

    def save_checkpoint(self, shard: int, checkpoint: SmoothingCheckpoint) -> None:
        self._blobs.put(_checkpoint_name(shard), checkpoint.model_dump_json().encode())

    def latest_in(self, pending: Pending) -> Latest:
        return merge_latest(pending.checkpoint.latest, *(latest_of(*change) for change in self.changes(pending, None)))

    def outdated(self, pending: Pending) -> pc.Expression | None:
        """Selects, if there are any, the stored buckets that a changed recipe replaces. Older ones have no raw left."""
        starts = [segment.earliest for kind in KINDS for segment in pending.segments[kind]]
        if not (pending.reshaped and starts):
            return None
        # One stray old reading does not mean that its neighbours are still there.
        return self.smoothed.selection(pending.reshaped, max(min(starts), pending.checkpoint.expired_before) + 1, None)

    def resmooth(
        self, pending: Pending, sites: Collection[str] | None = None, start: int | None = None, end: int | None = None
    ) -> Iterator[pa.Table]:
        """Recomputes the buckets that pending readings fall in and that end within bounds, in parts of bounded size."""
        wanted = self.smoothed.selection(None, start, end)
        touched: dict[Grid, list[pa.Table]] = defaultdict(list)
        for kind, table in self.changes(pending, sites, None if start is None else start - _LONGEST_EFFECT, end):
            for grid, part in split_by_grid(table, pending.settings):
                keys = touched_buckets(part, grid)
                if kind == "traffic" and (counting := counters_in(keys, pending.settings)):
                    # A late total also changes the count of the reading after it.
                    later = following_buckets(keys.filter(pc.field("site").isin(list(counting))), grid, reach(grid))
                    keys = pa.concat_tables([keys, later])
                touched[grid].append(keys.filter(wanted))
        work = [(grid, tile) for grid, parts in touched.items() for tile in tiles(pa.concat_tables(parts), grid)]
        whole_log = len(work) == 1 and (sites, start, end) == (None, None, None)
        for grid, tile in work:
            earlier = {"air": 0, "traffic": reach(grid) if counters_in(tile.keys, pending.settings) else 0}
            arrivals = {kind: self._arrivals(pending, kind, tile, earlier[kind], whole_log) for kind in KINDS}
            fresh = smooth_sites(pending.settings, arrivals, grid)
            yield self._with_stored(
                pending, fresh.filter(tile.holds(fresh["site"], seconds(fresh["end"]) - 1, 0)), grid
            )

    def _with_stored(self, pending: Pending, fresh: pa.Table, grid: Grid) -> pa.Table:
        """Where readings are missing, the stored bucket is all that is left of them."""
        ends, expired_before = seconds(fresh["end"]), pending.checkpoint.expired_before
        if not (lacking := lack_readings(ends, grid, expired_before, pending.gaps)).any():
            return fresh
        doubted = fresh.filter(lacking)
        # A stored bucket's time is its end, so the tile is one of those instants.
        tile = Tile(pa.table({"site": doubted["site"], "end": from_seconds(ends[lacking] + 1)}), ends[lacking], False)
        stored = in_order(_rows_in(self.smoothed, pending.shard, self.smoothed.segments(pending.shard), tile, 0))
        if (outdated := self.outdated(pending)) is not None:
            stored = stored.filter(~outdated)
        expired = lack_readings(ends[lacking], grid, expired_before)
        return pa.concat_tables(
            [fresh.filter(~lacking), fuller(latest_rows(stored, ["site", "end"]), doubted, expired)]
        )

    def changes(
        self, pending: Pending, sites: Collection[str] | None, start: int | None = None, end: int | None = None
    ) -> Iterator[tuple[Kind, pa.Table]]:
        """The site and time of each reading within the bounds whose bucket is out of date."""
        reshaped = pending.reshaped if sites is None else pending.reshaped.intersection(sites)
        unmade = [(segment.earliest - 2 * DAY, segment.latest) for segment in pending.unmade]
        for kind, archive in self.raw.items():
            selection = archive.selection(sites, start, end)
            if kind in pending.tail.readings:
                logged = pending.tail.readings[kind].select(["site", "time"])
                yield kind, logged if (sites, start, end) == (None, None, None) else logged.filter(selection)
            for segment in pending.segments[kind]:
                if segment in pending.deferred or not segment.overlaps(start, end):
                    continue
                if not pending.checkpoint.covers(segment):
                    choices = [selection]
                else:
                    choices = [selection & archive.selection(None, *span) for span in unmade if segment.overlaps(*span)]
                    choices += [archive.selection(reshaped, start, end)] if reshaped else []
                for chosen in choices:
                    yield kind, archive.load(pending.shard, [segment], chosen, ["site", "time"])

    def _arrivals(self, pending: Pending, kind: Kind, tile: Tile, earlier: int, whole_log: bool) -> pa.Table:
        archived = _rows_in(self.raw[kind], pending.shard, pending.segments[kind], tile, earlier)
        if (logged := pending.tail.readings.get(kind)) is None:
            return in_order(archived)
        if not whole_log:
            logged = logged.filter(tile.holds(logged["site"], seconds(logged["time"]), earlier))
        return in_order(pa.concat_tables([archived, logged]))


def _rows_in(archive: Archive, shard: int, segments: Sequence[Segment], tile: Tile, earlier: int) -> pa.Table:
    """Those in the tile's buckets or up to `earlier` seconds before one, and from a dense tile some others too."""
    start, end = int(tile.starts.min()) - earlier, int(tile.ends.max())
    segments = [segment for segment in segments if segment.overlaps(start, end)]
    if tile.dense:
        return archive.load(shard, segments, archive.selection(tile.sites_in(), start, end))
    parts = [archive.schema.empty_table()]
    for segment in segments:
        if sites := tile.sites_in(segment.earliest, segment.latest + earlier):
            table = archive.load(shard, [segment], archive.selection(sites, start, end))
            parts.append(table.filter(tile.holds(table["site"], seconds(table[archive.time]), earlier)))
    return pa.concat_tables(parts)


def smooth_sites(settings: Settings, readings: Mapping[Kind, pa.Table], grid: Grid) -> pa.Table:
    """Buckets by the sites' recipes, live and offline alike."""
    if "traffic" in readings and (counters := counters_in(readings["traffic"], settings)):
        readings = {**readings, "traffic": difference(readings["traffic"], counters, grid)}
    return smooth(readings, grid)


def counters_in(table: pa.Table, settings: Settings) -> dict[str, tuple[str, ...]]:
    return settings.where_set(pc.unique(table["site"]).to_pylist(), lambda own: own.cumulative or None)


def by_own_names(table: pa.Table, aliases: Mapping[str, str]) -> pa.Table:
    """Puts each site's id in place of its aliases."""
    if not aliases:
        return table
    coded = table["site"].combine_chunks().dictionary_encode()
    names = pa.array([aliases.get(name, name) for name in coded.dictionary.to_pylist()], pa.string())
    return table.set_column(table.column_names.index("site"), "site", names.take(coded.indices))


def _checkpoint_name(shard: int) -> str:
    return f"{ROOT}/ledgers/{shard:02}.json"
