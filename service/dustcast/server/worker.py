"""The worker process: the schedule, the jobs of each cycle, upkeep and delivery."""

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
from dustcast.operations.cycle import run_cycle_if_due
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.edits import finish_edits
from dustcast.server.attempts import attempt
from dustcast.server.job_handlers import JobHandlers
from dustcast.server.retrain_scheduler import train_forever
from dustcast.server.upkeep import BacklogDrainer, tidy_all
from dustcast.settings.load import load_settings
from dustcast_models.errors import DustcastError

_JOB_THREADS = min(os.cpu_count() or 1, 4)


class Worker:
    def __init__(self, runtime: Runtime, device: str) -> None:
        self._runtime, self._device = runtime, device
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._handlers = JobHandlers(runtime, device)
        self._stopping = threading.Event()
        self.scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
        self._threads = [threading.Thread(target=self._serve_jobs, daemon=True) for _ in range(_JOB_THREADS)]
        self._threads.append(threading.Thread(target=self._follow_clock, daemon=True))
        delivery = (runtime.outbox, runtime.digests, runtime.current, self._stopping)
        self._threads.append(threading.Thread(target=deliver_forever, args=delivery, daemon=True))

    def start(self, *, scheduled: bool = True) -> None:
        """Without `scheduled`, it does only the jobs that it is given, and delivers."""
        runtime = self._runtime
        attempt("finding the archive's sites", lambda: runtime.roster.advance(runtime.history.latest()))
        attempt("the heartbeat", self._beat)
        if scheduled:
            training = (runtime, self._device, self._stopping)
            self._threads.append(threading.Thread(target=train_forever, args=training, daemon=True))
        for thread in self._threads:
            thread.start()
        self._every(2, "the heartbeat", self._beat)
        if scheduled:
            self._every(2, "the cycle", partial(run_cycle_if_due, runtime))
            self._every(1, "archiving", BacklogDrainer(runtime))
            self._every(10, "finishing site edits", partial(finish_edits, runtime))
            self._every(60, "upkeep", partial(tidy_all, runtime))
        self.scheduler.start()

    def stop(self) -> None:
        """Finishes what is under way, and leaves every reading in the archive."""
        self.scheduler.shutdown()
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        attempt("archiving", self._drain)

    def _drain(self) -> None:
        self._runtime.stats.leave(self._name, self._device)
        for shard, backlog in enumerate(self._runtime.log.backlog()):
            if backlog:
                attempt(
                    f"archiving shard {shard}",
                    partial(self._runtime.bucket_updater.update, shard, self._runtime.clock()),
                )

    def _beat(self) -> None:
        self._runtime.current.reload()
        self._runtime.stats.beat(self._name, self._device)

    def _every(self, seconds: float, what: str, task: Callable[[], object]) -> None:
        # Tasks check for themselves what is due, which also covers downtime and a failed run.
        self.scheduler.add_job(attempt, "interval", (what, task), seconds=seconds, next_run_time=datetime.now(UTC))

    def _follow_clock(self) -> None:
        # APScheduler goes by the wall clock, and would otherwise sit idle for as long as that is set back.
        while not self._stopping.wait(1):
            now = datetime.now(UTC)
            for job in self.scheduler.get_jobs() if self.scheduler.running else ():
                if job.next_run_time > now + 2 * job.trigger.interval:
                    job.modify(next_run_time=now)

    def _serve_jobs(self) -> None:
        while not self._stopping.is_set():
            if not attempt("taking a job", partial(self._runtime.jobs.serve_one, self._name, self._handlers.run)):
                self._stopping.wait(0.5)


def work(runtime: Runtime) -> None:
    """Runs this process as a worker until SIGTERM."""
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    # Ingest comes first when cores are short. Threads that are started from here on inherit this.
    os.nice(5)
    import torch

    from dustcast_models.modelling.accelerator import resolve_device

    # Each job thread has a core of its own.
    torch.set_num_threads(1)
    worker = Worker(runtime, resolve_device(runtime.settings.device))
    worker.start()
    print("ready", flush=True)
    stopping.wait()
    worker.stop()


def main(data_dir: str, config: str | None = None) -> None:
    """Tells its parent on standard output that it is ready, or why it cannot start."""
    start_logging()
    path = Path(config) if config else None
    try:
        work(Runtime(load_settings(path, data_dir=Path(data_dir)), config=path))
    except DustcastError as error:
        print(error, flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
