"""An API or a worker process whose clock a test can move: `python -m tests.support.node ROLE OFFSET_FILE ...`."""

import argparse
import mmap
import signal
import sys
import time
from pathlib import Path

from dustcast.core.logs import start_logging
from dustcast.operations.runtime import Runtime
from dustcast.server.worker_processes import WORKER_VARIABLES
from dustcast.settings.load import load_settings
from dustcast.store import jobs, leases
from dustcast.store.service_settings import SettingsNoter
from tests.support.deployment import Served


class ShiftedClock:
    """Real time, plus an offset that every process reads from one file."""

    def __init__(self, file):
        self.file = file
        with file.open("a+b") as opened:
            opened.truncate(8)
            self._offset = memoryview(mmap.mmap(opened.fileno(), 8)).cast("d")

    def __call__(self):
        return time.time() + self._offset[0]

    def set(self, now):
        self._offset[0] = now - time.time()


def node(role, folder, config, clock, redis_url, name=None, lease_seconds=leases.LEASE_SECONDS):
    """Its data is in the folder's `data`, which all the nodes share."""
    command = [sys.executable, "-m", "tests.support.node", role, clock.file, "--lease-seconds", lease_seconds]
    shared = {"DUSTCAST_REDIS_URL": redis_url, "DUSTCAST_DATA_DIR": str(folder / "data")}
    variables = WORKER_VARIABLES if role == "worker" else {}
    return Served(folder / (name or role), config, command=command, **shared, **variables)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("role")
    parser.add_argument("offset", type=Path)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--port", type=int)
    parser.add_argument("--lease-seconds", type=int)
    given = parser.parse_args()
    start_logging()
    leases.LEASE_SECONDS = jobs.LEASE_SECONDS = given.lease_seconds
    runtime = Runtime(load_settings(given.config), ShiftedClock(given.offset), given.config)
    if given.role == "worker":
        from dustcast.server.worker import work

        work(runtime)
    else:
        from dustcast.server.app import create_app
        from dustcast.server.connections import favour_requests
        from dustcast.server.serve import listening

        runtime.make_data_dir()
        SettingsNoter(runtime.current)()
        with listening(create_app(runtime), "127.0.0.1", given.port, limits=runtime.settings.limits):
            favour_requests()
            signal.pause()


if __name__ == "__main__":
    main()
