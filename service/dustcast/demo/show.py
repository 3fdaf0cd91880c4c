"""Runs the demo: prepares it, starts the service, and feeds it as a gateway would."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
import msgspec
from starlette.applications import Starlette

from dustcast.core.identity import printable
from dustcast.core.progress import show_progress
from dustcast.demo.driving import drive_trucks
from dustcast.demo.preparation import prepare
from dustcast.demo.sandbox import receiving, sandbox
from dustcast.demo.scenario import Scenario
from dustcast.demo.stopping import Stop
from dustcast.server.serve import listening, running
from dustcast.settings.load import Settings

log = logging.getLogger(__name__)

_BATCH, _FEED_SECONDS = 5000, 5
# This much is sent over HTTP at the start. More would leave the sites stale for the service's first cycle.
_BACKLOG_SECONDS = 600


def run_demo(scenario: Scenario, user: Settings, parent: Path | None, stop: Stop, tell: Callable[[str], None]) -> None:
    """Returns only by an exception, such as Stopped."""

    def show_event(event: dict[str, Any]) -> None:
        message = event.get("message") or event["data"]["message"]
        tell(f"webhook {event['type']} (signature verified): {printable(message)}")

    # A port that is taken should be reported before the slow part.
    with listening(Starlette(), user.host, user.port):
        pass
    for line in (scenario.banner, *scenario.notes):
        tell(line)
    with receiving(show_event) as webhook, sandbox(scenario, user, webhook, parent) as runtime:
        sent_until = time.time() - _BACKLOG_SECONDS
        with show_progress() as progress:
            outcome = prepare(runtime, scenario, sent_until, stop.checking(progress))
        stop.check()
        tell(outcome)
        with running(runtime) as address:
            stop.check()
            key = user.admin_key.get_secret_value() if user.admin_key else runtime.admin_key_file.read_text().strip()
            shown_key = "your configured admin key" if user.admin_key else key
            tell(f"\n  Console  {address}/\n  Key      {shown_key}\n  API      {address}/docs\n\nCtrl-C stops it.\n")
            headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
            with httpx.Client(base_url=address or "", headers=headers, timeout=120) as gateway:
                sent_until = feed(gateway, scenario, sent_until, time.time())
                gateway.post("/v1/cycles")
                while sent_until <= scenario.ends:
                    if scenario.drives_trucks:
                        drive_trucks(gateway, time.time())
                    stop.check(after_seconds=_FEED_SECONDS)
                    sent_until = feed(gateway, scenario, sent_until, time.time())
            tell("The files have ended, so the sites will fall silent.")
            stop.check(after_seconds=None)


def feed(gateway: httpx.Client, scenario: Scenario, start: float, stop: float) -> float:
    """Posts what is new in [start, stop), and returns the time to go on from: after a failure, `start` again."""
    try:
        tables = {f"/v1/readings/{kind}": table for kind, table in scenario.readings(start, stop).items()}
        for path, table in (tables | {"/v1/weather": scenario.weather(start, stop)}).items():
            for batch in table.to_batches(_BATCH):
                rows = [
                    {name: value for name, value in row.items() if value not in (None, "")} for row in batch.to_pylist()
                ]
                reply = gateway.post(path, content=msgspec.json.encode(rows)) if rows else None
                if reply and reply.is_server_error:
                    reply.raise_for_status()
    except httpx.HTTPError as error:
        log.warning("readings were not taken, and will be sent again: %s", error)
        return start
    return stop
