"""Locks in Redis that outlive a dead holder by only a few seconds."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from dustcast.core.errors import Unavailable
from dustcast.store.db import REDIS_ERRORS, Database, global_key

LEASE_SECONDS = 8


class BusyError(Unavailable):
    """Someone else holds the lease."""


@contextmanager
def renewing(renew: Callable[[], object]) -> Iterator[None]:
    """Calls `renew` in the background, often enough to keep a lease."""
    finished = threading.Event()

    def keep() -> None:
        while not finished.wait(LEASE_SECONDS / 4):
            with suppress(*REDIS_ERRORS):
                renew()

    threading.Thread(target=keep, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


class Leases:
    """Whoever needs both leases on a shard takes the one on its forecasts first."""

    def __init__(self, db: Database) -> None:
        self._db = db

    @contextmanager
    def hold(self, name: str, wait: float = 300) -> Iterator[None]:
        lock = self._db.client.lock(global_key(f"lease:{name}"), timeout=LEASE_SECONDS, sleep=0.02, thread_local=False)
        if not lock.acquire(blocking=wait > 0, blocking_timeout=wait):
            raise BusyError(f"another process is working on {name}; try again shortly")
        try:
            with renewing(lock.reacquire):
                yield
        finally:
            with suppress(*REDIS_ERRORS):
                lock.release()

    def forecasts(self, shard: int) -> AbstractContextManager[None]:
        """Held to forecast and decide on a shard, or to keep a cycle from doing so."""
        return self.hold(f"the forecasts of shard {shard}")

    def archive(self, shard: int) -> AbstractContextManager[None]:
        """Held to change a shard's windows or checkpoint, or to rewrite its segments."""
        return self.hold(f"the archive of shard {shard}")
