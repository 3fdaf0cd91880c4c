"""Appends to the log. Requests that arrive while one write is being synced share the next."""

import asyncio
import math
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import msgspec

from dustcast.store.connections import Node
from dustcast.store.db import REDIS_ERRORS, SHARDS, Database
from dustcast.store.durability import Confirmation
from dustcast.store.log import Entry, backlog_key, log_key
from dustcast.store.roster import latest_key
from dustcast_models.data.channels import KINDS, Kind

Place = tuple[Kind, int, bool]
"""A kind, a shard, and whether the sender is a heavy one."""
Entries = dict[Place, Entry]

_SURVEY_SECONDS = 2

# For each entry, KEYS has the log, its size and the sites' latest times; ARGV has the cap on that size, and
# the kind, rows, ids and times.
_APPEND = """
local refused = {}
for entry = 0, #KEYS / 3 - 1 do
  local key, arg = entry * 3, 1 + entry * 5
  local size = #ARGV[arg + 2] + #ARGV[arg + 3]
  if redis.call('INCRBY', KEYS[key + 2], size) - size >= tonumber(ARGV[arg]) then
    redis.call('DECRBY', KEYS[key + 2], size)
    refused[#refused + 1] = entry
  else
    redis.call('XADD', KEYS[key + 1], '*', 'kind', ARGV[arg + 1], 'rows', ARGV[arg + 2], 'ids', ARGV[arg + 3])
    local latest = cjson.decode(ARGV[arg + 4])
    for first = 1, #latest, 4000 do
      redis.call('ZADD', KEYS[key + 3], 'GT', unpack(latest, first, math.min(first + 3999, #latest)))
    end
  end
end
return refused
"""
_KEYS = {
    (kind, shard): (log_key(shard).encode(), backlog_key(shard).encode(), latest_key(shard, kind).encode())
    for kind in KINDS
    for shard in range(SHARDS)
}


class BacklogFullError(Exception):
    """Archiving has fallen too far behind for Redis to take more."""


@dataclass
class _Server:
    client: Any
    confirmation: Confirmation | None = None


class LogWriter:
    """Only its own task talks to Redis, so a request that is cancelled cannot leave a reply unread."""

    def __init__(self, db: Database, backlog_bytes: int) -> None:
        self._db = db
        self._servers: dict[Node | None, _Server] = {}
        self._nodes: list[Node | None] = []
        self._surveyed_at = -math.inf
        # The last quarter is kept for light senders, so that one that sends years of history does not shut them out.
        self._caps = {False: backlog_bytes // SHARDS, True: backlog_bytes * 3 // 4 // SHARDS}
        self._waiting: list[tuple[Entries, asyncio.Future[None]]] = []
        self._task: asyncio.Task[None] | None = None

    def append(self, kind: Kind, by_shard: dict[int, Entry], heavy: bool) -> asyncio.Future[None]:
        """Done once the entries are durable. It may raise BacklogFullError or one of REDIS_ERRORS."""
        loop = asyncio.get_running_loop()
        done = loop.create_future()
        self._waiting.append(({(kind, shard, heavy): entry for shard, entry in by_shard.items()}, done))
        if self._task is None:
            self._task = loop.create_task(self._drain())
        return done

    async def close(self) -> None:
        if self._task:
            await self._task
        for server in self._servers.values():
            await server.client.aclose()

    async def _drain(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            try:
                failures = await self._write(_combine([entries for entries, _ in group]))
            except Exception as error:
                # Were this task to end here, every later request would wait for ever.
                failures = {place: error for entries, _ in group for place in entries}
            for entries, done in group:
                if done.cancelled():
                    continue
                if failures and (own := failures.keys() & entries.keys()):
                    done.set_exception(failures[own.pop()])
                else:
                    done.set_result(None)
        self._task = None

    async def _write(self, entries: Entries) -> dict[Place, Exception]:
        try:
            if time.monotonic() - self._surveyed_at > _SURVEY_SECONDS:
                self._nodes = await asyncio.to_thread(self._db.shard_nodes)
                self._surveyed_at = time.monotonic()
                for server in self._servers.values():
                    server.confirmation = None
        except Exception as error:
            return dict.fromkeys(entries, error)
        if self._nodes[0] is None:
            return await self._write_to(None, [list(entries)], entries)
        # In a cluster, a script may touch only one shard.
        calls: dict[Node | None, list[list[Place]]] = defaultdict(list)
        for place in entries:
            calls[self._nodes[place[1]]].append([place])
        outcomes = await asyncio.gather(*(self._write_to(node, own, entries) for node, own in calls.items()))
        return {place: error for failures in outcomes for place, error in failures.items()}

    async def _write_to(self, node: Node | None, calls: list[list[Place]], entries: Entries) -> dict[Place, Exception]:
        try:
            if node not in self._servers:
                self._servers[node] = _Server(self._db.address.connect_async(node))
            server = self._servers[node]
            if server.confirmation is None:
                server.confirmation = Confirmation.for_server(await server.client.info(), self._db.min_replicas)
            pipeline = server.client.pipeline(transaction=False)
            for places in calls:
                keys = chain.from_iterable(_KEYS[place[:2]] for place in places)
                arguments = chain.from_iterable(_arguments(self._caps[at[2]], at[0], entries[at]) for at in places)
                pipeline.eval(_APPEND, 3 * len(places), *keys, *arguments)
            server.confirmation.queue(pipeline)
            replies = await pipeline.execute(raise_on_error=False)
            # Raised here, because the library would quote the command, readings and all, in the message.
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
            server.confirmation.check(replies)
        except Exception as error:
            # A shard may have moved, or a replica gone or been promoted.
            self._surveyed_at = -math.inf
            if failed := self._servers.pop(node, None):
                with suppress(*REDIS_ERRORS, OSError):
                    await failed.client.connection_pool.disconnect()
            return dict.fromkeys(chain.from_iterable(calls), error)
        return {
            places[at]: BacklogFullError() for places, refused in zip(calls, replies, strict=False) for at in refused
        }


def _arguments(cap: int, kind: Kind, entry: Entry) -> tuple[int, str, bytes, str, bytes]:
    # Times go as text, which Lua hands on without rounding them.
    latest = [text for site, micros in entry.latest.items() for text in (str(micros), site)]
    return cap, kind, b"".join(entry.rows), "\n".join(entry.ids), msgspec.json.encode(latest)


def _combine(requests: list[Entries]) -> Entries:
    combined: Entries = {}
    for entries in requests:
        for place, entry in entries.items():
            into = combined.setdefault(place, entry)
            if into is not entry:
                into.rows += entry.rows
                into.ids += entry.ids
                latest = into.latest
                for site, micros in entry.latest.items():
                    if micros > latest.get(site, 0):
                        latest[site] = micros
    return combined
