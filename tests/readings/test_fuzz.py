"""Each input gives a result or a named error, and the quick ways of parsing agree with the careful one."""

import asyncio
import copy
import json
import random
from contextlib import suppress
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from dustcast.core.errors import RequestError
from dustcast.core.identity import BadValue
from dustcast.core.times import parse_bound, reading_time
from dustcast.readings.admission import ADMIN, SiteAdmission
from dustcast.readings.batch import Batch
from dustcast.readings.bodies import parse_readings
from dustcast.readings.devices.submit import submit_payload
from dustcast.readings.dialect import Dialect
from dustcast.settings.load import Settings
from dustcast.store.log import ROW
from tests.support.service import NOON

ODD = [None, True, "", " ", "nan", "1e999", "12", "\ud800", -1, 0, 1013, 1e308, 10**400, float("nan"), [], {}, [[1]]]
ODD += [{"value": 1, "unit": "hPa"}, {"value": [], "unit": 7}, [{"type": "PM2.5", "value": 3}], "2026-03-01T24:00"]
DIALECTS = [
    {},
    {"units": {"pressure": "hPa", "temperature": "F"}, "timezone": "Europe/London"},
    {"fields": {"pm25": "pm10", "time": "ts", "temperature": "env.t"}, "ignore_fields": ("humidity", "gps")},
    {"fields": {"site": "id", "pm25": 'odd"name', "volume": "n"}, "cumulative": ("volume",)},
]


def mutated(chance, text, pieces):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(pieces) + text[at + chance.randint(0, 3) :]
    return text


def screened(readings, rules, kind="air"):
    settings = Settings.model_construct(defaults=Settings.model_fields["defaults"].default.model_copy(update=rules))
    admission = SiteAdmission(None, lambda: settings)
    batch = Batch(kind, admission, admission.account(ADMIN), NOON)
    batch.add(readings, lambda now, _count: now * 10**6)
    rows = [
        (site, ROW[kind].unpack(row))
        for each in batch.entries.values()
        for site, row in zip(each.ids, each.rows, strict=True)
    ]
    receipt = batch.faults.receipt(len(rows))
    json.dumps(receipt, ensure_ascii=False).encode()
    return [(site, row[0], np.nan_to_num(row[1:], nan=-99).tolist()) for site, row in rows], receipt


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
def test_the_quick_reading_of_a_dialect_agrees_with_the_careful_one(rules, monkeypatch):
    chance, names = random.Random(2), ["pm25", "pm10", "pressure", "temperature", "humidity", "gps", "n", "id", "lane"]
    readings = []
    for number in range(600):
        reading = {"site": "a", chance.choice(["time", "ts"]): NOON - number, "env": {"t": chance.choice([5, 500])}}
        reading |= {name: chance.choice([50, 50, "7.5", chance.choice(ODD)]) for name in chance.sample(names, 2)}
        readings.append({name: value for name, value in reading.items() if chance.random() < 0.8})
    bodies = [json.dumps(readings[at : at + 2]).encode() for at in range(0, len(readings), 2)]
    for kind in ("air", "traffic"):
        quick = [screened(parse_readings(kind, body, {}, 10**6), rules, kind) for body in bodies]
        with monkeypatch.context() as patch:
            patch.setattr(Dialect, "read", lambda *_: None)
            assert quick == [screened(json.loads(body), rules, kind) for body in bodies]


def test_delimited_bodies(monkeypatch):
    chance, sound = random.Random(3), f"site,time,pm25,x\n月,{NOON},5,\nb,{NOON - 1},,\nc,{NOON - 2},7.5,\n".encode()
    pieces = [*(bytes([byte]) for byte in b',;\t"\\%\r\n \0\xff:{}1e-'), b"", b'":""', b"null", b"%b"]
    bodies = [mutated(chance, sound, pieces) for _ in range(1500)]

    def outcome(body, media_type="text/csv"):
        try:
            return screened(parse_readings("air", body, {"content-type": media_type}, 10**6), {})
        except RequestError as error:
            return str(error)

    quick = [outcome(body) for body in bodies]
    monkeypatch.setattr("dustcast.readings.bodies._as_json", lambda *_: None)
    for body, found in zip(bodies, quick, strict=True):
        assert found == outcome(body), body
    for _ in range(500):
        assert outcome(mutated(chance, b'{"site":"a","pm25":[1]}\n{"site":7}', pieces), "application/x-ndjson")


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
