"""Each input gives a result or a named error, and the quick ways of parsing agree with the careful one."""

import asyncio
import copy
import json
import math
import random
from contextlib import suppress
from unittest.mock import patch
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from dustcast.core.errors import RequestError
from dustcast.core.identity import BadValue
from dustcast.core.times import parse_bound, reading_time
from dustcast.core.units import units_of
from dustcast.readings.admission import ADMIN, SiteAdmission
from dustcast.readings.batch import Batch
from dustcast.readings.bodies import body_of
from dustcast.readings.devices.submit import submit_payload
from dustcast.readings.dialect import Dialect, dialect_of
from dustcast.settings.devices import DeviceRules
from dustcast.settings.load import Settings
from dustcast.store.log import ROW
from dustcast_models.data.channels import CHANNELS, FIELDS
from tests.support.service import NOON

ODD = [None, True, "", " ", "nan", "1e999", "12", "\ud800", -1, 0, 1013, 1e308, 10**400, float("nan"), [], {}, [[1]]]
ODD += [{"value": 1, "unit": "hPa"}, {"value": [], "unit": 7}, [{"type": "PM2.5", "value": 3}], "2026-03-01T24:00"]
DIALECTS = [
    {},
    {"units": {"pressure": "hPa", "temperature": "F"}, "timezone": "Europe/London"},
    {"fields": {"pm25": "pm10", "time": "ts", "temperature": "env.t"}, "ignore_fields": ("humidity", "gps")},
    {"fields": {"site": "id", "pm25": 'odd"name', "volume": "n"}, "cumulative": ("volume",)},
    {"fields": {"site": "env.id", "time": "env.at.ts", "pm25": "env.pm.value"}, "ignore_fields": ("env.pm.unit", "n")},
]


def mutated(chance, text, pieces):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(pieces) + text[at + chance.randint(0, 3) :]
    return text


def screened(sent, rules, kind="air"):
    """Sites a and 月 have these rules and are known already, as b is with none."""
    defaults = Settings.model_fields["defaults"].default
    named = {name: field for name, field in rules.get("fields", {}).items() if name == "site"}
    sites = {"b": defaults.model_copy(update={"fields": named})}
    settings = Settings.model_construct(defaults=defaults.model_copy(update=rules), sites=sites)
    admission = SiteAdmission(None, lambda: settings)
    account = admission.account(ADMIN)
    for site in "ab月":
        admission.admit(admission.find(site), account)
    batch = Batch(kind, admission, account, NOON)
    batch.add(sent, lambda now, _count: now * 10**6)
    receipt = batch.faults.receipt(len(batch.usable))
    json.dumps(receipt, ensure_ascii=False).encode()
    rows = [(ids, time, ROW[kind].unpack(row)[1:]) for _, _, ids, time, row in batch.usable]
    return [(ids, time, np.nan_to_num(values, nan=-99).tolist()) for ids, time, values in rows], receipt


def both_ways(body, rules, kind="air", media_type="application/json"):
    """What comes of a body, which must not depend on whether it is gone through value by value."""

    def outcome(careful):
        try:
            sent = body_of(body, {"content-type": media_type}, 10**6)
            return screened(sent.values() if careful else sent, rules, kind)
        except RequestError as error:
            return str(error)

    quick = outcome(careful=False)
    with patch.object(Dialect, "read", lambda *_: None):
        assert quick == outcome(careful=True), body
    return quick


def test_times():
    chance, zone = random.Random(1), ZoneInfo("Europe/London")
    pieces = [*"0249-+:.TZE ", "", "24", "9999", "0001", "٣", "²", "\0", "\ud800", "W01"]
    for _ in range(10_000):
        sound = chance.choice(
            ["2026-03-01T08:00:00+08:00", "2026030108", "1772323200.5", "0001-01-01", "9999-12-31T24"]
        )
        text = mutated(chance, sound, pieces)
        with suppress(BadValue):
            assert 9.4e14 < reading_time(text, zone, NOON) <= (NOON + 600) * 1e6
        with suppress(BadValue):
            assert -1e5 < parse_bound(text, zone) < 7.3e9


@pytest.mark.parametrize("rules", DIALECTS)
def test_the_quick_reading_of_a_dialect_agrees_with_the_careful_one(rules):
    chance, names = random.Random(2), ["pm25", "pm10", "pressure", "temperature", "humidity", "gps", "n", "id", "lane"]

    def some(members):
        return {name: value for name, value in members.items() if chance.random() < 0.7}

    def reading():
        site, time = chance.choice("aaaab"), NOON - chance.randrange(999)
        stated = some({"value": 0.05, "unit": "mg/m3"})
        env = chance.choice([{"t": chance.choice([5, 500])}, some({"id": site, "at": {"ts": time}, "pm": stated})])
        others = {name: chance.choice([50, 50, "7.5", chance.choice(ODD)]) for name in chance.sample(names, 1)}
        return {"site": site} | some({chance.choice(["time", "ts"]): time, "env": env} | others)

    for kind in ("air", "traffic") * 300:
        both_ways(json.dumps([reading() for _ in range(chance.randint(1, 2))]).encode(), rules, kind)


