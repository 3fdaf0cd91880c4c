import numpy as np
import pytest

from dustcast_models.aqi import STANDARDS, daily_indices, hourly_indices
from dustcast_models.data.channels import INDEX_POLLUTANTS
from dustcast_models.data.gases import per_ppm

CLEAN = {"pm25": 5, "pm10": 10, "no2": 10, "so2": 5, "o3": 20, "co": 0.3}


def latest(standard, **levels):
    hourly = {name: np.float32(level if np.ndim(level) else [level] * 24) for name, level in levels.items()}
    return hourly_indices(standard, hourly, latest=1)


def sub(standard, pollutant, level):
    if standard in ("us", "kr") and not pollutant.startswith("pm"):
        level = np.multiply(level, per_ppm(pollutant))
    return latest(standard, **{pollutant: level}).sub_indices[pollutant].item()


@pytest.mark.parametrize(
    ("standard", "pollutant", "vectors"),
    [
        ("us", "pm25", {-1.2: 0, 0: 0, 9.08: 50, 9.1: 51, 35.49: 100, 35.9: 102, 40: 112, 325.4: 500, 425.3: 699}),
        ("us", "pm10", {54.9: 50, 55: 51, 604: 500}),
        ("us", "o3", {0.07853: 126, 0.2: 300, 0.3: 300, 0.604: 500}),
        ("us", "co", {8.4: 90}),
        ("us", "no2", {0.053: 50, 0.101: 101}),
        ("us", "so2", {0.036: 51, 0.304: 200, 0.305: 201, 1.004: 500}),
        ("cn", "pm25", {35: 50, 40: 60, 60: 100, 61: 101, 75: 114, 60.5: 100, 61.5: 102, 900: 500}),
        ("cn", "pm10", {120: 100, 121: 101}),
        ("cn", "so2", {150: 50, 2000: 200}),
        ("cn", "co", {5.04: 50, 5.1: 51}),
        ("cn-2012", "pm25", {35: 50, 40: 57, 60: 82, 61: 83, 75: 100}),
        ("cn-2012", "so2", {800: 200, 1600: 300}),
        ("kr", "pm25", {15: 50, 16: 51, 29: 85, 40: 100, 900: 500}),
        ("kr", "o3", {0.03: 50, 0.091: 101}),
        ("kr", "co", {2: 50, 2.01: 51}),
    ],
)
def test_steady_air(standard, pollutant, vectors):
    assert {level: sub(standard, pollutant, level) for level in vectors} == vectors


def test_nowcast_weighs_recent_hours_and_needs_two_of_the_last_three():
    assert sub("us", "pm25", [10] * 11 + [50]) == 90
    assert sub("us", "pm25", [10, np.nan, 50]) == sub("us", "pm25", 42)
    assert np.isnan(sub("us", "pm25", [10] * 9 + [np.nan, np.nan, 50]))


def test_short_peaks_of_us_gases():
    assert sub("us", "so2", [0.01] * 23 + [0.5]) == 200
    assert sub("us", "o3", [0.02] * 23 + [0.125]) == 101
    assert sub("us", "o3", [0.02] * 23 + [0.124]) == 31
    assert np.isnan(sub("us", "co", [5] * 5))


def test_china_2026_withholds_a_low_index_when_a_pollutant_is_missing():
    assert np.isnan(latest("cn", pm25=60).index)
    assert latest("cn", pm25=61).index == 101
    assert latest("cn", **CLEAN | {"pm25": 60}).index == 100
    assert latest("cn", **dict.fromkeys(CLEAN, 0)).index == 1


def test_china_2012_lists_rolling_means_beside_the_hour():
    result = latest("cn-2012", pm25=[35] * 23 + [155])
    assert (result.index, result.rolling["pm25"]) == (205, 57)


def test_korea_adds_for_several_unhealthy_pollutants_and_needs_four():
    one = latest("kr", **CLEAN | {"pm25": 80})
    assert one.index == one.sub_indices["pm25"] == 231
    assert latest("kr", **CLEAN | {"pm25": 80, "pm10": 120}).index == 231 + 50
    assert latest("kr", **CLEAN | {"pm25": 80, "pm10": 120, "no2": 130}).index == 231 + 75
    assert np.isnan(hourly_indices("kr", {"pm25": [80], "pm10": [120]}).index)


def test_daily_means_use_daily_tables_and_give_no_ozone():
    subs = daily_indices("cn", {"no2": [80], "o3": [100]}).sub_indices
    assert subs["no2"] == 100
    assert np.isnan(subs["o3"])


@pytest.mark.parametrize("standard", STANDARDS)
def test_later_hours_and_other_sites_change_nothing(standard):
    random = np.random.default_rng(0)
    hourly = {name: CLEAN[name] * random.lognormal(1, 1, (5, 60)) for name in INDEX_POLLUTANTS}
    for values in hourly.values():
        values[random.random(values.shape) < 0.1] = np.nan
    whole = hourly_indices(standard, hourly).index
    assert np.isfinite(whole).mean() > 0.5
    for hour in range(60):
        part = {name: values[2, max(hour - 23, 0) : hour + 1] for name, values in hourly.items()}
        np.testing.assert_array_equal(hourly_indices(standard, part, latest=1).index, whole[2, hour : hour + 1])
