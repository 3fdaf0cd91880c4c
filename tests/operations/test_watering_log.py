"""A watering log goes into the record once, and the record comes out as a table."""

import csv
import io

import pytest

from dustcast.analysis.replay.log import stored_log
from dustcast.core.clock import iso, utc
from dustcast.operations.watering_log import import_log
from dustcast.planning.passes import Pass
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.pass_log import read_pass_log
from dustcast.store.db import shard_of
from dustcast.store.pass_archive import PassFilter
from dustcast_models.data.grid import DAY
from dustcast_models.errors import DustcastError
from tests.support.service import NOON

SETTINGS = {"defaults": {"timezone": "Asia/Shanghai"}, "sites": {"bay": {"name": "月亮湾", "aliases": ["MB"]}}}
OLD = NOON - 10 * DAY


@pytest.fixture
def runtime(make_runtime):
    return make_runtime(**SETTINGS)


def load(runtime, text, encoding="utf-8"):
    path = runtime.settings.data_dir.with_name("log.csv")
    path.write_text(text, encoding=encoding)
    return import_log(runtime, read_pass_log(path, ReadOptions(), runtime.settings), "clerk")


def log_of(*rows):
    return "site,time,truck,litres\n" + "".join(
        f"{site},{iso(at)},{truck},{litres}\n" for site, at, truck, litres in rows
    )


def record(runtime):
    return [(own.site, own.time, own.truck, own.litres, own.state) for own in runtime.passes.page(PassFilter())]


def file_planned(runtime, name, at, state):
    times = dict.fromkeys(("planned_at", "due_at", "earliest", "latest"), utc(at))
    own = Pass(id=name, site="bay", truck="t1", state=state, litres=2000, purpose="episode", work_minutes=15, **times)
    runtime.passes.past.append(shard_of("bay"), [own])


def test_a_chinese_log_is_read_in_local_time_by_site_names_and_in_tonnes(runtime):
    text = "站点,洒水时间,车牌号,用水量(吨)\n月亮湾,2026/2/19 20:00,苏E1,2.5\n"
    text += "MB,2026/2/19 21:00,,\n人民路,2026/2/19 22:00,苏E1,3\n"
    imported = load(runtime, text, "gbk")
    assert (imported.strangers, imported.without_litres) == (["人民路"], 1)
    assert record(runtime) == [
        ("bay", OLD, "苏E1", 2500, "done"),
        ("bay", OLD + 3600, None, runtime.settings.defaults.water_litres, "done"),
        ("人民路", OLD + 7200, "苏E1", 3000, "done"),
    ]
    assert stored_log(runtime, (), None, None)["人民路"] == [(OLD + 7200, 3000)]


@pytest.mark.parametrize("at", [OLD, NOON - 3600])
def test_importing_again_adds_nothing_and_a_changed_row_corrects(runtime, at):
    rows = [("bay", at, "", 900), ("bay", at, "", 900), ("bay", at + 600, "t1", 800), ("bay", at + 600, "t2", 700)]
    assert +load(runtime, log_of(*rows)).outcomes == {"added": 3, "known": 1}
    assert +load(runtime, log_of(*rows)).outcomes == {"known": 4}
    assert +load(runtime, log_of(("bay", at, "t3", 950), ("bay", at + 600, "t2", ""))).outcomes == {
        "corrected": 1,
        "known": 1,
    }
    assert sorted(row[2:4] for row in record(runtime)) == [("t1", 800), ("t2", 700), ("t3", 950)]
    assert len(runtime.states.of("bay").booked()) == (0 if at == OLD else 3)


def test_a_log_confirms_a_planned_pass_instead_of_doubling_it(runtime):
    file_planned(runtime, "silent", OLD, "unconfirmed")
    file_planned(runtime, "off", OLD + DAY, "cancelled")
    rows = [
        ("bay", OLD + 1200, "t1", 1),
        ("bay", OLD + 300, "t1", 2),
        ("bay", OLD, "t2", 3),
        ("bay", OLD + DAY, "t1", 4),
    ]
    assert +load(runtime, log_of(*rows)).outcomes == {"confirmed": 1, "added": 3}
    assert +load(runtime, log_of(*rows)).outcomes == {"known": 4}
    own = runtime.passes.get("silent")
    assert (own.state, own.time, own.litres, own.history[-1].by) == ("done", OLD + 300, 2, "clerk")


@pytest.mark.parametrize(
    ("row", "cause"),
    [(("bay", NOON + DAY, "", 1), "row 3 is in the future"), (("bay", OLD + 9, "", 2e9), "litres in row 3")],
)
def test_one_bad_row_stops_the_whole_log(runtime, row, cause):
    with pytest.raises(DustcastError, match=cause):
        load(runtime, log_of(("bay", OLD, "", 1), row))
    assert record(runtime) == []


def test_passes_are_logged_by_command_and_exported_in_a_form_that_imports(make_service, command, tmp_path):
    service = make_service()
    service.post({"site": "bay", "pm25": 20})
    for _ in range(2):
        assert "1,500 L" in command("passes", "log", "bay", "--at", iso(OLD), "--truck", "=t", "--litres", 1500).stdout
    with pytest.raises(DustcastError, match="litres"):
        command("passes", "log", "bay", "--at", iso(OLD), "--litres", -1)
    with pytest.raises(DustcastError, match="no site"):
        command("passes", "log", "typo", "--at", iso(OLD))
    service.http.post("/v1/sites/bay/passes", json={"at": iso(NOON - 60)}).raise_for_status()
    file_planned(service.runtime, "silent", OLD + DAY, "unconfirmed")

    command("export", "passes", "--out", tmp_path / "passes.csv")
    text = (tmp_path / "passes.csv").read_text()
    assert service.http.get("/v1/export/passes").text == text
    rows = [(row["time"], row["truck"], row["state"]) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [(iso(OLD), "'=t", "done"), (iso(OLD + DAY), "t1", "unconfirmed"), (iso(NOON - 60), "", "done")]
    part = service.http.get("/v1/export/passes", params={"site": "bay", "from": OLD + 1, "to": NOON - 60})
    assert len(part.text.splitlines()) == 2
    assert service.http.get("/v1/export/passes?site=typo").status_code == 404
    assert +load(service.runtime, text).outcomes == {"known": 2}
