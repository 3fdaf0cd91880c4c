import io
import re
from dataclasses import asdict
from datetime import date, datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from dustcast.analysis.monthly import skill
from dustcast.analysis.monthly.air import air_of
from dustcast.analysis.monthly.month import Month
from dustcast.analysis.monthly.report import MonthRequest, as_report, as_workbook, find
from dustcast.analysis.monthly.standards import in_force
from dustcast.buckets.history_panels import narrow_panel, panels_from_history
from dustcast.core.clock import utc
from dustcast.core.render.tables import Table
from dustcast.core.words import speaking
from dustcast.forecasting.skill import skill_rows
from dustcast.planning.alert import Alert, Trip
from dustcast.planning.passes import Pass
from dustcast.settings.report import ReportSettings
from dustcast.store.db import shard_of
from dustcast.store.model_records import Extent
from dustcast.store.pass_archive import PassFilter
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.errors import DustcastError
from dustcast_models.serving.issuing import issue_forecasts
from tests.forecasting.world import air, run
from tests.support.browser import chromium, watched_page
from tests.support.service import NOON
from tests.support.stored import archived, chunk
from tests.support.words import english_in

HOSTILE = "<script>alert(1)</script>"
MARCH = NOON - DAY // 2
# The ends of buckets.
ORIGINS = MARCH + 900 * np.arange(-8, 96)
NAME = "=1+1 月亮湾"


@pytest.fixture
def runtime(make_runtime):
    return make_runtime(sites={"a": {"name": NAME}})


def tables_of(findings):
    """By title, then by the first cell of each row, then by column."""
    tables = (block for part in as_report(findings).parts for block in part.blocks if isinstance(block, Table))
    return {each.title: {row[0]: dict(zip(each.columns, row, strict=True)) for row in each.rows} for each in tables}


def file_pass(runtime, name, at, state="done", **fields):
    times = dict.fromkeys(("planned_at", "due_at", "earliest", "latest"), utc(at))
    usual = {"site": "a", "truck": "t1", "litres": 3000, "purpose": "episode", "work_minutes": 15, "tentative": False}
    own = Pass(id=name, state=state, **times, **usual | fields)
    runtime.passes.page(PassFilter(), 1)  # release 0.1's trips become passes at first use
    runtime.passes.past.append(shard_of(own.site), [own])


def retire(runtime, number, opened, waited=None, trips=(), **fields):
    alert = Alert(
        id=f"alert{number}",
        site="a",
        kind="exceedance",
        state="resolved",
        reason="cleared",
        starts_at=utc(opened),
        opened_at=utc(opened),
        updated_at=utc(opened + DAY),
        resolved_at=utc(opened + DAY),
        acknowledged_at=waited and utc(opened + 60 * waited),
        trips=[Trip(at=utc(at), water_litres=2000, confirmed=confirmed) for at, confirmed in trips],
        **fields,
    )
    runtime.db.client.xadd(runtime.alerts.past.key(shard_of("a")), {"alert": alert.model_dump_json()})


@pytest.fixture
def march(runtime):
    """Site a reports throughout, and is over 40 for 7 hours a day. The other reports hourly, for 10 days."""
    runtime.clock.now = NOON + 40 * DAY
    readings = [air(-3, 33, level=30, swing=16.5), air(-0.5, 9.5, HOSTILE, 30, 16.5, every=3600), air(-9, -8, "gone")]
    runtime.import_readings([("air", pa.concat_tables([*readings, air(35, 36, "later")]))])
    retire(runtime, 1, MARCH - 6 * 3600, 99, [(MARCH - 5 * 3600, True), (MARCH + 10 * 3600, True)])
    retire(runtime, 2, MARCH + 5 * DAY, 10, [(MARCH + 5 * DAY, False)])
    retire(runtime, 3, MARCH + 7 * DAY, 20, held=("frost", "road_wet", "rain"))
    retire(runtime, 4, MARCH + 9 * DAY, held=("frost",))
    [panel] = panels_from_history(runtime.history, runtime.clock(), ["a"])
    origins = Origins(np.zeros(len(ORIGINS), int), np.searchsorted(panel.ends, ORIGINS))
    issued = issue_forecasts(None, runtime.settings.model.spec(15), panel, origins, np.full((len(ORIGINS), 2), 40.0))
    for _ in range(2):
        runtime.forecasts.record(shard_of("a"), panel, issued, runtime.clock())
    return MonthRequest("2026-03"), panel, issued


