import json
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from dustcast.analysis.effect import describe_effect, stored_panels
from dustcast.cli import build_app
from dustcast.core.clock import utc
from dustcast.core.words import speaking
from dustcast.operations.runtime import Runtime
from dustcast.planning.passes import Pass
from dustcast.store.db import shard_of
from dustcast_models.data.readings import conform
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.effect import Effect, Interval
from dustcast_models.evaluation.effect.result import Verdict
from tests.support.watering import network, reacting, watered
from tests.support.words import english_in


def effect(*arguments):
    return CliRunner().invoke(build_app(), ["effect", *arguments])


@pytest.fixture
def city(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = reacting(panel := network(sites=4), (0, 1))
    air = pd.DataFrame(
        {
            "site": np.repeat(panel.sites, panel.length),
            "time": pd.to_datetime(np.tile(panel.ends - 3600, 4), unit="s", utc=True),
            "pm10": watered(panel, log).channel("pm10").ravel(),
        }
    )
    return air, [(site, utc(time)) for site, times in log.items() for time in times]


def test_on_files(city, tmp_path):
    air, passes = city
    air.to_csv("air.csv", index=False)
    local = [(site, (time + pd.Timedelta(hours=8)).replace(tzinfo=None)) for site, time in passes]
    pd.DataFrame([*local, ("typo", local[0][1])], columns=["站点", "洒水时间"]).to_csv("log.csv", index=False)
    result = effect("air.csv", "--passes", "log.csv", "--timezone", "Asia/Shanghai", "--out", "effect.json")
    found = json.loads((tmp_path / "effect.json").read_text())["pm10"]
    assert found["low"] < -20 < found["high"] < 0 and found["passes"] == pytest.approx(len(passes), abs=4)
    assert f"PM10 was {-found['change_percent']:.1f}% lower" in found["message"]
    assert found["message"] in result.stdout and "such as 'typo'" in result.stderr

    (tmp_path / "one.csv").write_text(f"site,time\ns0,{passes[5][1]}\n")
    assert "1 confirmed pass has" in effect("air.csv", "--passes", "one.csv", "--out", "effect.json").stdout
    refused = json.loads((tmp_path / "effect.json").read_text())["pm10"]
    assert [refused[key] for key in ("change_percent", "low", "high", "passes")] == [None, None, None, 1]

    (tmp_path / "other.csv").write_text(f"site,time\nelsewhere,{passes[5][1]}\n")
    for mistake, cause in (
        ([], "needs --passes"),
        (["--passes", "one.csv", "--out", "one.csv"], "would overwrite"),
        (["--passes", "one.csv", "--out", "no/such.json"], "a folder that exists"),
        (["--passes", "one.csv", "--pollutant", "dust"], "is not one of"),
        (["--passes", "one.csv", "--pollutant", "no2"], "no readings of no2"),
        (["--passes", "other.csv"], "have no readings"),
    ):
        assert cause in str(effect("air.csv", *mistake).exception)


def test_on_stored_history_only_confirmed_passes_count(city, make_runtime, monkeypatch, tmp_path):
    (air, passes), runtime = city, make_runtime(defaults={"step_minutes": 60})
    runtime.import_readings([("air", conform(pa.Table.from_pandas(air), "air"))])
    stored = [(site, at, "done" if number % 5 else "unconfirmed") for number, (site, at) in enumerate(passes)]
    stored += [("s3", at, "missed") for _, at in passes]
    for site in ("s0", "s1", "s3"):
        own = [
            Pass(id=f"p{number}", site=site, state=state, litres=1, purpose="round", work_minutes=5, **times)
            for number, (where, at, state) in enumerate(stored)
            if where == site and (times := dict.fromkeys(("planned_at", "due_at", "earliest", "latest"), at))
        ]
        runtime.passes.past.append(shard_of(site), own)
    monkeypatch.setattr(Runtime, "for_command", lambda *_: runtime)
    assert not effect("--out", "effect.json").exception
    found = json.loads((tmp_path / "effect.json").read_text())["pm10"]
    assert found["low"] < -20 < found["high"] < 0 and found["passes"] == pytest.approx(0.8 * len(passes), abs=4)


def test_only_the_months_and_the_sample_that_are_studied_are_read(make_runtime, monkeypatch):
    runtime, sites = make_runtime(defaults={"step_minutes": 60}), [f"s{number}" for number in range(40)]
    times = pd.to_datetime(runtime.clock() - 86_400 * np.array([1, 2, 300]), unit="s", utc=True)
    air = pd.MultiIndex.from_product([sites, times], names=["site", "time"]).to_frame(index=False).assign(pm10=50.0)
    runtime.import_readings([("air", conform(pa.Table.from_pandas(air), "air"))])
    log = conform(pa.table({"site": ["s7", "s39"], "time": times[:2]}), "air")
    monkeypatch.setattr("dustcast_models.evaluation.effect.trial._MOST_BUCKETS", 1)
    [panel], left_out = stored_panels(runtime, log, 0)
    assert (len(panel.sites), len(left_out), panel.length) == (24, 16, 25) and {"s7", "s39"} <= set(panel.sites)


def test_only_sites_that_measure_what_is_studied_take_part(make_runtime):
    runtime = make_runtime()
    times = pd.to_datetime([runtime.clock() - 86_400] * 2, unit="s", utc=True)
    air = pa.table({"site": ["road", "mast"], "time": times, "pm10": [50, None], "temperature": [20, 20]})
    runtime.import_readings([("air", conform(air, "air"))])
    [panel], _ = stored_panels(runtime, None, 0, ["pm10", "pm10"])
    assert (panel.sites, list(panel.values)) == (("road",), ["pm10"])
    with pytest.raises(DustcastError, match="no readings of no2"):
        stored_panels(runtime, None, 0, ["no2"])


def test_every_verdict_has_its_own_words_in_both_languages():
    effects = [
        Effect(verdict, 40, *((-1, -9, 8) if number < 4 else ()), more_passes=100)
        if verdict != "placebo_failed"
        else Effect(verdict, 40, placebo=Interval(-9, -12, -6))
        for number, verdict in enumerate(get_args(Verdict))
    ]
    assert len({describe_effect("pm10", own) for own in effects}) == len(effects)
    with speaking("zh"):
        assert english_in(" ".join(describe_effect("pm10", own) for own in effects)) == []
