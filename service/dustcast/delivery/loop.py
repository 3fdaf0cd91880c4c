"""What a worker calls."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from dustcast.core.supervision import Supervisor
from dustcast.delivery.sender import Sender
from dustcast.settings.load import Settings
from dustcast.store.outbox import Outbox

POLL_SECONDS = 0.25
_GRACE_SECONDS = 2
# Threads start only when needed. Names are looked up in them, and one that hangs must leave plenty for the rest.
_THREADS = 256


def deliver_forever(outbox: Outbox, settings: Callable[[], Settings], tasks: Supervisor) -> None:
    """Runs until `tasks` stops, through any outage. Any number of processes may run it at once."""
    asyncio.run(_deliver(outbox, settings, tasks))


async def _deliver(outbox: Outbox, settings: Callable[[], Settings], tasks: Supervisor) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS, "delivery"))
    # Receivers compare a signature's time with their own, whatever time the service runs on.
    sender = Sender(outbox, time.time)
    known = None
    while not tasks.stopping.is_set():
        webhooks = settings().webhooks
        if webhooks != known:
            # A start or an edit may be the cure for what was failing.
            with tasks.attempt("taking up the webhooks"):
                await asyncio.to_thread(outbox.register, [webhook.label for webhook in webhooks])
                for webhook in webhooks:
                    await asyncio.to_thread(outbox.hurry, webhook.label)
                known = webhooks
        with tasks.attempt("sending messages"):
            await sender.step(webhooks)
        with suppress(TimeoutError):
            await asyncio.wait_for(sender.wake.wait(), POLL_SECONDS)
    await sender.close(_GRACE_SECONDS)
