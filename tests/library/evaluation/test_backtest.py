import json
import runpy

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from dustcast.cli.backtest import app
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation import backtest
from dustcast_models.modelling.forecaster import FORECAST_FIELDS
from tests.library.streets import at, issue, street

TEST_FROM = "2023-11-25T00:00:00Z"


@pytest.fixture
def readings():
    panel = street(12, sites=2)
    times = pd.to_datetime(panel.ends - 600, unit="s", utc=True)
    sites = [pd.DataFrame({name: panel.values[name][row] for name in ("pm25", "pm10", "wind_speed")}) for row in (0, 1)]
    return pd.concat([sites[0].assign(site="月亮湾", time=times), sites[1].assign(site="b/2", time=times, pm10=np.nan)])


@pytest.fixture
def run(tmp_path):
    def run(readings, *options):
        readings.to_parquet(tmp_path / "air.parquet", index=False)
        (tmp_path / "quick.toml").write_text("[model]\noptions = { max_steps = 5, members = 1 }")
        given = [tmp_path / "air.parquet", "--test-from", TEST_FROM, "--out", tmp_path / "out.parquet", *options]
        result = CliRunner().invoke(
            app, [*map(str, given), "--config", str(tmp_path / "quick.toml")], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return pd.read_parquet(tmp_path / "out.parquet")

    return run


def test_every_measured_origin_is_forecast_flagged_or_not(run, readings):
    readings = readings.drop(index=range(1000, 1010))
    readings.loc[readings.index.isin(range(1050, 1060)), "pm25"] = 999.9
    found = run(readings)
    assert list(found) == ["site", "origin", "target", "lead_minutes", *FORECAST_FIELDS, "model"]
    ends = readings.time.dt.ceil("15min")
    assert set(found.origin) == set(ends[ends >= TEST_FROM])
    series = found.groupby(["site", "target", "lead_minutes"]).size()
    assert set(series.index) == {
        (*pair, lead) for pair in (("月亮湾", "pm25"), ("月亮湾", "pm10"), ("b/2", "pm25")) for lead in (360, 600)
    }
    assert set(series) == {found.origin.nunique()}
    assert set(found.model) == {"e-tsmixer"} and found.notna().all(axis=None)


def test_changing_later_readings_changes_no_earlier_forecast(run, readings):
    moment, before = "2023-11-26T00:00:00Z", run(readings)
    readings.loc[readings.time >= moment, ["pm25", "wind_speed"]] *= 3
    after = run(readings)
    pd.testing.assert_frame_equal(before[before.origin <= moment], after[after.origin <= moment])
    assert (after[after.origin > moment].q50 != before[before.origin > moment].q50).all()


def test_persistence_on_local_hours_at_any_lead(run, readings):
    found = run(readings, "--model", "persistence", "--step", "60", "--leads", "60,1500", "--timezone", "Asia/Kolkata")
    assert set(found.lead_minutes) == {60, 1500} and set(found.origin.dt.minute) == {30}
    row = found[found.site == "b/2"].iloc[0]
    hour = readings[(readings.site == "b/2") & readings.time.between(row.origin - pd.Timedelta("1h"), row.origin)]
    assert row.expected == pytest.approx(hour.pm25.mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--leads", "100"], "multiple of the 15-minute step"),
        (["--leads", "6h"], "separated by commas"),
        (["--leads", "999990"], "from 15 to 4320"),
        (["--test-from", "soon"], "--test-from 'soon'"),
        (["--test-from", "2030-01-01"], "Choose an earlier start"),
        (["--test-from", "2023-11-17"], "too little history"),
        (["--test-from", "2020-01-01"], "no usable pm25"),
        (["--model", "oracle"], "no model named"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(run, readings, tmp_path, options, message):
    with pytest.raises(DustcastError, match=message):
        run(readings, *options)
    assert not list(tmp_path.glob("*out*"))


def test_the_readings_are_never_overwritten(run, readings, tmp_path):
    with pytest.raises(DustcastError, match="would overwrite"):
        run(readings, "--out", tmp_path / "air.parquet")


def test_blocks_give_what_one_call_on_the_whole_history_does(model, panel, monkeypatch):
    monkeypatch.setattr(backtest, "_VALUES_PER_BLOCK", 70 * 40)
    blocks = list(backtest.forecast_from(model, model.spec, [panel], panel.ends[-100], lambda *_: 40))
    whole = issue(model, panel, at(panel, range(panel.length - 100, panel.length))).forecast.stacked()
    assert len(blocks) == 5
    found = np.concatenate([block.issued.forecast.stacked() for block in blocks], axis=1)
    np.testing.assert_allclose(found, whole, rtol=1e-4, atol=1e-5)


def test_it_beats_persistence_on_real_data(shared, tmp_path):
    folder, out = shared / "data" / "chorlton", tmp_path / "out.parquet"
    meta = json.loads((folder / "meta.json").read_text())
    options = [
        "--test-from",
        meta["test_from"],
        "--timezone",
        meta["timezone"],
        "--traffic",
        folder / "traffic.parquet",
    ]
    CliRunner().invoke(app, map(str, [folder / "air.parquet", "--out", out, *options]), catch_exceptions=False)
    scores = runpy.run_path(str(shared / "bench" / "score.py"))["score"](folder, pd.read_parquet(out))
    assert (scores.loc["dustcast", ["mae", "rmse"]] < 0.9 * scores.loc["persistence", ["mae", "rmse"]]).all()
