"""Word through Redis that stored files have changed, so that no process needs to keep asking the storage."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, Literal, TypeVar

from dustcast.store.db import REDIS_ERRORS, Database, global_key

Topic = Literal["imports", "archive", "edits"]

_KEY = global_key("announcements")

T = TypeVar("T")


class Announcements:
    def __init__(self, db: Database) -> None:
        self._db = db

    def announce(self, *topics: Topic) -> None:
        """It may go unheard, as when Redis is down, so listeners also look for themselves now and then."""
        with suppress(*REDIS_ERRORS):
            self._db.client.hset(_KEY, mapping=dict.fromkeys(topics, secrets.token_hex(8)))

    def latest(self, topic: Topic) -> bytes:
        """Differs after each announcement."""
        return bytes(self._db.client.hget(_KEY, topic) or b"")


class Watched(Generic[T]):
    """The result of `read`, which is called again only after an announcement, or once the result is `seconds` old."""

    def __init__(self, announcements: Announcements, topic: Topic, read: Callable[[], T], seconds: float) -> None:
        self._announcements, self._topic, self._read, self._seconds = announcements, topic, read, seconds
        self._held: tuple[bytes, float, T] | None = None

    def __call__(self) -> T:
        try:
            latest = self._announcements.latest(self._topic)
        except REDIS_ERRORS:
            return self._read()
        if (held := self._held) is None or held[0] != latest or time.monotonic() > held[1]:
            held = self._held = latest, time.monotonic() + self._seconds, self._read()
        return held[2]
