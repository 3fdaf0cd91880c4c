"""--weather-forecasts and --sites."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from dustcast.store.blobs import Blobs
from dustcast.store.weather import WeatherArchive
from dustcast_models.simulation import District
from tests.forecasting.world import run
from tests.support.service import NOON

HOUR, DAY = 3600, 86_400


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(folder):
    return WeatherArchive(Blobs(folder / "dustcast-data")).read(["a"], 0, 2 * NOON).to_pylist()


def test_import_takes_forecasts_alone_in_local_time_and_other_units(tmp_path):
    lines = ["site,issued_at,time,period_minutes,temperature,rainfall (mm)"]
    lines += ["a,2026-03-01 08:00,2026-03-01 20:00,180,-300,9", ",2026-03-01 08:00,2026-03-01 20:00,,4,"]
    (tmp_path / "w.csv").write_text("\n".join(lines))
    result = run("import", "--weather-forecasts", "w.csv", "--timezone", "Asia/Shanghai")
    assert "2 rows of weather forecasts" in result.stdout and "1 temperature values outside" in result.output
    rows = {row["site"]: row for row in stored(tmp_path)}
    assert (rows["a"]["time"].timestamp(), rows["a"]["issued_at"].timestamp()) == (NOON, NOON - 12 * HOUR)
    assert (rows["a"]["rainfall"], rows["a"]["temperature"], rows[None]["temperature"]) == (
        pytest.approx(0.05),
        None,
        4,
    )


@pytest.mark.parametrize(
    ("weather", "air", "cause"),
    [
        ("issued_at,time,wind_speed\n2026-03-01T00:00Z,2026-03-01T06:00Z,3", "nothing", "air.csv"),
        ("time,wind_speed\n2026-03-01T06:00Z,3", None, "no column is issued_at"),
        ("issued_at,time,pm25\n2026-03-01T00:00Z,2026-03-01T06:00Z,3", None, "none of the columns"),
        ("issued_at,time,wind_speed\n2025-03-01T00:00Z,2026-03-01T06:00Z,3", None, "within 46 days"),
    ],
)
def test_an_import_with_a_fault_adds_nothing(tmp_path, weather, air, cause):
    (tmp_path / "w.csv").write_text(weather)
    (tmp_path / "air.csv").write_text(air or "site,time,pm25\na,2026-03-01T00:00Z,9")
    assert cause in str(run("import", "air.csv", "--weather-forecasts", "w.csv").exception)
    assert not list(tmp_path.glob("dustcast-data/**/*.parquet"))


def test_a_backtest_uses_forecasts_and_positions_and_no_row_that_was_issued_later(tmp_path):
    district, late = District(3, lanes=0), NOON - DAY + 1
    pq.write_table(district.readings(NOON - 24 * DAY, NOON, HOUR)["air"], "air.parquet")
    places = [f"{site},{north},{east}" for site, (north, east) in district.positions.items()]
    (tmp_path / "sites.csv").write_text("\n".join(["site,latitude,longitude", *places]))
    (tmp_path / "quick.toml").write_text("model.options = { max_steps = 5, members = 1 }")
    known, later = district.weather_forecasts(NOON - 24 * DAY, late), District(seed=1).weather_forecasts(late, NOON)

    def backtest(*tables):
        pq.write_table(pa.concat_tables(tables), "w.parquet")
        options = "--sites sites.csv --weather-forecasts w.parquet --step 60 --config quick.toml --out f.parquet"
        result = run("backtest", "air.parquet", "--test-from", NOON - 2 * DAY, *options.split())
        assert "3 of 3 sites have a position" in result.output and "Weather forecasts cover" in result.output
        table = pq.read_table("f.parquet")
        earlier = pc.less(table["origin"].cast(pa.timestamp("s", "UTC")).cast(pa.int64()), late + 3 * HOUR - 1)
        return table.filter(earlier), table.filter(pc.invert(earlier))

    (before, after), (same, changed) = backtest(known), backtest(known, later)
    assert len(before) and before.equals(same) and not after.equals(changed)
