from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from dustcast.core.clock import utc
from dustcast_models import health
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import conform, from_seconds
from dustcast_models.data.smoothing import smooth

START = 1_772_323_200


def wobble(level, size, seed=0):
    return level * np.random.default_rng(seed).uniform(0.9, 1.1, size)


def from_readings(step=15, every=60, **channels):
    size = len(next(iter(channels.values())))
    table = pa.table({"site": ["a"] * size, "time": from_seconds(START + every * np.arange(size)), **channels})
    return Panel.from_buckets(smooth({"air": conform(table, "air")}, Grid(step)), Grid(step))


def from_buckets(step=15, **channels):
    values = {name: np.atleast_2d(np.asarray(series, np.float32)) for name, series in channels.items()}
    sites, length = max(held.shape for held in values.values())
    return Panel(tuple(map(str, range(sites))), Grid(step), 0, length, values)


def where(panel, flag):
    return np.flatnonzero(health.flags(panel)[flag][0]).tolist()


def faulty(panel, pollutant="pm25"):
    return np.flatnonzero(np.any(list(health.faults(panel, pollutant).values()), axis=0)[0]).tolist()


@pytest.mark.parametrize("begins", [60, 67, 74])
def test_pinned_readings_are_saturated_from_the_first_bucket_they_touch(begins):
    fine, coarse = wobble(15, 150), wobble(30, 150)
    fine[begins : begins + 30], coarse[begins : begins + 30] = 999.9, 1999.9
    panel = from_readings(pm25=fine, pm10=coarse)
    touched = list(range(4, (begins + 29) // 15 + 1))
    assert where(panel, "saturated") == faulty(panel) == faulty(panel, "pm10") == touched
    assert np.nanmax(health.clean(panel).channel("pm25")) < 20
    assert np.nanmax(panel.channel("pm25")) > 999


def test_a_separate_instrument_survives_its_neighbours_failure():
    panel = from_buckets(pm25=[15, 16, 999.9, 999.9], pm10=[140, 150, 145, 155])
    assert (faulty(panel), faulty(panel, "pm10")) == ([2, 3], [])


def test_a_fouled_cell_is_distrusted_until_it_settles():
    assert faulty(from_buckets(pm25=[5, 6, 5, 4998, 4996, 294, 208, 133, 14, 130])) == [3, 4, 5, 6, 7]
    assert faulty(from_buckets(pm25=[150, 160, 155, 999.9, 165, 170])) == [3]


def test_spikes_inside_a_bucket_and_of_a_whole_bucket():
    fine = wobble(20, 60)
    fine[20], fine[50:53] = 600, 1400
    assert where(from_readings(pm25=fine), "spike") == [1, 3]
    assert where(from_buckets(pm25=[20, 21, 900, 22]), "spike") == [2]


def test_one_bad_minute_does_not_spoil_a_day():
    fine = wobble(30, 2880)
    fine[100], fine[1500:2000] = 999.9, 999.9
    assert faulty(from_readings(step=1440, pm25=fine)) == [1]


@pytest.mark.parametrize(
    ("fine", "ratio"),
    [
        pytest.param(np.r_[wobble(15, 70), wobble(400, 50)], 1.5, id="plume"),
        pytest.param(np.linspace(200, 900, 900) * wobble(1, 900), 1.05, id="haze"),
        pytest.param(np.r_[wobble(30, 60), wobble(800, 240)], 7, id="dust storm"),
        pytest.param(np.repeat(wobble(700, 30), 60), 2.1, id="hourly held"),
        pytest.param(np.r_[wobble(3, 600), np.zeros(1200), wobble(1, 60)], 1, id="clean air"),
        pytest.param(np.repeat(wobble(70, 30), 60)[7:], 2.1, id="hourly held, off the hour"),
        pytest.param(np.repeat([60, 62, 65, 61, 63, 63, 63, 70], 60), 2, id="hourly held, repeating by chance"),
        pytest.param(np.full(180, 80.0), 2, id="test gateway"),
        pytest.param(np.r_[np.full(180, 20.0), np.full(180, 500.0)], 1, id="test gateway steps up"),
    ],
)
@pytest.mark.parametrize("step", [15, 60])
def test_real_air_is_no_fault(fine, ratio, step):
    panel = from_readings(step=step, pm25=fine, pm10=fine * ratio)
    assert faulty(panel) == faulty(panel, "pm10") == []


@pytest.mark.parametrize(("step", "first"), [(15, 24 + 3), (60, 6 + 1)])
def test_a_sensor_that_freezes_is_stuck_until_it_moves(step, first):
    panel = from_readings(step=step, pm25=np.r_[wobble(20, 360), np.full(720, 55.5), wobble(20, 60)])
    assert where(panel, "stuck") == list(range(first, 1080 // step))


@pytest.mark.parametrize(
    ("channels", "every", "first"),
    [
        pytest.param({"pm25": np.full(240, 87.3)}, 60, 4, id="never moved"),
        pytest.param({"pm25": np.full(240, 80), "pm10": np.full(240, 160)}, 60, 14, id="round numbers"),
        pytest.param({"tsp": np.r_[wobble(300, 60), np.full(180, 412)]}, 60, 4 + 3, id="tsp"),
        pytest.param({"pm25": np.r_[wobble(30, 20), np.full(80, 44)]}, 180, 4 + 11, id="every three minutes"),
        pytest.param({"pm25": np.r_[wobble(30, 8), np.full(30, 44)]}, 900, 8 + 23, id="one reading a bucket"),
        pytest.param({"pm25": np.repeat(np.r_[wobble(30, 5), [44] * 7], 60)}, 60, 20 + 23, id="holds each hour"),
        pytest.param(
            dict.fromkeys(("pm25", "pm10"), np.repeat(np.r_[wobble(30, 5), [44] * 4], 60)), 60, 20 + 14, id="both held"
        ),
    ],
)
def test_a_frozen_feed_is_judged_by_its_count_of_readings_and_its_usual_ways(channels, every, first):
    panel = from_readings(every=every, **channels)
    assert faulty(panel, next(iter(channels))) == list(range(first, panel.length))


@pytest.mark.parametrize("minutes", [15, 30])
@pytest.mark.parametrize("name", ["pm25", "pm10", "tsp"])
@pytest.mark.parametrize("value", [985, 995, 4985, 9999])
def test_an_instruments_error_value_is_a_fault(value, name, minutes):
    panel = from_readings(**{name: np.r_[wobble(30, 60), np.full(minutes, value), wobble(30, 30)]})
    assert faulty(panel, name) == list(range(4, 4 + minutes // 15))


@pytest.mark.parametrize("step", [15, 60])
def test_a_ceiling_that_the_air_climbed_to_is_believed(step):
    storm = np.r_[wobble(40, 60), np.linspace(40, 1300, 150), wobble(1300, 210)]
    panel = from_readings(step=step, pm25=storm / 4, pm10=np.minimum(storm, 1000))
    assert faulty(panel) == faulty(panel, "pm10") == []
    assert health.clean(panel).channel("pm10")[0, -1] == 1000


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("temperature", [-3, -3.1, -2.9, 45, -3, -2.8], [3]),
        ("temperature", [-3, -3.1, -2.9, 45, -3, 45, -3], [3, 5]),
        ("temperature", [-3, -3.1, -2.9, -3, 45, 45.1, 44.8, -3], [4, 5, 6]),
        ("temperature", [-3, -3.1, np.nan, np.nan, 45], [4]),
        ("temperature", [20, 20.1, 19.9, 8, 7.5, 7], [3]),
        ("temperature", [-3, -1, 2, 6, 11], []),
        ("temperature", [12.5] * 73, [71, 72]),
        ("wind_speed", [2, 3, 99.9, 99.9, 2], [2, 3]),
        ("wind_speed", [0] * 96, []),
        ("rainfall", [0, 2.5, 0, 9.99], [3]),
        ("no2", [40, 44, 999, 999, 41], [2, 3]),
        ("no2", [40, 44, 700, 41], [2]),
    ],
)
def test_gas_and_weather_sensors_are_checked_too(name, values, expected):
    panel = from_buckets(**{name: values})
    assert faulty(panel, name) == expected
    assert np.isnan(health.clean(panel).channel(name)[0, expected]).all()
    assert where(panel, "weather_fault") == ([] if name == "no2" else expected)


@pytest.mark.parametrize(("step", "after_dust", "after_clean_air"), [(15, 4 + 3, 4 + 91), (60, 1 + 1, 1 + 22)])
def test_a_steady_zero_is_stuck_soon_after_dust_and_otherwise_within_a_day(step, after_dust, after_clean_air):
    for level, first in ((80, after_dust), (4, after_clean_air)):
        panel = from_readings(step=step, pm25=np.r_[wobble(level, 60), np.zeros(2880), wobble(4, 60)])
        assert where(panel, "stuck") == list(range(first, 2940 // step))


def test_stuck_from_the_start_across_gaps_by_the_day_and_for_gases():
    assert where(from_readings(every=3600, pm25=np.full(14, 55.5)), "stuck") == [48, 52]
    assert where(from_readings(step=1440, every=3600, pm25=np.r_[wobble(20, 24), np.full(24, 55.5)]), "stuck") == [1]
    assert where(from_buckets(step=1440, pm25=[55] * 3), "stuck") == []
    assert faulty(from_buckets(step=60, no2=[44] * 19), "no2") == [17, 18]


def test_fog_is_a_rise_with_near_saturated_air_and_only_a_flag():
    fog = from_buckets(pm25=[15, 15, 50, 90], humidity=[60, 60, 85, 98])
    assert (where(fog, "fog"), faulty(fog)) == ([3], [])
    assert where(from_buckets(pm25=[15, 15, 50, 90], humidity=[92, 93, 94, 95]), "fog") == []
    assert where(from_buckets(pm25=[85, 85, 88, 90], humidity=[60, 60, 85, 98]), "fog") == []


def test_stuck_humidity_stops_meaning_fog():
    panel = from_buckets(pm25=np.r_[15, wobble(90, 60)], humidity=[60] + [99.9] * 60)
    assert where(panel, "humidity_stuck") == list(range(48, 61))
    assert max(where(panel, "fog")) == 47


def test_an_implausible_ratio_is_only_a_flag():
    panel = from_buckets(pm25=[30, 80, 4], pm10=[29, 30, 1])
    assert (where(panel, "implausible_ratio"), faulty(panel)) == ([1], [])


@pytest.mark.parametrize(("silent", "expected"), [((60, 120), [4, 5, 6, 7]), ((67, 98), [4, 5, 6])])
def test_a_silent_lane_is_partial_and_is_not_lighter_traffic(silent, expected):
    rows = [
        {"site": "a", "lane": str(lane), "time": utc(START + second), "volume": 2, "speed": 40}
        for second in range(0, 9000, 12)
        for lane in range(4)
        if lane or not silent[0] <= second / 60 < silent[1]
    ]
    panel = Panel.from_buckets(smooth({"traffic": conform(pa.Table.from_pylist(rows), "traffic")}, Grid()), Grid())
    assert where(panel, "partial") == expected
    cleaned = health.clean(panel)
    assert np.nanmin(cleaned.channel("volume")) == 600
    assert (cleaned.channel("speed") == 40).all()


def test_a_radar_that_reports_each_vehicle_is_seldom_partial():
    counts = np.random.default_rng(0).poisson(200 + 150 * np.sin(np.arange(960) / 15))
    assert len(where(from_buckets(lanes=[2] * 960, traffic_count=counts), "partial")) < 20


def troubled(seed, step):
    random = np.random.default_rng(seed)
    shape = (6, 300)
    values = {name: random.uniform(10, 99, shape) for name in ("pm25", "pm10", "no2", "humidity")}
    values["temperature"] = random.uniform(10, 14, shape)
    values |= {"lanes": np.full(shape, 4.0), "traffic_count": np.full(shape, 300.0), "volume": np.full(shape, 9.0)}
    levels = {"lanes": [3], "traffic_count": [250], "volume": [5], "humidity": [99.9, 50], "no2": [40]}
    levels["temperature"] = [-3, 12, 45]
    for name, held in values.items():
        for _ in range(25):
            row, start, length = random.integers(6), random.integers(300), random.choice([1, 3, 30, 80])
            held[row, start : start + length] = random.choice([np.nan, *levels.get(name, [55, 87.3, 180, 900, 999.9])])
    marks = random.choice([0, 1, 4, 16, 128], shape, p=[0.96] + [0.01] * 4)
    marks[:3][np.diff(values["pm25"], prepend=0)[:3] == 0] = 1
    return from_buckets(step=step, marks=marks, **values)


@pytest.mark.parametrize("step", [15, 60, 1440])
@pytest.mark.parametrize("seed", range(3))
def test_a_judgement_needs_only_the_bucket_and_the_day_before(seed, step):
    panel = troubled(seed, step)
    whole = health.flags(panel)
    assert all(whole[name].any() for name in (*health.FAULTS, "partial"))
    for column in range(0, 300, 3):
        for name, mask in health.flags(panel.between(column - panel.grid.steps_per_day, column + 1)).items():
            assert (mask[:, -1] == whole[name][:, column]).all(), (name, column)


def test_live_panels_with_short_covariates_are_judged_alike():
    panel = troubled(0, 15)
    short = {name: held[:, -192:] for name, held in panel.values.items() if name not in ("pm25", "pm10", "marks")}
    live = replace(panel, values={**panel.values, **short})
    for name, mask in health.flags(live).items():
        assert (mask[:, -96:] == health.flags(panel)[name][:, -96:]).all()
    for name in panel.values:
        np.testing.assert_array_equal(health.clean(live).recent(name, 96), health.clean(panel).recent(name, 96))


@pytest.mark.parametrize("shape", [(0, 10), (2, 0)])
def test_empty_panels(shape):
    panel = from_buckets(**{name: np.zeros(shape) for name in ("pm25", "humidity", "lanes")})
    assert health.clean(panel).channel("pm25").shape == health.flags(panel)["stuck"].shape == shape
