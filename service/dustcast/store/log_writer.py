"""Appends to the log. Requests that arrive while one write is being synced share the next."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import hiredis
import msgspec
import redis

from dustcast.store.connections import Node
from dustcast.store.db import REDIS_ERRORS, SHARDS, Database
from dustcast.store.durability import Confirmation
from dustcast.store.log import backlog_key, log_key
from dustcast.store.roster import latest_key
from dustcast_models.data.channels import KINDS, Kind

Reading = tuple[int, str, str, int, bytes]
"""Its shard, its site, its lines of the entry's ids, its time in microseconds, and its row."""
_Place = tuple[Kind, bool, int]
"""A kind, whether the sender is a heavy one, and a shard."""
_Entry = tuple[list[bytes], list[str], dict[str, int]]
"""Rows, their ids, and each site's latest time."""

_SURVEY_SECONDS = 2
_WRITE_SECONDS = 8

# For each entry, KEYS has the log, its size and the sites' latest times, and ARGV has its rows. The last argument has,
# for each entry, the cap on that size, the kind, the ids and the times.
_APPEND = b"""
local refused = {}
for at, entry in ipairs(cmsgpack.unpack(ARGV[#ARGV])) do
  local key, rows, ids = at * 3 - 2, ARGV[at], table.concat(entry[3], '\\n')
  local size = #rows + #ids
  if redis.call('INCRBY', KEYS[key + 1], size) - size >= entry[1] then
    redis.call('DECRBY', KEYS[key + 1], size)
    refused[#refused + 1] = at - 1
  else
    redis.call('XADD', KEYS[key], '*', 'kind', entry[2], 'rows', rows, 'ids', ids)
    local latest, count = {}, 0
    for site, time in pairs(entry[4]) do
      latest[count + 1], latest[count + 2], count = time, site, count + 2
    end
    for first = 1, count, 4000 do
      redis.call('ZADD', KEYS[key + 2], 'GT', unpack(latest, first, math.min(first + 3999, count)))
    end
  end
end
return refused
"""
_KEYS = {
    (kind, heavy, shard): (log_key(shard).encode(), backlog_key(shard).encode(), latest_key(shard, kind).encode())
    for kind in KINDS
    for heavy in (False, True)
    for shard in range(SHARDS)
}


class BacklogFullError(Exception):
    """Archiving has fallen too far behind for Redis to take more."""


