"""Which webhooks want an event."""

from collections.abc import Sequence

from dustcast.settings.webhooks import WebhookSettings
from dustcast.store.outbox import Announcement, Outbox, Recipients

_BATCH = 200


def covers(webhook: WebhookSettings, groups: Sequence[str]) -> bool:
    return webhook.groups is None or not set(webhook.groups).isdisjoint(groups)


def wants(webhook: WebhookSettings, event: Announcement) -> bool:
    if webhook.truck is not None:
        return False
    if not covers(webhook, event.groups) or (webhook.kinds is not None and event.kind not in webhook.kinds):
        return False
    if webhook.actions is None:
        return True
    if event.kind == "maintenance":
        # It has no action, so it passes a filter on actions only by being named in `kinds`.
        return webhook.kinds is not None
    return event.action in webhook.actions or (event.recall and "dispatch" in webhook.actions)


def route(outbox: Outbox, shard: int, webhooks: Sequence[WebhookSettings]) -> bool:
    """Moves a batch of the shard's events to the webhooks' queues, and tells whether there may be more."""
    routes = [
        Recipients(entry, event.message, event.final, [wants(webhook, event) for webhook in webhooks])
        for entry, event in outbox.unrouted(shard, _BATCH).items()
    ]
    if routes:
        outbox.route(shard, [webhook.label for webhook in webhooks], [webhook.is_chat for webhook in webhooks], routes)
    return len(routes) == _BATCH
