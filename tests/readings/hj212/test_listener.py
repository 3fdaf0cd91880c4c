import select
from contextlib import ExitStack

import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from dustcast.readings.hj212 import meters
from tests.support.monitors import MN, Link, frame, record, stamp
from tests.support.servers import free_port, is_listening
from tests.support.service import NOON, eventually

HOUR_AGO = NOON - 3600


@pytest.fixture
def start(make_service):
    """The service has `link()`, which connects a monitor."""
    with ExitStack() as stack:

        def started(listener=None, **site):
            port, own = free_port(), {"hj212": {"mn": MN, "password": "secret"}} | site
            service = make_service(hj212={"port": port} | (listener or {}), sites={"gate": own})
            eventually(lambda: is_listening(port))
            service.link = lambda: stack.enter_context(Link(port))
            return service

        yield started


def column(service, name, site="gate"):
    return [bucket[name] for bucket in service.buckets(site)]


def reasons(service):
    return eventually(lambda: service.site("gate", "diagnostics").json().get("rejections"))


def test_a_record_is_stored_in_dustcasts_units_and_then_acknowledged(start):
    service = start()
    sent = record(NOON - 60, a34004=35000, a34002=80000, a34001=178000, a21004=0.04, a21005=0.8, a01006=101.3)
    assert len(service.link().exchange(sent, sent)) == 2
    expected = {"pm25": 35, "pm10": 80, "tsp": 178, "no2": 40, "co": 0.8, "pressure": 101.3, "air_count": 1}
    assert service.buckets("gate")[0].items() >= (expected | {"end": "2026-03-01T12:00:00Z"}).items()


def test_nothing_is_acknowledged_or_lost_while_redis_refuses_writes(start, caplog):
    service = start()
    link, redis = service.link(), service.runtime.db.primaries()
    link.exchange()
    try:
        [server.config_set("maxmemory", 1) for server in redis]
        link.send(record(NOON - 120, a34004=10_000, flag=4), record(NOON - 60, a34004=30_000))
        eventually(lambda: "will be tried again" in caplog.text)
        assert not select.select([link.socket], [], [], 0)[0]
    finally:
        [server.config_set("maxmemory", 0) for server in redis]
    assert b"CN=9014" in link.answer()
    assert column(service, "pm25") == [20]


def test_damaged_packets_and_wrong_passwords_store_nothing(start):
    service = start()
    sound = record(NOON - 60, a34004=35000)
    wrong = [sound.replace(b"35000", b"95000"), record(NOON - 60, a34004=1, password="guess"), b"\x16\x03\x01"]
    assert service.link().exchange(*wrong, record(NOON + 8 * 3600, a34004=35000)) == []
    assert service.http.get("/v1/sites").json()["sites"] == []
    [listed] = service.http.get("/v1/hj212/unknown").json()["devices"]
    assert (listed["cause"], listed["site"], "guess" in str(listed)) == ("wrong_password", "gate", False)


def test_flags_are_honoured(start):
    service = start()
    flags = {"a34004": "C", "a34001": "T", "a01001": "T"}
    partly = record(NOON - 60, flags=flags, a34004=9e5, a34002=70_000, a34001=2e6, a01001=80)
    assert len(service.link().exchange(partly, record(NOON - 30, flags={"a34004": "M"}, a34004=9e5))) == 2
    expected = {"pm25": None, "pm10": 70, "tsp": 2000, "temperature": None, "air_count": 1}
    assert service.buckets("gate")[0].items() >= expected.items()
    assert {each["cause"] for each in reasons(service)} == {"flagged"}


def test_split_packets_make_one_reading(start):
    service, link = (started := start()), started.link()
    parts = [
        f"DataTime={stamp(NOON - 600)};a34004-Avg=30000,a34004-Flag=N;a34001-Avg=900000",
        "a34001-Flag=D;a34002-Avg=60000,a34002-Flag=N",
        f"DataTime={stamp(NOON - 600)};a01001-Avg=12.5,a01001-Flag=N",
    ]
    for number, part in enumerate(parts, 1):
        assert len(link.exchange(frame(part, 2051, flag=7, more=f"PNUM=3;PNO={number};"))) == 1
    expected = {"pm25": 30, "pm10": 60, "tsp": None, "temperature": 12.5, "air_count": 1}
    assert service.buckets("gate")[0].items() >= expected.items()


@pytest.mark.parametrize(("flag", "tsp"), [("N", 900), ("D", None)])
def test_an_acknowledged_value_that_awaits_its_flag_outlasts_its_connection(start, flag, tsp):
    service, first = start(), f"DataTime={stamp(NOON - 600)};a34004-Avg=30000,a34004-Flag=N;a34001-Avg=900000"
    for number, part in enumerate([first, f"a34001-Flag={flag}"], 1):
        assert len(service.link().exchange(frame(part, 2051, flag=7, more=f"PNUM=2;PNO={number};"))) == 1
    assert service.buckets("gate")[0].items() >= {"pm25": 30, "tsp": tsp, "air_count": 1}.items()


@pytest.mark.parametrize(("command", "offset"), [(2011, 7), (2011, 0), (2051, 0)])
def test_an_hourly_record_that_comes_first_gives_way_to_finer_ones_in_any_order(start, command, offset):
    service = start()
    service.link().exchange(record(HOUR_AGO, 2061, a34004=99_000, a21026=0.01))
    finer = [record(HOUR_AGO + 300 * n + offset, command, a34004=10_000 * (n + 1)) for n in (3, 2, 1, 0)]
    for _ in range(2):
        assert len(service.link().exchange(*finer)) == 4
        assert [column(service, name) for name in ("pm25", "air_count", "so2")] == [[20, 40], [3, 1], [10, None]]


