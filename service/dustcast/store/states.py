"""Each site's state, in Redis. A change, its index lines, its messages and what it retires are written in one step."""

import hashlib
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec
from pydantic import ValidationError

from dustcast.planning.alert import Alert, Event
from dustcast.planning.passes import Pass, PassEvent
from dustcast.planning.state import SiteState
from dustcast.store.alert_archive import AlertArchive
from dustcast.store.blobs import Blobs
from dustcast.store.db import SHARDS, Database, by_shard, shard_key, shard_of
from dustcast.store.leases import BusyError
from dustcast.store.outbox import encode_event, events_key
from dustcast.store.pass_archive import PassArchive
from dustcast.store.state_copies import StateCopies
from dustcast.store.state_index import AlertLine, PassLine, alert_lines, pass_lines
from dustcast.store.state_upgrade import upgraded

log = logging.getLogger(__name__)

Line = TypeVar("Line", AlertLine, PassLine)
Write = tuple[int, str, str | bytes]
"""The number of a key, a field and a value. In a hash, an empty value deletes the field."""

_ATTEMPTS = 20
# The serial number counts a shard's writes. It is absent until the shard has been recovered.
_SERIAL, _STATES, _ALERT_INDEX, _PASS_INDEX, _EVENTS, _RETIRED_ALERTS, _RETIRED_PASSES = range(1, 8)
_NAMES = {_SERIAL: "states:serial", _STATES: "alerts:states", _ALERT_INDEX: "alerts:index", _PASS_INDEX: "passes:index"}
_INDEXES = {AlertLine: _ALERT_INDEX, PassLine: _PASS_INDEX}

# For each site: its id, the digest of the state that was read, the new state, and a counted list of writes.
_COMMIT = """
if redis.call('EXISTS', KEYS[1]) == 0 then return false end
local at, lost = 1, {}
local function take() at = at + 1; return ARGV[at - 1] end
while at <= #ARGV do
  local site, read, state = take(), take(), take()
  local held = redis.call('HGET', KEYS[2], site) or ''
  local wins = redis.sha1hex(held) == read
  local function write(key, field, value)
    if not wins then return end
    if key > 4 then redis.call('XADD', KEYS[key], '*', field, value)
    elseif value == '' then redis.call('HDEL', KEYS[key], field)
    else redis.call('HSET', KEYS[key], field, value) end
  end
  write(2, site, state)
  for _ = 1, tonumber(take()) do local key, field = tonumber(take()), take(); write(key, field, take()) end
  -- A client that lost the reply sends the same write again.
  if not wins and held ~= state then lost[#lost + 1] = site end
end
return {redis.call('INCR', KEYS[1]), lost}
"""

_RECOVER = """
if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
redis.call('DEL', KEYS[2], KEYS[3], KEYS[4])
for at = 2, #ARGV, 3 do redis.call('HSET', KEYS[tonumber(ARGV[at])], ARGV[at + 1], ARGV[at + 2]) end
redis.call('SET', KEYS[1], ARGV[1])
return 1
"""


class Outcome(NamedTuple):
    """A state of None forgets the site."""

    state: SiteState | None
    events: Collection[Event | PassEvent] = ()
    retired: Collection[Alert] = ()
    retired_passes: Collection[Pass] = ()


Change = Callable[[str, SiteState], Outcome | None]
"""Takes a site and its state, which it may alter. It is called again, on fresh state, if another writer came first."""


