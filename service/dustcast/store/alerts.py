"""Each site's unfinished alerts, in Redis. A change, its outbox entries and what it retires are written in one step."""

import hashlib
import heapq
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from pydantic import ValidationError

from dustcast.planning.alert import Alert, Event
from dustcast.planning.state import Silence, SiteState
from dustcast.store.alert_archive import AlertArchive, AlertFilter, Cursor, place_of, retired_key
from dustcast.store.blobs import Blobs
from dustcast.store.db import SHARDS, Database, by_shard, shard_key, shard_of
from dustcast.store.leases import BusyError
from dustcast.store.outbox import encode_event, events_key

log = logging.getLogger(__name__)

_ATTEMPTS = 20

# For each site: its id, the digest of the state that was read, the new state, and then four counted lists.
_COMMIT = """
local at, lost = 1, {}
local function take() at = at + 1; return ARGV[at - 1] end
while at <= #ARGV do
  local site, read, state = take(), take(), take()
  local held = redis.call('HGET', KEYS[1], site) or ''
  local wins = redis.sha1hex(held) == read
  local function run(...) if wins then redis.call(...) end end
  if state == '' then run('HDEL', KEYS[1], site) else run('HSET', KEYS[1], site, state) end
  for _ = 1, tonumber(take()) do run('HDEL', KEYS[2], take()) end
  for _ = 1, tonumber(take()) do local id = take(); run('HSET', KEYS[2], id, take()) end
  for _ = 1, tonumber(take()) do run('XADD', KEYS[3], '*', 'event', take()) end
  for _ = 1, tonumber(take()) do run('XADD', KEYS[4], '*', 'alert', take()) end
  -- A client that lost the reply sends the same write again.
  if not wins and held ~= state then lost[#lost + 1] = site end
end
return lost
"""


class Outcome(NamedTuple):
    """A state of None forgets the site."""

    state: SiteState | None
    events: Collection[Event] = ()
    retired: Collection[Alert] = ()


Change = Callable[[str, SiteState], Outcome | None]
"""Takes a site and its state, which it may alter. It is called again, on fresh state, if another writer came first."""


class Tally(NamedTuple):
    kind: str
    action: str  # "" for maintenance
    state: str


