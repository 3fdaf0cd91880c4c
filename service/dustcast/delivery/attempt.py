"""One attempt at one message."""

import asyncio
import math
from dataclasses import dataclass
from http import HTTPStatus

import httpx

from dustcast.core import outgoing
from dustcast.core.clock import Clock
from dustcast.delivery.formats import KINDS, UNKNOWN_TRIES
from dustcast.settings.webhooks import WebhookSettings
from dustcast.store.outbox import Message

REPLY_BYTES = 16_384
LONGEST_PAUSE_SECONDS = 3600
_THROTTLED_SECONDS = 5
# A refused connection fails at once, so thousands of waiting messages would otherwise keep a core busy.
_UNREACHABLE_SECONDS = 1


@dataclass(frozen=True)
class Result:
    """`error` is empty for a delivery, and never quotes the address or the reply. `pause` is for the whole webhook."""

    error: str = ""
    pause: float = 0
    gone: bool = False
    tries: float = math.inf


def open_client() -> httpx.AsyncClient:
    headers = {"content-type": "application/json; charset=utf-8", "accept-encoding": "identity"}
    return outgoing.open_client(headers | {"user-agent": "dustcast"})


async def send(client: httpx.AsyncClient, webhook: WebhookSettings, message: Message, clock: Clock) -> Result:
    kind = KINDS[webhook.kind]
    try:
        post = kind.post(webhook, message, clock())
        # One deadline for it all, since a receiver that drips bytes would never meet a timeout between reads.
        async with (
            asyncio.timeout(webhook.timeout_seconds),
            client.stream("POST", post.url, content=post.body, headers=post.headers) as response,
        ):
            reply = await _read_start(response)
    except TimeoutError:
        return Result(f"no answer within {webhook.timeout_seconds:g} s")
    except Exception as error:
        return Result(
            outgoing.name_cause(error, "receiver"), _UNREACHABLE_SECONDS if isinstance(error, httpx.ConnectError) else 0
        )

    refusal = kind.refusal(reply)
    if response.is_success and refusal is None:
        return Result(pause=kind.gap_seconds)
    causes = [] if response.is_success else [f"HTTP {response.status_code}"]
    if response.is_redirect:
        causes.append("redirects are not followed")
    elif refusal:
        causes.append(refusal.reason)
    pause = max(_asked_pause(response, clock()), refusal.pause if refusal else 0, kind.gap_seconds)
    tries = refusal.tries if refusal else math.inf
    if response.is_server_error or response.status_code in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
        tries = math.inf
    elif webhook.is_chat and response.status_code in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
        tries = min(tries, UNKNOWN_TRIES)
    return Result(": ".join(causes), pause, response.status_code == HTTPStatus.GONE, tries)


async def _read_start(response: httpx.Response) -> bytes:
    reply = b""
    async for chunk in response.aiter_raw():
        reply += chunk
        if len(reply) > REPLY_BYTES:
            break
    return reply[:REPLY_BYTES]


def _asked_pause(response: httpx.Response, now: float) -> float:
    seconds = outgoing.seconds_until(response.headers.get("retry-after", ""), now)
    if seconds is None:
        return _THROTTLED_SECONDS if response.status_code == HTTPStatus.TOO_MANY_REQUESTS else 0
    return min(seconds, LONGEST_PAUSE_SECONDS)
