"""Keeps the outbox bounded, and lets nothing wait in it for ever."""

from dustcast.delivery.chats import Digests
from dustcast.settings.webhooks import Webhooks
from dustcast.store.db import SHARDS
from dustcast.store.outbox import Outbox, Verdict

# Long enough for every worker to reload the settings, and for a slip in the file to be put right.
REMOVED_AFTER_SECONDS = 600
# Only if no cycle ends does news wait longer than a cycle.
OVERDUE_DIGEST_SECONDS = 16 * 60
_BATCH = 500


def keep_up(outbox: Outbox, digests: Digests, webhooks: Webhooks) -> None:
    for label, unseen_seconds in outbox.register([webhook.label for webhook in webhooks]).items():
        removed = unseen_seconds > REMOVED_AFTER_SECONDS
        if removed:
            _fail_pending(outbox, label)
        if not outbox.trim(label) and removed:
            outbox.forget(label)
    if chats := [webhook for webhook in webhooks if webhook.is_chat]:
        queues = outbox.status([chat.label for chat in chats]).queues
        digests.queue([chat for chat in chats if queues[chat.label].digest_seconds > OVERDUE_DIGEST_SECONDS])


def _fail_pending(outbox: Outbox, label: str) -> None:
    error = "the webhook is no longer configured"
    outbox.enable(label)
    outbox.hurry(label)
    for shard in range(SHARDS):
        while messages := outbox.claim(shard, label, _BATCH).messages:
            verdicts = [Verdict(each.id, each.lane, each.attempts, "failed", 0, error, sent=False) for each in messages]
            outbox.settle(shard, label, verdicts)
