"""Runs a challenge in a process of its own, which gives way to the service and ends with its worker."""

import json
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from dustcast.core.children import start_tied
from dustcast.core.logs import start_logging
from dustcast.forecasting.challenge import challenge
from dustcast.operations.runtime import Runtime
from dustcast.store.db import REDIS_ERRORS
from dustcast.store.model_records import Outcome, Reason
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# About a tenth of a busy core: the lowest priority would never finish on a machine that is always busy.
_NICENESS = "10"
# The scheduler may share time between sessions before it looks at a process's own priority.
_GIVE_WAY = {"/proc/self/autogroup": _NICENESS, "/proc/self/oom_score_adj": "1000"}


def challenge_apart(
    runtime: Runtime, step: int, reason: Reason, device: str, stop: threading.Event
) -> tuple[Outcome, str] | None:
    """None if `stop` ended it."""
    minutes = runtime.settings.model.training_minutes
    deadline = time.monotonic() + minutes * 60
    # The settings hold secrets, so they go through a file with no name, and not the command line.
    with TemporaryFile() as order, TemporaryFile() as answer:
        pickle.dump((runtime.settings, runtime.clock(), step, reason, device), order)
        order.seek(0)
        files = order.fileno(), answer.fileno()
        command = ["nice", "-n", _NICENESS, sys.executable, "-m", __name__, *map(str, files)]
        with start_tied(command, pass_fds=files, env=os.environ | _ONE_THREAD, stdout=subprocess.DEVNULL) as child:
            while child.poll() is None and time.monotonic() < deadline and not stop.wait(0.2):
                pass
            status = child.poll()
            child.kill()
        answer.seek(0)
        if reply := answer.read():
            outcome, message = json.loads(reply)
            return outcome, message
    if stop.is_set():
        return None
    if status is None:
        return "failed", f"Training was stopped after {minutes:g} minutes; model.training_minutes sets that limit."
    return "failed", f"The training process ended with status {status}; see the worker's log."


def challenge_step(runtime: Runtime, step: int, reason: Reason, device: str = "cpu") -> tuple[Outcome, str]:
    loaded = runtime.serving_models(device).loaded(step)
    return challenge(runtime.trainer, runtime.training_history, loaded, runtime.roster.all(), step, reason, device)


def _main(order_file: int, answer_file: int) -> None:
    start_logging()
    for path, value in _GIVE_WAY.items():
        with suppress(OSError):
            Path(path).write_text(value)
    with os.fdopen(order_file, "rb") as order:
        settings, now, *arguments = pickle.load(order)
    try:
        result = challenge_step(Runtime(settings, lambda: now), *arguments)
    except (DustcastError, OSError, *REDIS_ERRORS) as error:
        result = "failed", f"Training failed: {error}"
    os.write(answer_file, json.dumps(result).encode())


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