def test_the_months_figures(runtime, march, monkeypatch):
    request, panel, issued = march
    monkeypatch.setattr(skill, "_ORIGINS_AT_ONCE", 1000)
    findings = find(runtime, request)
    tables = tables_of(findings)
    sites = tables["Data and work by site"]
    assert [sites[name]["Complete, %"] for name in (NAME, HOSTILE, "gone")] == [100, round(100 * 10 / 31, 2), 0]
    assert len(sites) == 3
    over = {name: row["Hours over the site's threshold"] for name, row in tables["PM2.5 by site"].items()}
    assert over == {NAME: 7 * 31, HOSTILE: 7 * 10, "gone": None}
    assert list(sites[NAME].values())[4:10] == [3, 15, 1, 2, 1, 2]
    held = {reason: row["Dust alerts held"] for reason, row in tables["Passes held or not made"].items()}
    assert held == {"The road could freeze": 2, "Rain has wetted the road or is forecast": 1}

    valid = ORIGINS + 3600
    errors = np.abs(issued.forecast.expected[:, 0, 3] - panel.channel("pm25")[0, issued.origins.columns + 4])
    wet = (valid > MARCH + 10 * 3600) & (valid <= MARCH + 13 * 3600)
    for sums, chosen in zip(findings.skill.pooled["pm25", 15], ((valid > MARCH) & ~wet, wet), strict=True):
        row = skill_rows("pm25", 15, sums)[0]
        assert (row.cases, row.mae) == pytest.approx((chosen.sum(), errors[chosen].mean()), abs=1e-3)

    assert find(runtime, MonthRequest("2026-03", [HOSTILE])).sites == [HOSTILE]
    with pytest.raises(DustcastError, match="no air-quality site"):
        find(runtime, MonthRequest("2026-03", ["nowhere"]))
    with pytest.raises(DustcastError, match="no air-quality readings"):
        find(runtime, MonthRequest("2025-01"))


@pytest.mark.parametrize(("step", "hours"), [(15, [43 + 1, 24]), (60, [43 + 1, 24]), (1440, [None, None])])
def test_days_and_hours_over_the_standard_are_local_and_beside_the_month_before(make_runtime, step, hours):
    runtime = make_runtime(defaults={"timezone": "Asia/Shanghai", "step_minutes": step})
    runtime.clock.now, midnight = NOON + 40 * DAY, MARCH - 8 * 3600
    # From 28 February: over; over; 60 when rounded; over for its 19 hours; clean but for one hour.
    hourly = np.repeat([70, 70, 60.3, 70, 30], 24).astype(float)
    hourly[72:77], hourly[100] = np.nan, 90
    each = 60 // step or 1
    levels = np.repeat(hourly, each) + np.resize([-0.1, 0.1], 120 * each)
    times = midnight - DAY + 3600 // each * np.arange(120 * each)
    runtime.import_readings([chunk(times[~np.isnan(levels)], levels[~np.isnan(levels)])])

    row = tables_of(find(runtime, MonthRequest("2026-03")))["PM2.5 by site"]["a"]
    assert [row["Hours over"], row["Hours over, month before"]] == hours
    days = [row["Valid days"], row["Days over"], row["Days over, month before"]]
    assert days == ([4, 2, 1] if step == 1440 else [3, 1, 1])
    stricter = tables_of(find(runtime, MonthRequest("2026-03", standard="us")))["PM2.5 by site"]["a"]
    assert stricter["Days over"] == 3


def test_chinas_limits_are_those_in_force():
    days = date(2026, 2, 1), date(2026, 3, 1), date(2031, 1, 1)
    assert [in_force("cn", day).limits["pm25"] for day in days] == [75, 60, 50]


