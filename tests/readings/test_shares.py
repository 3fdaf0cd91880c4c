"""No request and no key can cost more than its share."""

import tracemalloc

import pytest

from dustcast.core.errors import RequestError
from dustcast.readings.bodies import body_of
from dustcast.readings.dialect import dialect_of
from dustcast.settings.devices import DeviceRules
from dustcast.store.db import shard_of
from tests.support.service import NOON

MIB = 2**20


def key_of(service, *sites):
    return {"Authorization": f"Bearer {service.runtime.keys.create('g', 'gateway', frozenset(sites) or None, 0)[0]}"}


def post(service, headers, *sites, kind="air", **fields):
    readings = [{"site": site, "time": NOON - number} | (fields or {"pm25": 1}) for number, site in enumerate(sites)]
    return service.http.post(f"/v1/readings/{kind}", json=readings, headers=headers)


def test_one_key_cannot_take_every_place_for_sites_even_after_a_restart(make_service):
    service = make_service(limits={"sites": 10}, sites={"planned": {}})
    greedy, other = key_of(service), key_of(service)
    receipt = post(service, greedy, *(f"junk-{number}" for number in range(20))).json()
    assert (receipt["accepted"], "sites_per_key" in receipt["rejected"][0]["reason"]) == (5, True)
    again = make_service(limits={"sites": 10}, sites={"planned": {}})
    assert post(again, greedy, "junk-0", "more", "planned").json()["accepted"] == 2
    assert post(again, other, "a", "b", "c").json()["accepted"] == 2
    assert post(again, key_of(service, "named "), "named").is_success


def test_a_refused_batch_uses_no_allowance_and_each_key_has_its_own(make_service):
    service = make_service(limits={"site_readings_per_minute": 100, "sites": 2})
    key = key_of(service, "quiet", "loud", "other")
    assert post(service, key, *["quiet"] * 60, *["loud"] * 101).status_code == 429
    assert post(service, key, *["quiet"] * 60, "other").json()["accepted"] == 61
    assert post(service, key, *["quiet"] * 41).status_code == 429
    assert post(service, key_of(service), *["quiet"] * 100).is_success


def test_a_key_that_floods_leaves_room_in_the_backlog_for_others(make_service):
    service = make_service(limits={"backlog_bytes": 2 * MIB})
    flood = key_of(service)
    statuses = [post(service, flood, *["a"] * 300).status_code for _ in range(7)]
    assert statuses == [200] * 5 + [503] * 2
    assert post(service, key_of(service), "a").is_success


def test_a_batch_that_could_not_be_written_takes_no_place_for_its_site(make_service):
    service = make_service(limits={"sites": 2, "backlog_bytes": 16_000})
    crowded = next(site for site in map(str, range(999)) if shard_of(site) == shard_of("a"))
    assert [post(service, {}, *sites).status_code for sites in (["a"] * 50, [crowded], ["b"])] == [200, 503, 200]


def test_a_request_sent_again_with_its_idempotency_key_counts_once(make_service):
    service, other_process = make_service(), make_service()
    other_process.clock.now += 7

    def send(to, key, *volumes):
        readings = [{"site": "a", "volume": volume} for volume in volumes]
        to.http.post("/v1/readings/traffic", json=readings, headers={"Idempotency-Key": key}).raise_for_status()
        return service.buckets("a", to=NOON + 900)[0]["volume"]

    assert [send(service, "1", 10, 10), send(other_process, "1", 10, 10)] == [20, 20]
    assert [send(service, "2", 10, 10), send(service, "2", 5)] == [40, 45]


def test_the_reply_to_a_flood_of_faults_is_small(service):
    header = ",".join(["site", "pm25", *(f"unknown{number}" for number in range(98))])
    body = "\n".join([header, *["a,7" + ",1" * 98] * 1000])
    reply = service.http.post("/v1/readings/air", content=body, headers={"Content-Type": "text/csv"})
    receipt = reply.json()
    assert (receipt["accepted"], len(receipt["rejected"]), receipt["rejected_count"]) == (1000, 1000, 98_000)
    assert receipt["rejected_groups"][0] == {
        "field": "unknown0",
        "reason": receipt["rejected"][0]["reason"],
        "count": 1000,
    }
    assert len(reply.content) < MIB / 8


@pytest.mark.parametrize(
    ("start", "repeated", "media_type"),
    [
        (b"[", b"{},", "application/json"),
        (b'[{"site":"a","x":[', b"1.5,", "application/json"),
        (b"", b"[", "application/json"),
        (b"", b"{}\n", "application/x-ndjson"),
        (b"site\n", b"a\n", "text/csv"),
        (b"", b",a", "text/csv"),
        (b"a-", b"9", "text/csv; charset=punycode"),
    ],
)
def test_a_body_of_countless_small_parts_is_refused_before_they_are_built(start, repeated, media_type):
    body = start + repeated * (8 * MIB // len(repeated) - 20)
    tracemalloc.start()
    try:
        with pytest.raises(RequestError):
            sent = body_of(body, {"content-type": media_type}, 8 * MIB)
            assert sent.checked("air", dialect_of(DeviceRules())) or sent.values()
        assert tracemalloc.get_traced_memory()[1] < 3 * len(body)
    finally:
        tracemalloc.stop()
