import json
from dataclasses import replace

import numpy as np
import pytest

from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.backtest import Block
from dustcast_models.forecasters import create_forecaster
from dustcast_models.forecasters.storage import MANIFEST, load_forecaster, save_forecaster
from dustcast_models.modelling.forecaster import Spec
from tests.library.streets import QUICK, assert_sound, at, changed, issue, street, trained, without

LATER = range(30 * 96, 49 * 96, 7)
SIX_HOURS = np.s_[:, 0, 23]


def outcome(model, panel, **more):
    issued = issue(model, panel, at(panel, LATER), **more)
    return issued.forecast, Block(panel, issued).truth()


def error(model, panel):
    forecast, truth = outcome(model, panel)
    return np.abs(forecast.q50 - truth)[SIX_HOURS].mean()


def test_it_finds_the_wind_that_simple_forecasters_cannot(model, panel):
    simple, persistence = error(None, panel), error(create_forecaster("persistence", Spec()), panel)
    assert error(model, panel) < 0.8 * simple
    assert simple < 0.9 * persistence


def test_the_mixers_learn_what_no_line_can():
    panel = street(40, 60, sites=8)
    gust = np.roll(np.abs(np.log(panel.values["wind_speed"] / 3)), 3, axis=1)
    panel = replace(panel, values={**panel.values, "pm25": (20 * np.exp(2 * gust)).astype(np.float32)})
    origins, errors = at(panel, range(30 * 24, 39 * 24)), []
    for members in (0, 1):
        options = {"members": members, "max_steps": 300, "batch_size": 128, "learning_rate": 1e-2}
        model = trained(panel.between(0, 30 * 24), targets=("pm25",), horizon_minutes=180, options=options)
        issued = issue(model, panel, origins)
        errors.append(np.abs(issued.forecast.q50 - Block(panel, issued).truth()).mean())
    assert errors[1] < 0.9 * errors[0]


@pytest.mark.parametrize("learnt", [True, False])
def test_bands_and_probabilities_mean_what_they_say(model, panel, learnt):
    forecast, truth = outcome(model if learnt else None, panel, threshold=35)
    assert_sound(forecast)
    assert 0.72 < ((forecast.q10 <= truth) & (truth <= forecast.q90)).mean() < 0.9
    chance, happened = forecast.p_exceed[:, 0], truth[:, 0] > 35
    for low, high in ((0, 0.1), (0.1, 0.4), (0.4, 1)):
        alike = (low <= chance) & (chance <= high)
        assert happened[alike].mean() == pytest.approx(chance[alike].mean(), abs=0.1)


def test_a_larger_penalty_raises_only_the_cautious_forecast(panel):
    even, wary = (outcome(trained(panel.between(0, 2000), under_penalty=penalty), panel)[0] for penalty in (1, 8))
    np.testing.assert_allclose(even.cautious, even.expected, rtol=1e-5)
    assert wary.cautious.mean() > 1.1 * wary.expected.mean()
    assert wary.q50.mean() == pytest.approx(even.q50.mean(), rel=0.02)


def test_a_lost_channel_costs_no_more_than_its_information(model, panel):
    assert error(model, without(panel, "volume", "humidity", "pm10")) < 1.15 * error(model, panel)
    assert error(model, without(panel, "wind_speed", "wind_direction")) < 1.1 * error(None, panel)


def test_an_unseen_site_at_another_level_is_forecast_as_well(model, panel):
    other = street(50, seed=5)
    other = replace(other, values={**other.values, "pm25": 4 * other.values["pm25"], "pm10": 4 * other.values["pm10"]})
    assert error(model, other) < 0.8 * error(None, other)


def test_wild_covariates_leave_the_forecast_plausible(model, panel):
    wild = changed(panel, np.s_[:, -8:], 1e6, ["volume", "wind_speed", "temperature", "humidity"])
    issued = issue(model, wild)
    assert set(issued.models) == {"e-tsmixer"}
    assert issued.forecast.q90[:, 0].max() < 300


