import numpy as np
import pyarrow as pa
import pytest

from dustcast.analysis.monthly import gather as gathering
from dustcast.analysis.monthly import tables
from dustcast.analysis.monthly.gather import gather
from dustcast.analysis.monthly.month import Month
from dustcast.analysis.monthly.page import month_page
from dustcast.buckets.history_panels import panels_from_history
from dustcast.core.clock import utc
from dustcast.forecasting.skill import skill_rows
from dustcast.planning.alert import Alert, Trip
from dustcast.store.db import shard_of
from dustcast.store.model_records import Extent
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Origins
from dustcast_models.errors import DustcastError
from dustcast_models.serving.issuing import issue_forecasts
from tests.forecasting.world import air, run
from tests.support.browser import chromium, watched_page
from tests.support.service import NOON

HOSTILE = "<script>alert(1)</script>"
MARCH = NOON - DAY // 2
# The ends of buckets.
ORIGINS = MARCH + 900 * np.arange(-8, 96)


@pytest.fixture
def runtime(make_runtime):
    return make_runtime()


def retire(runtime, number, opened, waited=None, trips=()):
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
    retire(runtime, 3, MARCH + 7 * DAY, 20)
    retire(runtime, 4, MARCH + 9 * DAY)
    [panel] = panels_from_history(runtime.history, runtime.clock(), ["a"])
    origins = Origins(np.zeros(len(ORIGINS), int), np.searchsorted(panel.ends, ORIGINS))
    issued = issue_forecasts(None, runtime.settings.model.spec(15), panel, origins, np.full((len(ORIGINS), 2), 40.0))
    for _ in range(2):
        runtime.forecasts.record(shard_of("a"), panel, issued, runtime.clock())
    return Month.named("2026-03", "UTC", runtime.clock()), panel, issued


def test_the_months_figures(runtime, march, monkeypatch):
    month, panel, issued = march
    monkeypatch.setattr(gathering, "_ORIGINS_AT_ONCE", 100)
    findings = gather(runtime, month)
    table = tables.site_table(findings)
    rows = {row[0]: dict(zip(table.columns, row, strict=True)) for row in table.rows}
    assert list(rows) == ["a", HOSTILE, "gone"]
    assert [row["complete %"] for row in rows.values()] == pytest.approx([100, 100 * 10 / 31, 0])
    assert [row["PM2.5 h over"] for row in rows.values()] == [7 * 31, 7 * 10, None]
    assert [rows["a"][name] for name in ("alerts", "response min", "trips", "water m³")] == [3, 15, 2, 4]
    assert [row[1] for row in tables.trip_table(findings).rows] == [1, 1, 2]

    valid = ORIGINS + 3600
    errors = np.abs(issued.forecast.expected[:, 0, 3] - panel.channel("pm25")[0, issued.origins.columns + 4])
    wet = (valid > MARCH + 10 * 3600) & (valid <= MARCH + 13 * 3600)
    for sums, chosen in zip(findings.skill["pm25", 15], ((valid > MARCH) & ~wet, wet), strict=True):
        row = skill_rows("pm25", 15, sums)[0]
        assert (row.cases, row.mae) == pytest.approx((chosen.sum(), errors[chosen].mean()), abs=1e-3)

    assert list(gather(runtime, month, [HOSTILE]).sites) == [HOSTILE]
    with pytest.raises(DustcastError, match="no air-quality site"):
        gather(runtime, month, ["nowhere"])
    with pytest.raises(DustcastError, match="no air-quality readings"):
        gather(runtime, Month.named("2025-01", "UTC", NOON))


def test_months_follow_the_zone_and_stop_at_the_present():
    month = Month.named("2026-03", "Europe/Berlin", NOON + 90 * DAY)
    assert (month.start, month.end - month.start, len(month.days)) == (MARCH - 3600, 31 * DAY - 3600, 31)
    assert Month.named("2026-03", "UTC", NOON).end == NOON

    def default(earliest, latest):
        return Month.latest(
            Extent(earliest=NOON + earliest * DAY, latest=NOON + latest * DAY, rows=1), "UTC", NOON
        ).name

    assert [default(-50, 0), default(-0.4, 0), default(-90, -70)] == ["February 2026", "March 2026", "December 2025"]


def test_the_page_draws_offline_and_keeps_ids_as_text(runtime, march, tmp_path):
    path = tmp_path / "march.html"
    month_page(gather(runtime, march[0])).write(path)
    with chromium() as browser, watched_page(browser) as page:
        page.goto(path.as_uri())
        assert page.locator(".plot .barlayer").count() == 2
        assert page.get_by_role("cell", name=HOSTILE).count() == 1


def test_the_command_works_with_the_service_stopped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "air.csv").write_text("site,time,pm25\na,2021-03-02T10:00:00Z,55\na,2021-03-02T11:00:00Z,20\n")
    run("import", "air.csv")
    result = run("report", "--out", "out/march.html")
    assert "March 2021" in result.stdout and "No forecast" in result.stdout
    assert "Dust report: March 2021" in (tmp_path / "out/march.html").read_text()
