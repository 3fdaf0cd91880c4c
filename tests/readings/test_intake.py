import asyncio
import json
import random

import httpx
import pytest

from dustcast.readings import meters
from dustcast.store.db import shard_of
from dustcast_models.data.channels import CHANNELS, FIELDS
from tests.support.service import NOON, FakeClock


def air(minutes_ago=5, site="a", **fields):
    return {"site": site, "time": NOON - 60 * minutes_ago, **fields}


def only_bucket(service, site="a"):
    [bucket] = service.buckets(site, **{"from": "2000-01-01T00:00:00Z"})
    return bucket


def post_text(service, text):
    return service.http.post("/v1/readings/air", content=text)


@pytest.mark.parametrize("kind", ["air", "traffic"])
def test_every_field_comes_back(service, kind):
    values = {name: CHANNELS[name].high / 2 + 0.5 for name in FIELDS[kind]}
    assert service.post(air(**values), kind).json() == {"accepted": 1, "rejected": []}
    assert only_bucket(service).items() >= (values | {f"{kind}_count": 1, "end": "2026-03-01T12:00:00Z"}).items()


def test_wind_direction_is_a_vector_mean(service):
    sent = {"around north": [355, 5, 15], "opposed": [90, 270], "north": [350, 10]}
    service.post([air(at, site, wind_direction=each) for site in sent for at, each in enumerate(sent[site], 1)])
    assert [only_bucket(service, site)["wind_direction"] for site in sent] == [5, None, 0]


def test_a_sentinel_is_dropped_and_listed(service):
    receipt = service.post([air(1, pm25=20), air(2, pm25=-999, pm10=30), air(3, pm25=22)]).json()
    assert receipt["accepted"] == 3
    assert [(each["index"], each["field"]) for each in receipt["rejected"]] == [(1, "pm25")]
    assert (only_bucket(service)["pm25"], only_bucket(service)["pm10"]) == (21, 30)


def test_slightly_negative_noise_is_kept(service):
    service.post(air(pm25=-1.2))
    assert only_bucket(service)["pm25"] == -1.2


def test_times_land_in_their_bucket(make_service):
    service = make_service(defaults={"timezone": "Asia/Shanghai"})
    for time, end in [
        ("2026-03-01T10:15:00Z", "2026-03-01T10:30:00Z"),
        ("2026-03-01T10:14:59.999Z", "2026-03-01T10:15:00Z"),
        ("2026-02-28T24:00:00+08:00", "2026-02-28T16:15:00Z"),
        ("20260301120000", "2026-03-01T04:15:00Z"),
        ("202603011200", "2026-03-01T04:15:00Z"),
        ("2026-03-01 12:00", "2026-03-01T04:15:00Z"),
        ("2026-03-01t10:20:00.123456789z", "2026-03-01T10:30:00Z"),
        ("1772323200", "2026-03-01T00:15:00Z"),
    ]:
        service.post({"site": time, "time": time, "pm25": 1}).raise_for_status()
        assert only_bucket(service, time)["end"] == end, time


def test_unbelievable_times_are_refused_and_counted(make_service):
    service = make_service(sites={"london": {"timezone": "Europe/London"}})
    service.post([air(site=site, pm25=1) for site in ("a", "london")])
    for site, time, cause, words in [
        ("a", 45, "too_old", "before 2000"),
        ("a", "2000-01-01T00:05:00Z", "too_old", "reset"),
        ("a", "2000-01-20T09:00:00+08:00", "too_old", "reset"),
        ("a", NOON + 365 * 86400, "in_future", "days ahead"),
        ("a", "2026-03-01T20:00:00Z", "in_future", "8 h ahead, in the future; a time-zone mistake"),
        ("a", "2026-02-27T24:30:00+08:00", "bad_time", "not a valid time"),
        ("a", "2026-03-01T10:00:00", "bad_time", "no timezone is configured"),
        ("a", True, "bad_time", "not a time"),
        ("a", 10**400, "bad_time", "not a time"),
        ("london", "2025-10-26T01:30:00", "bad_time", "ambiguous"),
        ("london", "2025-03-30T01:30:00", "bad_time", "does not exist"),
    ]:
        counter = meters.REJECTED["air", cause]
        before = counter._value.get()
        reply = service.post({"site": site, "time": time, "pm25": 1})
        assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json"), time
        assert words in reply.json()["rejected"][0]["reason"]
        assert counter._value.get() == before + 1, time
    listed = service.http.get("/v1/sites").json()["sites"]
    assert [site["last_reading_at"] for site in listed] == ["2026-03-01T11:55:00Z"] * 2


