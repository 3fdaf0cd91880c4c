"""Holds by the weather forecast, and by measurements that are late or doubted."""

import numpy as np
import pytest

from dustcast.planning.decision_points import NO_FORECASTS, Ahead, gather_points
from dustcast.planning.holds import ProposedPass, choose_equipment, weather_holds
from dustcast.planning.signals import Signals
from dustcast.settings.alike import Alike
from dustcast.settings.site import SiteSettings
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.data.weather import WeatherForecasts
from tests.support.service import NOON
from tests.support.weather import HOUR, hourly, table_of

N = np.nan


class Road:
    """A site at noon. Each measured channel is its last few buckets, after a day near the first of them."""

    def __init__(self, rows=(), rules=None, dust_lag=0, **measured):
        self.rules = SiteSettings(**rules or {})
        grid, length = self.rules.grid, 2 * self.rules.grid.steps_per_day + 40
        values = {}
        for name, last in (measured | {"pm25": [70] + [N] * dust_lag}).items():
            ripple = 0.1 * (np.arange(length - len(last)) % 3) * (name != "rainfall")
            values[name] = np.array([[*(last[0] + ripple), *last]], np.float32)
        first = grid.last_closed(NOON) + 1 - length
        self.panel = Panel(("road",), grid, first, length, values, WeatherForecasts.of(table_of(rows)))
        origins = Origins(np.array([0]), np.array([length - 1 - dust_lag]))
        ahead = Ahead(origins, ("pm25",), np.full((4, 1, 1, max(600 // grid.step_minutes, 1)), 70, np.float32))
        at = Origins(np.array([0]), np.array([length - 1]))
        self.signal = Signals(gather_points(self.panel, Alike.all(self.rules), at, np.array([NOON + 20]), ahead))[0]

    def proposed(self, hours, in_force=()):
        return ProposedPass(NOON + hours * HOUR, self.signal, self.rules, in_force)

    def held(self, hold, hours=(0.5, 2, 4, 6, 8, 10, 12, 14)):
        return [hour for hour in hours if hold in weather_holds(self.proposed(hour))]


def spell(field, usual, value, start, end, issued_at=NOON - HOUR):
    """Rows from 8 hours before noon, with `value` from `start` to `end` hours after it."""
    return hourly(NOON - 8 * HOUR, issued_at, **{field: [value if start <= h < end else usual for h in range(-8, 30)]})


@pytest.mark.parametrize("step", [15, 60, 1440])
def test_with_no_sensor_the_forecast_alone_holds_for_the_arrival_and_the_drying(step):
    rules = {"step_minutes": step, "equipment": ["mist_cannon"]}
    assert Road(spell("temperature", 10, 1, 7, 9), rules).held("frost") == [6, 8]
    assert Road(spell("rainfall", 0, 0.02, 5, 6), rules).held("rain") == [4, 6, 8, 10]
    assert Road(spell("wind_speed", 2, 11, 6, 9), rules).held("wind") == [6, 8]


def test_a_water_truck_replaces_mist_in_a_forecast_wind():
    road = Road(spell("wind_speed", 2, 11, 6, 9), {"equipment": ["mist_cannon", "water_truck"]})
    assert [choose_equipment(road.proposed(hour)) for hour in (2, 7)] == ["mist_cannon", "water_truck"]
    assert road.held("wind") == []


def test_a_measured_wind_holds_a_truck_that_leaves_now_and_yields_to_the_forecast_later():
    rules = {"equipment": ["mist_cannon"]}
    assert Road(rules=rules, wind_speed=[11]).held("wind") == [0.5, 2]
    assert Road(spell("wind_speed", 2, 11, -8, 1), rules, wind_speed=[11]).held("wind") == [0.5]


def test_the_more_cautious_of_forecast_and_measurement_decides_frost():
    assert Road(spell("temperature", 1, 1, 0, 0), temperature=[12]).held("frost", [0.5, 8]) == [0.5, 8]
    # The site is 13 degrees colder than forecast, which fades over half a day.
    assert Road(spell("temperature", 10, 10, 0, 0), temperature=[-3]).held("frost") == [0.5, 2, 4, 6]


def test_a_forecast_thaw_replaces_the_guess_that_a_cold_day_repeats():
    assert Road(temperature=[0]).held("frost", [0.5, 8]) == [0.5, 8]
    assert Road(spell("temperature", 0, 12, 4, 20), temperature=[0]).held("frost", [0.5, 8]) == [0.5]


def test_a_dry_gauge_outweighs_rain_that_was_forecast_for_the_past():
    rows = spell("rainfall", 0, 0.05, -3, -1, issued_at=NOON - 9 * HOUR)
    assert Road(rows).held("rain") == [0.5, 2, 4]
    assert Road(rows, rainfall=[0]).held("rain") == []


def test_forecast_drizzle_holds_nothing_and_a_hold_near_the_limit_does_not_flap():
    road = Road(spell("rainfall", 0, 0.18 / 60, 1, 2))
    assert (weather_holds(road.proposed(1)), weather_holds(road.proposed(1, ["rain"]))) == ([], ["rain"])


def test_the_newest_forecast_counts_and_none_that_is_issued_later():
    cold = spell("temperature", 0, 0, 0, 0, issued_at=NOON - 6 * HOUR)
    assert Road(cold + spell("temperature", 9, 9, 0, 0, issued_at=NOON + 10)).held("frost") == []
    assert Road(cold + spell("temperature", 9, 9, 0, 0, issued_at=NOON + 30)).held("frost", [2]) == [2]


def test_weather_that_was_measured_after_the_last_dust_holds():
    assert Road(dust_lag=2, rainfall=[0, 0.1, 0.1]).held("rain", [0.5]) == [0.5]
    assert Road(dust_lag=2, temperature=[6, 2, 1]).held("frost", [0.5]) == [0.5]
    assert Road(dust_lag=2, temperature=[N, 1]).held("frost", [0.5]) == [0.5]


@pytest.mark.parametrize("buckets", [1, 20])
def test_a_doubted_jump_never_lifts_a_hold(buckets):
    assert Road(temperature=[-3, *45 + 0.1 * np.arange(buckets)]).held("frost", [0.5]) == [0.5]


def test_flagged_values_raise_no_hold_unless_they_show_frost():
    rules = {"equipment": ["mist_cannon"]}
    assert weather_holds(Road(rules=rules, rainfall=[0, 40], wind_speed=[2, 99]).proposed(0.5)) == []
    assert Road(temperature=[18, -2]).held("frost") == [0.5, 2]


def test_a_replay_sees_at_each_moment_what_a_live_cycle_would():
    random = np.random.default_rng(0)
    rows = [
        row
        for issued in range(NOON - 30 * HOUR, NOON, 5 * HOUR)
        for row in hourly(issued, issued, temperature=random.normal(9, 3, 30), rainfall=random.random(30) ** 30 / 20)
    ]
    road = Road(rows, temperature=list(8 + 3 * np.sin(np.arange(150) / 9)))
    panel, columns = road.panel, np.arange(road.panel.length - 100, road.panel.length, 9)

    def holds(panel, columns):
        times = panel.ends[columns] + 20
        signals = Signals(
            gather_points(panel, Alike.all(road.rules), Origins(0 * columns, columns), times, NO_FORECASTS)
        )
        return [
            [weather_holds(ProposedPass(now + hours * HOUR, signals[moment], road.rules)) for hours in (1, 5, 9)]
            for moment, now in enumerate(times.tolist())
        ]

    replayed = holds(panel, columns)
    assert replayed == [holds(panel.between(0, column + 1), np.array([column]))[0] for column in columns]
    assert len({tuple(found) for moment in replayed for found in moment}) >= 3
