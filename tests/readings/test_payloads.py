import json
import logging

import httpx
import pytest

from tests.support.service import NOON, eventually


def community(**values):
    listed = [{"value_type": name, "value": value} for name, value in values.items()]
    return {"esp8266id": "77", "software_version": "x", "sensordatavalues": listed}


def purple(**fields):
    return {"SensorId": "a:b:c", "DateTime": "2026/03/01T11:58:00z", "rssi": -60} | fields


def stack(decoded, **uplink):
    message = {"f_port": 1, "received_at": "2026-03-01T11:58:00.123456789Z", "decoded_payload": decoded} | uplink
    return {"end_device_ids": {"device_id": "node-1", "dev_eui": "00AA"}, "uplink_message": message}


def chirp(decoded):
    info = {"devEui": "0101", "deviceName": "Kerb"}
    return {"time": "2026-03-01T11:58:00.123456789+00:00", "deviceInfo": info, "fPort": 2, "object": decoded}


def send(service, device, payload, **params):
    return service.http.post(f"/v1/devices/{device}", json=payload, params=params)


def values(service, site):
    [bucket] = service.buckets(site, to=NOON + 600)
    return {name: value for name, value in bucket.items() if isinstance(value, float)}


def gateway_key(service, *sites):
    return service.runtime.keys.create("device", "gateway", frozenset(sites) or None, 0)[0]


def test_real_payloads_give_the_right_readings(service, shared):
    def payload(name):
        return json.loads((shared / "formats" / f"{name}.json").read_text())

    assert send(service, "sensor-community", payload("sensorcommunity_push")).json() == {"accepted": 1, "rejected": []}
    assert values(service, "esp8266-1234567") == {"pm25": 3.53, "pm10": 4.3, "temperature": 20.8, "humidity": 52.3}
    assert send(service, "purpleair", payload("purpleair_local")).json() == {"accepted": 1, "rejected": []}
    [reading] = service.runtime.history.readings("air", ["de:ad:be:ef:12:34"]).to_pylist()
    assert reading["time"].isoformat() == "2023-09-22T16:04:16+00:00"
    expected = {"pm25": 10.525, "pm10": 11.65, "temperature": 15, "humidity": 58, "pressure": 92.679}
    assert {name: reading[name] for name in expected} == pytest.approx(expected)
    assert send(service, "airgradient", payload("airgradient_local")).json() == {"accepted": 1, "rejected": []}
    assert values(service, "aaaaaaaaaa") == {"pm25": 2, "pm10": 2, "temperature": 20.35, "humidity": 32.51}


def test_sensor_community_with_basic_authentication(service):
    payload = community(PMS_P0="1", PMS_P1="30", PMS_P2="12", BME280_temperature="-3.5", BME280_pressure="99800.0")
    url, login = f"{service.url}/v1/devices/sensor-community", ("anyone", gateway_key(service))
    assert httpx.post(url, json=payload, auth=login, headers={"X-Sensor": "esp32-9"}).status_code == 200
    assert values(service, "esp32-9") == {"pm25": 12, "pm10": 30, "temperature": -3.5, "pressure": 99.8}
    for wrong in ({"auth": ("anyone", "wrong")}, {"headers": {"Authorization": "Basic ???"}}):
        assert httpx.post(url, json=payload, **wrong).status_code == 401


def test_a_key_in_the_address_is_limited_to_its_sites_and_never_logged(make_service, caplog):
    service = make_service(sites={"park": {"aliases": ["a:b:c"]}})
    key, url = gateway_key(service, "park"), f"{service.url}/v1/devices/purpleair"
    with caplog.at_level(logging.DEBUG):
        replies = [
            httpx.post(url, json=purple(pm2_5_atm=8), params={"key": key}),
            httpx.post(url, json=purple(pm2_5_atm=8), params={"key": key, "site": "other"}),
            httpx.post(url, content=b"{", params={"key": key}),
            httpx.post(f"{service.url}/{key}/sensors/airgradient:park/measures", json={"atmp": 4}),
        ]
    assert [reply.status_code for reply in replies] == [200, 403, 400, 200]
    ours = [record.getMessage() for record in caplog.records if not record.name.startswith(("httpx", "httpcore"))]
    assert key not in "".join([*ours, *(reply.text for reply in replies), service.http.get("/metrics").text])


