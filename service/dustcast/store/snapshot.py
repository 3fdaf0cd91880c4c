"""Copies dustcast's keys out of Redis and back, one shard at a time, as plain values that any server can take."""

from collections.abc import Iterator
from typing import Any

import msgspec
from redis import ResponseError

from dustcast.store.db import PREFIX, Database

# Windows are rebuilt from the archive; trucks' positions are kept only briefly; the rest describes processes.
_TRANSIENT = (
    b"windows",
    b"jobs",
    b"replies:",
    b"lease:",
    b"session:",
    b"workers",
    b"confirmed",
    b"announcements",
    b"positions:",
)
_ROSTER = b"}:latest:"
_WRITES = {b"string": "SET", b"hash": "HSET", b"list": "RPUSH", b"set": "SADD", b"zset": "ZADD"}

# Listing inside the script makes it see a key that a writer has only just created.
_DUMP = """
local read = {
  string = function(key) return {redis.call('GET', key)} end,
  hash = function(key) return redis.call('HGETALL', key) end,
  list = function(key) return redis.call('LRANGE', key, 0, -1) end,
  set = function(key) return redis.call('SMEMBERS', key) end,
  zset = function(key) return redis.call('ZRANGE', key, 0, -1, 'WITHSCORES') end,
  stream = function(key)
    local info = redis.call('XINFO', 'STREAM', key)
    for at = 1, #info, 2 do
      if info[at] == 'last-generated-id' then return {info[at + 1], redis.call('XRANGE', key, '-', '+')} end
    end
  end,
}
local dumped = {}
for _, key in ipairs(redis.call('KEYS', KEYS[1] .. '*')) do
  local wanted, kind = true, redis.call('TYPE', key).ok
  for _, name in ipairs(ARGV) do
    if key:sub(#KEYS[1] + 1, #KEYS[1] + #name) == name then wanted = false end
  end
  if wanted then dumped[#dumped + 1] = {key, redis.call('PTTL', key), {kind, read[kind](key)}} end
end
return dumped
"""

# Each key, its milliseconds to live (-1 for ever), and its type and value. Release 0.1 saved the server's DUMP.
_decode = msgspec.msgpack.Decoder(list[tuple[bytes, int, tuple[bytes, list[Any]] | bytes]]).decode


def dump_keys(db: Database) -> Iterator[bytes]:
    """The keys of each shard at one instant, so that an alert and its messages are never parted."""
    for prefix in sorted({key[: key.index(b"}") + 2] for key in _keys(db)}):
        yield msgspec.msgpack.encode(db.client.eval(_DUMP, 1, prefix, *_TRANSIENT))


def names_sites(dumped: bytes) -> bool:
    return any(_ROSTER in key for key, _, _ in _decode(dumped))


def load_keys(db: Database, dumped: bytes) -> None:
    """Into a Redis that lacks them. Raises ValueError if they cannot be read."""
    for key, lifetime, value in _decode(dumped):
        if isinstance(value, bytes):
            try:
                db.client.restore(key, 0, value)
            except ResponseError:
                raise ValueError("release 0.1 made it, so it needs a server like its own, and no older") from None
        else:
            pipeline = db.client.pipeline(transaction=False)
            for command, *arguments in _commands(*value):
                pipeline.execute_command(command, key, *arguments)
            pipeline.execute()
        if lifetime >= 0:
            db.client.pexpire(key, max(lifetime, 1))


def holds_data(db: Database) -> bool:
    return any(_ROSTER in key or b"}:alerts:" in key for key in _keys(db))


def drop_keys(db: Database) -> None:
    for key in list(_keys(db)):
        db.client.delete(key)


def _commands(kind: bytes, value: list[Any]) -> list[tuple[Any, ...]]:
    if kind != b"stream":
        # A sorted set is read as members and scores, and written as scores and members.
        return [(_WRITES[kind], *(value[::-1] if kind == b"zset" else value))]
    last_id, entries = value
    if not entries:
        return [] if last_id == b"0-0" else [("XADD", "MAXLEN", 0, last_id, "", "")]
    # Ids give the order of arrival, so later ones must go on from the last, whatever the new server's clock says.
    return [*(("XADD", entry_id, *fields) for entry_id, fields in entries), ("XSETID", last_id)]


def _keys(db: Database) -> Iterator[bytes]:
    for server in db.primaries():
        yield from server.scan_iter(match=f"{PREFIX}:*", count=1000)
