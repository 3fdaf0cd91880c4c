"""Posts that arrive in one piece skip ASGI, and must be answered exactly as the others are."""

import json
import math
import socket
from http.client import HTTPResponse
from itertools import pairwise
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest

from dustcast.server import connections
from dustcast.server.shortcut import Gathering, _plain_head
from dustcast.web.api import ingest_middleware
from tests.support.service import ADMIN_KEY, NOON


def request(body, path="/v1/readings/air", key=ADMIN_KEY, more=""):
    head = (
        f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\n{more}Content-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


def reading(number=0, **fields):
    return json.dumps({"site": "a", "time": NOON - 60 - number, "pm25": 5} | fields).encode()


def connect(service):
    return socket.create_connection(("127.0.0.1", urlsplit(service.url).port), timeout=30)


def reply_to(link, sent):
    link.sendall(sent)
    reply = HTTPResponse(link)
    reply.begin()
    return reply.status, {name: value for name, value in reply.getheaders() if name != "date"}, reply.read()


@pytest.mark.parametrize(
    ("body", "options", "status"),
    [
        (reading(pm10=-999), {}, 200),
        (reading(), {"key": "wrong"}, 401),
        (b"{", {}, 400),
        (b"site,pm25\na,x", {"more": "Content-Type: text/csv\r\n"}, 422),
        (reading(x="y" * 200), {}, 413),
    ],
)
def test_both_ways_give_the_same_reply(make_service, body, options, status):
    with connect(make_service(limits={"body_bytes": 200})) as link:
        asked = sum(_plain_head.cache_info()[:2])
        short = reply_to(link, request(body, **options))
        assert (short[0], sum(_plain_head.cache_info()[:2])) == (status, asked + 1)
        assert short == reply_to(link, request(body, "/v1/readings/air?long", **options))


def test_requests_sent_without_waiting_are_answered_in_order(service):
    sent = [request(reading(number, **{f"x{number}": 1})) for number in range(40)]
    with connect(service) as link:
        for each in (*sent[:20], b"".join(sent[20:]), request(reading(), more="Connection: close\r\n")):
            link.sendall(each)
        replies = link.makefile("rb").read()
    places = [replies.index(b'"x%d"' % number) for number in range(40)]
    assert (places, replies.count(b" 200 OK")) == (sorted(places), 41)


def test_a_body_that_looks_like_a_request_is_only_a_body(service):
    inner = request(reading())
    with connect(service) as link:
        link.sendall(request(inner, more="Expect: 100-continue\r\n").removesuffix(inner))
        assert b"100 Continue" in link.recv(100)
        assert reply_to(link, inner)[0] == 400
    assert service.http.get("/v1/sites").json()["sites"] == []


def test_only_requests_that_follow_a_pause_and_another_senders_request_are_gathered():
    loop, gathering, answered = Mock(), Gathering(), []

    async def answer(name):
        answered.append(name)

    # Each has its time, and that of its connection's last answer.
    requests = {"alone": (9, 1), "held": (9.002, 1), "eager": (9.003, 9.002), "new": (9.004, math.inf)}
    for name, (now, idle_since) in (requests | {"held too": (9.005, 8), "alone again": (9.1, 9.02)}).items():
        loop.time.return_value = now
        gathering.start(loop, answer(name), idle_since)
    for (run, steps), _ in loop.call_soon.call_args_list:
        run(steps)
    [((_, release), _)] = loop.call_later.call_args_list
    release()
    assert answered == ["alone", "eager", "new", "alone again", "held", "held too"]


@pytest.mark.parametrize(("cuts", "by_uvicorn"), [([0], False), ([0, 5], True), ([-5], True), ([5], True)])
def test_a_request_may_arrive_in_parts(service, monkeypatch, cuts, by_uvicorn):
    """A cut is so many bytes into the body."""
    monkeypatch.setattr(connections, "_LOOK_SECONDS", 60)
    monkeypatch.setattr(ingest_middleware, "_body", read_body := Mock(wraps=ingest_middleware._body))
    whole = request(reading())
    with connect(service) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        *parts, last = [whole[a:b] for a, b in pairwise([0, *(whole.index(b"{") + cut for cut in cuts), None])]
        for part in parts:
            link.sendall(part)
            # The loop has read that part by the time it answers this.
            service.http.get("/healthz")
        assert json.loads(reply_to(link, last)[2]) == {"accepted": 1, "rejected": []}
    assert read_body.called == by_uvicorn


def test_a_connection_is_closed_once_it_is_idle_or_its_body_does_not_come(make_service, monkeypatch):
    monkeypatch.setattr(connections, "_LOOK_SECONDS", 0.02)
    service = make_service(limits={"idle_seconds": 1, "body_seconds": 0.2})
    with connect(service) as idle, connect(service) as stalled:
        assert reply_to(idle, request(reading()))[0] == 200
        assert b"limits.body_seconds" in reply_to(stalled, request(b"{}").removesuffix(b"{}"))[2]
        assert (idle.recv(1), stalled.recv(1)) == (b"", b"")