def test_the_same_air_counts_once_and_an_outage_is_filled_from_coarser_records(start):
    service = start()
    live = [record(HOUR_AGO + 60 * minute + 7, a34004=20_000) for minute in range(30)]
    minutes = [record(HOUR_AGO + 600 * tenth, 2051, a34004=50_000) for tenth in range(6)]
    hours = [record(HOUR_AGO, 2061, a34004=99_000, a21026=0.01), record(HOUR_AGO - 3600, 2061, a34004=70_000)]
    assert len(service.link().exchange(*live)) == 30
    # On a new connection, as after a restart, and with the coarsest first.
    assert len(service.link().exchange(*hours, *minutes, record(NOON - 86_400, 2031, a34004=1))) == 9
    assert column(service, "pm25") == [70, None, None, None, 20, 20, 50, 50]
    assert column(service, "so2")[4] == 10
    assert service.link().exchange(record(NOON - 300, a34004=1000))
    assert column(service, "air_count")[4:] == [16, 15, 2, 1]


def test_records_stamped_with_their_periods_end_neither_count_again_nor_shut_out_later_ones(start):
    service = start()
    before = [record(NOON - 20, a34004=20_000), *(record(NOON, command, a34004=50_000) for command in (2051, 2061))]
    service.link().exchange(*before)
    service.link().exchange(record(NOON + 40, a34004=30_000))
    assert [bucket["pm25"] for bucket in service.buckets("gate", to=NOON + 900)] == [20, 30]


def test_a_backlog_sent_at_once_and_hung_up_on_is_all_stored(start):
    service = start()
    link = service.link().send(*(record(NOON - 60 * n, 2051, a34004=30_000, flag=4) for n in range(1, 1441)))
    link.__exit__()
    eventually(lambda: len(service.runtime.history.readings("air", ["gate"])) == 1440)


def test_a_unit_mistake_is_named_and_not_stored(start):
    service = start(units={"pm10": "ug/m3"})
    assert service.link().exchange(record(NOON - 60, a34002=80_000)) == []
    assert 'units = { pm10 = "ng/m³" }' in reasons(service)[0]["reason"]
    assert service.http.get("/v1/sites").json()["sites"] == []


def test_a_site_with_a_key_takes_only_what_it_opens(start):
    key = b"0123456789abcdef"
    service = start(hj212={"mn": MN, "password": "secret", "key": key.hex()})
    sent = [record(NOON - 60 * n, a34004=n * 10_000, flag=9, key=each) for n, each in enumerate((None, key, b"x" * 16))]
    assert len(service.link().exchange(*sent)) == 1
    assert column(service, "pm25") == [10]


def test_an_unknown_monitor_is_listed_adopted_renamed_and_released(start, redis_url):
    service = start()
    link, http, sent = service.link(), service.http, record(NOON - 60, a34002=78.4, mn="new-1", password="own")
    assert link.exchange(sent) == []
    [listed] = http.get("/v1/hj212/unknown").json()["devices"]
    assert (listed["mn"], listed["values"], listed["likely_units"]) == ("new-1", {"pm10": 78.4}, {"pm10": "µg/m³"})
    assert http.put("/v1/hj212/devices/new-1", json={"site": "gate"}).status_code == 409
    assert http.put(f"/v1/hj212/devices/{MN}", json={"site": "other", "password": "x"}).status_code == 409
    adoption = {"site": "月亮湾", "units": listed["likely_units"]}
    assert http.put("/v1/hj212/devices/new-1", json=adoption).status_code == 204
    assert len(link.exchange(sent)) == 1
    assert http.get("/v1/hj212/unknown").json()["devices"] == []

    http.post("/v1/sites/月亮湾/rename", json={"to": "bay"}).raise_for_status()
    assert len(link.exchange(record(NOON - 30, a34002=21.6, mn="new-1", password="own"))) == 1
    assert column(service, "pm10", "bay") == [50]

    where, variables = ["--data-dir", str(service.runtime.settings.data_dir)], {"DUSTCAST_REDIS_URL": redis_url}
    for words in (["release", "new-1"], ["adopt", "new-2", "--site", "b", "--password", "p", "--unit", "tsp=mg/m3"]):
        assert CliRunner().invoke(build_app(), ["hj212", *words, *where], env=variables).exit_code == 0
    service.runtime.current.reload()
    assert len(link.exchange(sent, record(NOON - 60, a34001=0.346, mn="new-2", password="p"))) == 1
    assert column(service, "tsp", "b") == [346]


def test_idle_and_babbling_connections_are_closed(start):
    service = start({"idle_minutes": 0.005})
    assert service.link().send(b"##0100QN=").answer() == b""
    before, link = meters.CLOSED["garbage"]._value.get(), start().link()
    link.send(b"x" * (2**18 + 1))
    assert (link.answer(), meters.CLOSED["garbage"]._value.get()) == (b"", before + 1)


def test_neither_strangers_nor_one_monitor_can_take_every_connection(start):
    service = start({"connections": 6})
    own = [service.link() for _ in range(5)]
    for link in own:
        link.exchange()
    assert own[0].answer() == b""
    strangers = [service.link() for _ in range(5)]
    assert [link.answer() for link in strangers[:3]] == [b""] * 3
    assert own[1].exchange() == service.link().exchange() == []
