import logging
import random
import time
from collections import defaultdict

import pytest
from standardwebhooks import Webhook

from dustcast.delivery import upkeep
from dustcast.delivery.filters import route
from dustcast.delivery.sender import LONGEST_BACKOFF_SECONDS, backoff
from dustcast.store.db import shard_of
from dustcast.store.outbox import Verdict
from dustcast_models.errors import DustcastError
from tests.delivery.post_office import ENDED, FAULT, HOLD, event
from tests.support.receiver import Reply
from tests.support.service import eventually

SOON = 0.3 / 60


def test_an_event_arrives_signed_with_both_secrets_and_leaves_nothing_queued(office):
    receiver, old = office.receiver(), office.receiver()
    office.start(receiver.webhook(previous_secret=old.secret))
    opened = event("月亮湾 </b>,=")
    office.announce(opened, event("月亮湾 </b>,=", 2, **ENDED))
    office.drain()
    first = receiver.requests[0]
    assert (first.id, first.body) == (opened.id, opened.model_dump_json().encode())
    assert [body["type"] for body in receiver.events()] == ["alert.opened", "alert.resolved"]
    assert Webhook(old.secret).verify(first.body, first.headers)["data"]["site"] == "月亮湾 </b>,="
    kept = {key.rsplit(b":", 1)[1] for key in office.keys("*:outbox:*")}
    assert kept == {b"events", b"state", b"webhooks"}


def test_a_retry_keeps_its_id_and_holds_back_only_its_own_alert(office, quick_retries):
    stuck = event("a")
    receiver = office.receiver(default=lambda request: Reply(500 if request.id == stuck.id else 204))
    office.start(receiver.webhook())
    office.announce(stuck, event("a", 2, **HOLD), event("b"))
    assert {request.id for request in receiver.wait(6)} == {stuck.id, event("b").id}
    receiver.default = Reply()
    office.drain()
    assert [request.id for request in receiver.requests[-2:]] == [stuck.id, event("a", 2).id]


def test_backoff_doubles_with_jitter_up_to_a_cap():
    assert [backoff(attempts, 1) for attempts in (1, 2, 3, 4)] == [1, 2, 4, 8]
    assert backoff(4, 0) == 4
    assert backoff(10_000, 1) == LONGEST_BACKOFF_SECONDS


def test_retry_after_pauses_the_whole_webhook(office, quick_retries):
    receiver = office.receiver(Reply(429, headers={"Retry-After": "1"}))
    office.start(receiver.webhook(concurrency=1))
    office.announce(*map(event, "abcdef"))
    office.drain()
    refused, *rest = receiver.requests
    assert len(rest) == 6
    assert rest[0].at - refused.at >= 0.99


def test_410_turns_a_webhook_off_until_a_resend(office):
    receiver = office.receiver(Reply(410))
    office.start(receiver.webhook(concurrency=1))
    office.announce(*map(event, "abc"))
    office.drain()
    assert len(receiver.requests) == 1
    assert sorted(failure.attempts for failure in office.failures()) == [0, 0, 1]
    assert office.resend() == 3
    office.drain()
    assert {request.id for request in receiver.requests[1:]} == {event(site).id for site in "abc"}
    assert office.failures() == []


def test_what_expires_is_recorded_and_resent_in_order_unless_superseded(office):
    receiver = office.receiver(default=Reply(503))
    office.start(receiver.webhook(expiry_minutes=SOON))
    office.announce(event("a"), event("a", 2), event("b"))
    office.drain()
    assert {failure.id: failure.error for failure in office.failures()}[event("a").id] == "expired: HTTP 503"

    office.configure(receiver.webhook())
    receiver.default, receiver.requests = Reply(), []
    office.announce(event("b", 2, **ENDED))
    office.drain()
    assert office.resend() == 2
    office.drain()
    assert [request.id for request in receiver.requests] == [event("b", 2).id, event("a").id, event("a", 2).id]
    [left] = office.failures()
    assert (left.site, left.superseded) == ("b", True)
    assert office.resend(left.id) == 1
    with pytest.raises(DustcastError, match="no failed delivery"):
        office.resend(left.id)


def test_the_record_of_failures_is_bounded(office, monkeypatch):
    monkeypatch.setattr("dustcast.store.outbox.FAILED_ALERTS_PER_SHARD", 2)
    monkeypatch.setattr("dustcast.store.outbox.FAILURES_PER_ALERT", 2)
    office.start(office.receiver(Reply(410)).webhook(name="gone", concurrency=1))
    office.announce(*(event("a", revision, id=f"alert{alert}") for alert in range(5) for revision in (1, 2, 3)))
    office.drain()
    assert len(office.failures()) <= 4
    assert office.status().queues["gone"].outcomes["failed"] == 15
    monkeypatch.setattr("dustcast.store.outbox.FAILURE_DAYS", 0)
    upkeep.keep_up(office.runtime.outbox, office.runtime.digests, office.runtime.settings.webhooks)
    assert office.failures() == []


def test_a_stalled_receiver_delays_no_other(office):
    stalled, quick = office.receiver(default=Reply(stall=True)), office.receiver()
    office.start(stalled.webhook(timeout_seconds=60), quick.webhook())
    office.announce(*(event(f"site {number}") for number in range(60)))
    quick.wait(60)
    assert len(stalled.wait(8)) == 8
    stalled.release()
    office.drain()
    assert len(stalled.requests) == 60


