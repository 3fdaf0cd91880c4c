import json
import socket
import time
from contextlib import ExitStack, contextmanager

import pytest
from fastapi import FastAPI, Request, Response

from dustcast.server import connections
from dustcast.server.serve import listening
from dustcast.settings.store import Limits
from tests.support.service import eventually

GET = b"GET /slow HTTP/1.1\r\nhost: a\r\n\r\n"
POST = b"POST /length HTTP/1.1\r\nhost: a\r\nconnection: close\r\ncontent-length: %d\r\n\r\n"


@contextmanager
def limited(**limits):
    """Gives a function that connects and sends."""
    app = FastAPI()

    @app.post("/length")
    async def length(request: Request):
        return len(await request.body())

    app.get("/slow")(lambda: time.sleep(0.5))
    app.get("/large")(lambda: Response(bytes(30_000_000)))
    with (
        pytest.MonkeyPatch.context() as patch,
        listening(app, "127.0.0.1", 0, limits=Limits(**limits)) as url,
        ExitStack() as stack,
    ):
        patch.setattr(connections, "_LOOK_SECONDS", 0.02)

        def send(data=b""):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 30))
            client.sendall(data)
            return client

        yield send


@pytest.fixture(scope="module")
def send():
    with limited(header_seconds=0.3, body_seconds=0.3) as send:
        yield send


def until_closed(client):
    return b"".join(iter(lambda: client.recv(2**20), b""))


def problem(reply):
    return json.loads(reply.rpartition(b"\r\n\r\n")[2])


def test_no_way_of_saying_too_little_keeps_a_connection_open(send):
    silent, half_head, half_body = send(), send(b"GET / HTTP/1.1\r\nhos"), send(POST % 100 + b"{")
    second_head, unwanted_body = send(GET + b"GE"), send(b"POST /none HTTP/1.1\r\ncontent-length: 9\r\n\r\n")
    assert until_closed(silent) == b""
    assert "limits.header_seconds" in problem(until_closed(half_head))["detail"]
    assert "limits.body_seconds" in problem(until_closed(half_body))["detail"]
    # The service's own slowness is not held against the client.
    assert until_closed(second_head).startswith(b"HTTP/1.1 200")
    assert problem(until_closed(unwanted_body)) == {"detail": "Not Found"}


@pytest.mark.parametrize(("start", "drip"), [(b"GET / HTTP/1.1\r\nx: ", b"x"), (POST % 10_000, b"x"), (GET, b"\r\n")])
def test_dripping_does_not_put_the_deadline_off(send, start, drip):
    client = send(start)
    with pytest.raises(ConnectionError):
        for _ in range(2000):
            client.sendall(drip)
            time.sleep(0.01)


def test_a_slow_but_steady_body_may_take_longer_than_a_stall():
    with limited(body_seconds=0.6) as send:
        client = send(POST % 20_000)
        for _ in range(20):
            time.sleep(0.04)
            client.sendall(bytes(1000))
        assert until_closed(client).endswith(b"20000")


def test_a_head_is_limited_to_the_byte(send):
    start = POST[:-2] % 0 + b"x: "
    fitting = start.ljust(connections.HEADER_BYTES - 4, b"x") + b"\r\n\r\n"
    assert send(fitting).recv(12) == b"HTTP/1.1 200"
    assert send(fitting.replace(b"x: ", b"x: x")).recv(12) == b"HTTP/1.1 431"


def test_connections_past_the_limit_are_refused_until_one_that_reads_nothing_is_cut_off():
    with limited(connections=1, body_seconds=0.3) as send:
        assert send(GET.replace(b"slow", b"large")).recv(12) == b"HTTP/1.1 200"
        assert "limits.connections" in problem(until_closed(send()))["detail"]
        eventually(lambda: send(POST % 0).recv(12) == b"HTTP/1.1 200")