@pytest.mark.parametrize(("step", "days", "horizon"), [(15, 7, 600), (60, 7, 600), (60, 30, 4320), (1440, 150, 600)])
def test_every_step_trains_on_little_history(step, days, horizon):
    panel = street(days, step, sites=1)
    issued = issue(trained(panel, horizon_minutes=horizon), panel)
    assert issued.models == ["e-tsmixer"]
    assert issued.forecast.leads == tuple(range(step, max(step, horizon) + 1, step))
    assert_sound(issued.forecast)


def test_a_site_that_reports_hourly_on_the_quarter_hour_grid(panel):
    hourly = changed(panel, np.s_[:, np.arange(panel.length) % 4 > 0])
    model, origins = trained(hourly.between(0, 30 * 96)), at(panel, range(30 * 96, 49 * 96, 4))
    errors = []
    for issued in (issue(model, hourly, origins), issue(None, hourly, origins)):
        assert_sound(issued.forecast)
        errors.append(np.abs(issued.forecast.q50 - Block(hourly, issued).truth())[SIX_HOURS].mean())
    assert errors[0] < 0.8 * errors[1]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda panel: panel.between(0, 3 * 96), "too little history of pm25: 3.0 usable days"),
        (lambda panel: panel.between(0, 0), "no usable pm25"),
        (lambda panel: changed(panel, np.s_[:], 12, ["pm25", "pm10"]), "pm25 is constant"),
        (lambda panel: without(panel, "pm25", "pm10"), "no usable pm10"),
    ],
)
def test_what_cannot_be_learnt_is_named(panel, spoil, message):
    with pytest.raises(DustcastError, match=message):
        trained(spoil(panel))


@pytest.mark.parametrize("options", [{"widht": 8}, {"width": 0}, {"width": 2.5}, {"dropout": "high"}])
def test_bad_options_are_named(options):
    with pytest.raises(DustcastError, match=next(iter(options))):
        create_forecaster("e-tsmixer", Spec(options=options))


def test_any_pollutant_can_be_the_target(panel):
    gas = replace(panel, values={"co": panel.values["pm25"] / 50, "wind_speed": panel.values["wind_speed"]})
    model = trained(gas.between(0, 30 * 96), targets=("co",))
    same = trained(
        without(panel.between(0, 30 * 96), "pm10", "wind_direction", "temperature", "humidity", "volume"),
        targets=("pm25",),
    )
    assert 50 * error(model, gas) == pytest.approx(error(same, panel), rel=0.05)


def test_the_seed_settles_the_result(panel):
    short = panel.between(0, 8 * 96)
    first, again, other = (
        issue(trained(short, seed=seed, options=QUICK | {"max_steps": 5}), short) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first.forecast.stacked(), again.forecast.stacked())
    assert (first.forecast.stacked() != other.forecast.stacked()).any()


def test_a_saved_model_forecasts_the_same(model, panel, tmp_path):
    save_forecaster(model, tmp_path)
    loaded = load_forecaster(tmp_path)
    assert loaded.spec == model.spec
    np.testing.assert_array_equal(issue(loaded, panel).forecast.stacked(), issue(model, panel).forecast.stacked())


@pytest.mark.parametrize("name", [MANIFEST, "weights.safetensors", "channels.json"])
@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-1] + b"\x7f", None])
def test_a_damaged_file_is_refused(model, tmp_path, name, damage):
    save_forecaster(model, tmp_path)
    file = tmp_path / name
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    with pytest.raises(DustcastError, match="damaged"):
        load_forecaster(tmp_path)


def test_a_later_format_is_refused(model, tmp_path):
    save_forecaster(model, tmp_path)
    (tmp_path / MANIFEST).write_text(json.dumps(json.loads((tmp_path / MANIFEST).read_text()) | {"format": 2}))
    with pytest.raises(DustcastError, match="format 2"):
        load_forecaster(tmp_path)
