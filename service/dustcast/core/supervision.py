"""Keeps a process's long-lived work going, and knows which of it is failing.

Every thread, asyncio task and child process that outlives a request is run by a Supervisor, under a name. Names are
shown in /readyz, the metrics and the console, so there are few of them and they hold no secret.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self

from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

Report = Callable[[list[str]], object]

# A failure stays in view this long even if the next attempt succeeds, so that work which fails now and then shows.
_LINGER_SECONDS = 3
# What was started again is well once it has run this long.
_PROVEN_SECONDS = 30
# A failure is forgotten if nothing has tried since: another process has taken the work. The rarest work is hourly.
_REMEMBERED_SECONDS = 5400
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 30
HUNG_SECONDS = 1200


@dataclass(frozen=True)
class _Trouble:
    failures: int
    failed_at: float
    shown_until: float


class Supervisor:
    """Use it with `with`, or on an event loop with `async with`; leaving stops all that it runs.

    `report` is given the failing names each second while there are any. The `expected` errors, like OSError and
    DustcastError, are logged without a traceback.
    """

    def __init__(self, report: Report | None = None, expected: tuple[type[Exception], ...] = ()) -> None:
        self.stopping = threading.Event()
        self._report = report
        self._expected: tuple[type[Exception], ...] = (OSError, DustcastError, *expected)
        self._troubles: dict[str, _Trouble] = {}
        self._under_way: dict[object, tuple[str, float]] = {}
        self._threads: list[threading.Thread] = []
        self._tasks: list[asyncio.Task[None]] = []
        if report:
            self._start("reporting", self._keep_reporting)

    @contextmanager
    def attempt(self, name: str, hung_after: float = HUNG_SECONDS) -> Iterator[None]:
        """One go at work that is repeated anyway. An error is logged and goes no further."""
        token = object()
        self._under_way[token] = name, time.monotonic() + hung_after
        try:
            yield
        except (Exception, SystemExit) as error:
            self._fail(name, error)
        else:
            if (trouble := self._troubles.get(name)) and trouble.failures:
                self._troubles[name] = _Trouble(0, trouble.failed_at, trouble.failed_at + _LINGER_SECONDS)
        finally:
            del self._under_way[token]

    def repeat(self, name: str, step: Callable[[], object], seconds: float, hung_after: float = HUNG_SECONDS) -> None:
        """Calls `step` in a thread, at once and then `seconds` after each call has ended."""

        def loop() -> None:
            while not self.stopping.is_set():
                with self.attempt(name, hung_after):
                    step()
                self.stopping.wait(max(seconds, _FIRST_WAIT_SECONDS if self.last_failed(name) else 0))

        self._start(name, loop)

    def keep(self, name: str, run: Callable[[], object]) -> None:
        """Calls `run` in a thread, and again whenever it ends. It must return once `stopping` is set."""

        def loop() -> None:
            while not self.stopping.is_set():
                with self._running(name):
                    run()
                self.stopping.wait(self.wait_left(name))

        self._start(name, loop)

    def keep_task(self, name: str, run: Callable[[], Awaitable[object]]) -> None:
        """As `keep`, on the running event loop. It is cancelled when `async with` is left."""

        async def loop() -> None:
            while not self.stopping.is_set():
                with self._running(name):
                    await run()
                await asyncio.sleep(self.wait_left(name))

        self._tasks.append(asyncio.create_task(loop(), name=name))

    def last_failed(self, name: str) -> bool:
        return name in self._troubles and self._troubles[name].failures > 0

    def wait_left(self, name: str) -> float:
        """Seconds until the work should be tried again. The wait doubles with each failure in a row."""
        if not self.last_failed(name):
            return 0
        trouble = self._troubles[name]
        wait = min(_FIRST_WAIT_SECONDS * 2.0 ** min(trouble.failures - 1, 30), _LONGEST_WAIT_SECONDS)
        return max(trouble.failed_at + wait - time.monotonic(), 0)

    def failing(self) -> list[str]:
        now = time.monotonic()
        failed = {name for name, trouble in self._troubles.copy().items() if now < trouble.shown_until}
        return sorted(failed | {name for name, hung_at in self._under_way.copy().values() if now > hung_at})

    def stop(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stopping.set()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.to_thread(self.stop)

    @contextmanager
    def _running(self, name: str) -> Iterator[None]:
        if trouble := self._troubles.get(name):
            self._troubles[name] = _Trouble(trouble.failures, trouble.failed_at, time.monotonic() + _PROVEN_SECONDS)
        try:
            yield
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if not self.stopping.is_set():
                self._fail(name, error)
            elif not isinstance(error, asyncio.CancelledError):
                log.error("%s failed while stopping: %r", name, error)
        else:
            if not self.stopping.is_set():
                self._fail(name, DustcastError("it ended by itself"))

    def _fail(self, name: str, error: BaseException) -> None:
        now, earlier = time.monotonic(), self._troubles.get(name)
        failures = 1 + (earlier.failures if earlier and now < earlier.shown_until else 0)
        self._troubles[name] = _Trouble(failures, now, now + _REMEMBERED_SECONDS)
        traceback = None if isinstance(error, self._expected) else error
        log.error("%s failed, and will be tried again: %s", name, error, exc_info=traceback)

    def _keep_reporting(self) -> None:
        while not self.stopping.wait(1):
            if self._report and (names := self.failing()):
                # Where the report cannot be stored, the probes and the metrics fail too.
                with suppress(Exception):
                    self._report(names)

    def _start(self, name: str, loop: Callable[[], None]) -> None:
        self._threads.append(threading.Thread(target=loop, name=name, daemon=True))
        self._threads[-1].start()


@contextmanager
def deferring(errors: list[Exception]) -> Iterator[None]:
    """Keeps an error for the caller to raise later, so that one part's trouble holds up no other."""
    try:
        yield
    except Exception as error:
        errors.append(error)
