"""Locks in Redis that outlive a dead holder by only a few seconds."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar

from redis.exceptions import LockNotOwnedError
from redis.lock import Lock

from dustcast.core.errors import Unavailable
from dustcast.store.db import REDIS_ERRORS, Database, global_key

LEASE_SECONDS = 8


class BusyError(Unavailable):
    """Someone else holds the lease, or may have held it meanwhile."""


_held: ContextVar[tuple[tuple[str, Lock], ...]] = ContextVar("held", default=())


def require_leases() -> None:
    """Called before each write. It stops a thread that stalled until a lease ran out, and else renews them in full."""
    for name, lock in _held.get():
        try:
            lock.reacquire()
        except LockNotOwnedError:
            raise _lost(name) from None


def _lost(name: str) -> BusyError:
    return BusyError(f"the lease on {name} ran out, so the work was stopped; try again")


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
    def hold(self, name: str, wait: float = 300, *, fenced: bool = True) -> Iterator[None]:
        """Without `fenced`, the lease only saves work from being done twice, and its loss is no error."""
        lock = self._db.client.lock(global_key(f"lease:{name}"), timeout=LEASE_SECONDS, sleep=0.02, thread_local=False)
        if not lock.acquire(blocking=wait > 0, blocking_timeout=wait):
            raise BusyError(f"another process is working on {name}; try again shortly")
        before = _held.set((*_held.get(), (name, lock)) if fenced else _held.get())
        lost = False
        try:
            with renewing(lock.reacquire):
                yield
        finally:
            _held.reset(before)
            with suppress(*REDIS_ERRORS):
                try:
                    lock.release()
                except LockNotOwnedError:
                    lost = fenced
        if lost:
            raise _lost(name)

    def forecasts(self, shard: int) -> AbstractContextManager[None]:
        """Held to forecast and decide on a shard, or to keep a cycle from doing so."""
        return self.hold(f"the forecasts of shard {shard}")

    def archive(self, shard: int) -> AbstractContextManager[None]:
        """Held to change a shard's windows or checkpoint, or to rewrite its segments."""
        return self.hold(f"the archive of shard {shard}")
