import copy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from dustcast_models.data.panel import LOOKBACK
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.modelling.readiness import readiness
from dustcast_models.serving import issuing
from dustcast_models.serving.explaining import explain
from tests.library.streets import assert_sound, at, changed, issue, street, trained, without


def with_predict(model, predict):
    broken = copy.copy(model)
    broken.predict = predict
    return broken


@pytest.mark.parametrize("learnt", [True, False])
def test_later_data_cannot_change_a_forecast(model, panel, learnt):
    model, origins = model if learnt else None, at(panel, [3000, 3500])
    gappy = changed(panel, np.s_[:, 3490:3499])
    before = issue(model, gappy, origins).forecast.stacked()
    for value in (np.nan, 500):
        after = issue(model, changed(gappy, np.s_[:, 3501:], value), origins).forecast.stacked()
        np.testing.assert_array_equal(after, before)


def test_the_live_windows_give_the_forecast_that_all_history_does(model, panel):
    kept = {name: LOOKBACK[15].targets + 96 if name in model.spec.targets else 96 for name in panel.values}
    live = panel.between(panel.length - kept["pm25"], panel.length).take([2])
    live = replace(live, values={name: held[:, -kept[name] :] for name, held in live.values.items()})
    whole = issue(model, panel).forecast.stacked()[:, 2:]
    np.testing.assert_allclose(issue(model, live).forecast.stacked(), whole, rtol=1e-4, atol=1e-5)


def test_a_panel_that_is_taken_in_parts_gets_the_same_forecasts_and_names(model, panel, monkeypatch):
    young = changed(panel, np.s_[1, :-40])
    origins = at(young, [3000, young.length - 1])
    whole = issue(model, young, origins)
    monkeypatch.setattr(issuing, "_BATCH", 2)
    in_parts = issue(model, young, origins)
    assert in_parts.models == whole.models
    np.testing.assert_allclose(in_parts.forecast.stacked(), whole.forecast.stacked(), rtol=1e-4, atol=1e-5)


def test_a_new_site_is_served_from_its_first_bucket_under_an_honest_name(model, panel):
    issued = issue(model, changed(changed(panel, np.s_[0, :-1]), np.s_[1, :-40]))
    assert issued.models == ["recent-pattern", "recent-pattern", "e-tsmixer"]
    assert not issued.failures
    assert_sound(issued.forecast)
    np.testing.assert_allclose(issued.forecast.q50[0, 0], panel.values["pm25"][0, -1], rtol=0.01)
    assert (issued.forecast.q90[0] > 1.05 * issued.forecast.q10[0]).all()


@pytest.mark.parametrize("buckets", [1, 4, 24])
def test_a_new_site_that_is_steady_is_not_forecast_to_rise(buckets):
    steady = changed(street(1).between(0, buckets), np.s_[:], 38, ["pm25"])
    np.testing.assert_allclose(issue(None, steady).forecast.cautious[:, 0], 38, rtol=1e-3)


def test_a_target_that_a_site_lacks_is_left_empty(model, panel):
    issued = issue(model, changed(panel, np.s_[0], names=["pm10"]))
    assert set(issued.models) == {"e-tsmixer"} and not issued.failures
    assert np.isnan(issued.forecast.stacked()[:, 0, 1]).all()
    assert_sound(issued.forecast, np.s_[:, 0])


def test_a_model_that_never_saw_a_target_serves_the_others(panel):
    partial = trained(without(panel.between(0, 1000), "pm10"))
    assert partial.learnt == ("pm25",)
    assert set(issue(partial, without(panel, "pm10")).models) == {"e-tsmixer"}
    issued = issue(partial, panel)
    assert set(issued.models) == {"e-tsmixer+recent-pattern"} and not issued.failures
    np.testing.assert_array_equal(issued.forecast.q50[:, 0], issue(partial, without(panel, "pm10")).forecast.q50[:, 0])
    assert_sound(issued.forecast)


def test_a_model_follows_a_change_of_targets_or_step(model, panel):
    issued = issue(model, panel, spec=Spec(targets=("pm10",)))
    np.testing.assert_array_equal(issued.forecast.stacked()[:, :, 0], issue(model, panel).forecast.stacked()[:, :, 1])
    assert set(issue(model, street(5, 60), spec=Spec(60)).models) == {"recent-pattern"}


