import random
import re

import pytest

from dustcast.delivery import upkeep
from dustcast.delivery.digest import Rise, wide_rises, write_digest
from dustcast.delivery.formats import KINDS
from dustcast.store.db import SHARDS, shard_key, shard_of
from dustcast.store.outbox import events_key
from tests.delivery.chat_mocks import MOCKS, chat, coded, text_of
from tests.delivery.post_office import ENDED, FAULT, HOLD, event
from tests.support.receiver import Reply
from tests.support.service import eventually


def test_a_digest_is_ranked():
    events = [
        event("over", **ENDED),
        event("broken", **FAULT),
        event("icy", **HOLD),
        event("mild", level=45),
        event("thick", level=150),
        event("urgent", level=50, urgency="high"),
        event("turn back", recall=True, **HOLD),
    ]
    title, *lines = write_digest(events, [], KINDS["slack"], None).splitlines()
    assert title == "dustcast: 1 recalled, 3 to water, 1 on hold, 1 with sensor trouble, 1 ended"
    sites = [re.match(r"\d\. (.*?):", line)[1] for line in lines]
    assert sites == ["turn back", "urgent", "thick", "mild", "icy", "broken", "over"]


def test_the_language_is_the_webhooks_or_else_the_sites():
    events = [event("月亮湾", language="zh")]
    assert write_digest(events, [], KINDS["wecom"], None).startswith("dustcast：1 处需洒水\n1. 月亮湾")
    assert write_digest(events, [], KINDS["wecom"], "en").startswith("dustcast: 1 to water\n1. 月亮湾")


def test_what_does_not_fit_in_full_is_still_named():
    events = [event(f"s{number}", **[{}, HOLD, ENDED][number % 3]) for number in range(90)]
    text = write_digest(events, [], KINDS["wecom"], "zh")
    assert set(re.findall(r"s\d+", text)) == {each.data.site for each in events}


def test_every_recall_is_named_before_other_news_takes_room():
    recalls = [event(f"turn-back-{number}", recall=True, **HOLD) for number in range(100)]
    others = [event(f"s{number}", **[{}, HOLD, ENDED][number % 3]) for number in range(900)]
    text = write_digest(others + recalls, [], KINDS["wecom"], "en")
    assert set(re.findall(r"turn-back-\d+", text)) == {each.data.site for each in recalls}


@pytest.mark.parametrize("seed", range(8))
def test_any_digest_fits_and_accounts_for_every_alert(seed):
    chance = random.Random(seed)
    kind, length = KINDS[list(MOCKS)[seed % 4]], chance.choice([1, 20, 120])
    events = [
        event("".join(chance.choices("a湾<&@😀\n", k=length)), **chance.choice([{}, HOLD, ENDED, FAULT]))
        for _ in range(chance.choice([1, 7, 40, 2000]))
    ]
    text = write_digest(events, [Rise("北" * 500, 3, 4)], kind, "en")
    assert len(kind.escape(text).encode()) <= kind.text_bytes
    in_full, summed = re.findall(r"^\d+\. ", text, re.M), re.findall(r"^(\d+) more ", text, re.M)
    assert len(in_full) + sum(map(int, summed)) == len(events)
    assert len(text.splitlines()) == 1 + len(in_full) + len(summed)


def test_a_rise_is_wide_at_half_the_sites_and_at_least_three():
    assert wide_rises([()] * 3, [()] * 6) == [Rise(None, 3, 6)]
    assert wide_rises([()] * 3, [()] * 7) == []
    assert wide_rises([()] * 2, [()] * 2) == []
    assert wide_rises([("north",)] * 3, [("north",)] * 4 + [("south",)] * 9) == [Rise("north", 3, 4)]


def test_each_chat_gets_one_digest_for_all_shards_with_no_markup(office):
    receivers = {kind: office.receiver(default=mock) for kind, mock in MOCKS.items()}
    office.start(*(chat(receiver, kind) for kind, receiver in receivers.items()))
    office.start()
    sites = [f"s{number}" for number in range(60)]
    assert len(set(map(shard_of, sites))) == SHARDS
    odd = '<!channel> <at user_id="all"></at> <@all> [x](y)'
    office.announce(*map(event, sites), event("s0", 2, **HOLD), event(odd, level=500))
    office.runtime.digests.end_cycle()
    office.runtime.digests.end_cycle()
    office.drain()
    for receiver in receivers.values():
        [text] = map(text_of, receiver.requests)
        assert text.startswith("dustcast: 60 to water, 1 on hold\n1. ")
        assert "!channel" in text.splitlines()[1]
        assert not set("<>@") & set(text)
    assert receivers["slack"].requests[0].json["mrkdwn"] is False
    assert office.keys("*:digest") == []


def test_digests_keep_to_the_rate_limit_across_workers(office):
    receiver = office.receiver(default=MOCKS["feishu"])
    office.start(chat(receiver, "feishu"))
    office.start()
    for site in "ab":
        office.announce(event(site))
        office.runtime.digests.end_cycle()
    first, second = receiver.wait(2)
    assert second.at - first.at >= 60 / 100
    assert "1. b:" in text_of(second)


def test_an_error_in_a_200_reply_is_a_failed_delivery(office):
    receiver = office.receiver(default=coded(errcode=310000, errmsg="keywords not in content"))
    office.start(chat(receiver, "dingtalk", name="crew"))
    office.announce(event("a"))
    office.runtime.digests.end_cycle()
    assert eventually(lambda: office.status().queues["crew"].error).startswith("errcode 310000")
    assert office.status().queues["crew"].outcomes["delivered"] == 0


def test_a_refused_digest_fails_at_once_and_holds_up_no_later_one(office):
    receiver = office.receiver(Reply(400, b"invalid_payload"), default=MOCKS["slack"])
    office.start(chat(receiver, "slack", name="crew"))
    for site in "ab":
        office.announce(event(site))
        office.runtime.digests.end_cycle()
    office.drain()
    assert [text_of(request).splitlines()[1][:5] for request in receiver.requests] == ["1. a:", "1. b:"]
    assert [(each.error, each.attempts) for each in office.failures()] == [("HTTP 400: invalid_payload", 1)]
    assert office.status().queues["crew"].error == ""


def test_a_damaged_event_or_piece_of_news_holds_up_no_other(office):
    receiver, client = office.receiver(default=MOCKS["slack"]), office.runtime.db.client
    office.start(chat(receiver, "slack", name="crew"))
    client.xadd(events_key(shard_of("a")), {"event": b"\xff{"})
    client.hset(shard_key(0, "outbox:crew:digest"), "some alert", "{}")
    office.announce(event("a"))
    office.runtime.digests.end_cycle()
    assert "1. a:" in text_of(receiver.wait()[0])
    assert office.runtime.stats.get("damaged_records") >= 2


def test_news_is_sent_even_if_no_cycle_ends(office, monkeypatch):
    receiver = office.receiver(default=MOCKS["slack"])
    office.start(chat(receiver, "slack", name="crew"))
    office.announce(event("a"))
    eventually(lambda: office.status().queues["crew"].digest_seconds)
    upkeep.keep_up(office.runtime.outbox, office.runtime.digests, office.runtime.settings.webhooks)
    office.drain()
    assert receiver.requests == []
    monkeypatch.setattr(upkeep, "OVERDUE_DIGEST_SECONDS", 0)
    upkeep.keep_up(office.runtime.outbox, office.runtime.digests, office.runtime.settings.webhooks)
    assert "1. a:" in text_of(receiver.wait()[0])
