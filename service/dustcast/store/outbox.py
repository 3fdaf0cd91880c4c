"""The durable outbox.

An alert's event is added to its shard's stream in the same step that changes the alert. From there it is routed to a
queue for each webhook. A queue has a lane for each alert, of which only the first message is ever tried: that keeps an
alert's events in order, while one that keeps failing holds up no other alert. Times are milliseconds on Redis's clock.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from dustcast.planning.alert import Event
from dustcast.planning.passes import PassEvent
from dustcast.store import outbox_scripts as scripts
from dustcast.store.damage import note_damaged_record
from dustcast.store.db import SHARDS, Database, global_key, shard_key

LEASE_SECONDS = 4
FAILED_ALERTS_PER_SHARD = 500
FAILURES_PER_ALERT = 50
FAILURE_DAYS = 14
# A chat's digests share one lane on one shard, so that workers take turns and its rate limit holds for them all.
HOME_SHARD = 0

_DAY = 86_400_000
_TOLD_DAYS = 180
_LABELS = global_key("outbox:webhooks")

Outcome = Literal["sending", "delivered", "retried", "failed"]


class Message(msgspec.Struct):
    """`body` is an event's JSON, or a digest's text. Expiry counts from `since`, which resending renews."""

    id: str
    type: str
    lane: str
    site: str
    body: str
    queued: int = 0
    since: int = 0
    attempts: int = 0
    error: str = ""
    failed: int = 0
    superseded: bool = False
    version: Literal[1] = 1


class Announcement(msgspec.Struct):
    """An event in the stream, with what the filters need to know of it."""

    message: Message
    kind: str
    action: str | None
    groups: tuple[str, ...]
    recall: bool
    final: bool


class Recipients(msgspec.Struct):
    entry: str
    message: Message
    final: bool
    wanted: list[bool]


class Verdict(msgspec.Struct):
    """What became of a claimed message. `sending` renews the lease; `delay` is in milliseconds."""

    id: str
    lane: str
    attempts: int
    outcome: Outcome
    delay: int = 0
    error: str = ""
    sent: bool = True


@dataclass(frozen=True)
class Claim:
    now: int
    gone: str
    messages: list[Message]


@dataclass(frozen=True)
class QueueStatus:
    depth: int
    oldest_seconds: float
    digest_seconds: float
    gone: str
    outcomes: dict[str, int]
    error: str


@dataclass(frozen=True)
class OutboxStatus:
    unrouted: int
    unrouted_seconds: float
    queues: dict[str, QueueStatus]


def events_key(shard: int) -> str:
    return shard_key(shard, "outbox:events")


def encode_event(event: Event | PassEvent) -> bytes:
    """The value for `XADD events_key(shard) * event VALUE`."""
    if isinstance(event, PassEvent):
        message = Message(event.id, event.type, event.data.id, event.data.site, event.model_dump_json())
        return msgspec.json.encode(Announcement(message, "exceedance", "dispatch", event.groups, False, final=True))
    alert = event.data
    # Whoever sends trucks must hear that one is wanted and none is free.
    action = "dispatch" if alert.dropped else alert.action
    message = Message(event.id, event.type, alert.id, alert.site, event.model_dump_json())
    return msgspec.json.encode(
        Announcement(message, alert.kind, action, alert.groups, alert.recall, final=alert.state == "resolved")
    )


def _key(shard: int, label: str, name: str) -> str:
    return shard_key(shard, f"outbox:{label}:{name}")


def _keys(shard: int, *labels: str) -> list[str]:
    return [_key(shard, label, name) for label in labels for name in scripts.QUEUE_KEYS]


class Outbox:
    """Webhooks are known here by their labels alone."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._scripts: dict[str, Any] = {}

    def poll(self, shard: int, labels: Sequence[str]) -> tuple[int, set[str]]:
        """How many events wait to be routed, and which webhooks have a message due."""
        events, *due = self._run(scripts.POLL, [*_keys(shard, *labels), events_key(shard)])
        return events, {label for label, is_due in zip(labels, due, strict=True) if is_due}

    def unrouted(self, shard: int, limit: int) -> dict[str, Announcement]:
        """Only events that would survive a failover, so that no receiver hears of an alert that then never was."""
        found = {}
        for entry, fields in self._db.client.xrange(events_key(shard), count=limit):
            try:
                announcement = msgspec.json.decode(fields.get(b"event", b""), type=Announcement)
            except (msgspec.DecodeError, ValueError):
                note_damaged_record(self._db, f"an event of shard {shard}")
                self._db.client.xdel(events_key(shard), entry)
                continue
            announcement.message.queued = announcement.message.since = int(entry.partition(b"-")[0])
            found[entry.decode()] = announcement
        if found:
            self._db.confirm(shard)
        return found

    def route(self, shard: int, labels: Sequence[str], chats: Sequence[bool], routes: Sequence[Recipients]) -> None:
        """A webhook gets what it wants, and every later event of an alert that it was told of."""
        keys = [*_keys(shard, *labels), events_key(shard)]
        self._run(scripts.ROUTE, keys, msgspec.json.encode(chats), *map(msgspec.json.encode, routes))

    def claim(self, shard: int, label: str, limit: int) -> Claim:
        now, gone, *messages = self._run(scripts.CLAIM, _keys(shard, label), limit, LEASE_SECONDS * 1000)
        return Claim(now, gone.decode(), [msgspec.json.decode(message, type=Message) for message in messages])

    def settle(self, shard: int, label: str, verdicts: Sequence[Verdict]) -> None:
        limits = FAILED_ALERTS_PER_SHARD, FAILURES_PER_ALERT
        self._run(scripts.SETTLE, _keys(shard, label), *limits, *map(msgspec.json.encode, verdicts))

    def pause(self, shard: int, label: str, seconds: float) -> None:
        self._run(scripts.PAUSE, _keys(shard, label), round(seconds * 1000))

    def hurry(self, label: str) -> None:
        """Ends every wait between attempts, but no lease or pause."""
        for shard in range(SHARDS):
            self._run(scripts.HURRY, _keys(shard, label), LEASE_SECONDS * 1000)

    def set_gone(self, shard: int, label: str, fingerprint: str) -> None:
        self._db.client.hset(_key(shard, label, "state"), "gone", fingerprint)

    def enable(self, label: str) -> None:
        for shard in range(SHARDS):
            self._db.client.hdel(_key(shard, label, "state"), "gone", "paused_until")

    def failures(self, label: str) -> Iterator[tuple[int, Message]]:
        """Each with its shard, an alert's in order."""
        for shard in range(SHARDS):
            for lane in self._db.client.hvals(_key(shard, label, "failures")):
                for message in msgspec.json.decode(lane, type=list[Message]):
                    yield shard, message

    def resend(self, shard: int, label: str, to: str, lane: str, ids: Sequence[str]) -> int:
        return int(self._run(scripts.RESEND, _keys(shard, label, to), lane, *ids))

    def register(self, labels: Sequence[str]) -> dict[str, float]:
        """Notes these as configured. Gives every known label, with the seconds since a worker last noted it."""
        now, known = self._run(scripts.REGISTER, [_LABELS], *labels)
        return {label.decode(): (now - float(seen)) / 1000 for label, seen in zip(known[::2], known[1::2], strict=True)}

    def trim(self, label: str) -> bool:
        """Drops old records, and tells whether any message or failure remains."""
        ages = FAILURE_DAYS * _DAY, _TOLD_DAYS * _DAY
        return sum(self._run(scripts.TRIM, _keys(shard, label), *ages) for shard in range(SHARDS)) > 0

    def forget(self, label: str) -> None:
        for shard in range(SHARDS):
            self._db.client.delete(*_keys(shard, label))
        self._db.client.zrem(_LABELS, label)

    def status(self, labels: Sequence[str]) -> OutboxStatus:
        shards = [self._run(scripts.STATUS, [*_keys(shard, *labels), events_key(shard)]) for shard in range(SHARDS)]
        streams, *queues = zip(*shards, strict=True)
        return OutboxStatus(
            sum(count for count, _ in streams),
            max(age for _, age in streams) / 1000,
            {label: _add_up(rows) for label, rows in zip(labels, queues, strict=True)},
        )

    def digest_news(self, label: str) -> list[list[Message]]:
        """For each shard, the latest event of each alert that has changed since the last digest."""
        return [list(self._readable_news(_key(shard, label, "digest"))) for shard in range(SHARDS)]

    def queue_digest(self, label: str, digest: Message, news: list[list[Message]]) -> None:
        # The news goes last, so a crash in between repeats it rather than loses it.
        self._run(scripts.ENQUEUE, _keys(HOME_SHARD, label), msgspec.json.encode(digest))
        for shard, messages in enumerate(news):
            if messages:
                pairs = [part for message in messages for part in (message.lane, message.id)]
                self._run(scripts.CLEAR_DIGEST, _keys(shard, label), *pairs)

    def queue_now(self, label: str, message: Message) -> None:
        """For a chat's message that no event gave rise to."""
        self._run(scripts.ENQUEUE_NOW, _keys(HOME_SHARD, label), msgspec.json.encode(message))

    def _readable_news(self, key: str) -> Iterator[Message]:
        for lane, stored in self._db.client.hgetall(key).items():
            try:
                message = msgspec.json.decode(stored, type=Message)
                Event.model_validate_json(message.body)
            except (msgspec.DecodeError, ValueError):
                note_damaged_record(self._db, "an alert's news for a chat")
                self._db.client.hdel(key, lane)
            else:
                yield message

    def _run(self, source: str, keys: list[str], *args: str | bytes | int) -> Any:
        if source not in self._scripts:
            self._scripts[source] = self._db.client.register_script(source)
        return self._scripts[source](keys, args)


def _add_up(rows: Sequence[list[Any]]) -> QueueStatus:
    depth, oldest, digest, gone, delivered, retried, failed, errors = zip(*rows, strict=True)
    outcomes = {"delivered": sum(delivered), "retried": sum(retried), "failed": sum(failed)}
    _, error = max(zip(oldest, errors, strict=True))
    return QueueStatus(sum(depth), max(oldest) / 1000, max(digest) / 1000, max(gone).decode(), outcomes, error.decode())