def test_seconds_and_milliseconds_are_one_instant(service):
    service.post([{"site": "a", "time": time, "pm25": 7} for time in (1772323200, 1772323200000)])
    assert only_bucket(service)["air_count"] == 1


def test_what_is_not_a_number_costs_only_its_field(service):
    service.post(air(pm10=9))
    for value in ["NaN", "1e999", "-Infinity", "true", '"high"', "[1]", "1" + "0" * 400]:
        receipt = post_text(service, f'{{"site": "a", "pm25": {value}, "pm10": 9}}').json()
        assert (receipt["accepted"], receipt["rejected"][0]["field"]) == (1, "pm25"), value
    assert service.buckets("a")[-1].items() >= {"pm25": None, "pm10": 9, "air_count": 7}.items()


def test_bad_readings_cost_no_others(service):
    batch = [7, {"pm25": 1}, air(site="x" * 129), air(site="a\nb"), air(site="\ud800"), air(pm25=5, pm2_5=1)]
    receipt = post_text(service, json.dumps(batch)).json()
    assert receipt["accepted"] == 1
    assert [each["field"] for each in receipt["rejected"]] == [None, "site", "site", "site", "site", "pm2_5"]


def test_a_resent_batch_is_not_counted_twice(service):
    batch = [air(minute, lane=lane, volume=lane, speed=10 * lane) for minute in (1, 2) for lane in (1, 3)]
    service.post(batch, "traffic")
    service.cycle()
    service.post([reading | {"lane": str(reading["lane"])} for reading in batch], "traffic")
    assert only_bucket(service).items() >= {"volume": 8, "speed": 25, "traffic_count": 4}.items()


def test_a_repeat_replaces_only_the_fields_it_gives(service):
    service.post(air(pm25=1, pm10=2))
    service.post(air(pm25=3, pm10=None))
    assert only_bucket(service).items() >= {"pm25": 3, "pm10": 2, "air_count": 1}.items()


def test_readings_without_a_time_are_distinct(service):
    for _ in range(2):
        service.post([{"site": "a", "volume": 1}] * 3000, "traffic")
    assert only_bucket(service)["volume"] == 6000


def test_a_silent_lane_flags_the_bucket(service):
    lanes = [air(minute, lane=lane, volume=5) for minute in range(1, 181) for lane in range(4 if minute > 15 else 3)]
    service.post(lanes, "traffic")
    assert ["partial" in bucket["flags"] for bucket in service.buckets("a")] == [False] * 11 + [True]


def test_any_text_can_be_a_site(service):
    sites = ["月亮湾", "a/b/series", "../../etc", "{0}:x", "<script>", "=1+1", "a b?#%"]
    service.post([air(site=site, pm25=number) for number, site in enumerate(sites)])
    service.cycle()
    assert [only_bucket(service, site)["pm25"] for site in sites] == list(range(len(sites)))
    assert [service.site(site, "forecast").json()["site"] for site in sites] == sites


def test_ids_that_look_alike_are_one_site(service):
    spellings = ["café", "café ", " café\r", "\ufeffcafe\u0301\u3000"]
    service.post([air(at, site, lane=f"1{' ' * at}", volume=1) for at, site in enumerate(spellings, 1)], "traffic")
    assert [site["id"] for site in service.http.get("/v1/sites").json()["sites"]] == ["café"]
    assert only_bucket(service, "café ")["volume"] == 4
    assert [lane["lane"] for lane in service.site("café ", "diagnostics").json()["lanes"]] == ["1"]
    service.http.post("/v1/sites/café%20/rename", json={"to": " bay "}).raise_for_status()
    assert [site["id"] for site in service.http.get("/v1/sites").json()["sites"]] == ["bay"]


