"""Gathers each chat's news from all the shards into one digest."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter

from dustcast.core.clock import Clock
from dustcast.core.supervision import deferring
from dustcast.delivery.digest import is_episode, wide_rises, write_digest
from dustcast.delivery.filters import covers, route
from dustcast.delivery.formats import KINDS
from dustcast.delivery.records import DIGEST
from dustcast.planning.alert import Event
from dustcast.planning.freshness import status_of
from dustcast.planning.passes import PassEvent
from dustcast.settings.load import Settings
from dustcast.settings.webhooks import WebhookSettings
from dustcast.store.alerts import AlertStore
from dustcast.store.db import SHARDS
from dustcast.store.leases import Leases
from dustcast.store.outbox import Message, Outbox
from dustcast.store.roster import Roster

_EVENT: TypeAdapter[Event | PassEvent] = TypeAdapter(Event | PassEvent)


@dataclass(frozen=True)
class Digests:
    outbox: Outbox
    alerts: AlertStore
    roster: Roster
    leases: Leases
    settings: Callable[[], Settings]
    clock: Clock

    def end_cycle(self) -> None:
        """Queues a digest for each chat that has news. Calling it again sends nothing twice."""
        self.queue([webhook for webhook in self.settings().webhooks if webhook.is_chat])

    def queue(self, chats: Sequence[WebhookSettings]) -> None:
        """A chat with no news gets nothing. A shard or a chat that fails holds up no other; its error comes last."""
        if not chats:
            return
        outbox, errors = self.outbox, list[Exception]()
        with self.leases.hold("digests", wait=30):
            for shard in range(SHARDS):
                with deferring(errors):
                    while route(outbox, shard, self.settings().webhooks):
                        pass
            district = cache(self._district)
            for chat in chats:
                with deferring(errors):
                    news = outbox.digest_news(chat.label)
                    if messages := [message for shard in news for message in shard]:
                        in_view = ([groups for groups in sites if covers(chat, groups)] for sites in district())
                        events = [_EVENT.validate_json(message.body) for message in messages]
                        text = write_digest(events, wide_rises(*in_view), KINDS[chat.kind], chat.language)
                        outbox.queue_digest(chat.label, _digest_message(messages, text), news)
        if errors:
            raise errors[0]

    def _district(self) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
        """The groups of each site that is in an episode, and of each that reports on its air."""
        settings, now = self.settings(), self.clock()
        alerts = self.alerts.open_alerts()
        affected = {alert.site for alert in alerts if is_episode(alert)}
        reporting = affected | {
            site
            for site, latest in self.roster.all().items()
            if "air" in latest and status_of(settings.site(site), latest, now) == "ok"
        }
        return [settings.site(site).groups for site in affected], [settings.site(site).groups for site in reporting]


def _digest_message(news: Sequence[Message], text: str) -> Message:
    # The same news gives the same id, so a digest that is made again after a crash is queued once.
    ids = hashlib.sha256(" ".join(sorted(message.id for message in news)).encode()).hexdigest()[:24]
    newest = max(message.queued for message in news)
    return Message(f"{DIGEST}_{ids}", DIGEST, DIGEST, "", text, queued=newest, since=newest)
