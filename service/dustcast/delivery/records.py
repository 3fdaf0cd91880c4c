"""How deliveries stand, as the API and the command line show it, and the resending of failed ones."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, Field

from dustcast.core.clock import utc
from dustcast.settings.webhooks import WebhookKind, WebhookSettings
from dustcast.store.outbox import Outbox
from dustcast_models.errors import DustcastError

DIGEST = "digest"


class WebhookStatus(BaseModel):
    name: str
    kind: WebhookKind
    gone: bool = Field(description="It answered 410, and gets nothing until a resend.")
    pending: int
    oldest_pending_seconds: float
    last_error: str | None = Field(description="Why an attempt failed, while messages wait or the last digest is lost.")
    delivered: int
    failed: int


class Failure(BaseModel):
    id: str = Field(description="The `webhook-id`, which a resend keeps.")
    webhook: str
    type: str = Field(description="The event's type, or `digest`.")
    alert: str | None
    site: str | None
    queued_at: datetime
    failed_at: datetime
    attempts: int
    error: str
    superseded: bool = Field(description="Later news has arrived, so this is resent only if its id is given.")


def choose(webhooks: Sequence[WebhookSettings], name: str | None) -> list[WebhookSettings]:
    """The webhook of that name, or all of them."""
    if not webhooks:
        raise DustcastError("no webhook is configured: add a [[webhooks]] table, and name its file with --config")
    if chosen := [webhook for webhook in webhooks if name in (None, webhook.label)]:
        return chosen
    raise DustcastError(f"no webhook is called {name!r}; there are {', '.join(hook.label for hook in webhooks)}")


def statuses(outbox: Outbox, webhooks: Sequence[WebhookSettings]) -> list[WebhookStatus]:
    queues = outbox.status([webhook.label for webhook in webhooks]).queues.values()
    return [
        WebhookStatus(
            name=webhook.label,
            kind=webhook.kind,
            gone=queue.gone == webhook.fingerprint,
            pending=queue.depth,
            oldest_pending_seconds=queue.oldest_seconds,
            last_error=queue.error or None,
            delivered=queue.outcomes["delivered"],
            failed=queue.outcomes["failed"],
        )
        for webhook, queue in zip(webhooks, queues, strict=True)
    ]


def failures(outbox: Outbox, webhooks: Sequence[WebhookSettings], name: str | None, limit: int) -> list[Failure]:
    """The newest, of webhooks that are no longer configured too."""
    found = [(label, message) for label in _labels(outbox, webhooks, name) for _, message in outbox.failures(label)]
    found.sort(key=lambda pair: (pair[1].failed, pair[1].queued), reverse=True)
    return [
        Failure(
            id=message.id,
            webhook=label,
            type=message.type,
            alert=None if message.type == DIGEST else message.lane,
            site=message.site or None,
            queued_at=utc(message.queued / 1000),
            failed_at=utc(message.failed / 1000),
            attempts=message.attempts,
            error=message.error,
            superseded=message.superseded,
        )
        for label, message in found[:limit]
    ]


def resend(
    outbox: Outbox, webhooks: Sequence[WebhookSettings], ids: Sequence[str], name: str | None, to: str | None = None
) -> int:
    """Queues those failures again, or with no ids all that are not superseded. The webhooks try again at once."""
    if to is None:
        targets = {webhook.label: webhook for webhook in choose(webhooks, name)}
    elif name is None:
        raise DustcastError("say whose failures are to go there, with --webhook")
    else:
        targets = {label: choose(webhooks, to)[0] for label in _labels(outbox, webhooks, name)}

    wanted = set(ids)
    lanes: dict[tuple[int, str, str], list[str]] = defaultdict(list)
    for label, target in targets.items():
        for shard, message in outbox.failures(label):
            if message.id in wanted if wanted else not message.superseded:
                if label != target.label and (target.is_chat or message.type == DIGEST):
                    raise DustcastError("failures can be moved only between standard webhooks")
                lanes[shard, label, message.lane].append(message.id)
    if unknown := wanted.difference(*lanes.values()):
        raise DustcastError(f"no failed delivery of a configured webhook has the id {min(unknown)!r}")

    for label in {label for _, label, _ in lanes} if wanted else targets:
        outbox.enable(targets[label].label)
        outbox.hurry(targets[label].label)
    return sum(
        outbox.resend(shard, label, targets[label].label, lane, chosen)
        for (shard, label, lane), chosen in lanes.items()
    )


def _labels(outbox: Outbox, webhooks: Sequence[WebhookSettings], name: str | None) -> list[str]:
    known = sorted({*outbox.register([]), *(webhook.label for webhook in webhooks)})
    if name is not None and name not in known:
        raise DustcastError(f"no webhook is called {name!r}; there are {', '.join(known) or 'none'}")
    return known if name is None else [name]
