"""On a simulated row of sites, along which a north wind carries the air, and where forecast gales clear it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import from_seconds
from dustcast_models.data.weather import NO_WEATHER, WEATHER_ROWS, WeatherForecasts
from dustcast_models.forecasters.etsmixer.weather_ahead import AHEAD
from dustcast_models.forecasters.storage import load_forecaster, save_forecaster
from dustcast_models.modelling.neighbours import LIVE_STEPS, Network, share_of, with_neighbours
from dustcast_models.serving.explaining import explain
from tests.library.streets import assert_sound, at, changed, issue, street, trained

HOURS, TAUGHT, SITES = 80 * 24, 60 * 24, 6
GRID, FIRST, TARGETS = Grid(60), 480_000, ("pm25",)
POSITIONS = {str(row): (41 - row / 6, 116.0) for row in range(SITES)}
GALES = np.repeat(np.random.default_rng(1).random(HOURS // 8) < 0.25, 8)


def forecasts(first_hour, issued_at, **fields):
    count = max(map(np.size, fields.values()))
    columns = {
        "issued_at": from_seconds(np.broadcast_to(GRID.end(FIRST + issued_at), count)),
        "time": from_seconds(GRID.start(FIRST + first_hour + np.arange(count))),
        **{name: pa.array(np.broadcast_to(values, count), pa.float32()) for name, values in fields.items()},
    }
    return pa.table([columns.get(field.name, pa.nulls(count, field.type)) for field in WEATHER_ROWS], WEATHER_ROWS)


ROWS = forecasts(0, np.arange(HOURS) - 24, wind_speed=np.where(GALES, 9.0, 2.0), wind_direction=0.0, rainfall=0.0)


def surrounded(panel, *more_rows):
    weather = WeatherForecasts.of(pa.concat_tables([ROWS, *more_rows]))
    return with_neighbours([replace(panel, weather=weather)], POSITIONS, TARGETS)[0]


@pytest.fixture(scope="module")
def row():
    random = np.random.default_rng(0)
    plumes = np.convolve(random.normal(0, 0.15, HOURS + SITES + 11), np.ones(12), "valid")
    levels = np.stack([plumes[SITES - row :][:HOURS] for row in range(SITES)]) - 0.8 * GALES
    pm25 = 50 * np.exp(levels + random.normal(0, 0.03, levels.shape), dtype=np.float32)
    return surrounded(Panel(tuple(POSITIONS), GRID, FIRST, HOURS, {"pm25": pm25}))


@pytest.fixture(scope="module")
def informed(row):
    return trained(row.between(0, TAUGHT), targets=TARGETS)


def scored(model, panel, lead):
    origins = at(panel, np.arange(TAUGHT, HOURS - 10))
    issued = issue(model, panel, origins)
    assert not issued.failures
    assert_sound(issued.forecast)
    truth = panel.values["pm25"][origins.rows, origins.columns + lead]
    low, middle, high = issued.forecast.stacked()[2:5, :, 0, lead - 1]
    return np.abs(middle - truth).mean(), ((low <= truth) & (truth <= high)).mean()


def test_each_input_cuts_the_error_and_losing_it_costs_no_more_than_that(row, informed):
    no_weather = replace(row, weather=NO_WEATHER)
    alone = replace(no_weather, neighbours=None)
    assert scored(informed, row, 6)[0] < 0.9 * scored(informed, no_weather, 6)[0]
    assert scored(informed, row, 2)[0] < 0.9 * scored(informed, replace(row, neighbours=None), 2)[0]
    assert (
        scored(informed, alone, 6)[0] < 1.02 * scored(trained(alone.between(0, TAUGHT), targets=TARGETS), alone, 6)[0]
    )
    assert all(0.65 < scored(informed, panel, 6)[1] < 0.9 for panel in (row, no_weather, alone))


def test_a_few_days_of_forecasts_help_by_the_priors_and_teach_the_mixers_nothing(row):
    history = replace(row, weather=WeatherForecasts.of(ROWS.slice(TAUGHT - 48))).between(0, TAUGHT)
    model = trained(history, targets=TARGETS)
    assert scored(model, row, 10)[0] < scored(model, replace(row, weather=NO_WEATHER), 10)[0]
    assert not model.mixers[0].embed_outside[-2 * len(AHEAD) :].any()


def test_nothing_issued_or_measured_later_changes_a_forecast(row, informed):
    origins = at(row, [TAUGHT])
    later = surrounded(
        changed(row, np.s_[:, TAUGHT + 1 :], 300), forecasts(TAUGHT - 24, TAUGHT + 1, wind_speed=[20] * 48)
    )
    np.testing.assert_array_equal(*(issue(informed, panel, origins).forecast.stacked() for panel in (row, later)))


def test_shards_and_a_saved_model_give_the_same_forecasts(row, informed, tmp_path):
    save_forecaster(informed, tmp_path)
    model, whole = load_forecaster(tmp_path), issue(informed, row, at(row, [TAUGHT - 1])).forecast.stacked()
    shards = [row.between(0, TAUGHT).take(range(shard, SITES, 3)) for shard in range(3)]
    network = Network([share_of(shard, TARGETS, LIVE_STEPS) for shard in shards], POSITIONS)
    for number, shard in enumerate(shards):
        found = issue(model, network.around(shard)).forecast.stacked()
        np.testing.assert_allclose(found, whole[:, number::3], rtol=1e-3, atol=1e-4)


def test_wild_forecasts_and_neighbours_leave_the_forecast_plausible(row, informed):
    wild = forecasts(HOURS - 3, HOURS - 1, wind_speed=[120, 0] * 9, rainfall=50, temperature=[80, -80] * 9, pressure=40)
    noisy = changed(row, np.s_[0, -3:], [400, 600, 880])
    usual, found = (issue(informed, panel).forecast for panel in (row, surrounded(noisy, wild)))
    assert_sound(found)
    assert (found.q50[1:] < 3 * usual.q50[1:]).all()


def test_an_explanation_names_the_coming_wind_and_the_air_upwind(row, informed):
    steady = changed(row, np.s_[:, -30:], 50 + np.sin(np.arange(30)))
    coming = forecasts(
        HOURS - 24, HOURS - 1, wind_speed=np.repeat([2, 10], [28, 14]), wind_direction=350.0, rainfall=0.0
    )
    panel = surrounded(changed(steady, np.s_[:2, -2:], [100, 150]), coming)
    found = explain(informed, informed.spec, panel, 3, HOURS - 1)
    np.testing.assert_allclose(found.expected, issue(informed, panel).forecast.expected[3], rtol=1e-4)
    np.testing.assert_allclose(found.usual[:, None] + sum(found.effects.values()), found.expected, rtol=1e-4)
    assert dict(found.ranked("pm25", 120))["neighbours"] > 5
    assert found.cause("neighbours", "pm25", 120).kind == "rising_upwind"
    assert dict(found.ranked("pm25", 480))["wind_forecast"] < -5
    assert found.cause("wind_forecast", "pm25", 480) == ("wind", GRID.start(FIRST + HOURS + 4), "north")
    assert found.cause("rain_forecast", "pm25", 480) is None


@pytest.mark.parametrize(("step", "days", "horizon"), [(15, 8, 600), (60, 8, 3 * 1440), (1440, 90, 2880)])
def test_every_step_reads_them(step, days, horizon):
    panel = street(days, step, sites=2)
    hour = int(GRID.index(panel.ends[0])) - FIRST
    rows = forecasts(hour, hour, wind_speed=3 + np.sin(np.arange(24 * days + 99) / 9), rainfall=0.0)
    (panel,) = with_neighbours([replace(panel, weather=WeatherForecasts.of(rows))], {}, TARGETS)
    issued = issue(trained(panel, targets=TARGETS, horizon_minutes=horizon), panel)
    assert set(issued.models) == {"e-tsmixer"}
    assert_sound(issued.forecast)
