"""The worker process: the schedule, the jobs of each cycle, upkeep and delivery."""

import gc
import json
import math
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from apscheduler.schedulers.background import BackgroundScheduler

from dustcast.core.logs import start_logging
from dustcast.delivery.loop import deliver_forever
from dustcast.delivery.upkeep import keep_up
from dustcast.operations.cycle import run_cycle_if_due
from dustcast.operations.drivers.chats import tell_trucks
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.edits import finish_edits
from dustcast.operations.truck_keys import FleetWatcher
from dustcast.server.job_handlers import JobHandlers
from dustcast.server.report_process import make_next_report
from dustcast.server.retrain_scheduler import RetrainScheduler
from dustcast.server.training_process import challenge_apart
from dustcast.server.upkeep import BacklogDrainer, tidy_all
from dustcast.settings.load import settings_of
from dustcast_models.errors import DustcastError

# One works while the other waits for Redis or storage, and a job that hangs does not stop every shard.
_JOB_THREADS = 2


class Worker:
    def __init__(self, runtime: Runtime, device: str) -> None:
        self._runtime, self._device = runtime, device
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._handlers = JobHandlers(runtime, device)
        self._sites_found = False
        self.tasks = runtime.new_supervisor()
        self.scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})

    def start(self, *, scheduled: bool = True) -> None:
        """Without `scheduled`, it does only the jobs that it is given, and delivers."""
        runtime, tasks = self._runtime, self.tasks
        self._attempt("finding the archive's sites", self._find_sites)
        self._attempt("the heartbeat", self._beat)
        for _ in range(_JOB_THREADS):
            tasks.repeat("taking jobs", partial(runtime.jobs.serve_one, self._name, self._handlers.run), 0)
        # A report has a time limit of its own.
        tasks.repeat("making reports", partial(make_next_report, runtime, tasks.stopping), 1, hung_after=math.inf)
        tasks.keep("delivery", partial(deliver_forever, runtime.outbox, runtime.current, tasks))
        self._every(2, "the heartbeat", self._beat)
        if scheduled:
            self._every(2, "the cycle", partial(run_cycle_if_due, runtime))
            self._every(1, "archiving", BacklogDrainer(runtime, tasks))
            self._every(10, "finding the archive's sites", self._find_sites)
            self._every(10, "finishing site edits", partial(finish_edits, runtime))
            self._every(
                30, "outbox upkeep", lambda: keep_up(runtime.outbox, runtime.digests, runtime.settings.webhooks)
            )
            self._every(10, "messages to trucks' chats", partial(tell_trucks, runtime))
            self._every(2, "revoking removed trucks' keys", FleetWatcher(runtime))
            self._every(60, "upkeep", partial(tidy_all, runtime, tasks))
            tasks.repeat("polling the weather provider", runtime.weather_poller.poll, 5)
            challenge = partial(challenge_apart, runtime, device=self._device, stop=tasks.stopping)
            # A run has a time limit of its own.
            tasks.repeat("training", RetrainScheduler(runtime, challenge).look, 10, hung_after=math.inf)
        self.scheduler.start()
        tasks.repeat("following the clock", self._follow_clock, 1)

    def stop(self) -> None:
        """Finishes what is under way, and leaves every reading in the archive."""
        self.scheduler.shutdown()
        self.tasks.stop()
        self._attempt("archiving", self._drain)

    def _drain(self) -> None:
        self._runtime.stats.leave(self._name, self._device)
        for shard, backlog in enumerate(self._runtime.log.backlog()):
            if backlog:
                with self.tasks.attempt(f"archiving shard {shard}"):
                    self._runtime.bucket_updater.update(shard, self._runtime.clock())

    def _find_sites(self) -> None:
        if not self._sites_found:
            self._runtime.roster.advance(self._runtime.history.latest())
            self._sites_found = True

    def _beat(self) -> None:
        self._runtime.current.reload()
        self._runtime.stats.beat(self._name, self._device)

    def _every(self, seconds: float, name: str, task: Callable[[], object]) -> None:
        # Tasks check for themselves what is due, which also covers downtime and a failed run.
        self.scheduler.add_job(
            self._attempt, "interval", (name, task), seconds=seconds, next_run_time=datetime.now(UTC)
        )

    def _attempt(self, name: str, task: Callable[[], object]) -> None:
        with self.tasks.attempt(name):
            task()

    def _follow_clock(self) -> None:
        # APScheduler goes by the wall clock, and would otherwise sit idle for as long as that is set back.
        now = datetime.now(UTC)
        for job in self.scheduler.get_jobs() if self.scheduler.running else ():
            if job.next_run_time > now + 2 * job.trigger.interval:
                job.modify(next_run_time=now)


def work(runtime: Runtime) -> None:
    """Runs this process as a worker until SIGTERM."""
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    # Ingest comes first when cores are short. Threads that are started from here on inherit this.
    os.nice(5)
    import torch

    from dustcast_models.modelling.accelerator import resolve_device

    # The cores are for other workers.
    torch.set_num_threads(1)
    worker = Worker(runtime, resolve_device(runtime.settings.device))
    # What has been imported and configured is never garbage, and scanning it would hold up a cycle.
    gc.freeze()
    worker.start()
    print("ready", flush=True)
    stopping.wait()
    worker.stop()


def main(order_file: int) -> None:
    """Tells its parent on standard output that it is ready, or why it cannot start."""
    start_logging()
    with os.fdopen(order_file, "rb") as order:
        table, named, data_dir = json.load(order)
    config = Path(named) if named else None
    try:
        runtime = Runtime(settings_of(table, config, data_dir=Path(data_dir)), config=config)
        runtime.blobs.require_root()
        runtime.current.resume(table)
        work(runtime)
    except DustcastError as error:
        print(error, flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
