"""The options that choose what an offline command works on."""

import pandas as pd
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.configure import configure
from dustcast_models.data.grid import DAY
from dustcast_models.errors import DustcastError
from dustcast_models.simulation import District
from tests.support.service import NOON

DISTRICT = District(size=3, lanes=0)
A, B, _ = DISTRICT.sites


@pytest.fixture
def backtest(make_runtime, monkeypatch, tmp_path):
    runtime = make_runtime(device="cpu")
    pq.write_table(air := DISTRICT.readings(NOON - 6 * DAY, NOON, every=900)["air"], tmp_path / "air.parquet")
    runtime.import_readings([("air", air)])
    configure(runtime, {A: {"fixed_threshold": {"pm25": 1, "pm10": 1}}}, "a test")
    monkeypatch.setattr(Runtime, "for_command", lambda *_: runtime)
    monkeypatch.chdir(tmp_path)

    def run(*options):
        command = ["backtest", "--model", "persistence", "--test-from", "2026-02-20", "--out", "out.parquet"]
        CliRunner().invoke(build_app(), [*command, *options], catch_exceptions=False)
        return pd.read_parquet("out.parquet")

    return run


def test_only_the_chosen_sites_and_days_of_stored_history_are_read(backtest):
    found = backtest("--site", A, "--site", B, "--from", "2026-02-25", "--to", "2026-02-27")
    assert set(found.site) == {A, B}
    assert [f"{time:%d %H:%M}" for time in found.origin.agg(["min", "max"])] == ["25 00:15", "27 00:00"]


def test_a_file_is_judged_with_what_was_stored_for_its_sites(backtest):
    chances = backtest("air.parquet").groupby("site").p_exceed.mean()
    assert chances[A] > 0.9 > chances[B]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--site", A, "--site", "typo"], "'typo' is retired, or has no stored air readings"),
        (["air.parquet", "--site", A, "--site", B], "its one site"),
        (["air.parquet", "--to", "2026-02-27"], "go with stored history"),
        (["--traffic", "air.parquet"], "goes with a FILE"),
        (["--from", "soon"], "--from 'soon'"),
        (["--out", "no/such.csv"], "a folder that exists"),
    ],
)
def test_a_mistake_is_named(backtest, options, cause):
    with pytest.raises(DustcastError, match=cause):
        backtest(*options)
