import numpy as np
import pytest

from dustcast.planning.thresholds import dynamic_threshold
from tests.planning.timeline import Timeline


@pytest.mark.parametrize(("n", "k"), [(8, 0.1), (1, 0.5), (20, 0.0)])
def test_theta_is_the_recurrence_and_does_not_depend_on_older_history(n, k):
    values = np.random.default_rng(n).uniform(1, 60, (1, 200)).astype(np.float32)
    rates = np.abs(np.diff(values[0]) / np.maximum(values[0, :-1], 5))
    theta = 0
    for stop in range(n, len(rates) + 1):
        theta = rates[stop - n : stop].mean() + k * theta + 0.4
    assert dynamic_threshold(values, n, k)[0, -1] == pytest.approx(theta, rel=1e-4)
    assert dynamic_threshold(values[:, -(n + 25) :], n, k)[0, -1] == pytest.approx(theta, rel=1e-4)


def test_the_fixed_rule_needs_more_than_the_threshold():
    assert Timeline(past={"pm25": 38}).run(pm25=40).alert is None
    alert = Timeline(past={"pm25": 38}).run(pm25=40.5).alert
    assert (alert.rules, alert.basis, alert.pollutants, alert.action) == (("fixed",), "measured", ("pm25",), "dispatch")


@pytest.mark.parametrize(
    ("rules", "values", "crossed"),
    [({}, {"pm10": 150}, "pm10"), ({"fixed_threshold": {"no2": 200}}, {"no2": 260}, "no2")],
)
def test_any_pollutant_with_a_threshold_gives_an_alert(rules, values, crossed):
    alert = Timeline(**rules).run(pm25=15, **values).alert
    assert alert.pollutants == (crossed,)
    assert alert.peak.value == values[crossed]


def test_thresholds_are_the_sites_own():
    assert Timeline(past={"pm25": 55}, fixed_threshold={"pm25": 75}).run(pm25=60, pm10=500).alert is None


def test_a_plume_below_the_fixed_threshold_fires_the_dynamic_rule_above_the_floor_only():
    alert = Timeline().run(pm25=33, forecast=15).alert
    assert (alert.rules, alert.basis) == (("dynamic",), "measured")
    assert Timeline(past={"pm25": 4}).run(pm25=20).alert is None
    assert Timeline(rules=["fixed"]).run(pm25=33).alert is None


def test_a_forecast_is_compared_with_the_same_bucket_of_the_day_before():
    assert Timeline().expect(3, 5, level=33).run(pm25=15).alert.rules == ("dynamic",)
    usual_rush_hour = np.where((np.arange(96) >= 12) & (np.arange(96) < 20), 32, 15)
    assert Timeline(past={"pm25": usual_rush_hour}).expect(3, 5, level=33).run(pm25=15).alert is None