def test_one_site_that_raises_does_not_stop_the_rest(model, panel, caplog):
    def predict(panel, origins, thresholds):
        if 1 in origins.rows:
            raise RuntimeError("bad site")
        return model.predict(panel, origins, thresholds)

    issued = issue(with_predict(model, predict), panel)
    assert issued.models == ["e-tsmixer", "recent-pattern", "e-tsmixer"]
    assert issued.failures == {1: "RuntimeError: bad site"}
    assert "bad site" in caplog.text
    assert_sound(issued.forecast)


def test_a_model_that_always_raises_is_not_called_for_every_origin(model, panel):
    calls = []
    issued = issue(with_predict(model, lambda *_: calls.append(1) or 1 / 0), panel, at(panel, range(2000, 2300)))
    assert set(issued.models) == {"recent-pattern"} and len(issued.failures) == 900
    assert len(calls) < 100


def test_a_nan_falls_back_visibly(model, panel):
    broken = copy.copy(model)
    broken.weights = model.weights * np.nan
    issued = issue(broken, panel)
    assert set(issued.models) == {"recent-pattern"}
    assert "not a finite number" in issued.failures[0]
    assert_sound(issued.forecast)


def test_no_threshold_is_never_exceeded(model, panel):
    issued = issue(model, panel, threshold=np.inf)
    assert not issued.failures and issued.forecast.p_exceed.max() < 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_any_measured_history_gives_a_sound_forecast(model, panel, seed):
    random = np.random.default_rng(seed)
    rough = changed(panel, random.random((3, panel.length)) < random.choice([0, 0.3, 0.9, 0.99]))
    for value in (0, -8, 999.9, 100_000):
        start = panel.length - random.integers(1, 1600)
        rough = changed(rough, np.s_[random.integers(3), start : start + random.integers(1, 1600)], value)
    rough = changed(rough, np.s_[:, -1], random.choice([-3, 0, 20, 999.9]), ["pm25", "pm10"])
    for issued in (issue(model, rough), issue(None, rough)):
        assert not issued.failures
        assert_sound(issued.forecast)


def test_readiness_says_what_a_site_lacks(model, panel):
    young = changed(changed(panel, np.s_[0, : -10 * 4]), np.s_[1, -96:], names=["volume"])
    first, second, third = readiness(model.spec, young, model.learnt)
    assert first.history_hours == {"pm25": 10, "pm10": 10}
    assert f"{model.warm_up_hours - 10} more hours of PM2.5 readings." in first.needs
    assert not second.needs and set(third.inputs) - set(second.inputs) == {"volume"}
    assert "trained model" in readiness(model.spec, panel, None)[0].needs[0]
    assert "trained on PM10" in readiness(model.spec, panel, ("pm25",))[0].needs[0]


def test_a_target_that_has_long_been_absent_is_no_failure_of_the_model():
    hourly = street(32, step=60, sites=1)
    model = trained(hourly)
    for days in (13, 15, 26):
        issued = issue(model, changed(hourly, np.s_[:, -24 * days :], names=["pm10"]))
        assert issued.models == ["e-tsmixer"] and not issued.failures
        assert np.isnan(issued.forecast.q50[0, 1]).all() == (days > 14)


def test_an_explanation_adds_up_and_names_the_wind(model, panel):
    gusty = changed(panel, np.s_[:, -8:], np.linspace(9, 10, 8), ["wind_speed"])
    explanation = explain(model, model.spec, gusty, 1, panel.length - 1)
    np.testing.assert_allclose(explanation.expected, issue(model, gusty).forecast.expected[1], rtol=1e-4)
    total = explanation.usual[:, None] + sum(explanation.effects.values())
    np.testing.assert_allclose(total, explanation.expected, rtol=1e-4)
    effects = dict(explanation.ranked("pm25", 360))
    assert effects["wind"] < -3 * max(abs(effects["traffic"]), abs(effects["humidity"]))


def test_the_simple_forecaster_is_explained_by_its_own_inputs(panel):
    plume = changed(without(panel, "pm10"), np.s_[:, -4:], [70, 80, 90, 95], ["pm25"]).between(4500, panel.length)
    explanation = explain(None, Spec(), plume, 0, plume.length - 1)
    assert [group for group, _ in explanation.ranked("pm25", 60)] == ["recent_pm", "daily_pattern"]
    assert explanation.model == "recent-pattern" and not explanation.ranked("pm10", 60)


def test_serving_without_a_model_needs_no_torch():
    modules = "dustcast_models.serving.explaining, dustcast_models.evaluation.backtest"
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
