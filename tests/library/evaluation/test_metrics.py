import math

import numpy as np
import pytest

from dustcast_models.evaluation.metrics import METRICS, bootstrap, interval, score


def test_metrics_match_hand_arithmetic_and_skip_unknown_cases():
    truth, expected = [10, 50, 60, 0, np.nan, 7], [20, 30, 60, 0, 99, np.nan]
    scores = score(truth, expected, cautious=[45, 35, 70, 0, 99, 99], threshold=40)
    assert scores == pytest.approx(
        {"rmse": 125**0.5, "mse": 125, "mae": 7.5, "mbe": -2.5, "mape": 140 / 3, "smape": (200 / 3 + 50) / 4}
        | {"r2": 1 - 500 / 2600, "missed": 50, "false_alarms": 50}
        | {"cases": 4, "exceedances": 2, "missed_exceedances": 1}
    )


@pytest.mark.filterwarnings("error")
def test_what_cannot_be_measured_is_nan():
    assert all(math.isnan(score([], [])[name]) for name in METRICS)
    flat = score([5.1] * 3, [6] * 3, threshold=40)
    assert math.isnan(flat["r2"]) and math.isnan(flat["missed"])
    assert all(map(math.isnan, interval(bootstrap([0, 86_400], [1, 2], [2, 3])["mae"])))


def test_intervals_cover_the_true_bias_although_a_day_shares_its_error():
    random, covered = np.random.default_rng(0), 0
    times = np.arange(60 * 24) * 3600
    for _ in range(100):
        errors = np.repeat(random.normal(size=60), 24) + random.normal(size=len(times))
        low, high = interval(bootstrap(times, np.zeros(len(times)), errors, draws=200)["mbe"])
        covered += low <= 0 <= high
    assert 85 <= covered < 100
