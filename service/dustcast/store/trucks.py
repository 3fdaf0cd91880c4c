"""Which trucks are out of service, in a file that outlives Redis; and their recent positions, in Redis alone."""

import logging
import math
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from pydantic import TypeAdapter, ValidationError

from dustcast.planning.alert import Record
from dustcast.planning.fleet.positions import TruckPosition
from dustcast.store.archive import ROOT
from dustcast.store.blobs import Blobs
from dustcast.store.db import Database, global_key

log = logging.getLogger(__name__)

_FILE = f"{ROOT}/trucks/service.json"
_KEPT_CHANGES, _MOST_POSITIONS = 50, 50_000


class ServiceChange(Record):
    """A truck was taken out of service, or put back."""

    at: datetime
    in_service: bool
    by: str
    reason: str | None = None


_CHANGES = TypeAdapter(dict[str, list[ServiceChange]])


class TruckStore:
    def __init__(self, db: Database, blobs: Blobs) -> None:
        self._db, self._blobs = db, blobs

    def changes(self) -> dict[str, list[ServiceChange]]:
        """Each truck's latest, oldest first."""
        try:
            return _CHANGES.validate_json(self._blobs.get(_FILE) or "{}")
        except ValidationError:
            log.error("%s is damaged, so every truck counts as in service until it is taken out again", _FILE)
            return {}

    def out_of_service(self) -> set[str]:
        return {truck for truck, changes in self.changes().items() if not changes[-1].in_service}

    def record(self, truck: str, change: ServiceChange) -> None:
        """The caller holds the lease on the routes."""
        changes = self.changes()
        changes[truck] = [*changes.get(truck, []), change][-_KEPT_CHANGES:]
        self._blobs.put(_FILE, _CHANGES.dump_json(changes))

    def add_positions(self, truck: str, positions: Sequence[TruckPosition], now: float, kept_seconds: int) -> None:
        """One at the time of another replaces it. Those that are too old are dropped, and all go if no more come."""
        key, pipeline = _positions(truck), self._db.client.pipeline(transaction=False)
        for position in positions:
            pipeline.zremrangebyscore(key, position.time, position.time)
            pipeline.zadd(key, {msgspec.msgpack.encode(position): position.time})
        pipeline.zremrangebyscore(key, "-inf", now - kept_seconds).zremrangebyrank(key, 0, -_MOST_POSITIONS - 1)
        pipeline.expire(key, kept_seconds).execute()

    def tracks(self, trucks: Iterable[str], since: float, until: float = math.inf) -> dict[str, list[TruckPosition]]:
        """In order of time."""
        names, pipeline = list(trucks), self._db.client.pipeline(transaction=False)
        for truck in names:
            pipeline.zrangebyscore(_positions(truck), since, until)
        return {truck: list(map(_decode, found)) for truck, found in zip(names, pipeline.execute(), strict=True)}

    def latest(self, trucks: Iterable[str], since: float) -> dict[str, TruckPosition]:
        names, pipeline = list(trucks), self._db.client.pipeline(transaction=False)
        for truck in names:
            pipeline.zrevrangebyscore(_positions(truck), math.inf, since, 0, 1)
        return {truck: _decode(found[0]) for truck, found in zip(names, pipeline.execute(), strict=True) if found}


_decode = msgspec.msgpack.Decoder(TruckPosition).decode


def _positions(truck: str) -> str:
    return global_key(f"positions:{truck}")
