import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from dustcast.operations.runtime import Runtime
from dustcast_models.errors import DustcastError
from dustcast_models.simulation import District
from tests.support.browser import chromium, watched_page
from tests.support.words import english_in

START, DAY = 1_767_225_600, 86_400  # 1 January 2026
TEST_FROM = "2026-01-21T00:00:00Z"
HOSTILE = '</script><img src=x onerror=alert(1)><a href="x">'


@pytest.fixture(scope="module")
def readings():
    tables = District(1, lanes=1).readings(START, START + 30 * DAY, every=900)
    return {kind: table.set_column(0, "site", pa.repeat(HOSTILE, len(table))) for kind, table in tables.items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, readings):
    folder = tmp_path_factory.mktemp("compare")
    for kind, table in readings.items():
        pq.write_table(table, folder / f"{kind}.parquet")
    return folder


def compare(folder, *arguments, out="out.html"):
    given = ["compare", *map(str, arguments), "--out", str(folder / out), "--data-dir", str(folder / "data")]
    result = CliRunner().invoke(build_app(), given, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout, pd.read_csv((folder / out).with_suffix(".csv"), dtype={"lead_minutes": str})


@pytest.fixture(scope="module")
def compared(folder):
    files = folder / "air.parquet", "--traffic", folder / "traffic.parquet"
    return compare(folder, *files, "--models", "recent-pattern", "--test-from", TEST_FROM, out="first.html")


def test_persistence_is_always_there_and_equals_an_independent_computation(compared, readings):
    level = readings["air"].to_pandas().set_index("time").pm25.astype(float)
    level.index += pd.Timedelta("15min")
    errors = (level - level.shift(-24))[TEST_FROM:].dropna()
    row = compared[1].set_index(["target", "lead_minutes", "model"]).loc["pm25", "360", "persistence"]
    assert row.cases == len(errors)
    expected = [(errors**2).mean() ** 0.5, errors.abs().mean(), errors.mean()]
    assert [row.rmse, row.mae, row.mbe] == pytest.approx(expected, abs=1e-4)


def test_models_are_ranked_on_the_same_cases_with_intervals(compared):
    printed, rows = compared
    assert set(rows.lead_minutes) == {"all", "360", "600"}
    for _, group in rows.groupby(["target", "lead_minutes"]):
        assert group.cases.nunique() == 1 and group.rmse.is_monotonic_increasing and list(group["rank"]) == [1, 2]
    assert ((rows.rmse_low < rows.rmse) & (rows.rmse < rows.rmse_high)).all()
    assert "recent-pattern has the lowest RMSE" in printed and "Training s" in printed


def test_the_report_draws_every_chart_offline_and_a_site_id_stays_text(compared, folder):
    with chromium() as browser, watched_page(browser) as page:
        page.goto((folder / "first.html").as_uri())
        titles = page.locator("figure:has(.main-svg) h3").all_inner_texts()
        assert page.locator("img, a[href=x]").count() == 0
    assert len(titles) == 12 and titles[0] == f"{HOSTILE}, forecast 6 h ahead"
    assert {"Error by lead", "Error by hour of day", "Error by season"} < set(titles)
    assert "How PM10 follows traffic and weather" in titles


def test_stored_history_gives_the_same_scores_as_its_file_and_a_report_can_be_chinese(compared, folder, readings):
    Runtime.for_command(None, folder / "data").import_readings(readings.items())
    printed, rows = compare(folder, "--models", "recent-pattern", "--test-from", TEST_FROM, "--language", "zh")
    assert list(rows.rmse) == list(compared[1].rmse)
    names = ["recent-pattern", "persistence", HOSTILE]
    assert english_in((folder / "out.html").read_text(encoding="utf-8"), names) == [] and "模型对比" in printed


def test_each_site_has_its_own_rows(compared, folder, readings):
    air = readings["air"].to_pandas()
    pd.concat([air, air.assign(site="twice", pm25=2 * air.pm25)]).to_parquet(folder / "two.parquet")
    printed, pooled = compare(folder, folder / "two.parquet", "--models", "persistence", "--test-from", TEST_FROM)
    rows = pd.read_csv(folder / "out.sites.csv").query("target == 'pm25'").set_index("site")
    alone = compared[1].set_index(["target", "lead_minutes", "model"]).loc["pm25", "all", "persistence"]
    assert list(rows.rmse[[HOSTILE, "twice"]]) == pytest.approx([alone.rmse, 2 * alone.rmse], rel=1e-4)
    assert rows.cases.sum() == pooled.cases[0] and "RMSE of PM2.5 at each site" in printed


def test_a_short_test_period_gives_no_interval_and_says_so(folder):
    options = "--models", "recent-pattern", "--targets", "pm10", "--test-from", "2026-01-29", "--max-origins", 50
    printed, rows = compare(folder, folder / "air.parquet", *options)
    assert set(rows.target) == {"pm10"} and rows.rmse_low.isna().all() and 20 < rows.cases.min() <= 50
    assert "too short for an interval" in printed


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--models", "nonsense"], "no model named"),
        (["--targets", "dust"], "--targets takes"),
        (["--leads", "7"], "multiple of the 15-minute step"),
        (["--test-from", "2026-06-01"], "no pm25 or pm10 value in the test period"),
        (["--test-from", "2026-01-30T23:00Z"], "that far after any origin"),
    ],
)
def test_mistakes_name_their_cause(folder, options, cause):
    with pytest.raises(DustcastError, match=cause):
        compare(folder, folder / "air.parquet", "--models", "persistence", *options)


def test_the_csv_cannot_overwrite_the_readings(folder):
    with pytest.raises(DustcastError, match="would overwrite"):
        compare(folder, folder / "air.csv", out="air.html")
