import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dustcast
from dustcast_models.evaluation.backtest import FORECASTS

PAGE = Path(__file__).resolve().parents[2] / "docs/analysts/python.md"
ZONE = "Asia/Shanghai"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """What the manual's example leaves behind."""
    names = {"folder": tmp_path_factory.mktemp("notebook")}
    with chdir(names["folder"]), pytest.MonkeyPatch.context() as patch:
        patch.setenv("DUSTCAST_MODEL__OPTIONS", '{"max_steps": 20, "members": 2}')
        for block in re.findall(r"^```python\n(.*?)^```$", PAGE.read_text(encoding="utf-8"), re.M | re.S):
            exec(block, names)
    return SimpleNamespace(**names)


def test_the_example_forecasts_from_each_sites_latest_bucket(example):
    forecast = example.forecast
    assert list(forecast.columns) == FORECASTS.names and set(forecast["model"]) == {"e-tsmixer"}
    assert set(forecast["origin"]) == {example.end - pd.Timedelta(hours=10)}
    assert len(forecast) == 4 * 2 * 10 and (forecast["q10"] <= forecast["q90"]).all()
    pd.testing.assert_frame_equal(example.model.predict(example.known), forecast)


def test_the_plot_shows_the_forecast_and_what_was_measured(example):
    traces = {trace.name: trace for trace in example.figure.data}
    shown = example.forecast.query("target == 'pm10'")[:10]
    np.testing.assert_allclose(traces["expected"].y, shown["expected"], rtol=1e-3)
    assert traces["expected"].x[-1] == traces["measured"].x[-1] == "2026-03-22T08:00"


def test_the_example_replays_and_says_that_it_cannot_tell_the_effect(example):
    ours = example.replayed.policies.iloc[0]
    assert 0 < ours["cover"] <= 1 and ours["trips"] == len(example.replayed.passes)
    assert "would have covered" in example.replayed.to_html()
    assert np.isnan(example.effects["change_percent"]["pm10"]) and "cannot tell" in example.effects["message"]["pm10"]


def test_frames_and_commands_give_the_same_numbers(example, command, tmp_path):
    air, out = example.folder / "air.csv", tmp_path / "out.parquet"
    command("convert", air, "--out", out)
    pd.testing.assert_frame_equal(example.air, pd.read_parquet(out))
    options = ["--test-from", "2026-03-15", "--model", "recent-pattern", "--timezone", ZONE, "--leads", "60,360"]
    command("backtest", air, "--out", out, *options)
    pd.testing.assert_frame_equal(example.past, pd.read_parquet(out))


def test_a_frame_as_analysts_hold_it_reads_like_a_clean_one(example):
    air = example.known[["site", "time", "pm25"]]
    simple = dustcast.Forecaster("persistence", timezone=ZONE).fit(air)
    local = air.assign(time=air["time"].dt.tz_convert(ZONE).dt.tz_localize(None), site=air["site"].astype("category"))
    for held in (local, local.set_index(["site", "time"]), local.set_index("time").rename_axis(None), air[::-1]):
        pd.testing.assert_frame_equal(simple.predict(held), simple.predict(air))
    with pytest.warns(UserWarning, match="air: left out"):
        assert simple.predict(air.assign(pm25=air["pm25"].mask(air.index == 5, -999)))["expected"].min() > 0


def test_mistakes_are_named(example, tmp_path):
    (tmp_path / "thesis.tex").touch()
    mistakes = {
        "has not been fitted": lambda: dustcast.Forecaster().predict(example.air),
        "no model named": lambda: dustcast.Forecaster("magic"),
        "^air: .*site": lambda: example.model.predict(example.air.drop(columns="site")),
        "one type": lambda: example.model.predict(pd.DataFrame({"site": ["a", 1], "pm25": [1, "x"]})),
        "holds other files": lambda: example.model.save(tmp_path),
        "no saved Forecaster": lambda: dustcast.Forecaster.load(tmp_path),
        "no site nowhere": lambda: dustcast.plot_forecast(example.forecast, site="nowhere"),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(dustcast.DustcastError, match=cause):
            mistake()


def test_importing_dustcast_loads_no_library():
    code = "import sys, dustcast; sys.exit(bool({'numpy', 'pandas', 'pydantic', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
