import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from dustcast_models.evaluation.trial import folds
from tests.support.browser import chromium, watched_page
from tests.support.planted import planted_panel


@pytest.fixture
def daily(tmp_path):
    """PM2.5 that is noise from day to day, but half of that day's PM10. Ozone is unrelated."""
    random = np.random.default_rng(0)
    pm10 = random.uniform(30, 150, 200)
    times = pd.date_range("2024-01-01", periods=200, tz="UTC")
    values = {"pm25": pm10 / 2 + random.normal(0, 1, 200), "pm10": pm10, "o3": random.uniform(20, 90, 200)}
    pd.DataFrame({"site": "a", "time": times, **values}).to_csv(tmp_path / "air.csv", index=False)
    return [str(tmp_path / "air.csv"), "--step", "1440"]


def run(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)))


def first_figure(label, result):
    assert result.exit_code == 0, result.exception
    return float(re.search(rf"{label}\s+(-?\d+\.\d+)", result.stdout)[1])


def test_screen_ranks_channels_and_draws_the_heat_map(daily, tmp_path):
    result = run("screen", *daily, "--out", tmp_path / "map.html")
    assert first_figure("PM10", result) > 0.99
    assert re.search(r"PM10 .* yes\s+O3 .* no", result.stdout)
    with chromium() as browser, watched_page(browser) as page:
        page.goto((tmp_path / "map.html").as_uri())
        page.wait_for_selector(".heatmap-label")
        assert page.locator(".heatmap-label").count() == 9


def test_an_estimate_succeeds_where_no_forecast_can(daily):
    result = run("estimate", *daily, "--model", "lstm")
    assert first_figure("at that time +lstm", result) > 0.8
    assert first_figure("ahead +lstm", result) < 0.1
    assert first_figure("persistence", result) < 0


def test_validate_shows_each_fold_beside_persistence(daily):
    result = run("validate", *daily, "--model", "moving-average", "--folds", 2)
    assert first_figure("Mean +moving-average", result) > first_figure("Mean +persistence", result)
    assert result.stdout.count("persistence") == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["validate", "--model", "moving-average"], "Fold 1 of 5: Cannot train: too little history"),
        (["validate", "--lead", 100], "multiple of the step"),
        (["estimate", "--model", "arima"], "cannot estimate from other channels"),
        (["screen", "--target", "so2"], "no so2 value"),
    ],
)
def test_mistakes_are_explained(daily, arguments, message):
    assert message in str(run(*arguments, *daily).exception)


def test_folds_follow_one_another_and_grow():
    panel = planted_panel(60, 600)
    parts = [(part.length, start) for [part], start in folds([panel], ["pm25"])]
    assert parts == [(100 * (number + 2), panel.ends[100 * (number + 1)]) for number in range(5)]


@pytest.mark.parametrize("method", ["pso", "qpso"])
def test_train_searches_the_default_model(daily, tmp_path, method):
    (tmp_path / "dustcast.toml").write_text("[model]\noptions = { max_steps = 3, members = 1 }\n")
    places = ["--config", tmp_path / "dustcast.toml", "--data-dir", tmp_path / "data"]
    result = run("train", *daily, *places, "--search", method, "--particles", 2, "--rounds", 1)
    assert first_figure("ran 2 trials. Its best error is", result) <= first_figure("against", result)
    assert len(list((tmp_path / "data").rglob("e-tsmixer-*.json"))) == 1


def test_screen_does_not_write_its_page_over_the_readings(daily):
    assert "must name an .html file" in str(run("screen", *daily, "--out", daily[0]).exception)
    assert len(pd.read_csv(daily[0])) == 200