class StateStore:
    def __init__(self, db: Database, blobs: Blobs) -> None:
        self._db, self._copies = db, StateCopies(blobs)
        self.past_alerts, self.past_passes = AlertArchive(db, blobs), PassArchive(db, blobs)

    def held(self, shard: int, sites: Collection[str] | None = None) -> dict[str, bytes]:
        """To pass on to `change_many`: the stored state of the given sites, or else of each that has one."""
        self._recover([shard])
        if sites is None:
            return {site.decode(): state for site, state in self._db.client.hgetall(_key(shard, _STATES)).items()}
        found = self._db.client.hmget(_key(shard, _STATES), list(sites)) if sites else []
        return {site: state or b"" for site, state in zip(sites, found, strict=True)}

    def sites(self, shard: int) -> set[str]:
        self._recover([shard])
        return {site.decode() for site in self._db.client.hkeys(_key(shard, _STATES))}

    def of(self, site: str) -> SiteState:
        return self.read([site])[site]

    def read(self, sites: Iterable[str] | None = None) -> dict[str, SiteState]:
        """The given sites' states, or else all that there are."""
        wanted: Mapping[int, list[str] | None] = dict.fromkeys(range(SHARDS)) if sites is None else by_shard(sites)
        stored = (self.held(shard, own) for shard, own in wanted.items())
        return {site: self._decode(site, state) for states in stored for site, state in states.items()}

    def index(self, line: type[Line], shards: Collection[int] = range(SHARDS)) -> dict[str, Line]:
        """By id."""
        self._recover(shards)
        pipeline = self._db.client.pipeline(transaction=False)
        for shard in shards:
            pipeline.hgetall(_key(shard, _INDEXES[line]))
        return _lines(line, ((name.decode(), text) for found in pipeline.execute() for name, text in found.items()))

    def look_up(self, line: type[Line], ids: list[str]) -> dict[str, Line]:
        """The part of the index that has these ids."""
        self._recover(range(SHARDS))
        pipeline = self._db.client.pipeline(transaction=False)
        for shard in range(SHARDS) if ids else ():
            pipeline.hmget(_key(shard, _INDEXES[line]), ids)
        return _lines(line, (pair for found in pipeline.execute() for pair in zip(ids, found, strict=True) if pair[1]))

    def change(self, site: str, change: Change) -> None:
        """Returns once the change would survive a failover."""
        self.change_many(shard := shard_of(site), self.held(shard, [site]), change)
        self._db.confirm(shard)

    def change_many(self, shard: int, read: Mapping[str, bytes], change: Change) -> list[Event | PassEvent]:
        """`read` has the state of each site to change, empty if it has none. Returns the events that were queued."""
        queued: list[Event | PassEvent] = []
        keys = [*(_key(shard, key) for key in _NAMES), events_key(shard)]
        keys += [self.past_alerts.key(shard), self.past_passes.key(shard)]
        for _ in range(_ATTEMPTS):
            arguments: list[str | bytes | int] = []
            events, written = {}, {}
            for site, stored in read.items():
                state = self._decode(site, stored)
                before = {_ALERT_INDEX: alert_lines(state), _PASS_INDEX: pass_lines(state)}
                if outcome := change(site, state):
                    new, writes = _encode(outcome.state), _writes(before, outcome)
                    if new != stored or writes:
                        events[site], written[site] = outcome.events, new
                        arguments += [site, hashlib.sha1(stored, usedforsecurity=False).hexdigest(), new, len(writes)]
                        arguments += [part for write in writes for part in write]
            if not written:
                return queued
            reply = self._db.client.eval(_COMMIT, len(keys), *keys, *arguments)
            lost = {site.decode() for site in reply[1]} if reply else set(written)
            queued += [event for site, own in events.items() if site not in lost for event in own]
            if reply:
                self._keep(shard, reply[0], {site: state for site, state in written.items() if site not in lost})
            if not lost:
                return queued
            read = self.held(shard, lost)
        raise BusyError("the site's alerts are being changed by too many others at once; try again")

    def rename(self, old: str, new: str, *, with_state: bool) -> None:
        """Alerts and passes keep their ids. Safe to repeat. The caller holds both shards' archive leases."""
        moved = self.of(old)
        for record in (*(tracked.alert for tracked in moved.cases.values()), *moved.passes, moved.silence):
            if record:
                record.site = new

        def arrive(_site: str, state: SiteState) -> Outcome:
            base = moved if with_state else state
            passes = list({own.id: own for own in (*state.passes, *moved.passes)}.values())
            return Outcome(base.model_copy(update={"passes": passes}))

        if moved != SiteState():
            self.change(new, arrive)
        self.past_passes.file(shard_of(old))
        self.past_alerts.copy(old, new)
        # On one shard both sites share an index, so the old lines must not be taken out with the old state.
        if shard_of(old) == shard_of(new):
            self._db.client.hset(_key(shard_of(old), _STATES), old, _encode(SiteState()))
        self.forget(old)

    def forget(self, site: str) -> None:
        """Removes a site's state and its alerts without a message. The caller holds the shard's archive lease."""
        self.change(site, lambda _site, _state: Outcome(None))
        self.past_passes.file(shard_of(site))
        self.past_alerts.forget(site)
        self._copies.renew(shard_of(site), partial(self._whole, shard_of(site)), most=0)
        self._copies.forget(shard_of(site), site)

    def _keep(self, shard: int, serial: int, states: Mapping[str, bytes]) -> None:
        """Puts what has just been written where it outlives Redis. A full disk must cost no alert."""
        try:
            self.past_alerts.file(shard)
            self.past_passes.file(shard)
            self._copies.add(shard, serial, states)
            self._copies.renew(shard, partial(self._whole, shard))
        except OSError as error:
            log.error("alerts and passes are in Redis alone until the archive can be written: %s", error)

    def _whole(self, shard: int) -> tuple[int, dict[str, bytes]]:
        # Read first, the number is never above that of a write which the states lack.
        return int(self._db.client.get(_key(shard, _SERIAL)) or 0), self.held(shard)

    def _recover(self, shards: Collection[int]) -> None:
        """Brings back what an emptied Redis has lost, and upgrades what release 0.1 left in it."""
        pipeline = self._db.client.pipeline(transaction=False)
        for shard in shards:
            pipeline.exists(_key(shard, _SERIAL))
        for shard in (shard for shard, sound in zip(shards, pipeline.execute(), strict=True) if not sound):
            serial, stored = self._copies.read(shard)
            found = {site.decode(): state for site, state in self._db.client.hgetall(_key(shard, _STATES)).items()}
            found = upgraded(shard, found, self.past_alerts, self.past_passes)
            writes: list[Write] = []
            for site, text in (stored | found).items():
                state = self._decode(site, text)
                writes += [(_STATES, site, _encode(state)), *_writes({}, Outcome(state))]
            keys, parts = [_key(shard, key) for key in _NAMES], (part for write in writes for part in write)
            if self._db.client.eval(_RECOVER, len(keys), *keys, serial + 1, *parts) and found:
                self._keep(shard, serial + 1, found)

    def _decode(self, site: str, stored: bytes) -> SiteState:
        try:
            return SiteState.model_validate_json(stored) if stored else SiteState()
        except ValidationError:
            log.error("the state of site %r is damaged; its latest copy is used, if that is sound", site)
        with suppress(KeyError, OSError, ValidationError):
            return SiteState.model_validate_json(self._copies.read(shard_of(site), [site])[1][site])
        return SiteState()