@pytest.mark.parametrize(("first", "second", "taken"), [(10, 14, 12), (300, 200, 250), ("nan", 7, 7)])
def test_purpleair_combines_its_two_counters(service, first, second, taken):
    send(service, "purpleair", purple(pm2_5_atm=first, pm2_5_atm_b=second, pm2_5_cf_1=99), site="p")
    assert values(service, "p") == {"pm25": taken}


def test_purpleair_counters_that_disagree_are_refused_until_one_is_chosen(make_service):
    service = make_service(sites={"chosen": {"fields": {"pm25": "pm2_5_atm"}, "ignore_fields": ["humidity"]}})
    payload = purple(pm2_5_atm=9, pm2_5_atm_b=2400, current_humidity=40)
    assert "9 and 2400" in send(service, "purpleair", payload, site="p").json()["rejected"][0]["reason"]
    assert send(service, "purpleair", payload, site="chosen").json()["rejected"] == []
    assert (values(service, "p"), values(service, "chosen")) == ({"humidity": 40}, {"pm25": 9})


def test_a_sites_units_do_not_convert_a_known_device_twice(make_service):
    rules = {"units": {"temperature": "F", "pressure": "hPa"}, "fields": {"pm25": "pm2_5_cf_1"}}
    service = make_service(defaults=rules)
    send(service, "purpleair", purple(pm2_5_atm=5, pm2_5_cf_1=7, current_temp_f=50, pressure=1000))
    send(service, "sensor-community", community(temperature="10", BME280_pressure="100000"))
    assert values(service, "a:b:c") == {"pm25": 7, "temperature": 10, "pressure": 100}
    assert values(service, "esp8266-77") == {"temperature": 10, "pressure": 100}


def test_airgradient_is_let_in_by_serial_only_where_that_is_allowed(make_service):
    service = make_service(sites={"park": {"aliases": ["aabb"], "trust_serial": True}, "ccdd": {}})
    payload = {"wifi": -50, "pm02": -1, "atmp": -1, "rhum": -1, "channels": {"1": {"pm02": 9, "pm10": 11}}}

    def post(serial):
        return httpx.post(f"{service.url}/sensors/airgradient:{serial}/measures", json=payload).status_code

    assert [post("aabb"), post("ccdd"), post("eeff")] == [200, 401, 401]
    assert values(service, "park") == {"pm25": 9, "pm10": 11, "temperature": -1}
    assert httpx.get(f"{service.url}/sensors/airgradient:aabb/one/config").json() == {}


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        ({"atmp": 6.5, "atmpCompensated": 1.9, "rhum": 60, "rhumCompensated": 82.9}, (1.9, 82.9)),
        ({"atmp": 5, "rhum": 60, "model": "O-1PST"}, (-0.103, 82.88)),
        ({"atmp": 20, "rhum": 90, "channels": {"1": {}, "2": {"atmp": 20}}}, (18.507, 100)),
        ({"atmp": 5, "rhum": 60, "model": "I-9PSL"}, (5, 60)),
    ],
)
def test_airgradients_climate_is_corrected_once_and_only_outdoors(service, sent, stored):
    send(service, "airgradient", sent, site="a")
    assert tuple(values(service, "a").values()) == pytest.approx(stored)


def test_a_particle_count_is_not_taken_for_a_mass(service):
    counts = {"durP1": "447611", "ratioP1": "1.49", "P1": "775", "durP2": "89000", "ratioP2": "0.3", "P2": "156"}
    refused = send(service, "sensor-community", community(**counts))
    assert (refused.status_code, "count of particles" in refused.json()["detail"]) == (422, True)
    assert send(service, "sensor-community", community(**counts, SDS_P1="9", SDS_P2="4")).json()["rejected"] == []
    assert values(service, "esp8266-77") == {"pm25": 4, "pm10": 9}


