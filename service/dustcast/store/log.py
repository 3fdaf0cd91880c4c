"""The log of acknowledged readings that are not yet archived: a Redis stream for each shard, of packed rows."""

import struct
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.store.archive import SEQUENCE_BITS
from dustcast.store.damage import note_damaged_record
from dustcast.store.db import SHARDS, Database, shard_key
from dustcast.store.leases import require_leases
from dustcast_models.data.channels import FIELDS, KINDS, Kind
from dustcast_models.data.readings import IDENTITY, SCHEMAS, TIME, from_floats

# A row is its time in microseconds, then its fields with NaN for absent. Ids travel beside the rows, a line each.
ROW = {kind: struct.Struct(f"<q{len(FIELDS[kind])}f") for kind in KINDS}
_ROW_TYPE = {kind: np.dtype([("time", "<i8"), ("values", "<f4", len(FIELDS[kind]))]) for kind in KINDS}
_KINDS = {kind.encode(): kind for kind in KINDS}
_LAST_MICROSECOND = 2**33 * 10**6
_UNSOUND = (ValueError, KeyError, ArithmeticError, pa.ArrowException)
_Stored = tuple[bytes, dict[bytes, bytes]]

# After a failover the log may be another one, which lacks the last entry that was read.
_TRIM = """
if #redis.call('XRANGE', KEYS[1], ARGV[3], ARGV[3]) == 0 then return end
redis.call('XTRIM', KEYS[1], 'MINID', ARGV[1])
local left = redis.call('DECRBY', KEYS[2], ARGV[2])
if left < 0 or redis.call('XLEN', KEYS[1]) == 0 then redis.call('DEL', KEYS[2]) end
"""


def log_key(shard: int) -> str:
    return shard_key(shard, "log")


def backlog_key(shard: int) -> str:
    return shard_key(shard, "backlog")


@dataclass(frozen=True)
class Tail:
    """A shard's log as it was read. Each table has a `sequence` column."""

    readings: dict[Kind, pa.Table] = field(default_factory=dict)
    last_id: bytes | None = None
    size: int = 0


class Log:
    def __init__(self, db: Database) -> None:
        self._db = db

    def tail(self, shard: int) -> Tail:
        entries = self._db.client.xrange(log_key(shard))
        try:
            readings = _readings_in(entries)
        except _UNSOUND:
            entries = [entry for entry in entries if self._is_sound(shard, entry)]
            readings = _readings_in(entries)
        size = sum(len(fields[b"rows"]) + len(fields[b"ids"]) for _, fields in entries)
        return Tail(readings, entries[-1][0] if entries else None, size)

    def trim(self, shard: int, tail: Tail) -> None:
        """Forgets a tail that is safely in the archive."""
        if tail.last_id:
            require_leases()
            milliseconds, counter = tail.last_id.decode().split("-")
            following = f"{milliseconds}-{int(counter) + 1}"
            self._db.client.eval(_TRIM, 2, log_key(shard), backlog_key(shard), following, tail.size, tail.last_id)

    def backlog(self) -> list[int]:
        """Bytes waiting to be archived, by shard."""
        return self._each_shard("GET", backlog_key)

    def lengths(self) -> list[int]:
        """Entries waiting to be archived, by shard."""
        return self._each_shard("XLEN", log_key)

    def _is_sound(self, shard: int, entry: _Stored) -> bool:
        try:
            _readings_in([entry])
        except _UNSOUND:
            note_damaged_record(self._db, f"entry {entry[0].decode()} of the readings of shard {shard}")
            self._db.client.xdel(log_key(shard), entry[0])
            return False
        return True

    def _each_shard(self, command: str, key: Callable[[int], str]) -> list[int]:
        pipeline = self._db.client.pipeline(transaction=False)
        for shard in range(SHARDS):
            pipeline.execute_command(command, key(shard))
        return [int(size or 0) for size in pipeline.execute()]


def _readings_in(entries: list[_Stored]) -> dict[Kind, pa.Table]:
    by_kind = defaultdict(list)
    for entry_id, fields in entries:
        milliseconds, counter = entry_id.split(b"-")
        sequence = int(milliseconds) << SEQUENCE_BITS | min(int(counter), 2**SEQUENCE_BITS - 1)
        by_kind[_KINDS[fields[b"kind"]]].append((sequence, fields[b"rows"], fields[b"ids"]))
    return {kind: _unpack(kind, parts) for kind, parts in by_kind.items()}


def _unpack(kind: Kind, parts: list[tuple[int, bytes, bytes]]) -> pa.Table:
    sequences, _, id_lines = zip(*parts, strict=True)
    width = len(IDENTITY[kind]) - 1
    counts = [(lines.count(b"\n") + 1) // width for lines in id_lines]
    packed = [_widened(kind, rows, count) for (_, rows, _), count in zip(parts, counts, strict=True)]
    rows = np.frombuffer(b"".join(packed), _ROW_TYPE[kind])
    if not ((rows["time"] >= 0) & (rows["time"] < _LAST_MICROSECOND)).all():
        raise ValueError("a time is out of range")
    text = b"\n".join(id_lines)
    ids = pc.split_pattern(pa.array([text], pa.string()), "\n").flatten()
    identity = [ids.take(np.arange(position, len(ids), width)) for position in range(width)]
    values = [from_floats(column) for column in np.ascontiguousarray(rows["values"].T)]
    table = pa.table([*identity, pa.array(np.ascontiguousarray(rows["time"]), TIME), *values], schema=SCHEMAS[kind])
    return table.append_column("sequence", pa.array(np.repeat(sequences, counts)))


def _widened(kind: Kind, rows: bytes, count: int) -> bytes:
    """Rows that were written before a channel was added lack its column."""
    if len(rows) == count * ROW[kind].size:
        return rows
    words = np.frombuffer(rows, "<f4").reshape(count, -1)
    return np.pad(words, ((0, 0), (0, ROW[kind].size // 4 - words.shape[1])), constant_values=np.nan).tobytes()
