"""Stands before the FastAPI app: caps every request's body, and answers posted readings without routing them."""

import os
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, cast

import msgspec
from fastapi import FastAPI, HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from dustcast.operations.runtime import Runtime
from dustcast.readings.faults import Receipt
from dustcast.web.api.readings import PATHS, store_readings
from dustcast.web.errors import problem_response
from dustcast_models.data.channels import Kind

_JSON = (b"content-type", b"application/json")


class IngestMiddleware:
    def __init__(self, app: FastAPI, runtime: Runtime) -> None:
        self._state, self._runtime, self.body_bytes = app.state, runtime, runtime.settings.limits.body_bytes
        proxies = os.environ.get("FORWARDED_ALLOW_IPS", "127.0.0.1,::1")
        self._routed = cast(ASGIApp, ProxyHeadersMiddleware(cast(Any, app), proxies))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._routed(scope, receive, send)
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        if "content-length" not in headers:
            receive = self._capped(receive)
        elif int(headers["content-length"]) > self.body_bytes:
            return await problem_response(self._too_large())(scope, receive, send)
        kind = PATHS.get(scope["path"]) if scope["method"] == "POST" else None
        if kind is None:
            return await self._routed(scope, receive, send)
        try:
            receipt = await self.store(kind, headers, partial(_body, receive))
        except ClientDisconnect:
            return None
        except Exception as error:
            return await problem_response(error)(scope, receive, send)
        reply = msgspec.json.encode(receipt)
        length = (b"content-length", b"%d" % len(reply))
        await send({"type": "http.response.start", "status": 200, "headers": (_JSON, length)})
        return await send({"type": "http.response.body", "body": reply})

    def store(
        self, kind: Kind, headers: Mapping[str, str], body: bytes | Callable[[], Awaitable[bytes]]
    ) -> Awaitable[Receipt]:
        return store_readings(self._runtime, self._state.intake, kind, headers, body)

    def _capped(self, receive: Receive) -> Receive:
        received = 0

        async def capped() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.body_bytes:
                raise self._too_large()
            return message

        return capped

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"a body can be at most {self.body_bytes:,} bytes (limits.body_bytes); split it")


async def _body(receive: Receive) -> bytes:
    parts = []
    while (message := await receive())["type"] == "http.request":
        parts.append(message["body"])
        if not message["more_body"]:
            return b"".join(parts)
    raise ClientDisconnect
