"""One worker's share of delivery: it claims what is due, sends it, and records what happened."""

import asyncio
import logging
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import httpx

from dustcast.core.clock import Clock
from dustcast.core.supervision import deferring
from dustcast.delivery.attempt import Result, open_client, send
from dustcast.delivery.filters import route
from dustcast.settings.webhooks import WebhookSettings
from dustcast.store.db import SHARDS
from dustcast.store.outbox import LEASE_SECONDS, Claim, Message, Outbox, Outcome, Verdict

log = logging.getLogger(__name__)

LONGEST_BACKOFF_SECONDS = 300
GONE = "not sent: the webhook answered 410 Gone, and is off until a resend"
_LEAST_POLL_SECONDS = 0.1


def backoff(attempts: int, jitter: float) -> float:
    """Seconds to wait after so many failed attempts, for a `jitter` between 0 and 1."""
    return min(2.0 ** min(attempts - 1, 30), LONGEST_BACKOFF_SECONDS) * (1 + jitter) / 2


@dataclass(eq=False)
class ClaimedMessage:
    """A claimed message. `deadline` is when it expires, and like `renewed` is on the monotonic clock."""

    webhook: WebhookSettings
    shard: int
    message: Message
    deadline: float
    renewed: float
    result: Result | None = None
    sent: bool = True
    obeyed: bool = False

    def verdict(self, result: Result | None) -> Verdict:
        outcome: Outcome
        delay: float = 0
        if result is None:
            outcome, delay = "sending", LEASE_SECONDS
        elif not result.error:
            outcome = "delivered"
        elif result.gone or not self.sent or self.message.attempts >= result.tries:
            outcome = "failed"
        else:
            wait = max(backoff(self.message.attempts, random.random()), result.pause)
            outcome, delay = "retried", max(min(wait, self.deadline - time.monotonic()), 0)
        message, error = self.message, result.error if result else ""
        return Verdict(message.id, message.lane, message.attempts, outcome, round(delay * 1000), error, self.sent)


class Sender:
    """Talks to Redis in a thread, so that the attempts under way never wait for it."""

    def __init__(self, outbox: Outbox, clock: Clock) -> None:
        self.wake = asyncio.Event()
        self._outbox = outbox
        self._clock = clock
        self._client: httpx.AsyncClient | None = None
        self._jobs: list[ClaimedMessage] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._shards = list(range(SHARDS))
        # Every answer starts a step, so what a poll has found serves for many.
        self._due: list[set[str]] = [set() for _ in range(SHARDS)]
        self._next_poll = [0.0] * SHARDS
        self._errors: list[Exception] = []

    async def step(self, webhooks: Sequence[WebhookSettings]) -> None:
        """Does all that it can before it raises. What failed is tried again in the next step."""
        self.wake.clear()
        if webhooks and not self._client:
            self._client = open_client()
        await asyncio.to_thread(self._settle)
        jobs, more = await asyncio.to_thread(self._collect, webhooks)
        self._jobs += jobs
        for claimed in jobs:
            if claimed.result is None and self._client:
                task = asyncio.create_task(self._attempt(self._client, claimed))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
        if more or any(claimed.result for claimed in jobs):
            self.wake.set()
        errors, self._errors = self._errors, []
        if errors:
            raise errors[0]

    async def close(self, grace_seconds: float) -> None:
        """What has no answer by then is left to its lease."""
        if self._tasks:
            _, unfinished = await asyncio.wait(self._tasks, timeout=grace_seconds)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        await asyncio.to_thread(self._settle)
        if self._client:
            await self._client.aclose()

    async def _attempt(self, client: httpx.AsyncClient, claimed: ClaimedMessage) -> None:
        try:
            claimed.result = await send(client, claimed.webhook, claimed.message, self._clock)
        except Exception as error:
            # With no result, its lease would be renewed for ever.
            self._errors.append(error)
            claimed.result = Result(f"the attempt raised {type(error).__name__}")
        if claimed.result.error:
            log.warning("webhook %s: %s", claimed.webhook.label, claimed.result.error)
        self.wake.set()

    def _settle(self) -> None:
        now = time.monotonic()
        batches: dict[tuple[int, str], dict[ClaimedMessage, Result | None]] = defaultdict(dict)
        for claimed in self._jobs:
            if claimed.result or now - claimed.renewed > LEASE_SECONDS / 4:
                batches[claimed.shard, claimed.webhook.label][claimed] = claimed.result
        # Before the verdicts free the lanes, or another worker could slip in ahead of a pause.
        self._obey(
            {
                claimed: said
                for batch in batches.values()
                for claimed, said in batch.items()
                if said and not claimed.obeyed
            }
        )
        for (shard, label), results in batches.items():
            with deferring(self._errors):
                self._outbox.settle(shard, label, [claimed.verdict(result) for claimed, result in results.items()])
                self._due[shard].add(label)
                for claimed in results:
                    claimed.renewed = now
                self._jobs = [claimed for claimed in self._jobs if results.get(claimed) is None]

    def _obey(self, answers: dict[ClaimedMessage, Result]) -> None:
        """Passes on what a receiver asked for to every shard, and so to every worker."""
        pauses: dict[tuple[int, str], float] = {}
        for claimed, result in answers.items():
            claimed.obeyed = True
            label = claimed.webhook.label
            for shard in [claimed.shard] if claimed.webhook.is_chat else range(SHARDS):
                if result.gone:
                    with deferring(self._errors):
                        self._outbox.set_gone(shard, label, claimed.webhook.fingerprint)
                elif result.pause:
                    pauses[shard, label] = max(result.pause, pauses.get((shard, label), 0))
        for (shard, label), seconds in pauses.items():
            with deferring(self._errors):
                self._outbox.pause(shard, label, seconds)

    def _collect(self, webhooks: Sequence[WebhookSettings]) -> tuple[list[ClaimedMessage], bool]:
        by_label = {webhook.label: webhook for webhook in webhooks}
        busy = Counter(claimed.webhook.label for claimed in self._jobs)
        jobs: list[ClaimedMessage] = []
        more = False
        random.shuffle(self._shards)
        for shard in self._shards:
            with deferring(self._errors):
                if time.monotonic() >= self._next_poll[shard]:
                    self._next_poll[shard] = time.monotonic() + _LEAST_POLL_SECONDS
                    events, self._due[shard] = self._outbox.poll(shard, list(by_label))
                    if events:
                        route(self._outbox, shard, webhooks)
                        self._next_poll[shard], more = 0, True
                for label in self._due[shard] & by_label.keys():
                    if (room := by_label[label].concurrency - busy[label]) > 0:
                        self._due[shard].discard(label)
                        claim = self._outbox.claim(shard, label, room)
                        if len(claim.messages) == room:
                            self._due[shard].add(label)
                        busy[label] += len(claim.messages)
                        jobs += [_job(by_label[label], shard, claim, message) for message in claim.messages]
        return jobs, more


def _job(webhook: WebhookSettings, shard: int, claim: Claim, message: Message) -> ClaimedMessage:
    now = time.monotonic()
    left = webhook.expiry_minutes * 60 - (claim.now - message.since) / 1000
    claimed = ClaimedMessage(webhook, shard, message, deadline=now + left, renewed=now)
    if claim.gone == webhook.fingerprint:
        claimed.result, claimed.sent = Result(GONE), False
    elif left <= 0:
        cause = message.error.removeprefix("expired: ") or "it was never tried"
        claimed.result, claimed.sent = Result(f"expired: {cause}"), False
    return claimed
