"""Long work in a process of its own, which gives way to the service and ends with its worker."""

import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from dustcast.core.children import start_tied
from dustcast.core.logs import start_logging
from dustcast.operations.runtime import Runtime

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# About a tenth of a busy core: the lowest priority would never finish on a machine that is always busy.
_NICENESS = "10"
# The scheduler may share time between sessions before it looks at a process's own priority.
_GIVE_WAY = {"/proc/self/autogroup": _NICENESS, "/proc/self/oom_score_adj": "1000"}


def run_apart(
    module: str, runtime: Runtime, arguments: Sequence[object], seconds: float, unwanted: Callable[[float], bool]
) -> tuple[Any, int | None]:
    """Runs a module that calls `answer`. `unwanted` waits for the seconds it is given, and says whether to stop.

    Gives the answer, or None; and the exit status, or None if the process was stopped.
    """
    deadline = time.monotonic() + seconds
    # The settings hold secrets, so they go through a file with no name, and not the command line.
    with TemporaryFile() as order, TemporaryFile() as reply:
        # A copy has none of what has been worked out from them.
        pickle.dump((runtime.settings.model_copy(), runtime.clock(), *arguments), order)
        order.seek(0)
        files = order.fileno(), reply.fileno()
        command = ["nice", "-n", _NICENESS, sys.executable, "-m", module, *map(str, files)]
        with start_tied(command, pass_fds=files, env=os.environ | _ONE_THREAD, stdout=subprocess.DEVNULL) as child:
            try:
                while child.poll() is None and time.monotonic() < deadline and not unwanted(0.2):
                    pass
                status = child.poll()
            finally:
                child.kill()
        reply.seek(0)
        return json.loads(reply.read() or "null"), status


def answer(work: Callable[..., object]) -> None:
    """In the process: calls `work` with a runtime and the arguments, and hands back its result as JSON."""
    order_file, reply_file = map(int, sys.argv[1:])
    start_logging()
    for path, value in _GIVE_WAY.items():
        with suppress(OSError):
            Path(path).write_text(value)
    with os.fdopen(order_file, "rb") as order:
        settings, now, *arguments = pickle.load(order)
    os.write(reply_file, json.dumps(work(Runtime(settings, lambda: now), *arguments)).encode())