def _key(shard: int, key: int) -> str:
    return shard_key(shard, _NAMES[key])


def _encode(state: SiteState | None) -> bytes:
    return state.model_dump_json().encode() if state else b""


def _lines(line: type[Line], texts: Iterable[tuple[str, bytes]]) -> dict[str, Line]:
    decoder, lines = msgspec.json.Decoder(line), {}
    for name, text in texts:
        try:
            lines[name] = decoder.decode(text)
        except msgspec.DecodeError:
            log.error("the index line of %s is damaged, and is left out", name)
    return lines


def _writes(before: Mapping[int, Mapping[str, bytes]], outcome: Outcome) -> list[Write]:
    writes: list[Write] = []
    for key, after in ((_ALERT_INDEX, alert_lines(outcome.state)), (_PASS_INDEX, pass_lines(outcome.state))):
        old = before.get(key, {})
        writes += [(key, name, "") for name in old.keys() - after.keys()]
        writes += [(key, name, line) for name, line in after.items() - old.items()]
    writes += [(_EVENTS, "event", encode_event(event)) for event in outcome.events]
    writes += [(_RETIRED_ALERTS, "alert", alert.model_dump_json()) for alert in outcome.retired]
    return writes + [(_RETIRED_PASSES, "pass", own.model_dump_json()) for own in outcome.retired_passes]
