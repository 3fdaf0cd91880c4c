"""Where alerts are sent."""

import base64
import hashlib
import secrets
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AnyHttpUrl, Field, SecretStr, ValidationError, field_validator, model_validator

from dustcast.core.words import Language
from dustcast.settings.section import Section

WebhookKind = Literal["standard", "slack", "dingtalk", "wecom", "feishu"]

DEFAULT_EXPIRY_MINUTES = 12 * 60
_SHORTEST_KEY_BYTES = 24
_MAKE_SECRET = "make one with `dustcast webhooks secret`"


class WebhookSettings(Section):
    """Each `[[webhooks]]` table is one receiver of alerts."""

    url: SecretStr
    """The address to post to. It is kept secret, because chat services put their token in it."""
    kind: WebhookKind = "standard"
    """The format of the messages. `standard` sends each event as a Standard Webhook, and the others send a chat one
    digest a cycle."""
    secret: SecretStr | None = Field(default=None, min_length=1)
    """The secret that signs messages. A standard webhook needs one, from `dustcast webhooks secret`. For DingTalk and
    Feishu it is the bot's signing secret, if it has one. Slack and WeCom take none."""
    previous_secret: SecretStr | None = None
    """An older secret that signs beside `secret` while the receiver changes over. It is for standard webhooks only."""
    name: str | None = Field(default=None, pattern=r"^[\w.-]{1,64}$")
    """What logs, metrics and commands call the webhook: up to 64 letters, digits, `_`, `.` or `-`. A named webhook
    keeps its queue when its `url` changes. The default is its kind and a hash of its `url`."""
    truck: str | None = Field(default=None, min_length=1)
    """Makes a chat that truck's own. In place of digests, it gets the truck's stops and its driver's link."""
    groups: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Send only the alerts of sites in one of these groups. By default, every site's are sent."""
    kinds: tuple[Literal["exceedance", "maintenance"], ...] | None = Field(default=None, min_length=1)
    """Send only these kinds of alert. By default, both are sent."""
    actions: tuple[Literal["dispatch", "hold"], ...] | None = Field(default=None, min_length=1)
    """Send only alerts with one of these actions. If this is set, maintenance alerts are sent only if `kinds` names
    them."""
    language: Language | None = None
    """The language of a chat's digest. By default it follows the sites' `language`."""
    timeout_seconds: float = Field(default=15, gt=0, le=60)
    """The time limit of one whole attempt to send a message."""
    expiry_minutes: float = Field(default=DEFAULT_EXPIRY_MINUTES, gt=0, le=7 * 24 * 60)
    """How long a message is tried, from when it was queued, before it is given up."""
    concurrency: int = Field(default=8, ge=1, le=64)
    """How many attempts each worker makes at once."""

    @property
    def fingerprint(self) -> str:
        """Tells addresses apart without revealing them."""
        return hashlib.sha256(self.url.get_secret_value().encode()).hexdigest()[:8]

    @property
    def label(self) -> str:
        """Stands for the webhook in Redis, logs and metrics."""
        return self.name or f"{self.kind}-{self.fingerprint}"

    @property
    def is_chat(self) -> bool:
        return self.kind != "standard"

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: SecretStr) -> SecretStr:
        try:
            return SecretStr(str(AnyHttpUrl(url.get_secret_value())))
        except ValidationError:
            raise ValueError("must be an http:// or https:// address") from None

    @model_validator(mode="after")
    def _check_truck(self) -> Self:
        if self.truck and not self.is_chat:
            raise ValueError("only a chat can be a `truck`'s: set `kind` to slack, dingtalk, wecom or feishu")
        if self.truck and (self.groups or self.kinds or self.actions):
            raise ValueError("a truck's chat gets all its stops, so it has no `groups`, `kinds` or `actions`")
        return self

    @model_validator(mode="after")
    def _check_secrets(self) -> Self:
        if self.kind == "standard":
            if self.secret is None:
                raise ValueError(f"a standard webhook needs a `secret`: {_MAKE_SECRET}")
            for secret in filter(None, (self.secret, self.previous_secret)):
                signing_key(secret)
        elif self.previous_secret is not None:
            raise ValueError("only a standard webhook can have a `previous_secret`")
        elif self.secret and self.kind in ("slack", "wecom"):
            raise ValueError(f"a {self.kind} webhook has no `secret`: its key is part of the url")
        return self


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def signing_key(secret: SecretStr) -> bytes:
    try:
        # Padding is optional, as it is for the receivers' libraries.
        text = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise ValueError(f"a secret is whsec_ followed by base64: {_MAKE_SECRET}") from None
    if len(key) < _SHORTEST_KEY_BYTES:
        raise ValueError(f"a secret must hold at least {_SHORTEST_KEY_BYTES} bytes: {_MAKE_SECRET}")
    return key


def _check_labels(webhooks: tuple[WebhookSettings, ...]) -> tuple[WebhookSettings, ...]:
    for label, count in Counter(webhook.label for webhook in webhooks).items():
        if count > 1:
            raise ValueError(f"{count} webhooks are called {label}: give each its own `name`")
    return webhooks


Webhooks = Annotated[tuple[WebhookSettings, ...], AfterValidator(_check_labels)]
