"""Runs the service: a private Redis if none is configured, its workers, and the API."""

import logging
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, Literal, cast

import uvicorn
from starlette.types import ASGIApp

from dustcast.core.supervision import Supervisor
from dustcast.operations.restore import require_finished
from dustcast.operations.runtime import Runtime
from dustcast.server.admin_key import usable_admin_key
from dustcast.server.connections import allow_more_files, favour_requests
from dustcast.server.settings_review import faults, unknown_variables
from dustcast.server.shortcut import Gathering, ShortcutConnection
from dustcast.server.tls import renewing_context
from dustcast.server.worker_processes import WorkerProcesses
from dustcast.settings.load import TlsSettings
from dustcast.settings.store import Limits
from dustcast.store.db import REDIS_ERRORS
from dustcast.store.private_redis import private_redis
from dustcast.store.service_settings import SettingsNoter
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

Role = Literal["api", "worker", "all"]


def serve(runtime: Runtime, role: Role = "all") -> None:
    """Returns after SIGINT or SIGTERM, once requests are answered and readings archived."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with running(runtime, role):
        stopping.wait()
        log.info("stopping")


@contextmanager
def running(runtime: Runtime, role: Role = "all") -> Iterator[str | None]:
    """Gives the API's address. The worker gets `runtime.current.table`, and reads the environment for itself."""
    settings = runtime.settings
    if settings.redis_url is None and role != "all":
        raise DustcastError(f"--role {role} shares its state with other processes, so it needs DUSTCAST_REDIS_URL")
    for fault in faults(settings, api=role != "worker", worker=role != "api"):
        raise DustcastError(fault)
    for doubt in unknown_variables():
        log.warning("%s", doubt)
    runtime.make_data_dir()
    runtime.blobs.make_root()
    # Shared storage may be down for a while, as may Redis.
    with suppress(OSError):
        require_finished(runtime)
        # Without its edits, the service would send trucks to sites that are under maintenance.
        runtime.site_edits.load()
    if role != "worker":
        # Before the slow part, since whoever started the service may be waiting to read it.
        usable_admin_key(runtime)
        if settings.admin_key is None:
            log.info("the admin key is in %s", runtime.admin_key_file.resolve())
    with ExitStack() as stack:
        if settings.redis_url is None:
            stack.enter_context(private_redis(settings.data_dir))
            runtime.unarchived_marker.touch()
            stack.callback(_note_if_archived, runtime)
        else:
            _report_hazards(runtime)
        tasks = stack.enter_context(runtime.new_supervisor())
        tasks.repeat("noting the settings", SettingsNoter(runtime.current), 0.5)
        if role == "worker":
            tasks.repeat("following the settings", runtime.current.reload, 1)
        workers = WorkerProcesses(runtime, stack, growing=role == "all") if role != "api" else None
        # Imported here, so that it loads while the worker does.
        from dustcast.server.app import create_app

        app = create_app(runtime)
        if workers:
            workers.await_ready()
        if role == "worker":
            yield None
            return
        favour_requests()
        allow_more_files()
        address = stack.enter_context(listening(app, settings.host, settings.port, settings.tls, settings.limits))
        log.info("listening on %s", address)
        yield address


@contextmanager
def listening(
    app: ASGIApp, host: str, port: int, tls: TlsSettings | None = None, limits: Limits | None = None
) -> Iterator[str]:
    """Serves an application from a thread, and gives its address."""
    try:
        family = socket.getaddrinfo(host, port)[0][0]
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise DustcastError(f"cannot listen on {host}:{port}: {error.strerror}; choose another --port") from None
    limits = limits or Limits()
    # No access log: some devices can send their key only in the address.
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,  # the app does this itself, where it matters
        http=cast(Any, partial(ShortcutConnection, limits, Gathering())),
        timeout_keep_alive=limits.idle_seconds,
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=20,
    )
    if tls:
        config.load()
        config.ssl = renewing_context(tls)
    server = uvicorn.Server(config)
    with listener, Supervisor() as tasks:
        tasks.keep("the API", lambda: server.run([listener.dup()]))
        try:
            while not server.started:
                if tasks.failing():
                    raise DustcastError("the API did not start; the log says why")
                time.sleep(0.01)
            yield f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        finally:
            tasks.stopping.set()
            server.should_exit = True


def _note_if_archived(runtime: Runtime) -> None:
    with suppress(*REDIS_ERRORS):
        if not any(runtime.log.backlog()):
            runtime.unarchived_marker.unlink(missing_ok=True)


def _report_hazards(runtime: Runtime) -> None:
    try:
        for hazard in runtime.db.hazards().values():
            log.warning("the configured Redis can lose acknowledged readings: %s", hazard)
    except REDIS_ERRORS as error:
        log.warning("the configured Redis is unavailable, so requests get 503 until it answers: %s", error)
