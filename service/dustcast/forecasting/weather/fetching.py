"""One request to a provider, from the question to the hours of its answer."""

import asyncio
import json
from collections.abc import Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import httpx

from dustcast.core.outgoing import name_cause, open_client, seconds_until
from dustcast.forecasting.weather.providers.adapter import Hour, Question
from dustcast.settings.weather import WeatherSettings
from dustcast_models.errors import DustcastError

_REPLY_BYTES = 2**20
_LONGEST_WAIT_SECONDS = 6 * 3600
# Asking on after these gets an account or an address blocked.
_REFUSALS = {
    401: ("the key was not accepted", 3600),
    403: ("access is refused; check the account, its credit and the address", 3600),
    429: ("too many requests", 900),
}


class ProviderError(DustcastError):
    """It never quotes the address or the reply. `pause` is the least time before the provider is asked again."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = min(pause, _LONGEST_WAIT_SECONDS)


@dataclass(frozen=True)
class Answer:
    """`hours` is None if the forecast has not changed. It should not be asked for again within `fresh_seconds`."""

    hours: list[Hour] | None
    last_modified: str
    fresh_seconds: float


def provider_client(settings: WeatherSettings) -> httpx.AsyncClient:
    return open_client({"user-agent": f"dustcast/{version('dustcast')} {settings.contact or ''}".strip()})


async def fetch(
    client: httpx.AsyncClient,
    settings: WeatherSettings,
    question: Question,
    read: Callable[[Any], Iterable[Hour]],
    now: float,
    last_modified: str = "",
) -> Answer:
    try:
        headers = {**question.headers, **({"if-modified-since": last_modified} if last_modified else {})}
        request = client.build_request("GET", question.url, params=question.params, headers=headers)
        async with (
            asyncio.timeout(settings.timeout_seconds),
            # A redirect would take a key's header along to another host.
            aclosing(await client.send(request, stream=True, follow_redirects=not question.headers)) as response,
        ):
            body = await _body(response, now)
    except TimeoutError:
        raise ProviderError(f"no answer within {settings.timeout_seconds:g} s") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ProviderError(name_cause(error, "provider")) from None
    try:
        hours = None if response.status_code == HTTPStatus.NOT_MODIFIED else list(read(json.loads(body)))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise ProviderError("the reply is not a forecast in the provider's documented form") from None
    fresh = min(seconds_until(response.headers.get("expires", ""), now) or 0, _LONGEST_WAIT_SECONDS)
    return Answer(hours, response.headers.get("last-modified", last_modified), fresh)


async def _body(response: httpx.Response, now: float) -> bytes:
    if not response.is_success and response.status_code != HTTPStatus.NOT_MODIFIED:
        meaning, pause = _REFUSALS.get(response.status_code, ("", 0))
        asked = seconds_until(response.headers.get("retry-after", ""), now) or 0
        raise ProviderError(f"HTTP {response.status_code}{meaning and ': '}{meaning}", max(pause, asked))
    body = b""
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > _REPLY_BYTES:
            raise ProviderError("the reply is far larger than any forecast")
    return body
