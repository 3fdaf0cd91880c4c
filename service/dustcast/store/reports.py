"""Reports that were asked for on the console: the few latest orders, and for a day the files that they gave."""

import gzip
from datetime import date
from typing import Literal

import msgspec

from dustcast.core.words import Language
from dustcast.store.damage import note_damaged_record
from dustcast.store.db import Database, global_key
from dustcast_models.data.grid import DAY

Ending = Literal["html", "xlsx"]
KEPT_SECONDS = DAY

_REPORTS = global_key("reports")
_UPDATE = "return redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 and redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])"


class Order(msgspec.Struct, frozen=True):
    """`place` is the site or group that was named, and `sites` are those that it means; with neither, it is of all."""

    kind: Literal["monthly", "replay"]
    first: date
    last: date
    timezone: str
    language: Language
    place: str = ""
    sites: tuple[str, ...] = ()
    schedule: str = ""
    curves: bool = False


class Ordered(msgspec.Struct):
    """`problem` is in the order's language. `starts` counts the workers that have begun it."""

    id: str
    order: Order
    by: str
    asked_at: float
    state: Literal["waiting", "running", "made", "failed"] = "waiting"
    starts: int = 0
    problem: str = ""

    @property
    def pending(self) -> bool:
        return self.state in ("waiting", "running")


class Reports:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Ordered]:
        """Newest first."""
        found = []
        for name, stored in self._db.client.hgetall(_REPORTS).items():
            try:
                found.append(msgspec.json.decode(stored, type=Ordered))
            except (msgspec.DecodeError, UnicodeError):
                note_damaged_record(self._db, "the order of a report")
                self._db.client.hdel(_REPORTS, name)
        return sorted(found, key=lambda each: (each.asked_at, each.id), reverse=True)

    def has(self, report_id: str) -> bool:
        return bool(self._db.client.hexists(_REPORTS, report_id))

    def add(self, report: Ordered) -> None:
        self._db.client.hset(_REPORTS, report.id, msgspec.json.encode(report))

    def update(self, report: Ordered) -> None:
        """One that has been removed stays so."""
        self._db.client.eval(_UPDATE, 1, _REPORTS, report.id, msgspec.json.encode(report))

    def remove(self, report_id: str) -> None:
        self._db.client.hdel(_REPORTS, report_id)
        self._db.client.delete(_file_key(report_id, "html"), _file_key(report_id, "xlsx"))

    def keep_file(self, report_id: str, ending: Ending, content: bytes) -> None:
        self._db.client.set(_file_key(report_id, ending), gzip.compress(content, 5), ex=KEPT_SECONDS)

    def zipped_file(self, report_id: str, ending: Ending) -> bytes | None:
        stored: bytes | None = self._db.client.get(_file_key(report_id, ending))
        return stored


def _file_key(report_id: str, ending: Ending) -> str:
    return global_key(f"report:{report_id}:{ending}")
