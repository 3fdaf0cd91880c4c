"""Every weather forecast as it was issued, and where the polling of a provider stands."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import count
from typing import TypeVar

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.store.archive import SEQUENCE_BITS, Archive, sequence_at
from dustcast.store.blobs import Blobs
from dustcast.store.damage import note_damaged_record
from dustcast.store.db import Database, global_key, shard_of
from dustcast_models.data.weather import WEATHER_ROWS

CELL_MARK = "\t"
"""Begins the name under which a provider's cell is stored. No site's id can hold it."""

_EVERYWHERE = ""
_CELLS, _PROVIDER = global_key("weather:cells"), global_key("weather:provider")


class WeatherArchive:
    """Tables go in and come out as WEATHER_ROWS. It needs no Redis, so imports and offline commands can use it."""

    def __init__(self, blobs: Blobs) -> None:
        self.archive = Archive(blobs, "weather", WEATHER_ROWS, "time", kept="weather_days")
        self._writes = count()

    def add(self, rows: pa.Table, now: float) -> None:
        """Returns once they are durable."""
        sequence = sequence_at(now) + next(self._writes) % 2**SEQUENCE_BITS
        for shard, part in self.by_shard(rows):
            self.archive.append(shard, part, sequence)

    def by_shard(self, rows: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        """The rows as they are stored."""
        rows = _with_sites(rows, rows["site"].fill_null(_EVERYWHERE))
        for shard, names in _by_shard(pc.unique(rows["site"]).to_pylist()).items():
            yield shard, rows.filter(pc.field("site").isin(names))

    def read(self, names: Collection[str], start: float, end: float) -> pa.Table:
        """The rows of those sites and cells, and of no site, whose periods start in [start, end). Oldest first."""
        parts = [self.archive.read(shard, own, start, end) for shard, own in _by_shard({*names, _EVERYWHERE}).items()]
        rows = pa.concat_tables(parts).drop_columns("sequence")
        return _with_sites(rows, pc.if_else(pc.equal(rows["site"], _EVERYWHERE), None, rows["site"]))


class CellPoll(msgspec.Struct):
    due: float = 0
    last_modified: str = ""


class ProviderState(msgspec.Struct):
    """`settings` is a digest of those that the rest belongs to. `failures` counts those in a row."""

    settings: str = ""
    failures: int = 0
    error: str = ""
    paused_until: float = 0
    asked_at: float = 0
    succeeded_at: float = 0


Record = TypeVar("Record", CellPoll, ProviderState)


class Polls:
    def __init__(self, db: Database) -> None:
        self._db = db

    def provider(self) -> ProviderState:
        return self._decoded(self._db.client.get(_PROVIDER) or b"{}", ProviderState)

    def cells(self) -> dict[str, CellPoll]:
        stored = self._db.client.hgetall(_CELLS)
        return {cell.decode(): self._decoded(poll, CellPoll) for cell, poll in stored.items()}

    def save(self, provider: ProviderState, cells: Mapping[str, CellPoll]) -> None:
        if cells:
            self._db.client.hset(_CELLS, mapping={cell: msgspec.json.encode(poll) for cell, poll in cells.items()})
        self._db.client.set(_PROVIDER, msgspec.json.encode(provider))

    def forget(self) -> None:
        self._db.client.delete(_CELLS, _PROVIDER)

    def _decoded(self, stored: bytes, kind: type[Record]) -> Record:
        try:
            return msgspec.json.decode(stored, type=kind)
        except (msgspec.DecodeError, UnicodeError):
            note_damaged_record(self._db, "the state of the weather poll")
            self.forget()
            return kind()


def _by_shard(names: Collection[str]) -> dict[int, list[str]]:
    """What serves many sites is kept together, so that a shard's cycle opens few folders."""
    grouped = defaultdict(list)
    for name in names:
        grouped[shard_of(_EVERYWHERE if name.startswith(CELL_MARK) else name)].append(name)
    return grouped


def _with_sites(rows: pa.Table, sites: pa.ChunkedArray) -> pa.Table:
    return rows.set_column(rows.column_names.index("site"), "site", sites)
