"""The papers' parts, each against its definition or the library that it came from."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.signal import lfilter
from scipy.stats import pearsonr
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVR
from statsmodels.tsa.arima.model import ARIMA

from dustcast_models.data.panel import Origins
from dustcast_models.errors import DustcastError
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.modelling.residuals import Residuals
from dustcast_models.modelling.samples import select_samples
from dustcast_models.modelling.screening import Correlations
from dustcast_models.papers.arima import Process
from dustcast_models.papers.decomposition import find_outliers, fourier_components, seasonal_loess, without_outliers
from dustcast_models.papers.filling import interpolate, repeat_earlier
from dustcast_models.papers.forest import forest_arrays, forest_mean
from dustcast_models.papers.networks.film import legendre_memory
from dustcast_models.papers.networks.sequence import SelfAttention
from tests.support.planted import planted_panel, tiny_options

NAN = np.nan


def rows(*values):
    return np.array(values, dtype=np.float32)


def test_gaps_are_interpolated_and_edges_held():
    filled = interpolate(rows([NAN, 1, NAN, NAN, 4, NAN], [NAN] * 6))
    np.testing.assert_array_equal(filled, [[1, 1, 2, 3, 4, 4], [NAN] * 6])


def test_a_lone_gap_repeats_the_last_value_and_a_longer_one_the_day_before():
    filled = repeat_earlier(rows([1, 2, 3, 4, 5, NAN, 7, 8, 9, 10, NAN, NAN]), cycle=4)
    assert filled.tolist() == [[1, 2, 3, 4, 5, 5, 7, 8, 9, 10, 7, 8]]


@pytest.mark.parametrize("hours", [14, 60])
def test_seasonal_loess_keeps_the_cycle_through_a_gap(hours):
    true = rows(30 + 10 * np.sin(np.arange(336) * np.pi / 12) + np.arange(336) / 30)
    gappy = true.copy()
    gappy[0, 100 : 100 + hours] = NAN
    assert np.abs(seasonal_loess(gappy, 24) - true).max() < 1 < 5 < np.abs(interpolate(gappy) - true).max()


def test_fourier_components_separate_trend_and_cycle_up_to_the_last_step():
    trend, cycle = np.linspace(10, 40, 336), 8 * np.sin(np.arange(336) * np.pi / 12 + 1)
    components = fourier_components(rows(trend + cycle), 24)[0]
    np.testing.assert_allclose(components.sum(axis=1), trend + cycle, atol=1e-3)
    np.testing.assert_allclose(components[:, :2].T, [trend, cycle], atol=0.3)


def test_outliers_are_judged_against_the_cycle_and_replaced_in_training_data_only():
    panel = planted_panel(60, 24 * 30).take([1])
    trough = int(np.nanargmin(panel.values["pm25"][0, 200:224])) + 200
    late = trough + 24 * 19
    # No higher than the usual daily peak.
    panel.values["pm25"][0, [trough, late]] = 40
    outliers = find_outliers(panel, "pm25", trees=50)
    assert outliers[0, [trough, late]].all() and outliers.sum() == 3
    samples = select_samples([panel], Spec(60, ("pm25",), 60))
    cleaned = without_outliers(samples, ("pm25",), panel.ends[500], 0.005, 50, 0)
    kept, origins = cleaned.parts[0]
    assert kept.values["pm25"][0, trough] < 30 and kept.values["pm25"][0, late] == 40
    assert cleaned.truth[origins.columns == trough - 1] < 30 and cleaned.truth[origins.columns == late - 1] == 40


def test_arima_differences_only_what_is_not_stationary():
    noise = np.random.default_rng(0).normal(size=1500)
    stationary = Process.choose(lfilter([1], [1, -1.2, 0.5], noise), 2, 2, 1)
    assert stationary.order[:2].tolist() == [2, 0] and stationary.ar == pytest.approx([1, -1.2, 0.5], abs=0.1)
    assert Process.choose(noise.cumsum(), 1, 2, 1).order[1] == 1
    assert Process.choose(np.full(100, 3.0), 1, 2, 1).ahead(rows([3] * 9), 2).tolist() == [[3, 3]]


@pytest.mark.parametrize("d", [0, 1])
def test_the_arima_filter_forecasts_as_statsmodels_does(d):
    series = lfilter([1, 0.4], [1, -0.7], np.random.default_rng(1).normal(size=192))
    series = series.cumsum() + 50 if d else series - series.mean()
    with warnings.catch_warnings(action="ignore"):
        reference = ARIMA(series, order=(1, d, 1), trend="n").filter([0.7, 0.4, 1]).forecast(6)
    process = Process(np.array([1, d, 1]), np.convolve([1, -0.7], [1, -1] if d else [1]), np.array([1, 0.4]))
    np.testing.assert_allclose(process.ahead(series[None], 6)[0], reference, atol=1e-6)


def test_stored_forest_predicts_as_scikit_learn_does():
    random = np.random.default_rng(0)
    table, labels = random.normal(size=(300, 5)).astype(np.float32), random.normal(size=(200, 3))
    forest = RandomForestRegressor(5, random_state=0).fit(table[:200], labels)
    np.testing.assert_allclose(forest_mean(forest_arrays(forest), table), forest.predict(table), atol=1e-5)


def test_stored_svr_predicts_as_scikit_learn_does_and_interpolates_leads():
    panel, spec = planted_panel(60, 300), Spec(60, ("pm25",), 180, options={"contamination": 0.0, "most_leads": 2})
    model = create_forecaster("svr", spec)
    model.fit([panel])
    samples = select_samples([panel], spec)
    fitted = samples.subset(samples.split()[0])
    table, truth = fitted.gather(model.features)[..., 0], fitted.truth[:, 0, 0]
    reference = SVR(C=100, gamma=0.01, epsilon=0.1).fit(table[~np.isnan(truth)], truth[~np.isnan(truth)])
    points = fitted.gather(model.points)[:, 0]
    np.testing.assert_allclose(points[:, 0], reference.predict(table), atol=0.02)
    np.testing.assert_allclose(points[:, 1], (points[:, 0] + points[:, 2]) / 2, atol=1e-3)


def test_legendre_memory_holds_the_window():
    signal = np.sin(np.linspace(0, 5, 96))
    coefficients = signal @ legendre_memory(96, 16)[:, -1]
    recalled = np.polynomial.legendre.legval(np.linspace(1, -1, 96), coefficients)
    assert np.abs(recalled - signal).mean() < 0.05


@pytest.mark.parametrize("causal", [True, False])
def test_only_full_attention_sees_later_steps(causal):
    layer, states = SelfAttention(8, causal), torch.randn(1, 6, 8)
    changed = torch.cat([states[:, :5], states[:, 5:] + 1], dim=1)
    assert torch.allclose(layer(states)[:, :5], layer(changed)[:, :5]) == causal


def test_bands_and_chances_are_calibrated_and_cautious_minimises_the_asymmetric_loss():
    random = np.random.default_rng(0)
    points = random.uniform(20, 60, (20_000, 1, 1)).astype(np.float32)
    truth = points + (points + 40) * (random.gamma(4, 0.05, points.shape) - 0.2)
    residuals, spec = Residuals.measure(points[:10_000], truth[:10_000]), Spec(60, ("pm25",), 60)
    points, truth = points[10_000:], truth[10_000:]
    forecast = residuals.forecast(spec, points, np.full((10_000, 1), 50, dtype=np.float32))
    assert [(truth < band).mean() for band in (forecast.q10, forecast.q50, forecast.q90)] == pytest.approx(
        [0.1, 0.5, 0.9], abs=0.02
    )
    assert forecast.p_exceed.mean() == pytest.approx((truth > 50).mean(), abs=0.01)
    errors = [forecast.cautious + shift - truth for shift in (-1, 0, 1)]
    assert np.argmin([np.mean(error**2 * np.where(error < 0, 3, 1)) for error in errors]) == 1


def test_the_printed_e_tsmixer_errs_high_and_that_output_is_its_cautious_value():
    panel = planted_panel(60, 600, cycle=False)
    panel.values["pm25"][:] += np.random.default_rng(0).normal(0, 5, (3, 600))
    origins = Origins(np.ones(100, dtype=np.int64), np.arange(500, 600))
    means = {}
    for name in ("tsmixer-paper", "e-tsmixer-paper"):
        options = tiny_options(name) | {"max_samples": 2000}
        model = create_forecaster(name, Spec(60, ("pm25",), 60, under_penalty=9, options=options))
        model.fit([panel])
        means[name] = model.points(panel, origins).mean()
    forecast = model.predict(panel, origins, np.full((100, 1), 40, dtype=np.float32))
    assert forecast.cautious.mean() == means["e-tsmixer-paper"] > means["tsmixer-paper"] + 2
    assert forecast.expected.mean() == pytest.approx(33, abs=2)


def test_pearson_screening_agrees_with_scipy_and_keeps_only_related_channels():
    panel = planted_panel(60, 400).take([1])
    names = ["pm25", "temperature", "pm10"]
    values = np.stack([panel.values[name][0] for name in names], axis=1)
    found, both = Correlations.measure(values, names), ~np.isnan(values[:, :2]).any(axis=1)
    assert (found.r.pm25.temperature, found.p.pm25.temperature) == pytest.approx(
        tuple(pearsonr(*values[both, :2].T)), abs=1e-3
    )
    model = create_forecaster("lstm", Spec(60, ("pm25",), 60, options={"max_shown": 32}))
    model.fit([panel])
    assert model.inputs.features == ("pm25", "pm10")


@pytest.mark.parametrize("name", ["random-forest", "fourier-svr", "arima-acnn-qpso-lstm-xgboost", "lstm"])
def test_a_target_that_was_never_measured_is_left_unforecast(name):
    panel = planted_panel(60, 300)
    panel = replace(panel, values={"pm25": panel.values["pm25"]})
    model = create_forecaster(name, Spec(60, ("pm10", "pm25"), 120, options=tiny_options(name) | {"max_samples": 100}))
    model.fit([panel])
    forecast = model.predict(panel, Origins(np.array([1]), np.array([299])), np.full((1, 2), 40, dtype=np.float32))
    assert model.learnt == ("pm25",)
    assert np.isnan(forecast.stacked()[:, 0, 0]).all() and np.isfinite(forecast.stacked()[:, 0, 1]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hiden": 8}, "has no option 'hiden'. Its options are: .*hidden"),
        ({"hidden": 2.5}, "hidden of lstm cannot be 2.5. Expected `int`"),
        ({"dropout": 1}, "Expected `float` < 1"),
        ({"covariates": ["wind"]}, "covariates of lstm cannot be .*'wind'"),
    ],
)
def test_wrong_options_are_explained(options, message):
    with pytest.raises(DustcastError, match=message):
        create_forecaster("lstm", Spec(options=options))
