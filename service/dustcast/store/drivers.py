"""What each truck's driver has been shown, and the taps that have been taken. Both are in Redis alone."""

from pydantic import ValidationError

from dustcast.planning.driving.memory import Memory
from dustcast.store.damage import note_damaged_record
from dustcast.store.db import Database, global_key
from dustcast.store.keys import digest_of
from dustcast_models.data.grid import DAY

_MEMORY_SECONDS, _TAP_SECONDS = 30 * DAY, 7 * DAY


class DriverStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def memory(self, truck: str) -> Memory:
        try:
            return Memory.model_validate_json(self._db.client.get(_key("shown", truck)) or "{}")
        except ValidationError:
            note_damaged_record(self._db, "what a driver was shown")
            self._db.client.delete(_key("shown", truck))
            return Memory()

    def remember(self, truck: str, memory: Memory) -> None:
        self._db.client.set(_key("shown", truck), memory.model_dump_json(), ex=_MEMORY_SECONDS)

    def has_taken(self, truck: str, tap_id: str) -> bool:
        return bool(self._db.client.exists(_key("tap", f"{truck} {tap_id}")))

    def note_taken(self, truck: str, tap_id: str) -> None:
        self._db.client.set(_key("tap", f"{truck} {tap_id}"), 1, ex=_TAP_SECONDS)


def _key(kind: str, name: str) -> str:
    return global_key(f"drivers:{kind}:{digest_of(name)[:32]}")
