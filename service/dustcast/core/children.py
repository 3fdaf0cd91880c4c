"""Child processes that are restarted when they die, and that end with their parent however it ends."""

import os
import subprocess
import threading
from collections.abc import Callable, Sequence
from typing import Any

from dustcast.core.supervision import Report, Supervisor
from dustcast_models.errors import DustcastError

# The watcher reads a pipe that only the parent holds open, so it wakes even when the parent is killed outright.
_TIED = 'exec 3<&0; (read _ <&3; kill -KILL $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


def start_tied(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Close the child's `stdin` once it has ended. It has its own session, so Ctrl-C reaches the parent alone."""
    return subprocess.Popen(
        ["sh", "-c", _TIED, "sh", *command], stdin=subprocess.PIPE, start_new_session=True, **options
    )


class Supervised:
    """Runs a command until `stop`. `report` is as for a Supervisor, and `prepare` is called before every start."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        report: Report | None = None,
        prepare: Callable[[], object] = lambda: None,
        **options: Any,
    ) -> None:
        self._name, self._command, self._prepare, self._options = name, command, prepare, options
        self._starting, self._ended = threading.Lock(), False
        self._start()
        self._tasks = Supervisor(report)

    def keep_alive(self) -> None:
        """Call once it has started well; a child that cannot start at all should fail the parent instead."""
        self._tasks.keep(self._name, self._run)

    def stop(self, timeout: float) -> None:
        with self._starting:
            self._tasks.stopping.set()
        self.process.terminate()
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self._tasks.stop()
        self._reap()

    def _start(self) -> None:
        self._prepare()
        self.process, self._ended = start_tied(self._command, **self._options), False

    def _run(self) -> None:
        with self._starting:
            if self._ended and not self._tasks.stopping.is_set():
                self._reap()
                self._start()
        status, self._ended = self.process.wait(), True
        if not self._tasks.stopping.is_set():
            said = f", having said {text!r}" if (text := self._unread()) else ""
            raise DustcastError(f"it ended with status {status}{said}")

    def _unread(self) -> str:
        """A child with a pipe says there why it cannot start, and after a restart nobody else is listening."""
        pipe = self.process.stdout
        if pipe is None or pipe.closed:
            return ""
        # Its own children may still hold the pipe open.
        os.set_blocking(pipe.fileno(), False)
        return (pipe.read() or b"").decode(errors="replace").strip()

    def _reap(self) -> None:
        for pipe in (self.process.stdin, self.process.stdout):
            if pipe:
                pipe.close()
        self.process.wait()