def test_each_trucks_work_keeps_the_unconfirmed_apart(runtime, march):
    at = MARCH + 20 * DAY
    file_pass(runtime, "p1", at, done_at=utc(at + 600), evidence="position", drive_km=4, onward_km=1.5)
    file_pass(runtime, "p2", at, "unconfirmed", drive_km=7, litres=500)
    file_pass(runtime, "p3", at, "missed", reason="blocked", drive_km=9)
    file_pass(runtime, "corrected", at, done_at=utc(at + 2700), evidence="person", drive_km=1, litres=1000, version=2)
    file_pass(runtime, "corrected", at, "unconfirmed", version=1)
    file_pass(runtime, "april", MARCH + 31 * DAY - 60, done_at=utc(MARCH + 31 * DAY + 60), evidence="person")
    tables = tables_of(find(runtime, march[0]))
    assert {name: list(row.values())[1:] for name, row in tables["Passes by truck"].items()} == {
        "t1": [2, 1, 6.5, 4, 1, 7, 0.5, 1],
        "No truck named": [1, 0, None, 2, 1, None, 2, 0],
        "All trucks": [3, 1, 6.5, 6, 2, 7, 2.5, 1],
    }
    assert tables["Passes held or not made"]["The road is blocked"]["Passes missed"] == 1
    waits = tables["Response times"]
    assert list(waits["From the promised time until the pass began"].values())[1:] == [3, 10, 26, 30]
    assert list(waits["From a dust alert until someone took it up"].values())[1:] == [2, 15, 19, 20]
    assert tables_of(find(runtime, MonthRequest("2026-04")))["Passes by truck"]["t1"]["Confirmed passes"] == 1


def test_a_large_networks_skill_is_that_of_a_sample_and_says_so(runtime, march):
    runtime.settings = runtime.settings.model_copy(update={"report": ReportSettings(skill_sites=1)})
    findings = find(runtime, march[0])
    assert (len(findings.skill.dry), findings.sampled) == (1, True)
    alone = find(runtime, MonthRequest("2026-03", ["a"]))
    assert not alone.sampled and alone.skill.percent("a") is not None


def test_a_narrow_panel_has_the_same_values_as_the_history(make_runtime):
    runtime = make_runtime(sites={"a": {"calibration": [{"channel": "pm25", "scale": 2}]}})
    random, grid = np.random.default_rng(0), Grid()
    for _ in range(4):
        archived(runtime, NOON - 60 * random.choice(600, 50, replace=False) - 1, random.uniform(5, 50, 50))
    runtime.import_readings([chunk([NOON - 100], 99)])
    span = range(int(grid.index(NOON)) - 30, int(grid.index(NOON)))
    whole = Panel.from_buckets(runtime.history.buckets(["a"]), grid, ["a"], span)
    narrow = narrow_panel(runtime.history, ["a"], grid, NOON - 30 * 900, NOON, ["pm25", "pm10"])
    assert list(narrow.values) == ["pm25"]
    np.testing.assert_array_equal(narrow.channel("pm25"), whole.channel("pm25"))


def test_months_follow_the_zone_and_stop_at_the_present():
    month = Month.named("2026-03", "Europe/Berlin", NOON + 90 * DAY)
    assert (month.start, month.end - month.start, len(month.days)) == (MARCH - 3600, 31 * DAY - 3600, 31)
    assert Month.named("2026-03", "UTC", NOON).end == NOON

    def default(earliest, latest):
        return Month.latest(
            Extent(earliest=NOON + earliest * DAY, latest=NOON + latest * DAY, rows=1), "UTC", NOON
        ).name

    assert [default(-50, 0), default(-0.4, 0), default(-90, -70)] == ["February 2026", "March 2026", "December 2025"]


def test_the_page_draws_offline_keeps_names_as_text_and_has_a_summary_of_one_a4_page(runtime, march, tmp_path):
    findings = find(runtime, march[0])
    with chromium() as browser, watched_page(browser, viewport={"width": 688, "height": 900}) as page:
        for language in ("en", "zh"):
            with speaking(language):
                (path := tmp_path / f"{language}.html").write_text(as_report(findings).html(), encoding="utf-8")
            page.goto(path.as_uri())
            assert page.locator(".plot .barlayer .trace").count() == 2
            assert page.get_by_role("cell", name=HOSTILE).count() == 4
            # The viewport is as wide as A4 between its margins, and 1,016 pixels are as high.
            page.emulate_media(media="print")
            page.evaluate("dispatchEvent(new Event('beforeprint'))")
            assert page.evaluate("document.querySelector('.alone').getBoundingClientRect().bottom") < 1016
            assert page.evaluate("document.documentElement.scrollWidth") <= 688
        assert re.search(rb"/MediaBox \[0 0 59[45]\S* 84[12]", page.pdf(prefer_css_page_size=True))
    assert english_in(path.read_text(encoding="utf-8"), [HOSTILE, "gone", *findings.skill.models]) == []


