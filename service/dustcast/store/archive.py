"""One table of the Parquet archive: immutable segments, by shard.

Every row has a `sequence`, and reads give rows in that order, so the reader can let the latest win. A row that is
stored twice, as after a crash between two steps, therefore changes nothing.
"""

import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from dustcast.store.blobs import Blobs
from dustcast_models.data.readings import TIME, seconds

ROOT = "archive/v1"
IMPORTS = f"{ROOT}/imports"
SEQUENCE_BITS = 20
# A segment of this size is merged no further.
FULL_ROWS = 250_000

_FAN_IN = 8
_ROW_GROUP = 32_768

T = TypeVar("T")


def sequence_at(time: float) -> int:
    """A sequence is the millisecond of arrival, then a counter within it."""
    return int(time * 1000) << SEQUENCE_BITS


def arrival_of(sequence: int) -> float:
    return (sequence >> SEQUENCE_BITS) / 1000


@dataclass(frozen=True)
class Segment:
    """Its name holds all this, so choosing segments opens none. `source` is "live", "merged" or an import's id."""

    sequence: int
    earliest: int
    latest: int
    rows: int
    source: str
    token: str

    @classmethod
    def parse(cls, name: str) -> Self:
        sequence, earliest, latest, rows, source, token = name.removesuffix(".parquet").split("_")
        return cls(int(sequence), int(earliest), int(latest), int(rows), source, token)

    @property
    def name(self) -> str:
        return f"{self.sequence:019}_{self.earliest}_{self.latest}_{self.rows}_{self.source}_{self.token}.parquet"

    @property
    def imported(self) -> bool:
        return self.source not in ("live", "merged")


class Archive:
    """`schema` has a `site` column and the time column named by `time`. Time bounds are [start, end) in seconds."""

    def __init__(self, blobs: Blobs, name: str, schema: pa.Schema, time: str) -> None:
        self.name, self.time = name, time
        self.schema = schema.append(pa.field("sequence", pa.int64()))
        self._blobs = blobs

    def append(self, shard: int, table: pa.Table, sequence: int | None = None, source: str = "live") -> Segment:
        """Writes a table of one or more rows. Give `sequence` unless the table has that column."""
        if sequence is not None:
            table = table.append_column("sequence", pa.array(np.full(len(table), sequence)))
        times = seconds(table[self.time])
        newest = pc.max(table["sequence"]).as_py()
        segment = Segment(newest, int(times.min()), int(times.max()), len(table), source, secrets.token_hex(4))
        if len(table) > _ROW_GROUP:
            # Sorted, so that a read of one site can skip row groups.
            table = table.take(_order_by_site(table["site"]))
        text = [field.name for field in self.schema if pa.types.is_string(field.type)]
        sink = pa.BufferOutputStream()
        pq.write_table(
            table,
            sink,
            row_group_size=_ROW_GROUP,
            compression="zstd",
            compression_level=1,
            use_dictionary=text,
            write_statistics=["site", self.time],
            store_schema=False,
        )
        self._blobs.put(self._name(shard, segment), sink.getvalue())
        return segment

    def segments(self, shard: int) -> list[Segment]:
        """Those of an import count only once it has been committed."""
        found = self._listed(shard)
        committed = set(self._blobs.names(IMPORTS)) if any(segment.imported for segment in found) else set()
        return [segment for segment in found if not segment.imported or segment.source in committed]

    def read(
        self, shard: int, sites: Collection[str] | None = None, start: float | None = None, end: float | None = None
    ) -> pa.Table:
        def attempt() -> pa.Table:
            wanted = [
                segment
                for segment in self.segments(shard)
                if (start is None or segment.latest + 1 > start) and (end is None or segment.earliest < end)
            ]
            return self.load(shard, wanted, self.selection(sites, start, end))

        return in_order(despite_compaction(attempt))

    def load(
        self,
        shard: int,
        segments: Sequence[Segment],
        selection: pc.Expression | None = None,
        columns: list[str] | None = None,
    ) -> pa.Table:
        paths = [self._blobs.path(self._name(shard, segment)) for segment in segments]
        files = ds.FileSystemDataset.from_paths(paths, self.schema, ds.ParquetFileFormat(), self._blobs.filesystem)
        return files.to_table(filter=selection, columns=columns)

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
                self._replace(shard, group, self.load(shard, group), "merged")

    def remove(self, shard: int, selection: pc.Expression, segments: Iterable[Segment] | None = None) -> None:
        """Deletes the chosen rows, rewriting only the segments that hold some."""
        for segment in self.segments(shard) if segments is None else segments:
            if len(self.load(shard, [segment], selection, ["site"])):
                source = "merged" if segment.source == "merged" else "live"
                self._replace(shard, [segment], self.load(shard, [segment], ~selection), source)

    def expire(self, shard: int, before: float, segments: Sequence[Segment]) -> None:
        for segment in segments:
            if segment.latest < before:
                self.delete(shard, segment)
        mixed = [segment for segment in segments if segment.earliest < before <= segment.latest]
        self.remove(shard, self.selection(None, None, before), mixed)

    def sweep(self, shard: int, before: float) -> None:
        """Deletes what was left by writes and imports that began before `before` and were killed."""
        self._blobs.drop_unfinished(f"{ROOT}/{self.name}/{shard:02}", before)
        for segment in set(self._listed(shard)) - set(self.segments(shard)):
            if segment.imported and arrival_of(segment.sequence) < before:
                self.delete(shard, segment)

    def delete(self, shard: int, segment: Segment) -> None:
        self._blobs.delete(self._name(shard, segment))

    def _replace(self, shard: int, old: Sequence[Segment], table: pa.Table, source: str) -> None:
        if len(table):
            self.append(shard, table, source=source)
        for segment in old:
            self.delete(shard, segment)

    def _listed(self, shard: int) -> list[Segment]:
        names = self._blobs.names(f"{ROOT}/{self.name}/{shard:02}")
        return [Segment.parse(name) for name in names if name.endswith(".parquet")]

    def _name(self, shard: int, segment: Segment) -> str:
        return f"{ROOT}/{self.name}/{shard:02}/{segment.name}"


def in_order(table: pa.Table) -> pa.Table:
    sequences = table["sequence"].to_numpy()
    return table if (np.diff(sequences) >= 0).all() else table.take(np.argsort(sequences, kind="stable"))


def latest_rows(table: pa.Table, identity: list[str]) -> pa.Table:
    """Of rows in order, the last of each identity."""
    numbered = table.select(identity).append_column("row", pa.array(np.arange(len(table))))
    last = numbered.group_by(identity, use_threads=False).aggregate([("row", "max")])["row_max"]
    return table if len(last) == len(table) else table.take(last)


def despite_compaction(read: Callable[[], T]) -> T:
    """Reads again if a segment was merged away between being listed and being opened."""
    for _ in range(4):
        try:
            return read()
        except FileNotFoundError:
            continue
    return read()


def _order_by_site(sites: pa.ChunkedArray) -> np.ndarray:
    coded = sites.combine_chunks().dictionary_encode()
    ranks = pc.rank(coded.dictionary).to_numpy().astype(np.min_scalar_type(len(coded.dictionary)))
    return np.argsort(ranks[coded.indices.to_numpy()], kind="stable")
