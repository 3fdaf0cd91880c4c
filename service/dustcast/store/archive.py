"""One table of the Parquet archive: immutable segments, by shard.

Every row has a `sequence`, and reads give rows in that order, so the reader can let the latest win. A row that is
stored twice, as after a crash between two steps, therefore changes nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from dustcast.store.blobs import Blobs
from dustcast.store.damage import set_aside
from dustcast.store.segments import PARQUET, UNREADABLE, Segment, pack
from dustcast_models.data.readings import TIME, may_repeat

ROOT = "archive/v1"
IMPORTS = f"{ROOT}/imports"
SEQUENCE_BITS = 20
# Set in the counter of an imported row's sequence, whose arrival says nothing of its device.
IMPORTED_BIT = 1 << (SEQUENCE_BITS - 1)
# A segment of this size is merged no further.
FULL_ROWS = 250_000

_FAN_IN = 8

T = TypeVar("T")


def sequence_at(time: float) -> int:
    """A sequence is the millisecond of arrival, then a counter within it."""
    return int(time * 1000) << SEQUENCE_BITS


def arrival_of(sequence: int) -> float:
    return (sequence >> SEQUENCE_BITS) / 1000


class SetAsideError(OSError):
    """A segment was found damaged and is out of the way, so the same work can be tried again."""


class Archive:
    """`schema` has a `site` column and the time column named by `time`. Time bounds are [start, end) in seconds.

    Making one enrols it in `blobs.archives`, where upkeep and the edits of sites find it. `kept` names its setting
    in [retention]. If it `follows_site`, its rows lie in their site's shard, and are renamed and deleted with the site.
    A column that is added to the schema later is null in the segments from before.
    """

    def __init__(
        self, blobs: Blobs, name: str, schema: pa.Schema, time: str, kept: str | None = None, follows_site: bool = True
    ) -> None:
        self.name, self.time, self.kept, self.follows_site = name, time, kept, follows_site
        self.schema = schema.append(pa.field("sequence", pa.int64()))
        self._blobs = blobs
        # To verify a segment with no checksum is to parse it, so that is done once.
        self._parsed: set[Segment] = set()
        blobs.archives[name] = self

    def append(self, shard: int, table: pa.Table, sequence: int | None = None, source: str = "live") -> Segment:
        """Writes a table of one or more rows. Give `sequence` unless the table has that column."""
        if sequence is not None:
            table = table.append_column("sequence", pa.array(np.full(len(table), sequence)))
        segment, data = pack(table, self.time, source)
        self._blobs.put(self._name(shard, segment), data)
        return segment

    def segments(self, shard: int) -> list[Segment]:
        """Those of an import count only once it has been committed."""
        found = self._listed(shard)
        committed = set(self._blobs.names(IMPORTS)) if any(segment.imported for segment in found) else set()
        return [segment for segment in found if not segment.imported or segment.source in committed]

    def lost(self, shard: int, damaged: Iterable[str]) -> list[Segment]:
        """The shard's own among the files that have been set aside."""
        return _segments_among(name for name in damaged if name.startswith(f"{self._folder(shard)}/"))

    def read(
        self,
        shard: int,
        sites: Collection[str] | None = None,
        start: float | None = None,
        end: float | None = None,
        columns: list[str] | None = None,
    ) -> pa.Table:
        return despite_compaction(lambda: self.read_once(shard, sites, start, end, columns))

    def read_once(
        self,
        shard: int,
        sites: Collection[str] | None,
        start: float | None,
        end: float | None,
        columns: list[str] | None = None,
    ) -> pa.Table:
        """For a caller that repeats more than this one read, with `despite_compaction`."""
        wanted = [segment for segment in self.segments(shard) if segment.overlaps(start, end)]
        return in_order(self.load(shard, wanted, self.selection(sites, start, end), columns))

    def load(
        self,
        shard: int,
        segments: Sequence[Segment],
        selection: pc.Expression | None = None,
        columns: list[str] | None = None,
    ) -> pa.Table:
        """Raises what `despite_compaction` looks for, if a segment is gone or damaged."""
        if not segments:
            return self.schema.empty_table().select(columns or self.schema.names)
        # Arrow verifies only the pages. A damaged footer can hide rows from it, or make it hang.
        doubted = [segment for segment in segments if self._in_doubt(shard, segment)]
        self._verify(shard, doubted)
        self._parsed.update(segment for segment in doubted if not segment.checksum)
        paths = [self._blobs.path(self._name(shard, segment)) for segment in segments]
        files = ds.FileSystemDataset.from_paths(paths, self.schema, PARQUET, self._blobs.filesystem)
        try:
            # Arrow's own threads take twice the processor time, so callers read several shards at once instead.
            table = files.to_table(filter=selection, columns=columns, use_threads=False)
        except FileNotFoundError:
            raise
        except UNREADABLE as error:
            # Arrow's errors do not tell a bad file from a bad connection.
            self._verify(shard, segments)
            raise OSError(f"cannot read {self._folder(shard)}: {error}") from error
        if any(table[name].null_count for name in {"site", self.time, "sequence"}.intersection(table.column_names)):
            self._verify(shard, segments)
        return table

    def selection(self, sites: Collection[str] | None, start: float | None, end: float | None) -> pc.Expression:
        chosen = pc.scalar(True)
        if sites is not None:
            site = pc.field("site")
            chosen &= site.isin(pa.array(list(sites), pa.string()))
            chosen &= (site >= min(sites, default="")) & (site <= max(sites, default=""))
        if start is not None:
            chosen &= pc.field(self.time) >= pa.scalar(round(start * 1e6), TIME)
        if end is not None:
            chosen &= pc.field(self.time) < pa.scalar(round(end * 1e6), TIME)
        return chosen

    def compact(self, shard: int, candidates: Iterable[Segment]) -> None:
        """Merges segments of like size, eight or more at a time, so a row is rewritten only a few times."""
        tiers: dict[int, list[Segment]] = defaultdict(list)
        for segment in candidates:
            if segment.rows < FULL_ROWS:
                tiers[max(segment.rows.bit_length(), 10) // 3].append(segment)
        for alike in tiers.values():
            while len(alike) >= _FAN_IN:
                count = max(_FAN_IN, int(np.searchsorted(np.cumsum([each.rows for each in alike]), FULL_ROWS)))
                group, alike = alike[:count], alike[count:]
                self._rewrite(shard, group, None, "merged")

    def remove(self, shard: int, selection: pc.Expression, segments: Iterable[Segment] | None = None) -> None:
        """Deletes the chosen rows, rewriting only the segments that hold some."""
        for segment in self.segments(shard) if segments is None else segments:
            if len(self.load(shard, [segment], selection, ["site"])):
                source = "merged" if segment.source == "merged" else "live"
                self._rewrite(shard, [segment], ~selection, source)

    def expire(self, shard: int, before: float, segments: Sequence[Segment]) -> None:
        for segment in segments:
            if segment.latest < before:
                self.delete(shard, segment)
        mixed = [segment for segment in segments if segment.earliest < before <= segment.latest]
        self.remove(shard, self.selection(None, None, before), mixed)

    def sweep(self, shard: int, before: float) -> None:
        """Deletes what was left by writes and imports that began before `before` and were killed."""
        self._blobs.drop_unfinished(self._folder(shard), before)
        for segment in set(self._listed(shard)) - set(self.segments(shard)):
            if segment.imported and arrival_of(segment.sequence) < before:
                self.delete(shard, segment)

    def delete(self, shard: int, segment: Segment) -> None:
        self._blobs.delete(self._name(shard, segment))

    def _rewrite(self, shard: int, old: Sequence[Segment], kept: pc.Expression | None, source: str) -> None:
        # Damage that went unnoticed here would get a sound checksum.
        self._verify(shard, old)
        if len(table := self.load(shard, old, kept)):
            self.append(shard, table, source=source)
        for segment in old:
            self.delete(shard, segment)

    def _in_doubt(self, shard: int, segment: Segment) -> bool:
        """Whether to verify all of it before a read. That costs little for a small local file."""
        if segment in self._parsed:
            return False
        if segment.small and self._blobs.local:
            return True
        return not segment.has_sound_footer(self._blobs.tail(self._name(shard, segment), segment.tail_bytes))

    def _verify(self, shard: int, segments: Sequence[Segment]) -> None:
        damaged = []
        for segment in segments:
            name = self._name(shard, segment)
            if (data := self._blobs.get(name)) is None:
                raise FileNotFoundError(name)
            if fault := segment.fault(data, self.schema, self.time):
                set_aside(self._blobs, name, data, fault)
                damaged.append(name)
        if damaged:
            raise SetAsideError(f"{', '.join(damaged)} was damaged, and has been set aside")

    def _listed(self, shard: int) -> list[Segment]:
        return _segments_among(self._blobs.names(self._folder(shard)))

    def _folder(self, shard: int) -> str:
        return f"{ROOT}/{self.name}/{shard:02}"

    def _name(self, shard: int, segment: Segment) -> str:
        return f"{self._folder(shard)}/{segment.name}"


def in_order(table: pa.Table) -> pa.Table:
    sequences = table["sequence"].to_numpy()
    return table if (np.diff(sequences) >= 0).all() else table.take(np.argsort(sequences, kind="stable"))


def latest_rows(table: pa.Table, identity: list[str]) -> pa.Table:
    """Of rows in order, the last of each identity."""
    if not may_repeat(table, identity):
        return table
    numbered = table.select(identity).append_column("row", pa.array(np.arange(len(table))))
    last = numbered.group_by(identity, use_threads=False).aggregate([("row", "max")])["row_max"]
    return table.take(last)


def despite_compaction(work: Callable[[], T]) -> T:
    """Tries again if a segment was merged away between being listed and being opened, or was set aside."""
    misses = 0
    while True:
        try:
            return work()
        except SetAsideError:
            continue
        except FileNotFoundError:
            if (misses := misses + 1) > 4:
                raise


def _segments_among(names: Iterable[str]) -> list[Segment]:
    return [segment for segment in map(Segment.parse, names) if segment]
