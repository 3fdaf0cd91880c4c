"""The jobs that a worker can be given, by name."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from dustcast.core.clock import CYCLE_SECONDS
from dustcast.forecasting.explanation import explain_site
from dustcast.forecasting.live_surroundings import SurroundedPanels
from dustcast.operations.runtime import Runtime
from dustcast.server.shard_cycle import run_shard
from dustcast.store.db import REDIS_ERRORS
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

_TURN_SECONDS = 10
_LARGE_SHARD_SITES = 2000


class JobHandlers:
    def __init__(self, runtime: Runtime, device: str) -> None:
        self._runtime = runtime
        self._models = runtime.serving_models(device)
        self._live = runtime.live_panels(0)
        self._lock, self._large_shard = threading.Lock(), threading.Lock()
        self._turns: dict[tuple[str, int], threading.Lock] = {}
        self._jobs: dict[str, Callable[..., object]] = {
            "settle": lambda shard: runtime.bucket_updater.update_present(shard, runtime.clock()),
            "share": lambda shard, now: self._panels(now).share(shard),
            "forecast": self._forecast,
            "finish": self._finish,
            "explain": partial(explain_site, runtime.history, runtime.live_panels, self._models),
            "routes": runtime.routes.plan,
        }

    def run(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        self._runtime.current.reload()
        try:
            with self._alone(name, arguments["shard"]) if "shard" in arguments else nullcontext():
                return {"result": self._jobs[name](**arguments)}
        except REDIS_ERRORS:
            # Left unanswered, the job is taken up again once Redis is back.
            raise
        except DustcastError as error:
            return {"error": str(error)}
        except Exception as error:
            log.exception("the %s job failed", name)
            return {"error": f"the {name} job raised {type(error).__name__}; see the worker's log"}

    @contextmanager
    def _alone(self, name: str, shard: int) -> Iterator[None]:
        """A job that hangs keeps its thread, but its repeats must not take the other shards' threads too."""
        with _turn(self._turns.setdefault((name, shard), threading.Lock())) as ours:
            if not ours:
                raise DustcastError(f"an earlier {name} job of shard {shard} has not ended")
            yield

    def _forecast(self, shard: int, now: float) -> object:
        # Two large shards at once would double the memory and gain no time. One that hangs is not waited for long.
        large = self._runtime.roster.air_sites([shard]) > _LARGE_SHARD_SITES
        with _turn(self._large_shard) if large else nullcontext():
            return run_shard(self._runtime, self._models, self._panels(now), shard)

    def _panels(self, now: float) -> SurroundedPanels:
        if abs(self._runtime.clock() - now) > CYCLE_SECONDS:
            raise DustcastError("the cycle began too long ago, or the clock has been set; only the present is forecast")
        # The shards of one cycle share what has been read of each other's radars and neighbours.
        with self._lock:
            if self._live.now != now or self._live.settings is not self._runtime.settings:
                self._live = self._runtime.live_panels(now)
            return self._live

    def _finish(self) -> None:
        self._live = self._runtime.live_panels(0)
        # Passes that get no truck belong in this cycle's digest.
        try:
            self._runtime.routes.plan()
        finally:
            self._runtime.digests.end_cycle()


@contextmanager
def _turn(lock: threading.Lock) -> Iterator[bool]:
    """Says whether the lock was had in time."""
    ours = lock.acquire(timeout=_TURN_SECONDS)
    try:
        yield ours
    finally:
        if ours:
            lock.release()
