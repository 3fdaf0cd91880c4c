"""How each kind of webhook is written to, and how it says no."""

import base64
import hmac
import html
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import cast

import httpx
import msgspec
from standardwebhooks import Webhook

from dustcast.core.clock import utc
from dustcast.settings.webhooks import WebhookKind, WebhookSettings, signing_key
from dustcast.store.outbox import Message

# These services offer no escape for mentions, links or bold, so the full-width twins of the signs stand in.
_FULL_WIDTH = str.maketrans("<>@[]*", "＜＞＠［］＊")
# A refusal that we do not know may pass, but later digests must not wait long for that.
UNKNOWN_TRIES = 4


@dataclass(frozen=True)
class Post:
    url: httpx.URL
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ReplyError:
    """An error in the body of a reply. It asks for a `pause` of the webhook, and is worth `tries` attempts in all."""

    reason: str
    pause: float = 0
    tries: float = math.inf


def _final(reason: str) -> ReplyError:
    return ReplyError(reason, tries=1)


@dataclass(frozen=True)
class Kind:
    post: Callable[[WebhookSettings, Message, float], Post]
    refusal: Callable[[bytes], ReplyError | None]
    escape: Callable[[str], str] = str
    text_bytes: int = 0
    gap_seconds: float = 0


def _url(webhook: WebhookSettings) -> httpx.URL:
    return httpx.URL(webhook.url.get_secret_value())


def _digest(key: str, text: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()


def _escape_slack(text: str) -> str:
    return html.escape(text, quote=False).replace("@", "＠")


def _widen(text: str) -> str:
    return text.translate(_FULL_WIDTH)


def _standard(webhook: WebhookSettings, message: Message, now: float) -> Post:
    secrets = filter(None, (webhook.secret, webhook.previous_secret))
    signatures = (Webhook(signing_key(secret)).sign(message.id, utc(int(now)), message.body) for secret in secrets)
    headers = {"webhook-id": message.id, "webhook-timestamp": str(int(now)), "webhook-signature": " ".join(signatures)}
    return Post(_url(webhook), message.body.encode(), headers)


def _slack(webhook: WebhookSettings, message: Message, now: float) -> Post:
    body = {"text": _escape_slack(message.body), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return Post(_url(webhook), msgspec.json.encode(body))


def _wecom(webhook: WebhookSettings, message: Message, now: float) -> Post:
    return Post(_url(webhook), msgspec.json.encode({"msgtype": "text", "text": {"content": _widen(message.body)}}))


def _dingtalk(webhook: WebhookSettings, message: Message, now: float) -> Post:
    post = _wecom(webhook, message, now)
    if webhook.secret is None:
        return post
    secret, stamp = webhook.secret.get_secret_value(), str(int(now * 1000))
    signed = post.url.copy_merge_params({"timestamp": stamp, "sign": _digest(secret, f"{stamp}\n{secret}")})
    return Post(signed, post.body)


def _feishu(webhook: WebhookSettings, message: Message, now: float) -> Post:
    body = {"msg_type": "text", "content": {"text": _widen(message.body)}}
    if webhook.secret is not None:
        stamp = str(int(now))
        body |= {"timestamp": stamp, "sign": _digest(f"{stamp}\n{webhook.secret.get_secret_value()}", "")}
    return Post(_url(webhook), msgspec.json.encode(body))


def _slack_refusal(reply: bytes) -> ReplyError | None:
    if reply.strip() == b"ok":
        return None
    if not re.fullmatch(rb"[a-z_]{1,40}", reply):
        return ReplyError("the reply was not Slack's")
    return ReplyError(word := reply.decode(), tries=1 if word in _SLACK_FINAL else UNKNOWN_TRIES)


def _coded(known: Mapping[int, ReplyError], *names: str) -> Callable[[bytes], ReplyError | None]:
    """The code is the first of `names` that the reply has. The text beside it may repeat the token, so is dropped."""
    reply_type = msgspec.defstruct("Reply", [(name, cast(type, int | None), None) for name in names])

    def refusal(reply: bytes) -> ReplyError | None:
        try:
            codes = msgspec.structs.astuple(msgspec.json.decode(reply, type=reply_type))
        except (msgspec.DecodeError, UnicodeError):
            codes = ()
        if (code := next((code for code in codes if code is not None), None)) is None:
            return ReplyError(f"the reply had no {names[0]}")
        if code in known:
            return replace(known[code], reason=f"{names[0]} {code}: {known[code].reason}")
        return ReplyError(f"{names[0]} {code}", tries=UNKNOWN_TRIES) if code else None

    return refusal


_BUSY = ReplyError("the service is busy")
_SLACK_FINAL = ("invalid_payload", "no_text", "user_not_found", "action_prohibited", "channel_not_found")
_DINGTALK_CODES = {
    -1: _BUSY,
    **dict.fromkeys((410100, 130101), ReplyError("too many messages", pause=600)),
    **dict.fromkeys(range(430101, 430105), _final("the text, or a link in it, was refused")),
    310000: _final("the robot's keyword, secret or list of addresses does not match"),
    **dict.fromkeys((300001, 300005, 400101), _final("the token in the url is not valid")),
    **dict.fromkeys((400013, 400102, 400106), _final("the robot is off, or it or its group is gone")),
    **dict.fromkeys((400105, 40035, 43004), _final("the message was taken to be malformed")),
}
_WECOM_CODES = {-1: _BUSY, 45009: ReplyError("too many messages", 60), 93000: _final("the key in the url is not valid")}
_FEISHU_CODES = {
    11232: replace(_BUSY, pause=10),
    19021: _final("the secret is wrong, or this machine's clock is"),
    19022: _final("this machine's address is not allowed"),
    19024: _final("the bot's keyword is missing"),
}

# Slack, DingTalk and Feishu take longer texts, but nobody reads more in a chat.
KINDS: dict[WebhookKind, Kind] = {
    "standard": Kind(_standard, lambda reply: None),
    "slack": Kind(_slack, _slack_refusal, _escape_slack, text_bytes=4000, gap_seconds=1),
    "dingtalk": Kind(_dingtalk, _coded(_DINGTALK_CODES, "errcode"), _widen, text_bytes=4000, gap_seconds=3.1),
    "wecom": Kind(_wecom, _coded(_WECOM_CODES, "errcode"), _widen, text_bytes=2048, gap_seconds=3.1),
    "feishu": Kind(_feishu, _coded(_FEISHU_CODES, "code", "StatusCode"), _widen, text_bytes=4000, gap_seconds=0.7),
}
