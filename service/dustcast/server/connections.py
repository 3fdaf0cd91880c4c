"""Limits on HTTP connections: how many there are, and how long each may keep the service waiting."""

import asyncio
import gc
import resource
import sys
from contextlib import suppress
from typing import Any, Literal

from fastapi import HTTPException
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from dustcast.core.errors import Unavailable
from dustcast.settings.store import Limits
from dustcast.web.errors import problem_response

HEADER_BYTES = 64 * 1024
SLOWEST_BYTES_A_SECOND = 1000
_LOOK_SECONDS = 1.0


def allow_more_files() -> None:
    """The usual limit of 1,024 open files would be met before that on connections, and would starve the archive."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def favour_requests() -> None:
    """For the API's process, once it has loaded, so that other work in it does not stall the event loop."""
    # What has been imported is never garbage, and need not be scanned.
    gc.freeze()
    # Beside a thread that is making a page, the loop waits this long for each socket that it reads, and not 5 ms.
    sys.setswitchinterval(0.0005)


class LimitedConnection(HttpToolsProtocol):
    """uvicorn limits only the time between requests. One slow timer watches the rest, so requests cost no more."""

    def __init__(self, limits: Limits, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._limits = limits
        self._awaited: Literal["head", "body", "idle"] | None = "head"
        self._due = self.loop.time() + limits.header_seconds
        self._heads = self._head_bytes = self._unsent = 0
        self._sent_at, self._in_head = self.loop.time(), False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(_LOOK_SECONDS, self._look)
        if len(self.connections) > (most := self._limits.connections):
            self._refuse(Unavailable(f"there can be at most {most:,} connections at once (limits.connections)"))

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._awaited == "body":
            return super().data_received(data)
        # Blank lines begin no request, but they do end uvicorn's wait for one.
        self._await_head()
        heads, room = self._heads, HEADER_BYTES - self._head_bytes
        self._head_bytes += len(data)
        super().data_received(data[:room])
        if len(data) > room and not self.transport.is_closing():
            if self._heads == heads:
                return self._refuse(HTTPException(431, f"a request's head can be at most {HEADER_BYTES:,} bytes"))
            super().data_received(data[room:])
        return None

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_head = True
        self._await_head()

    def on_headers_complete(self) -> None:
        self._awaited, self._due = "body", self.loop.time() + self._limits.body_seconds
        self._heads, self._head_bytes, self._in_head = self._heads + 1, 0, False
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._due = min(self._due + len(body) / SLOWEST_BYTES_A_SECOND, self.loop.time() + self._limits.body_seconds)
        super().on_body(body)

    def on_message_complete(self) -> None:
        # A reply that came before the body's end has left uvicorn with no timer.
        self._awaited = None
        if self.cycle and self.cycle.response_complete:
            self._await_head()
        super().on_message_complete()

    def _await_head(self) -> None:
        if self._awaited is None:
            self._awaited, self._due = "head", self.loop.time() + self._limits.header_seconds

    def _look(self) -> None:
        self._timer = self.loop.call_later(_LOOK_SECONDS, self._look)
        now, limits, unsent = self.loop.time(), self._limits, self.transport.get_write_buffer_size()
        if not unsent or unsent != self._unsent:
            self._unsent, self._sent_at = unsent, now
        replying = self.cycle and not self.cycle.response_complete
        if now - self._sent_at > limits.body_seconds:
            self.transport.abort()
        elif self.flow.read_paused or (self._awaited == "head" and replying):
            # It is the service that keeps the client waiting.
            self._due = now + (limits.body_seconds if self._awaited == "body" else limits.header_seconds)
        elif self._awaited == "idle" and now > self._due:
            self.transport.close()
        elif self._awaited == "head" and now > self._due:
            reason = f"the headers must arrive within {limits.header_seconds:g} s (limits.header_seconds)"
            self._refuse(HTTPException(408, reason), silently=not self._head_bytes)
        elif self._awaited == "body" and now > self._due:
            reason = f"the body stalled or crawled for {limits.body_seconds:g} s (limits.body_seconds)"
            self._refuse(HTTPException(408, reason), silently=self.cycle.response_started)

    def _refuse(self, error: Exception, *, silently: bool = False) -> None:
        if self.transport.is_closing():
            return
        if not silently:
            reply = problem_response(error)
            headers = b"".join(b"%s: %s\r\n" % pair for pair in (*reply.raw_headers, (b"connection", b"close")))
            self.transport.write(STATUS_LINE[reply.status_code] + headers + b"\r\n" + reply.body)
        self.transport.close()