class AlertStore:
    def __init__(self, db: Database, blobs: Blobs) -> None:
        self._db = db
        self.past = AlertArchive(db, blobs)

    def held(self, shard: int) -> dict[str, bytes]:
        """The stored state of each site that has one, to pass on to `change_many`."""
        return {site.decode(): state for site, state in self._db.client.hgetall(_states(shard)).items()}

    def sites(self, shard: int) -> set[str]:
        return {site.decode() for site in self._db.client.hkeys(_states(shard))}

    def change(self, site: str, change: Change) -> None:
        self.change_many(shard_of(site), self._read(shard_of(site), [site]), change)

    def change_many(self, shard: int, read: Mapping[str, bytes], change: Change) -> list[Event]:
        """`read` has the state of each site to change, empty if it has none. Returns the events that were queued."""
        queued: list[Event] = []
        keys = [_states(shard), _index(shard), events_key(shard), retired_key(shard)]
        for _ in range(_ATTEMPTS):
            arguments: list[str | bytes | int] = []
            events = {}
            for site, stored in read.items():
                state = _decode(site, stored)
                before = _index_entries(state)
                if outcome := change(site, state):
                    arguments += _arguments(site, stored, before, outcome)
                    events[site] = outcome.events
            lost = {site.decode() for site in self._db.client.eval(_COMMIT, len(keys), *keys, *arguments)}
            queued += [event for site, own in events.items() if site not in lost for event in own]
            if not lost:
                return queued
            read = self._read(shard, list(lost))
        raise BusyError("the site's alerts are being changed by too many others at once; try again")

    def state(self, site: str) -> SiteState:
        return _decode(site, self._read(shard_of(site), [site])[site])

    def states(self, shards: Iterable[int] = range(SHARDS)) -> dict[str, SiteState]:
        return {site: _decode(site, stored) for shard in shards for site, stored in self.held(shard).items()}

    def open_alerts(self, site: str | None = None) -> list[Alert]:
        """Those that are not resolved, of one site or of all, in no order."""
        states = self.states().values() if site is None else [self.state(site)]
        return [alert for state in states for alert in state.alerts]

    def silences(self, now: float) -> list[Silence]:
        found = (state.silence for state in self.states().values())
        return [silence for silence in found if silence and silence.until.timestamp() > now]

    def counts(self) -> Counter[Tally]:
        """Of the alerts that are not resolved, without reading them."""
        entries = (entry for shard in range(SHARDS) for entry in self._db.client.hvals(_index(shard)))
        counted = Counter(tuple(entry.split(b" ", 3)[:3]) for entry in entries)
        return Counter({Tally(*(part.decode() for part in key)): count for key, count in counted.items()})

    def site_of(self, alert_id: str) -> str | None:
        """The site of an alert that is not resolved."""
        pipeline = self._db.client.pipeline(transaction=False)
        for shard in range(SHARDS):
            pipeline.hget(_index(shard), alert_id)
        return next((entry.decode().split(" ", 4)[4] for entry in pipeline.execute() if entry), None)

    def get(self, alert_id: str) -> Alert | None:
        if (site := self.site_of(alert_id)) is not None:
            for alert in self.open_alerts(site):
                if alert.id == alert_id:
                    return alert
        return self.past.get(alert_id)

    def page(self, wanted: AlertFilter, limit: int, after: Cursor | None = None) -> list[Alert]:
        """Newest first, by the time of opening. `after` is `place_of` the last alert of the page before."""
        # Alerts move from the states to the archive, so reading in that order misses none.
        alerts = self._newest_open(wanted, limit, after) if wanted.site is None else self.open_alerts(wanted.site)
        found = {
            alert.id: alert for alert in alerts if wanted.accepts(alert) and (not after or place_of(alert) < after)
        }
        if wanted.state in (None, "resolved"):
            found |= {alert.id: alert for alert in self.past.newest(wanted, limit, after)}
        return sorted(found.values(), key=place_of, reverse=True)[:limit]

    def between(
        self, start: float | None = None, end: float | None = None, sites: Collection[str] | None = None
    ) -> list[Alert]:
        """Every alert that was open at some time in [start, end), oldest first, with all its trips and history."""
        states = self.states(range(SHARDS) if sites is None else {shard_of(site) for site in sites})
        current = [
            alert
            for site in (states if sites is None else states.keys() & sites)
            for alert in states[site].alerts
            if end is None or alert.opened_at.timestamp() < end
        ]
        return sorted(self.past.whole(current, start, end, sites), key=place_of)

    def forget(self, site: str) -> None:
        """Removes all of a site's alerts without a message. The caller holds the shard's archive lease."""
        self.change(site, lambda _site, _state: Outcome(None))
        self.past.forget(site)

    def rename(self, old: str, new: str) -> None:
        """Alerts keep their ids. Safe to repeat after a failure. The caller holds both shards' archive leases."""
        moved = self.state(old)
        for tracked in moved.cases.values():
            tracked.alert.site = new
        if moved.silence:
            moved.silence.site = new
        if moved != SiteState():
            self.change(new, lambda _site, _state: Outcome(moved))
        self.past.copy(old, new)
        # On one shard both sites share an index, so the old entries must not be taken out with the old state.
        if shard_of(old) == shard_of(new):
            self._db.client.hdel(_states(shard_of(old)), old)
        self.forget(old)

    def _newest_open(self, wanted: AlertFilter, limit: int, after: Cursor | None) -> list[Alert]:
        """Chooses from the index, so that only the sites on the page are read."""
        places = []
        for shard in range(SHARDS):
            for alert_id, entry in self._db.client.hgetall(_index(shard)).items():
                kind, action, state, opened, site = entry.decode().split(" ", 4)
                place = int(opened), alert_id.decode()
                fits = wanted.kind in (None, kind) and wanted.action in (None, action) and wanted.state in (None, state)
                if fits and wanted.covers(place[0] / 1e6) and (not after or place < after):
                    places.append((place, site))
        chosen = by_shard({site for _, site in heapq.nlargest(limit, places)})
        read = (self._read(shard, sites) for shard, sites in chosen.items())
        return [alert for states in read for site, stored in states.items() for alert in _decode(site, stored).alerts]

    def _read(self, shard: int, sites: list[str]) -> dict[str, bytes]:
        return {
            site: held or b"" for site, held in zip(sites, self._db.client.hmget(_states(shard), sites), strict=True)
        }


def _states(shard: int) -> str:
    return shard_key(shard, "alerts:states")


def _index(shard: int) -> str:
    return shard_key(shard, "alerts:index")


def _decode(site: str, stored: bytes) -> SiteState:
    try:
        return SiteState.model_validate_json(stored) if stored else SiteState()
    except ValidationError:
        log.error("the alert state of site %r is damaged, and starts afresh", site)
        return SiteState()


def _index_entries(state: SiteState | None) -> dict[str, str]:
    alerts = state.alerts if state else []
    return {
        alert.id: f"{alert.kind} {alert.action or ''} {alert.state} {place_of(alert)[0]} {alert.site}"
        for alert in alerts
    }


def _arguments(site: str, stored: bytes, before: dict[str, str], outcome: Outcome) -> list[str | bytes | int]:
    after = _index_entries(outcome.state)
    gone, changed = before.keys() - after.keys(), after.items() - before.items()
    return [
        site,
        hashlib.sha1(stored, usedforsecurity=False).hexdigest(),
        outcome.state.model_dump_json() if outcome.state else "",
        len(gone),
        *gone,
        len(changed),
        *(part for entry in changed for part in entry),
        len(outcome.events),
        *map(encode_event, outcome.events),
        len(outcome.retired),
        *(alert.model_dump_json() for alert in outcome.retired),
    ]
