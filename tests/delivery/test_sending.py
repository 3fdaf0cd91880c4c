import math
import os
import time
from email.utils import formatdate

import pytest
from pydantic import ValidationError

from dustcast.delivery.sample import send_samples
from dustcast.server.settings_review import faults
from dustcast.settings.load import Settings
from dustcast.settings.webhooks import WebhookSettings
from tests.delivery.chat_mocks import MOCKS, chat, coded, text_of
from tests.support.receiver import Receiver, Reply

SECRET = "whsec_" + "A" * 43


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def attempt(table, clock=time.time):
    return send_samples([WebhookSettings(**table)], Settings().defaults, clock)[0]


@pytest.mark.parametrize("kind", MOCKS)
def test_each_chat_service_accepts_a_message(receiver, kind):
    receiver.default = MOCKS[kind]
    assert attempt(chat(receiver, kind)).error == ""
    assert "send no truck" in text_of(receiver.requests[0])


@pytest.mark.parametrize(("kind", "code"), [("dingtalk", "errcode 310000"), ("feishu", "code 19021")])
def test_a_wrong_secret_fails_although_the_status_is_200(receiver, kind, code):
    receiver.default = MOCKS[kind]
    assert attempt(chat(receiver, kind, secret="wrong")).error.startswith(code)


@pytest.mark.parametrize(
    ("kind", "reply", "error", "pause"),
    [
        ("dingtalk", coded(errcode=130101), "errcode 130101: too many messages", 600),
        ("dingtalk", coded(errcode=410100), "errcode 410100: too many messages", 600),
        ("feishu", coded(StatusCode=0, StatusMessage="success"), "", 0.7),
        ("feishu", coded(code=9499, StatusCode=0), "code 9499", 0.7),
        ("wecom", coded(errcode=45009), "errcode 45009: too many messages", 60),
        ("wecom", coded(errcode=7, errmsg="key=hush"), "errcode 7", 3.1),
        ("wecom", Reply(body=b"<html>Sign in to this network"), "the reply had no errcode", 3.1),
        ("feishu", coded(code=11232), "code 11232: the service is busy", 10),
        ("slack", Reply(410, b"channel_is_archived"), "HTTP 410: channel_is_archived", 1),
        ("slack", Reply(429, b"rate_limited", {"Retry-After": 30}), "HTTP 429: rate_limited", 30),
        ("slack", Reply(body=b"/hush"), "the reply was not Slack's", 1),
    ],
)
def test_errors_in_the_body(receiver, kind, reply, error, pause):
    receiver.default = reply
    result = attempt(chat(receiver, kind))
    assert (result.error, result.pause) == (error, pause)


@pytest.mark.parametrize(
    ("kind", "reply", "tries"),
    [
        ("dingtalk", coded(errcode=430104), 1),
        ("wecom", coded(errcode=93000), 1),
        ("slack", Reply(400, b"invalid_payload"), 1),
        ("wecom", coded(errcode=40058), 4),
        ("feishu", Reply(413), 4),
        ("dingtalk", coded(errcode=-1), math.inf),
        ("dingtalk", coded(errcode=410100), math.inf),
        ("slack", Reply(500, b"rollup_error"), math.inf),
        ("wecom", Reply(body=b"<html>Sign in to this network"), math.inf),
    ],
)
def test_only_trouble_that_may_pass_is_tried_for_long(receiver, kind, reply, tries):
    receiver.default = reply
    assert attempt(chat(receiver, kind)).tries == tries


@pytest.mark.parametrize(
    ("variable", "value"),
    [("SSL_CERT_FILE", "/no/such.pem"), ("SSL_CERT_FILE", __file__), ("HTTPS_PROXY", "socks5://me:hush@127.0.0.1:9")],
)
def test_a_variable_that_would_stop_all_delivery_stops_the_start(monkeypatch, variable, value):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv(variable, value)
    [fault] = faults(Settings(webhooks=[{"url": "https://example.org", "secret": SECRET}]), api=False)
    assert variable in fault and "hush" not in fault
    assert list(faults(Settings())) == []


@pytest.mark.parametrize(
    ("status", "asked", "pause"),
    [(503, "120", 120), (503, formatdate(1_800_000_090, usegmt=True), 90), (429, "soon", 5), (503, "9" * 400, 3600)],
)
def test_retry_after(receiver, status, asked, pause):
    receiver.default = Reply(status, headers={"Retry-After": asked})
    assert attempt(receiver.webhook(), lambda: 1_800_000_000).pause == pause


def test_a_redirect_is_not_followed(receiver):
    with Receiver() as elsewhere:
        receiver.default = Reply(307, headers={"Location": elsewhere.url})
        assert attempt(receiver.webhook()).error == "HTTP 307: redirects are not followed"
        assert elsewhere.requests == []


def test_only_the_start_of_an_endless_reply_is_read(receiver):
    receiver.default = Reply(body=b"x" * 100_000, headers={"content-length": 10**12})
    assert attempt(receiver.webhook()).error == ""


def test_a_reply_with_endless_headers_is_dropped(receiver):
    receiver.default = Reply(headers={"padding": "x" * 200_000})
    assert attempt(receiver.webhook()).error == "the exchange broke off (RemoteProtocolError)"


def test_silence_and_broken_connections_are_named(receiver):
    receiver.default = Reply(stall=True)
    assert attempt(receiver.webhook(timeout_seconds=0.1)).error == "no answer within 0.1 s"
    with Receiver() as stopped:
        pass
    assert attempt(stopped.webhook()).error == "could not connect"


def test_a_local_receiver_is_reached_past_a_proxy(receiver, monkeypatch):
    with Receiver() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert attempt(receiver.webhook()).error == ""
        assert (len(receiver.requests), proxy.requests) == (1, [])


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ([{"url": "example.org/hush", "secret": SECRET}], "http:// or https://"),
        ([{"url": "https://example.org/hush"}], "needs a `secret`"),
        ([{"url": "https://example.org", "secret": "whsec_hush!"}], "base64"),
        ([{"url": "https://example.org", "secret": "whsec_hush"}], "at least 24 bytes"),
        ([{"url": "https://example.org", "secret": "hush", "kind": "wecom"}], "part of the url"),
        ([{"url": "https://example.org/hush", "secret": SECRET}] * 2, "its own `name`"),
    ],
)
def test_bad_settings_name_the_cause_and_no_secret(tables, cause):
    with pytest.raises(ValidationError, match=cause) as raised:
        Settings(webhooks=tables)
    assert "hush" not in str(raised.value)
