"""The worker processes of `dustcast serve`. Python threads take turns, so a large network needs one for each core."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryFile

from pydantic_core import to_json

from dustcast.core.children import Supervised
from dustcast.core.supervision import Supervisor
from dustcast.operations.runtime import Runtime
from dustcast.store.db import REDIS_ERRORS
from dustcast_models.errors import DustcastError

# Fewer sites take a cycle under a second, which is not worth another process's memory.
_SITES_A_WORKER = 2500
_MOST_UNASKED = 4
# One heap for everything. Otherwise what a thread or Arrow has freed is kept for it alone.
WORKER_VARIABLES = {"MALLOC_ARENA_MAX": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}


def workers_for(sites: int) -> int:
    return min(1 + sites // _SITES_A_WORKER, os.cpu_count() or 1, _MOST_UNASKED)


class WorkerProcesses:
    """The first starts at once, and `stack` stops them all. With `growing`, their number follows that of the sites."""

    def __init__(self, runtime: Runtime, stack: ExitStack, *, growing: bool) -> None:
        self._runtime, self._growing = runtime, growing
        self._processes = stack.enter_context(ExitStack())
        # Entered later, and so stopped first.
        self._tasks = stack.enter_context(Supervisor(runtime.stats.note_failing))
        self._started = [self._processes.enter_context(_worker(runtime, "the worker"))]

    def await_ready(self) -> None:
        """The others follow only if the first can start."""
        first = self._started[0]
        said = first.process.stdout.readline().decode().strip() if first.process.stdout else ""
        if said != "ready":
            raise DustcastError(said or "the worker did not start; the log says why")
        first.keep_alive()
        self._tasks.repeat("adding workers", self._add_wanted, 5)

    def _add_wanted(self) -> None:
        runtime = self._runtime
        with suppress(*REDIS_ERRORS):
            wanted = runtime.settings.workers or (workers_for(runtime.roster.air_sites()) if self._growing else 1)
            for number in range(len(self._started) + 1, wanted + 1):
                self._started.append(self._processes.enter_context(_worker(runtime, f"worker {number}")))
                self._started[-1].keep_alive()


@contextmanager
def _worker(runtime: Runtime, name: str) -> Iterator[Supervised]:
    """Each start gets the settings that are in force, which the file may no longer hold."""
    current = runtime.current
    # They hold secrets, so they go through a file with no name, and not the command line.
    with TemporaryFile(buffering=0) as order:

        def write_order() -> None:
            order.seek(0)
            order.truncate()
            order.write(to_json([current.table, current.config, runtime.settings.data_dir]))
            order.seek(0)

        command = [sys.executable, "-P", "-m", "dustcast.server.worker", str(order.fileno())]
        options = {"stdout": subprocess.PIPE, "pass_fds": [order.fileno()], "env": WORKER_VARIABLES | os.environ}
        worker = Supervised(name, command, runtime.stats.note_failing, write_order, **options)
        try:
            yield worker
        finally:
            worker.stop(timeout=60)