def test_the_workbook_has_real_numbers_and_dates_and_no_formula(runtime, march):
    trucks = ["=HYPERLINK(1)", "0012", "<r>&</r>", "http://example.com"]
    for number, truck in enumerate(trucks):
        file_pass(runtime, f"p{number}", MARCH + 20 * DAY + number, "unconfirmed", truck=truck)
    findings = find(runtime, MonthRequest("2026-03", timezone="Asia/Tokyo"))
    book = openpyxl.load_workbook(io.BytesIO(as_workbook(findings)))
    assert all(cell.data_type != "f" and not cell.hyperlink for sheet in book for row in sheet.rows for cell in row)
    sheets = {sheet["A1"].value: list(sheet.values)[3:] for sheet in book}
    assert ("Unconfirmed passes", 5) in [row[:2] for row in sheets["Summary"]]
    assert sheets["Day by day"][20][0].date() == date(2026, 3, 21)
    listed = sheets["Every pass"][-4:]
    assert [row[3] for row in listed] == trucks
    assert (*listed[0][:2], listed[0][7]) == (datetime.fromisoformat("2026-03-21T09:00"), NAME, 3000)


def test_a_month_before_the_service_has_no_record_until_a_log_is_imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "air.csv").write_text("site,time,pm25\na,2021-03-02T10:00:00Z,55\na,2021-03-02T11:00:00Z,20\n")
    (tmp_path / "log.csv").write_text("site,time,litres\na,2021-03-09T10:00:00Z,1500\nb,2021-03-09T11:00:00Z,900\n")
    run("import", "air.csv")
    told = run("report", "--out", "out/march.html", "--out", "out/march.xlsx").stdout
    assert "no record of watering in March 2021" in told and "No forecast" in told
    assert "Confirmed" not in told and "Dust alerts" not in told
    assert "Dust report: March 2021" in (tmp_path / "out/march.html").read_text(encoding="utf-8")
    summary = openpyxl.load_workbook(tmp_path / "out/march.xlsx").worksheets[0]
    assert ("Passes", "No record") in [row[:2] for row in summary.values]

    run("passes", "import", "log.csv")
    told = run("report").stdout
    assert "2 passes are confirmed, with 2.4 m³" in told and "The record begins on 9 Mar 2021" in told
    assert "Dust alerts" not in told and re.search(r"\nb +– +– +1 +0.9", told)
    assert "2021年3月" in run("report", "--language", "zh").stdout
    assert ".html or .xlsx" in str(run("report", "--out", "air.csv").exception)


@pytest.mark.parametrize("step", [15, 60, 1440])
def test_a_panel_that_covers_only_the_readings_gives_the_figures_of_one_that_covers_the_month(step):
    month, grid = Month.named("2026-03", "Asia/Kolkata", NOON + 90 * DAY), Grid(step, "Asia/Shanghai")
    random, first, length = np.random.default_rng(0), int(grid.index(month.start - 9 * DAY)), 50 * grid.steps_per_day
    for start, stop in np.sort(random.choice(length, (20, 2), replace=False)):
        values = np.full((2, length), np.nan, np.float32)
        values[:, start:stop] = random.uniform(20, 100, (2, stop - start))
        whole = Panel(("a", "b"), grid, first, length, {"pm25": values})
        found = [
            asdict(air_of(panel, panel, month, ["pm25"], in_force("cn", month.first_day), np.full((2, 1), 50.0)))
            for panel in (whole, whole.between(start, stop))
        ]
        for name in found[0]:
            np.testing.assert_allclose(found[0][name], found[1][name], rtol=1e-5)
