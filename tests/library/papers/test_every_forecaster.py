"""What every registered forecaster must do, whoever wrote it."""

import importlib.util
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from dustcast_models.data.panel import LOOKBACK, Origins
from dustcast_models.forecasters import FORECASTERS, create_forecaster
from dustcast_models.forecasters.simple import Untrained
from dustcast_models.forecasters.storage import load_forecaster, save_forecaster
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.modelling.samples import values_ahead
from tests.support.planted import planted_panel, tiny_options

STEPS = {15: 16 * 96, 60: 32 * 24, 1440: 500}
# These carry a level forward, so the level is all that they can find.
BLIND_TO_CYCLES = {"persistence", "moving-average"}


def trained(name, step, panel):
    options = {"weights": local_chronos(step)} if name == "chronos-2" else tiny_options(name)
    model = create_forecaster(name, Spec(step, ("pm25", "pm10"), 3 * step, options=options))
    model.fit([panel.between(0, panel.length * 4 // 5)])
    return model


def local_chronos(step):
    if step != 1440:
        pytest.skip("Chronos-2 is slow, so it is tried only on the shortest lookback")
    hub = pytest.importorskip("huggingface_hub", reason="Chronos-2 is not installed")
    weights = hub.try_to_load_from_cache("amazon/chronos-2", "model.safetensors")
    if not importlib.util.find_spec("chronos") or not isinstance(weights, str):
        pytest.skip("Chronos-2 is not installed, or its weights are not on this machine")
    return str(Path(weights).parent)


def predict(model, panel, origins):
    return model.predict(panel, origins, np.full((len(origins.rows), len(model.spec.targets)), 40, dtype=np.float32))


def late_origins(panel, count):
    columns = np.linspace(panel.length * 4 // 5, panel.length - 4, count).astype(np.int64)
    return Origins(np.arange(count) % len(panel.sites), columns)


def assert_sound(forecast):
    assert np.isfinite(forecast.stacked()).all() and (forecast.stacked() >= 0).all()
    assert (forecast.q10 <= forecast.q50).all() and (forecast.q50 <= forecast.q90).all()
    assert (forecast.p_exceed <= 1).all() and (forecast.cautious >= forecast.expected - 1e-4).all()


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("name", FORECASTERS)
def test_forecaster(name, step, tmp_path):
    panel = planted_panel(step, STEPS[step], cycle=name not in BLIND_TO_CYCLES)
    model = trained(name, step, panel)
    origins = late_origins(panel, 12 if name == "chronos-2" else 90)
    forecast = predict(model, panel, origins)
    assert_sound(forecast)
    check_planted_signal_is_found(model, panel, origins, forecast)
    check_saved_model_is_plain_data_and_the_same(model, panel, origins, forecast, tmp_path)
    check_only_the_lookback_is_read(model, panel)
    check_missing_channels_are_ordinary(model, panel)


def check_planted_signal_is_found(model, panel, origins, forecast):
    values = np.stack([panel.channel(target) for target in model.spec.targets], axis=1)
    truth = values_ahead(values, origins, len(forecast.leads))
    explained = 1 - np.nanmean((forecast.expected - truth) ** 2, axis=(0, 2)) / np.nanvar(truth, axis=(0, 2))
    assert (explained > 0.6).all()
    if model.name not in BLIND_TO_CYCLES:
        repeating = np.nanmean(np.abs(values[origins.rows, :, origins.columns][..., None] - truth))
        # A fixed rule only has to beat repeating the last value; a model that trains must do so clearly.
        margin = 1 if isinstance(model, Untrained) else 0.8
        assert np.nanmean(np.abs(forecast.expected - truth)) < margin * repeating


def check_saved_model_is_plain_data_and_the_same(model, panel, origins, forecast, folder):
    save_forecaster(model, folder)
    for path in folder.iterdir():
        assert json.loads(path.read_bytes()) if path.suffix == ".json" else load_file(path)
    np.testing.assert_array_equal(predict(load_forecaster(folder), panel, origins).stacked(), forecast.stacked())


def check_only_the_lookback_is_read(model, panel):
    """Later values are made wild, and earlier ones dropped as the live service drops them. The origin is in a gap."""
    column, lookback = panel.length - 30, LOOKBACK[model.spec.step_minutes]
    origins = Origins(np.arange(2), np.full(2, column))
    known = {name: values.copy() for name, values in panel.values.items()}
    known["pm10"][1, column - 2 : column + 3] = np.nan
    wild = {name: np.where(np.arange(panel.length) > column, np.float32(900), values) for name, values in known.items()}
    kept = {name: lookback.targets if name in model.spec.targets else lookback.covariates for name in known}
    live = {name: values[:, column + 1 - kept[name] : column + 1] for name, values in known.items()}
    honest = predict(model, replace(panel, values=known), origins).stacked()
    np.testing.assert_array_equal(predict(model, replace(panel, values=wild), origins).stacked(), honest)
    live_panel = replace(panel, length=column + 1, values=live)
    np.testing.assert_allclose(predict(model, live_panel, origins).stacked(), honest, rtol=1e-3, atol=1e-3)


def check_missing_channels_are_ordinary(model, panel):
    bare = replace(panel, values={name: panel.values[name] for name in model.spec.targets})
    assert_sound(predict(model, bare, late_origins(panel, 4)))