class LogWriter:
    """Only its own task talks to Redis, so a request that is cancelled cannot leave a reply unread."""

    def __init__(self, db: Database, backlog_bytes: int) -> None:
        self._db = db
        self._servers: dict[Node | None, _Server] = {}
        self._nodes: list[Node | None] = []
        self._surveyed_at = -math.inf
        # The last quarter is kept for light senders, so that one that sends years of history does not shut them out.
        self._caps = {False: backlog_bytes // SHARDS, True: backlog_bytes * 3 // 4 // SHARDS}
        self._entries: dict[_Place, _Entry] = {}
        self._waiting: list[tuple[asyncio.Future[None], Kind, bool, Sequence[Reading]]] = []
        self._task: asyncio.Task[None] | None = None

    def append(self, kind: Kind, readings: Sequence[Reading], heavy: bool) -> asyncio.Future[None]:
        """Done once the readings are durable. It may raise BacklogFullError or one of REDIS_ERRORS."""
        entries = self._entries
        for shard, site, ids, micros, row in readings:
            if (entry := entries.get((kind, heavy, shard))) is None:
                entries[kind, heavy, shard] = [row], [ids], {site: micros}
                continue
            rows, all_ids, latest = entry
            rows.append(row)
            all_ids.append(ids)
            if micros > latest.get(site, 0):
                latest[site] = micros
        if self._task is None:
            self._task = asyncio.create_task(self._drain())
        done = self._task.get_loop().create_future()
        self._waiting.append((done, kind, heavy, readings))
        return done

    async def close(self) -> None:
        if self._task:
            await self._task
        for server in self._servers.values():
            await server.close()

    async def _drain(self) -> None:
        while self._waiting:
            group, entries, self._waiting, self._entries = self._waiting, self._entries, [], {}
            try:
                failures = await self._write(entries)
            except Exception as error:
                # Were this task to end here, every later request would wait for ever.
                failures = dict.fromkeys(entries, error)
            for done, kind, heavy, readings in group:
                if done.cancelled():
                    continue
                if failures and (own := failures.keys() & {(kind, heavy, reading[0]) for reading in readings}):
                    done.set_exception(failures[own.pop()])
                else:
                    done.set_result(None)
        self._task = None

    async def _write(self, entries: dict[_Place, _Entry]) -> dict[_Place, Exception]:
        if time.monotonic() - self._surveyed_at > _SURVEY_SECONDS:
            # Only a cluster's shards move. Others need not wait for a thread, of which slow pages may have taken all.
            if not self._nodes or self._nodes[0]:
                self._nodes = await asyncio.to_thread(self._db.shard_nodes)
            self._surveyed_at = time.monotonic()
            for server in self._servers.values():
                server.confirmation = None
        if self._nodes[0] is None:
            return await self._write_to(None, [entries])
        # In a cluster, a script may touch only one shard.
        calls: dict[Node | None, list[dict[_Place, _Entry]]] = defaultdict(list)
        for place, entry in entries.items():
            calls[self._nodes[place[2]]].append({place: entry})
        outcomes = await asyncio.gather(*(self._write_to(node, own) for node, own in calls.items()))
        return {place: error for failures in outcomes for place, error in failures.items()}

    async def _write_to(self, node: Node | None, calls: list[dict[_Place, _Entry]]) -> dict[_Place, Exception]:
        try:
            if node not in self._servers:
                self._servers[node] = _Server(self._db, node)
            replies = await self._servers[node].write([self._command(entries) for entries in calls])
        except Exception as error:
            # A shard may have moved, or a replica gone or been promoted.
            self._surveyed_at = -math.inf
            if failed := self._servers.pop(node, None):
                await failed.close()
            return dict.fromkeys(chain.from_iterable(calls), error)
        outcomes = zip(calls, replies, strict=False)
        return {list(entries)[at]: BacklogFullError() for entries, refused in outcomes for at in refused}

    def _command(self, entries: dict[_Place, _Entry]) -> tuple[Any, ...]:
        keys: list[bytes] = []
        packed, described = [], []
        for place, (rows, ids, latest) in entries.items():
            keys += _KEYS[place]
            packed.append(b"".join(rows))
            described.append((self._caps[place[1]], place[0], ids, latest))
        return b"EVAL", _APPEND, len(keys), *keys, *packed, msgspec.msgpack.encode(described)


class _Server:
    """Keeps a connection out of the client's pool, since a pipeline would cost more than the readings in it."""

    def __init__(self, db: Database, node: Node | None) -> None:
        self._client, self._min_replicas = db.address.connect_async(node), db.min_replicas
        self._connection: Any = None
        self.confirmation: Confirmation | None = None

    async def write(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        """Gives the replies once the writes can be relied on."""
        try:
            async with asyncio.timeout(_WRITE_SECONDS):
                confirmation = self.confirmation = self.confirmation or await self._survey()
                packed = list(map(hiredis.pack_command, (*commands, *confirmation.commands)))
                replies: list[Any] = await self._connection.retry.call_with_retry(
                    partial(self._exchange, packed), lambda _error: self._connection.disconnect()
                )
        except TimeoutError:
            raise redis.TimeoutError(f"Redis did not answer within {_WRITE_SECONDS} s") from None
        confirmation.check(replies)
        return replies

    async def close(self) -> None:
        with suppress(*REDIS_ERRORS, OSError):
            await self._client.connection_pool.disconnect()

    async def _survey(self) -> Confirmation:
        """Asks on the connection that will write."""
        pool = self._client.connection_pool
        if self._connection:
            await pool.release(self._connection)
        confirmation = Confirmation.for_server(await self._client.info(), self._min_replicas)
        self._connection = await pool.get_connection()
        return confirmation

    async def _exchange(self, packed: list[bytes]) -> list[Any]:
        connection = self._connection
        if not connection.is_connected:
            await connection.connect()
        await connection.send_packed_command(packed, check_health=False)
        return [await connection.read_response() for _ in packed]
