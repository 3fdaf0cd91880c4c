"""What a worker calls."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from dustcast.delivery.chats import Digests
from dustcast.delivery.sender import Sender
from dustcast.delivery.upkeep import keep_up
from dustcast.settings.load import Settings
from dustcast.store.outbox import Outbox

POLL_SECONDS = 0.25
_UPKEEP_SECONDS = 30
_GRACE_SECONDS = 2
# Threads start only when needed. Names are looked up in them, and one that hangs must leave plenty for the rest.
_THREADS = 256


def deliver_forever(outbox: Outbox, digests: Digests, settings: Callable[[], Settings], stop: threading.Event) -> None:
    """Runs until `stop` is set, through any outage. Any number of processes may run it at once."""
    asyncio.run(_deliver(outbox, digests, settings, stop))


async def _deliver(outbox: Outbox, digests: Digests, settings: Callable[[], Settings], stop: threading.Event) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS, "delivery"))
    # Receivers compare a signature's time with their own, whatever time the service runs on.
    sender = Sender(outbox, time.time)
    upkeep = asyncio.create_task(_repeat(lambda: keep_up(outbox, digests, settings().webhooks), sender))
    known = None
    while not stop.is_set():
        webhooks = settings().webhooks
        if webhooks != known:
            # A start or an edit may be the cure for what was failing.
            with sender.surviving():
                await asyncio.to_thread(outbox.register, [webhook.label for webhook in webhooks])
                for webhook in webhooks:
                    await asyncio.to_thread(outbox.hurry, webhook.label)
                known = webhooks
        await sender.step(webhooks)
        with suppress(TimeoutError):
            await asyncio.wait_for(sender.wake.wait(), POLL_SECONDS)
    upkeep.cancel()
    await sender.close(_GRACE_SECONDS)


async def _repeat(upkeep: Callable[[], None], sender: Sender) -> None:
    while True:
        await asyncio.sleep(_UPKEEP_SECONDS)
        with sender.surviving():
            await asyncio.to_thread(upkeep)