@pytest.mark.parametrize(
    ("body", "media_type"),
    [
        ('{"id": "a", "env": {"at": {"ts": 1772366000}, "t": 50}, "pm25": null, "gps": [1, 2]}', "application/json"),
        ('[{"site": "\\u6708", "temperature": "50"}, {"site": 7}]', "application/json"),
        ('{"id": "a", "env.t": 50}\n{"id": "b"}', "application/x-ndjson"),
        ("gps;env.at.ts;id;env.t;pm25\r\nx;1772366000;a;50;\r\n", "text/csv"),
    ],
)
def test_a_sound_body_takes_the_quick_way(body, media_type):
    fields = {"site": "id", "time": "env.at.ts", "temperature": "env.t"}
    rules = {"fields": fields, "units": {"temperature": "F"}, "ignore_fields": ("gps",)}
    sent = body_of(body.encode(), {"content-type": media_type}, 10**6)
    assert sent.first_site("id") in ("a", "月")
    assert sent.checked("air", dialect_of(DeviceRules(**rules)))
    [(_, _, values), *_], receipt = both_ways(body.encode(), rules, media_type=media_type)
    assert (max(values), receipt["rejected"]) == (10, [])


def test_the_ends_of_each_range_are_the_same_both_ways_in_every_unit():
    for name, channel in CHANNELS.items():
        for unit, (scale, offset) in units_of(name).items():
            ends = [(end - offset) / scale for end in (channel.low, channel.high)]
            near = [math.nextafter(end, towards) for end in ends for towards in (-math.inf, end, math.inf)]
            body = json.dumps([{"site": "a", name: value} for value in near]).encode()
            assert both_ways(body, {"units": {name: unit}}, "air" if name in FIELDS["air"] else "traffic")[0]


def test_an_ignored_field_cannot_hide_deep_nesting():
    body = b'{"site": "a", "gps": %b%b}' % (b"[" * 20, b"]" * 20)
    assert "nested" in both_ways(body, {"ignore_fields": ("gps",)})


def test_delimited_bodies():
    chance, sound = random.Random(3), f"site,time,pm25,x\n月,{NOON},5,\nb,{NOON - 1},,\nc,{NOON - 2},7.5,\n".encode()
    pieces = [*(bytes([byte]) for byte in b',;\t"\\%\r\n \0\xff:{}[]1e-'), b"", b'""', b"null", b"%b"]
    for rules in [{"ignore_fields": ("x",)}, {"fields": {"lane": "x", "volume": "pm25"}}] * 600:
        both_ways(mutated(chance, sound, pieces), rules, "traffic" if "fields" in rules else "air", "text/csv")
    for _ in range(500):
        lines = mutated(chance, b'{"site":"a","pm25":1}\n{"site":7}', pieces)
        assert both_ways(lines, {}, media_type="application/x-ndjson")


def test_device_payloads(make_runtime):
    decoded = {"pressure": 1013, "o3": {"value": 0.04, "unit": "ppm"}, "messages": [[{"type": "PM10", "value": 5}]]}
    values = [{"value_type": name, "value": "5"} for name in ("SDS_P1", "P2", "durP2", "BME280_pressure")]
    payloads = {
        "sensor-community": {"esp8266id": "7", "sensordatavalues": values},
        "purpleair": {"SensorId": "a", "DateTime": "2026/03/01T11:58:00z", "pm2_5_atm": 4, "pm2_5_atm_b": 5},
        "airgradient": {"serialno": "a", "model": "O-1", "atmp": 3, "rhum": 50, "channels": {"2": {"pm02": 9}}},
        "the-things-stack": {"end_device_ids": {"device_id": "a"}, "uplink_message": {"decoded_payload": decoded}},
        "chirpstack": {"deviceInfo": {"devEui": "a"}, "time": None, "fPort": 1, "object": decoded | {"lane": 1}},
    }
    chance, runtime = random.Random(4), make_runtime()

    def damaged(value):
        if not (isinstance(value, dict | list) and value) or chance.random() < 0.15:
            return chance.choice(ODD)
        value = copy.copy(value)
        place = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[place] = damaged(value[place])
        return value

    async def submit_all():
        intake = runtime.new_intake()
        sent = [submit_payload(intake, form, damaged(each), ADMIN) for form, each in [*payloads.items()] * 300]
        outcomes = await asyncio.gather(*sent, return_exceptions=True)
        await intake.close()
        return outcomes

    outcomes = asyncio.run(submit_all())
    assert [each for each in outcomes if not isinstance(each, dict | RequestError)] == []
    assert sum(each["accepted"] for each in outcomes if isinstance(each, dict)) > 500
