"""Child processes that are restarted when they die, and that end with their parent however it ends."""

import logging
import os
import subprocess
import threading
from collections.abc import Sequence
from typing import Any

log = logging.getLogger(__name__)

# The watcher reads a pipe that only the parent holds open, so it wakes even when the parent is killed outright.
_TIED = 'exec 3<&0; (read _ <&3; kill -KILL $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


def start_tied(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Close the child's `stdin` once it has ended. It has its own session, so Ctrl-C reaches the parent alone."""
    return subprocess.Popen(
        ["sh", "-c", _TIED, "sh", *command], stdin=subprocess.PIPE, start_new_session=True, **options
    )


class Supervised:
    """Runs a command until `stop`."""

    def __init__(self, name: str, command: Sequence[str], **options: Any) -> None:
        self._name, self._command, self._options = name, command, options
        self._stopping = threading.Event()
        self.process = start_tied(command, **options)
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def keep_alive(self) -> None:
        """Call once it has started well; a child that cannot start at all should fail the parent instead."""
        self._watcher.start()

    def stop(self, timeout: float) -> None:
        self._stopping.set()
        self.process.terminate()
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
        if self._watcher.is_alive():
            self._watcher.join(1)
        self._reap()

    def _watch(self) -> None:
        while True:
            status = self.process.wait()
            if self._stopping.wait(0.5):
                return
            said = f", having said {text!r}" if (text := self._unread()) else ""
            log.error("%s ended with status %s%s; starting it again", self._name, status, said)
            self._reap()
            try:
                self.process = start_tied(self._command, **self._options)
            except OSError as error:
                log.error("%s could not be started: %s", self._name, error)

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
