"""How each kind of webhook is written to, and how it says no."""

import base64
import hmac
import html
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import httpx
import msgspec
from standardwebhooks import Webhook

from dustcast.core.clock import utc
from dustcast.settings.webhooks import WebhookKind, WebhookSettings, signing_key
from dustcast.store.outbox import Message

# These services offer no escape for mentions, links or bold, so the full-width twins of the signs stand in.
_FULL_WIDTH = str.maketrans("<>@[]*", "＜＞＠［］＊")


@dataclass(frozen=True)
class Post:
    url: httpx.URL
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ReplyError:
    """An error in the body of a reply, and the seconds for which it asks us to send nothing."""

    reason: str
    pause: float = 0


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
    return ReplyError(reply.decode() if re.fullmatch(rb"[a-z_]{1,40}", reply) else "the reply was not Slack's")


def _coded(name: str, known: Mapping[int, ReplyError]) -> Callable[[bytes], ReplyError | None]:
    """Only the code is kept: the text beside it may repeat the address, with its token."""
    reply_type = msgspec.defstruct("Reply", [(name, int)])

    def refusal(reply: bytes) -> ReplyError | None:
        try:
            code = getattr(msgspec.json.decode(reply, type=reply_type), name)
        except (msgspec.DecodeError, UnicodeError):
            return ReplyError(f"the reply had no {name}")
        if code in known:
            return ReplyError(f"{name} {code}: {known[code].reason}", known[code].pause)
        return ReplyError(f"{name} {code}") if code else None

    return refusal


_DINGTALK_CODES = {
    310000: ReplyError("the robot's keyword, secret or list of addresses does not match"),
    130101: ReplyError("too many messages", pause=600),
}
_WECOM_CODES = {93000: ReplyError("the key in the url is not valid"), 45009: ReplyError("too many messages", pause=60)}
_FEISHU_CODES = {
    19021: ReplyError("the secret is wrong, or this machine's clock is"),
    19022: ReplyError("this machine's address is not allowed"),
    19024: ReplyError("the bot's keyword is missing"),
    11232: ReplyError("the service is busy", pause=10),
}

# Slack, DingTalk and Feishu take longer texts, but nobody reads more in a chat.
KINDS: dict[WebhookKind, Kind] = {
    "standard": Kind(_standard, lambda reply: None),
    "slack": Kind(_slack, _slack_refusal, _escape_slack, text_bytes=4000, gap_seconds=1),
    "dingtalk": Kind(_dingtalk, _coded("errcode", _DINGTALK_CODES), _widen, text_bytes=4000, gap_seconds=3.1),
    "wecom": Kind(_wecom, _coded("errcode", _WECOM_CODES), _widen, text_bytes=2048, gap_seconds=3.1),
    "feishu": Kind(_feishu, _coded("code", _FEISHU_CODES), _widen, text_bytes=4000, gap_seconds=0.7),
}