def test_an_uplinks_stated_units_are_converted_and_assumed_ones_shown(service):
    stated = {"temperature": {"value": 50, "unit": "°F"}, "no2": {"value": 0.02, "unit": "mg/m3"}}
    decoded = stated | {"pressure": 1013, "o3": 0.04, "windSpeed": 3, "pm10": {"value": 1, "unit": "pcs"}}
    receipt = send(service, "the-things-stack", stack(decoded)).json()
    assert values(service, "node-1") == {"no2": 20, "temperature": 10, "pressure": 101.3, "wind_speed": 3}
    assert [(each["field"], "unit" in each["reason"]) for each in receipt["rejected"]] == [("o3", True), ("pm10", True)]
    assert receipt["assumed_units"] == {"pressure": "hPa", "wind_speed": "m/s"}
    shown = eventually(lambda: service.site("node-1", "diagnostics").json()["assumed_units"])
    assert shown == receipt["assumed_units"]


def test_the_items_of_a_list_go_by_their_names_or_places(make_service):
    fields = {"pm10": "messages.Dust", "pm25": "raw.1", "humidity": "probes.0.rh.value"}
    service = make_service(defaults={"fields": fields, "ignore_fields": ["raw"]})
    named = {"Air Temperature": 1.8, "Dust": 60, "Barometric Pressure": 99_800}
    messages = [[{"measurementId": "1", "type": name, "measurementValue": value}] for name, value in named.items()]
    decoded = {"messages": messages, "raw": [0, 22], "probes": [{"rh": {"value": 0.5, "unit": "fraction"}}]}
    assert send(service, "chirpstack", chirp(decoded)).json()["rejected"] == []
    assert values(service, "0101") == {"pm25": 22, "pm10": 60, "temperature": 1.8, "humidity": 50, "pressure": 99.8}


def test_airgradient_never_gets_429(make_service):
    service = make_service(limits={"site_readings_per_minute": 1})
    replies = [service.http.post("/sensors/airgradient:aabb/measures", json={"pm02": 3}) for _ in range(2)]
    assert [reply.status_code for reply in replies] == [200, 503]


@pytest.mark.parametrize(
    ("device", "wrap", "site"), [("the-things-stack", stack, "node-1"), ("chirpstack", chirp, "0101")]
)
def test_uplinks_are_mapped_and_a_resent_one_counts_once(make_service, device, wrap, site):
    fields = {"pm10": "dust.coarse", "volume": "count"}
    service = make_service(defaults={"fields": fields, "units": {"pressure": "hPa"}, "ignore_fields": ["gps"]})
    decoded = {"PM2_5": 0, "dust": {"coarse": 21}, "pressure": 1000, "count": 4, "battery": 3.3, "gps": {"lat": 1}}
    for _ in range(2):
        receipt = send(service, device, wrap(decoded | {"time": 17, "site": "elsewhere"})).json()
        assert (receipt["accepted"], [each["field"] for each in receipt["rejected"]]) == (2, ["battery"])
    assert values(service, site) == {"pm25": 0, "pm10": 21, "pressure": 100, "volume": 4}
    assert service.buckets(site)[0]["air_count"] == 1


def test_other_lorawan_events_get_200_and_create_nothing(service):
    join = {"end_device_ids": {"device_id": "node-1"}, "join_accept": {}}
    replies = [
        send(service, "the-things-stack", join),
        send(service, "the-things-stack", stack({"battery": 3})),
        send(service, "chirpstack", chirp({"pm25": 1}), event="status"),
        send(service, "the-things-stack", stack(None, frm_payload="AQI=")),
    ]
    assert [(reply.status_code, reply.json()["accepted"]) for reply in replies] == [(200, 0)] * 4
    assert "formatter" in replies[-1].json()["rejected"][0]["reason"]
    assert service.http.get("/v1/sites").json()["sites"] == []


@pytest.mark.parametrize("device", ["sensor-community", "purpleair", "airgradient", "the-things-stack", "chirpstack"])
def test_a_payload_of_another_shape_is_refused_with_its_cause(service, device):
    for payload in ([], 7, {}, {"sensordatavalues": [1], "SensorId": [], "serialno": {}, "deviceInfo": 1}):
        reply = send(service, device, payload)
        assert (reply.status_code, bool(reply.json()["detail"])) == (422, True)