def test_the_quick_and_the_careful_parser_agree(service):
    chance = random.Random(1)

    def value(channel):
        return chance.choice([None, channel.low, channel.high, chance.uniform(channel.low, channel.high)])

    readings = [air(minute, **{name: value(CHANNELS[name]) for name in FIELDS["air"]}) for minute in range(200)]
    for part in (readings[:1], readings[1:]):
        service.post(part)
    service.post([reading | {"site": "b", "unknown": 1} for reading in readings])
    assert service.buckets("a") == service.buckets("b")


def test_limits_on_a_body(service):
    for body, status, words in [
        ("{", 400, "not valid JSON"),
        (b"\xff\xfe\xfd", 400, "not valid JSON"),
        ("[" * 100_000, 400, "nested"),
        ('{"site": "a", "pm25": ' + "[" * 20 + "]" * 20 + "}", 400, "nested"),
        ("[]", 422, "empty"),
        (json.dumps([{"site": "a"}] * 10_001), 413, "10,000"),
        (" " * (8 * 2**20 + 1), 413, "body_bytes"),
        ((b" " * 2**20 for _ in range(9)), 413, "body_bytes"),
    ]:
        reply = post_text(service, body)
        assert (reply.status_code, words in reply.json()["detail"]) == (status, True), words
    assert service.http.get("/v1/sites").json()["sites"] == []


def test_limit_on_sites(make_service):
    service = make_service(limits={"sites": 2})
    receipt = service.post([air(site="junk", pm25=-999), *(air(site=site, pm25=1) for site in "abca")]).json()
    assert (receipt["accepted"], receipt["rejected"][1]["index"]) == (3, 3)


def test_limit_on_a_sites_readings(make_service):
    service = make_service(limits={"site_readings_per_minute": 3})
    assert service.post([air(minute) for minute in range(3)]).is_success
    refused = service.post(air())
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "30")
    assert service.post(air(site="b")).is_success
    service.clock.now += 30
    assert service.post(air()).is_success


def test_a_full_backlog_refuses_until_it_is_archived(make_service):
    service = make_service(limits={"backlog_bytes": 16_000})
    assert service.post([air(minute, pm25=1) for minute in range(50)]).is_success
    refused = service.post(air(pm25=2))
    assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
    service.cycle()
    assert service.post(air(pm25=2)).is_success


def test_a_request_cancelled_during_its_write_harms_no_other(make_runtime):
    runtime = make_runtime(clock=FakeClock())

    async def cancel_many():
        intake = runtime.new_intake()
        for turn in range(20):
            doomed = asyncio.create_task(intake.submit("air", [air(site="doomed")]))
            for _ in range(turn):
                await asyncio.sleep(0)
            doomed.cancel()
            assert await intake.submit("air", [air(turn), air(turn + 100)]) == {"accepted": 2, "rejected": []}
        await intake.close()

    asyncio.run(cancel_many())
    assert len(runtime.history.readings("air", ["a"])) == 40


def test_sites_are_paged(service):
    service.post([air(site=f"站 {number}") for number in range(5)])
    seen, cursor = [], ""
    while cursor is not None:
        page = service.http.get("/v1/sites", params={"limit": 2, "next": cursor}).json()
        seen, cursor = seen + [site["id"] for site in page["sites"]], page["next"]
    assert seen == [f"站 {number}" for number in range(5)]


def test_the_documented_examples_are_accepted(service):
    paths = httpx.get(f"{service.url}/openapi.json").json()["paths"]
    for kind in FIELDS:
        content = paths[f"/v1/readings/{kind}"]["post"]["requestBody"]["content"]["application/json"]
        assert content["schema"]["oneOf"][0]["properties"].keys() >= set(FIELDS[kind])
        for example in content["examples"].values():
            assert service.post(example["value"], kind).json()["rejected"] == []


def test_a_sites_latest_time_is_kept_to_the_microsecond_whatever_else_shares_its_write(service):
    readings = [{"site": f"s{number}", "time": (NOON - number) * 10**6 - 1} for number in range(40_000)]
    sites = [each for each in readings if shard_of(each["site"]) == 0]
    assert service.post([*sites, air(site=sites[0]["site"], minutes_ago=9999)]).json()["accepted"] > 2000
    assert service.runtime.roster.all() == {each["site"]: {"air": each["time"] / 1e6} for each in sites}