def test_three_workers_and_a_flaky_receiver_keep_each_alert_in_order(office, quick_retries):
    chance, accepted = random.Random(0), defaultdict(list)

    def flaky(request):
        if chance.random() < 0.2:
            return Reply(500)
        accepted[request.json["data"]["site"]].append(request.json["data"]["revision"])
        return Reply()

    office.start(office.receiver(default=flaky).webhook())
    office.start()
    office.start()
    for revision in range(1, 5):
        office.announce(*(event(f"site {number}", revision) for number in range(40)))
    office.drain()
    assert list(accepted.values()) == [[1, 2, 3, 4]] * 40


def test_a_worker_that_lost_its_lease_cannot_fail_the_message(office, monkeypatch):
    monkeypatch.setattr("dustcast.store.outbox.LEASE_SECONDS", 0)
    office.configure(office.receiver().webhook(name="hook"))
    office.announce(event("a"))
    shard = shard_of("a")
    route(office.outbox, shard, office.runtime.settings.webhooks)
    [lost], [held] = (office.outbox.claim(shard, "hook", 1).messages for _ in range(2))
    office.outbox.settle(shard, "hook", [Verdict(lost.id, lost.lane, lost.attempts, "failed")])
    assert office.status().queues["hook"].depth == 1
    office.outbox.settle(shard, "hook", [Verdict(held.id, held.lane, held.attempts, "delivered")])
    assert office.status().queues["hook"].depth == 0


def test_a_slow_answer_keeps_its_lease(office, monkeypatch):
    for module in ("store.outbox", "delivery.sender"):
        monkeypatch.setattr(f"dustcast.{module}.LEASE_SECONDS", 1)
    receiver = office.receiver(Reply(stall=True))
    office.start(receiver.webhook())
    office.announce(event("a"))
    receiver.wait()
    time.sleep(1.5)
    receiver.release()
    office.drain()
    assert len(receiver.requests) == 1


def test_filters_pass_what_is_asked_for_and_whatever_follows_it(office):
    trucks, north, repairs, both = (office.receiver() for _ in range(4))
    office.start(
        trucks.webhook(actions=["dispatch"]),
        north.webhook(groups=["north"]),
        repairs.webhook(kinds=["maintenance"]),
        both.webhook(kinds=["exceedance", "maintenance"], actions=["hold"]),
    )
    sent = [event("sent", groups=("north",)), event("sent", 2, **HOLD), event("sent", 3, **HOLD | ENDED)]
    held = [event("held", **HOLD), event("held", 2, **HOLD | ENDED)]
    recalled, broken = event("recalled", 5, recall=True, **HOLD), event("broken", **FAULT)
    office.announce(*sent, *held, recalled, broken)
    office.drain()
    expected = {
        trucks: [*sent, recalled],
        north: sent,
        repairs: [broken],
        both: [*sent[1:], *held, recalled, broken],
    }
    for receiver, events in expected.items():
        assert sorted(request.id for request in receiver.requests) == sorted(each.id for each in events)


def test_a_named_webhook_keeps_its_queue_when_its_address_is_put_right(office, monkeypatch):
    monkeypatch.setattr("dustcast.delivery.sender.backoff", lambda attempts, jitter: 300)
    wrong, right = office.receiver(default=Reply(404)), office.receiver()
    office.start(wrong.webhook(name="depot"))
    office.announce(event("a"))
    assert eventually(lambda: office.status().queues["depot"].error) == "HTTP 404"
    office.configure(right.webhook(name="depot"))
    assert right.wait()[0].id == event("a").id


def test_a_removed_webhook_leaves_failures_that_can_go_elsewhere_and_then_no_keys(office, monkeypatch):
    monkeypatch.setattr(upkeep, "REMOVED_AFTER_SECONDS", 0)
    old, new = office.receiver(default=Reply(500)), office.receiver()
    office.start(old.webhook(name="old"))
    office.announce(event("a"))
    eventually(lambda: office.status().queues["old"].error)
    office.configure(new.webhook(name="new"))
    [failure] = eventually(
        lambda: (
            upkeep.keep_up(office.runtime.outbox, office.runtime.digests, office.runtime.settings.webhooks)
            or office.failures()
        )
    )
    assert (failure.webhook, failure.error) == ("old", "the webhook is no longer configured")
    assert office.resend(name="old", to="new") == 1
    assert new.wait()[0].id == event("a").id
    upkeep.keep_up(office.runtime.outbox, office.runtime.digests, office.runtime.settings.webhooks)
    assert office.keys("*:old:*") == []


def test_events_are_dropped_when_no_webhook_is_configured(office):
    office.start()
    office.announce(event("a"))
    office.drain()
    assert len(office.keys("*:outbox:*")) == 1


def test_a_full_redis_still_delivers(office):
    receiver = office.receiver()
    office.announce(event("a"), event("a", 2))
    for server in office.runtime.db.primaries():
        server.config_set("maxmemory", 1)
        office.callback(server.config_set, "maxmemory", 0)
    office.start(receiver.webhook())
    office.drain()
    assert len(receiver.requests) == 2


def test_no_secret_reaches_redis_or_the_log(office, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "httpx")
    receiver = office.receiver(default=lambda sent: Reply(302, sent.path.encode(), {"Location": sent.path}))
    office.start(receiver.webhook(url=f"{receiver.url}/hush?key=hush", expiry_minutes=SOON))
    office.announce(event("a"))
    office.drain()
    client = office.runtime.db.client
    hashes = [client.hgetall(key) for key in office.keys("*") if client.type(key) == b"hash"]
    seen = f"{caplog.text} {office.keys()} {hashes} {office.runtime.settings!r}"
    assert "HTTP 302: redirects are not followed" in caplog.text
    assert "hush" not in seen
    assert receiver.secret[6:] not in seen
