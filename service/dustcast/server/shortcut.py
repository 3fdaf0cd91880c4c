"""Answers a small post of readings on its connection, since ASGI would cost more than storing it does."""

import asyncio
import math
from collections.abc import Coroutine
from functools import lru_cache, partial
from typing import Any, NamedTuple

import httptools
import msgspec
from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from dustcast.server.connections import LimitedConnection
from dustcast.settings.store import Limits
from dustcast.web.api.ingest_middleware import IngestMiddleware
from dustcast.web.api.readings import PATHS
from dustcast.web.errors import problem_response
from dustcast_models.data.channels import Kind

_START = b"POST /v1/readings/"
_LONGEST_HEAD = 2048
_GATHER_SECONDS = 0.008
_STORED = STATUS_LINE[200] + b"content-type: application/json\r\ncontent-length: %d\r\n"


_Answer = Coroutine[Any, None, None]


class _Head(NamedTuple):
    kind: Kind
    headers: dict[str, str]
    body_bytes: int


class _HeadReader:
    """Takes httptools's callbacks."""

    def __init__(self) -> None:
        self.parser, self.url, self.headers = httptools.HttpRequestParser(self), b"", dict[str, str]()
        self.stays_open = False

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode("latin-1").lower()] = value.decode("latin-1").rstrip(" \t")

    def on_headers_complete(self) -> None:
        self.stays_open = self.parser.get_http_version() == "1.1" and self.parser.should_keep_alive()


@lru_cache(maxsize=4096)
def _plain_head(head: bytes) -> _Head | None:
    """A gateway sends the same few heads again and again. None for one that needs any more of HTTP than a length."""
    reader = _HeadReader()
    try:
        reader.parser.feed_data(head)
    except (httptools.HttpParserError, httptools.HttpParserUpgrade):
        return None
    kind, headers = PATHS.get(reader.url.decode("latin-1")), reader.headers
    if not (kind and reader.stays_open) or headers.keys() & {"transfer-encoding", "expect", "upgrade"}:
        return None
    return _Head(kind, headers, int(headers["content-length"])) if "content-length" in headers else None


class Gathering:
    """Lets a steady trickle of requests share writes, as a flood does by itself. A write costs more than a request."""

    def __init__(self) -> None:
        self._held: list[_Answer] = []
        self._last_at = -math.inf

    def start(self, loop: asyncio.AbstractEventLoop, answer: _Answer, idle_since: float) -> None:
        """Holds up no sender that is alone, nor one that sends its next request as soon as it has an answer."""
        earlier, self._last_at = self._last_at, loop.time()
        if self._last_at - earlier < _GATHER_SECONDS and self._last_at - idle_since > 2 * _GATHER_SECONDS:
            if not self._held:
                loop.call_later(_GATHER_SECONDS, self._release)
            self._held.append(answer)
        else:
            loop.call_soon(_run, answer)

    def _release(self) -> None:
        held, self._held = self._held, []
        for answer in held:
            _run(answer)


class ShortcutConnection(LimitedConnection):
    """The shortcut is for a request that arrives alone on an idle connection, whole or as a head and then a body.

    Any other goes to uvicorn, which also sees to a body that is slow to come.

    Receiving, answering and sending each take a turn of the event loop. The same step then runs for many connections in
    a row, which is quicker than with system calls in between to empty the processor's caches.
    """

    def __init__(self, limits: Limits, gathering: Gathering, **arguments: Any) -> None:
        super().__init__(limits, **arguments)
        self._ingest = self.config.app if isinstance(self.config.app, IngestMiddleware) else None
        self._answering = self._stopping = False
        self._lone_head = self._next = b""
        self._gathering, self._idle_since = gathering, math.inf

    def data_received(self, data: bytes) -> None:
        if self._answering:
            self._next += data
            self.flow.pause_reading()
            return
        data, self._lone_head = self._lone_head + data, b""
        if self._ingest and data.startswith(_START) and self._is_between_requests():
            end = data.find(b"\r\n\r\n", 0, _LONGEST_HEAD) + 4
            if (head := _plain_head(data[:end])) and head.body_bytes <= self._ingest.body_bytes:
                self._unset_keepalive_if_required()
                if len(data) == end + head.body_bytes:
                    self._answering, self._awaited = True, None
                    self._gathering.start(self.loop, self._answer(self._ingest, head, data[end:]), self._idle_since)
                    return
                if len(data) == end:
                    self._lone_head = data
                    return
        self._pass_on(data)

    def shutdown(self) -> None:
        self._stopping = True
        self._pass_on_lone_head()
        if not self._answering:
            super().shutdown()

    def _look(self) -> None:
        self._pass_on_lone_head()
        super()._look()

    def _pass_on(self, data: bytes) -> None:
        if self._awaited == "idle":
            self._awaited = None
        super().data_received(data)

    def _pass_on_lone_head(self) -> None:
        head, self._lone_head = self._lone_head, b""
        if head:
            self._pass_on(head)

    def _is_between_requests(self) -> bool:
        answered = self.cycle is None or self.cycle.response_complete
        return answered and self._awaited != "body" and not self._in_head and not self.flow.write_paused

    async def _answer(self, ingest: IngestMiddleware, head: _Head, body: bytes) -> None:
        try:
            reply = msgspec.json.encode(await ingest.store(head.kind, head.headers, body))
            start = _STORED % len(reply)
        except Exception as error:
            problem = problem_response(error)
            reply, start = bytes(problem.body), STATUS_LINE[problem.status_code] + _lines(problem.raw_headers)
        self.loop.call_soon(self._send, start + _lines(self.server_state.default_headers), reply)

    def _send(self, head: bytes, reply: bytes) -> None:
        self._answering = False
        if self.transport.is_closing():
            return
        self.transport.write(head + (b"connection: close\r\n\r\n" if self._stopping else b"\r\n") + reply)
        self._idle_since = self.loop.time()
        self._awaited, self._due = "idle", self._idle_since + self._limits.idle_seconds
        if self._stopping:
            self.transport.close()
        elif self._next:
            following, self._next = self._next, b""
            self.flow.resume_reading()
            self.data_received(following)


def _run(steps: _Answer, _awaited: object = None) -> None:
    """Stands in for a task, which would cost as much as the answer. The coroutine may await only futures of its own."""
    try:
        steps.send(None).add_done_callback(partial(_run, steps))
    except StopIteration:
        return


def _lines(headers: list[tuple[bytes, bytes]]) -> bytes:
    return b"".join([b"%b: %b\r\n" % pair for pair in headers])
