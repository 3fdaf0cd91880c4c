"""Forecasts that await their truth, and daily sums of how the others fared, packed by shard and step.

A forecast leaves the waiting ones in the same transaction that adds it to the sums, so it counts exactly once.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from dustcast.store.damage import note_damaged_record
from dustcast.store.db import SHARDS, Database, shard_key, shard_of
from dustcast.store.packing import is_packed, pack, unpack
from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import DAY

# By step, the leads that are scored. Both are in minutes.
LEADS = {15: (60, 180, 360, 600), 60: (60, 180, 360, 600), 1440: (1440,)}
KEPT_DAYS = 30
SUMS = (
    "cases",
    "error",
    "absolute",
    "squared",
    "persistence_absolute",
    "persistence_squared",
    "covered",
    "hits",
    "misses",
    "false_alarms",
)
PREDICTED = ("expected", "cautious", "q10", "q90")
# `site`, `target` and `lead` are places in a list of sites, POLLUTANTS and LEADS. `valid` is in epoch seconds.
AWAITED = np.dtype(
    [("site", "<u4"), ("target", "u1"), ("lead", "u1"), ("valid", "<u4")]
    + [(name, "<f4") for name in (*PREDICTED, "persistence")]
)

Judge = Callable[[np.ndarray], tuple[Bools, Floats]]
"""Takes forecasts whose time has come. Gives which are done with, and what each adds to SUMS."""

# No window reaches further back, so the truth of an older forecast will never be seen.
_ABANDONED_SECONDS = 14 * DAY
_ITEM_BYTES = {b"awaited": AWAITED.itemsize, b"sums": 4 * len(SUMS)}
_UNSOUND = (ValueError, IndexError, TypeError, AttributeError)


@dataclass(frozen=True)
class Sums:
    """`values` is [sites, leads, SUMS]. A forgotten site has the empty id, and zeros."""

    step_minutes: int
    target: str
    sites: list[str]
    values: Floats


class SkillStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def advance(
        self, shard: int, step: int, sites: Sequence[str], origins: Ints, fresh: np.ndarray, judge: Judge, now: float
    ) -> None:
        """Scores what is due at `sites`, and keeps their `fresh` forecasts, made at `origins`, for later."""

        def change(page: _Page) -> None:
            slots = page.enrol(sites)
            page.score(slots, judge, now)
            # A cycle that runs late must not bring back a forecast whose truth has been scored.
            current = fresh[(origins >= page.scored_to[slots])[fresh["site"]]]
            current["site"] = slots[current["site"]]
            page.keep(current)

        self._change(shard, step, change)

    def sums(
        self, since: float, shards: Iterable[int] = range(SHARDS), steps: Iterable[int] = tuple(LEADS)
    ) -> Iterator[Sums]:
        """From the start of the UTC day that holds `since`."""
        places = [(_key(shard, step), step) for shard in shards for step in steps]
        pipeline = self._db.client.pipeline(transaction=False)
        for key, _ in places:
            pipeline.hkeys(key)
        for (key, step), names in zip(places, pipeline.execute(), strict=True):
            try:
                yield from self._sums_in(key, step, names, since)
            except _UNSOUND:
                if not self._drop_if_damaged(key, step):
                    raise

    def note_failures(self, shard: int, sites: Sequence[str], failures: Mapping[str, str]) -> None:
        """Of `sites`, those for which the model has just failed, and why."""
        key = shard_key(shard, "model-failures")
        if mended := {site.decode() for site in self._db.client.hkeys(key)}.intersection(sites) - failures.keys():
            self._db.client.hdel(key, *mended)
        if failures:
            self._db.client.hset(key, mapping={site: reason[:200] for site, reason in failures.items()})

    def failure(self, site: str) -> str | None:
        reason: bytes | None = self._db.client.hget(shard_key(shard_of(site), "model-failures"), site)
        return reason.decode() if reason else None

    def forget(self, site: str) -> None:
        self.note_failures(shard_of(site), [site], {})
        for step in LEADS:
            self._change(shard_of(site), step, lambda page: page.forget(site))

    def _sums_in(self, key: str, step: int, names: list[bytes], since: float) -> list[Sums]:
        fields = {name: parts[1] for name, parts in _fields(names, "sums").items() if parts[0] >= since // DAY}
        if not fields:
            return []
        listed, *blocks = self._db.client.hmget(key, ["sites", *fields])
        sites = json.loads(listed or "[]")
        totals: dict[int, Floats] = {}
        for target, block in zip(fields.values(), blocks, strict=True):
            totals[target] = totals.get(target, 0) + _unpack_sums(_plain(block), len(sites), step)
        return [Sums(step, POLLUTANTS[target], sites, values) for target, values in sorted(totals.items())]

    def _change(self, shard: int, step: int, change: Callable[["_Page"], None]) -> None:
        key = _key(shard, step)

        def attempt(watching: Any) -> None:
            page = _Page(watching, key, step)
            change(page)
            page.commit()

        try:
            self._db.client.transaction(attempt, key)
        except _UNSOUND:
            if not self._drop_if_damaged(key, step):
                raise
            self._db.client.transaction(attempt, key)

    def _drop_if_damaged(self, key: str, step: int) -> bool:
        try:
            stored = {name: _plain(value) for name, value in self._db.client.hgetall(key).items()}
            sites = msgspec.json.decode(stored.get(b"sites", b"[]"), type=list[str])
            for name in _fields(stored, "sums"):
                _unpack_sums(stored[name], len(sites), step)
            awaited = np.concatenate(
                [np.frombuffer(stored.get(name, b""), AWAITED) for name in [b"", *_fields(stored, "awaited")]]
            )
            limits = {"site": len(sites), "target": len(POLLUTANTS), "lead": len(LEADS[step])}
            fitting = all((awaited[name] < limit).all() for name, limit in limits.items())
            if fitting and len(stored.get(b"scored_to", b"")) == 4 * len(sites):
                return False
        except _UNSOUND:
            pass
        note_damaged_record(self._db, f"the live skill {key}")
        self._db.client.delete(key)
        return True


class _Page:
    """One hash, while it is watched. A site keeps its slot in every array; `scored_to` is the latest truth seen."""

    def __init__(self, client: Any, key: str, step: int) -> None:
        self._client, self._key, self._step = client, key, step
        self._names = client.hkeys(key)
        self._changed: dict[bytes, bytes] = {}
        listed, scored_to = self._get([b"sites", b"scored_to"])
        self._sites: list[str] = json.loads(listed or "[]")
        self.scored_to = np.frombuffer(scored_to, "<u4").copy()

    def enrol(self, sites: Sequence[str]) -> Ints:
        slots = {site: slot for slot, site in enumerate(self._sites)}
        if newcomers := [site for site in sites if site not in slots]:
            self._sites += [""] * (len(newcomers) - self._sites.count(""))
            free = (slot for slot, site in enumerate(self._sites) if not site)
            for site, slot in zip(newcomers, free, strict=False):
                self._sites[slot], slots[site] = site, slot
            self.scored_to = np.pad(self.scored_to, (0, len(self._sites) - len(self.scored_to)))
            self._changed[b"sites"] = json.dumps(self._sites).encode()
        return np.array([slots[site] for site in sites], dtype=np.int64)

    def score(self, slots: Ints, judge: Judge, now: float) -> None:
        due = [name for name, (valid, _) in _fields(self._names, "awaited").items() if valid <= now]
        blocks = self._get(due)
        awaited = np.frombuffer(b"".join(blocks), AWAITED)
        rows = np.full(len(self._sites), -1)
        rows[slots] = np.arange(len(slots))
        ours = np.flatnonzero(rows[awaited["site"]] >= 0)
        cases = awaited[ours]
        cases["site"] = rows[cases["site"]]
        finished, terms = judge(cases)
        scored = terms[:, 0] > 0
        self._add(awaited[ours[scored]], terms[scored])
        done = awaited["valid"] < now - _ABANDONED_SECONDS
        done[ours[finished]] = True
        owners = np.repeat(np.arange(len(due)), [len(block) // AWAITED.itemsize for block in blocks])
        for owner in np.unique(owners[done]):
            self._changed[due[owner]] = awaited[(owners == owner) & ~done].tobytes()
        self._changed |= {
            name: b"" for name, (day, _) in _fields(self._names, "sums").items() if day < now // DAY - KEPT_DAYS
        }

    def keep(self, fresh: np.ndarray) -> None:
        """A forecast replaces an earlier one of the same site, time and lead."""
        groups = dict(_grouped("awaited", fresh["valid"], fresh["lead"]))
        for (name, chosen), block in zip(groups.items(), self._get(list(groups)), strict=True):
            held, new = np.frombuffer(block, AWAITED), fresh[chosen]
            self._changed[name] = held[~np.isin(held["site"], new["site"])].tobytes() + new.tobytes()

    def forget(self, site: str) -> None:
        if site not in self._sites:
            return
        slot = self._sites.index(site)
        self._sites[slot], self.scored_to[slot] = "", 0
        self._changed[b"sites"] = json.dumps(self._sites).encode()
        names = list(_fields(self._names, "awaited"))
        for name, block in zip(names, self._get(names), strict=True):
            held = np.frombuffer(block, AWAITED)
            self._changed[name] = held[held["site"] != slot].tobytes()
        names = list(_fields(self._names, "sums"))
        for name, block in zip(names, self._get(names), strict=True):
            sums = _unpack_sums(block, len(self._sites), self._step)
            sums[slot] = 0
            self._changed[name] = sums.tobytes()

    def commit(self) -> None:
        """An empty value deletes its field."""
        self._changed[b"scored_to"] = self.scored_to.tobytes()
        self._client.multi()
        if written := {name: _stored(name, value) for name, value in self._changed.items() if value}:
            self._client.hset(self._key, mapping=written)
        if emptied := self._changed.keys() - written.keys():
            self._client.hdel(self._key, *emptied)
        self._client.expire(self._key, KEPT_DAYS * DAY)

    def _add(self, scored: np.ndarray, terms: Floats) -> None:
        np.maximum.at(self.scored_to, scored["site"], scored["valid"])
        groups = dict(_grouped("sums", (scored["valid"] - 1) // DAY, scored["target"]))
        for (name, chosen), block in zip(groups.items(), self._get(list(groups)), strict=True):
            sums = _unpack_sums(block, len(self._sites), self._step)
            np.add.at(sums, (scored["site"][chosen], scored["lead"][chosen]), terms[chosen])
            self._changed[name] = sums.tobytes()

    def _get(self, names: list[bytes]) -> list[bytes]:
        stored = self._client.hmget(self._key, names) if names else []
        return [
            self._changed[name] if name in self._changed else _plain(value)
            for name, value in zip(names, stored, strict=True)
        ]


def _key(shard: int, step: int) -> str:
    return shard_key(shard, f"skill:{step}")


def _fields(names: Iterable[bytes], kind: str) -> dict[bytes, tuple[int, int]]:
    """Those named "awaited VALID LEAD", or "sums DAY TARGET", with their two numbers."""
    split = ((name, name.split()) for name in names if name.startswith(kind.encode()))
    return {name: (int(first), int(second)) for name, (_, first, second) in split}


def _grouped(kind: str, first: np.ndarray, second: np.ndarray) -> Iterator[tuple[bytes, Bools]]:
    codes = first.astype(np.int64) << 8 | second
    for code in np.unique(codes).tolist():
        yield f"{kind} {code >> 8} {code & 255}".encode(), codes == code


def _stored(name: bytes, value: bytes) -> bytes:
    item_bytes = _ITEM_BYTES.get(name.partition(b" ")[0])
    return pack(value, item_bytes) if item_bytes else value


def _plain(stored: bytes | None) -> bytes:
    """Release 0.1 compressed nothing."""
    return unpack(stored) if stored and is_packed(stored) else stored or b""


def _unpack_sums(block: bytes, sites: int, step: int) -> Floats:
    """A block stops short of the sites that came after it was written."""
    sums = np.zeros((sites, len(LEADS[step]), len(SUMS)), dtype=np.float32)
    held = np.frombuffer(block, np.float32)
    sums.ravel()[: len(held)] = held
    return sums
