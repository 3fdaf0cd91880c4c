import random
from types import SimpleNamespace

import numpy as np
import pytest

from dustcast.planning.benefit import choose_passes
from dustcast.planning.decision_points import NO_FORECASTS, Ahead, gather_points
from dustcast.planning.need import Need
from dustcast.planning.signals import Signals
from dustcast.settings.alike import Alike
from dustcast.settings.site import SiteSettings
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.neighbours import with_neighbours
from tests.support.service import NOON

HOUR = 3600
SOONEST = NOON + 1800


def signal_of(median, spread=1.0, measured=15, step=15, around=()):
    """At noon, after two weeks at `measured`. The outer quantiles are `spread` times above and below the median."""
    grid, length = Grid(step), 14 * 1440 // step
    levels = np.array([np.broadcast_to(level, length) for level in (measured, *around)])
    values = {"pm25": (levels + 0.01 * (np.arange(length) % 2)).astype(np.float32)}
    panel = Panel(tuple(map(str, range(len(levels)))), grid, grid.last_closed(NOON) + 1 - length, length, values)
    panel, at = with_neighbours([panel], {}, ("pm25",))[0].take([0]), Origins(np.array([0]), np.array([length - 1]))
    ahead = NO_FORECASTS
    if median is not None:
        fields = np.outer([spread, 1 / spread, 1, spread], median)
        ahead = Ahead(at, ("pm25",), fields[:, None, None].astype(np.float32))
    return Signals(gather_points(panel, Alike.all(SiteSettings(step_minutes=step)), at, np.array([NOON + 20]), ahead))[
        0
    ]


def rise(start, end, level=80):
    hours = np.arange(40) / 4
    return np.where((hours >= start) & (hours < end), level, 15)


def hours_of(signal, booked=(), allowed=None, **rules):
    wishes = choose_passes(signal, SiteSettings(**rules), SOONEST, [NOON + HOUR * at for at in booked], allowed)
    return [(wish.at - NOON) / HOUR for wish in wishes]


def test_a_pass_is_worth_the_excess_that_it_covers_times_the_priority():
    signal = signal_of(np.full(40, 84), measured=84)
    plain, school = (choose_passes(signal, SiteSettings(priority=each), SOONEST, [])[0] for each in (1, 3))
    assert plain.at == SOONEST and plain.value == pytest.approx(3 * (84 / 40 - 1), rel=0.02)
    assert school.value == pytest.approx(3 * plain.value)


def test_the_road_is_wet_from_an_episodes_start_to_its_end():
    assert hours_of(signal_of(rise(4, 7)))[0] == 4
    assert hours_of(signal_of(np.full(40, 15))) == []


def test_a_doubtful_forecast_under_the_threshold_is_worth_a_pass_and_a_sure_one_is_not():
    assert hours_of(signal_of(rise(2, 5, 30), spread=1.6))
    assert not hours_of(signal_of(rise(2, 5, 30), spread=1.02))


def test_the_days_last_pass_is_kept_for_the_peak():
    signal = signal_of(np.maximum(rise(6, 9, 150), 50), measured=50)
    assert hours_of(signal)[0] == 0.5
    assert hours_of(signal, booked=[-10, -7, -4]) == [6]


def test_a_round_that_covers_the_episode_saves_its_trip():
    assert 4 not in hours_of(signal_of(rise(4, 6)), booked=[3.5], min_pass_value=1)
    assert hours_of(signal_of(rise(4, 6)), booked=[-1], min_pass_value=1)[0] <= 4


def test_a_closed_time_moves_the_pass_to_just_before_it():
    assert hours_of(signal_of(rise(4, 7)), allowed=lambda at: not 3 * HOUR < at - NOON < 8 * HOUR)[0] == 3


def test_one_setting_trades_trips_against_cover():
    signal = signal_of(np.maximum(rise(1, 3, 50), rise(6, 9, 100)))
    assert [len(hours_of(signal, min_pass_value=least)) for least in (1.5, 10)] == [1, 0]
    assert len(hours_of(signal, min_pass_value=0.1)) > 1


def test_a_site_that_is_often_dusty_keeps_its_passes_for_its_worse_hours():
    after_a_haze, after_clean_air = (np.r_[np.full(13 * 96, level), np.full(96, 60)] for level in (140, 15))
    assert hours_of(signal_of(np.full(40, 60), measured=after_clean_air))[0] == 0.5
    assert hours_of(signal_of(np.maximum(rise(5, 8, 160), 60), measured=after_a_haze)) == [5]


def test_local_dust_ranks_above_regional_haze_and_both_get_a_pass():
    local, haze = (signal_of(np.full(40, 80), measured=80, around=[level] * 3) for level in (20, 85))
    assert (local.local_share, haze.local_share) == pytest.approx((0.75, 0), abs=0.01)
    first, second = (choose_passes(signal, SiteSettings(), SOONEST, [])[0] for signal in (local, haze))
    assert first.at == second.at and first.value > 3 * second.value


def test_a_daily_sites_passes_are_spread_over_its_day():
    assert hours_of(signal_of([90], measured=np.linspace(60, 90, 14), step=1440)) == [0.5, 6.5, 12.5, 18.5]


def test_without_a_forecast_the_measured_level_is_acted_on():
    assert hours_of(signal_of(None, measured=90)) == [0.5]


def test_wishes_keep_the_sites_limits_whatever_is_booked():
    chance = random.Random(0)
    for _ in range(300):
        limit, rest = chance.randint(1, 6), chance.choice([15, 100, 120, 400])
        need = np.array([chance.random() ** 4 for _ in range(40)])
        signal = SimpleNamespace(end=NOON, step=900, need=Need(need, 0), local_share=None)
        booked = sorted(NOON + chance.uniform(-DAY, DAY / 2) for _ in range(chance.randint(0, limit)))
        rules = SiteSettings(daily_limit=limit, min_interval_minutes=rest, wet_minutes=chance.choice([60, 180]))
        wished = [wish.at for wish in choose_passes(signal, rules, SOONEST, booked)]
        times = sorted(booked + wished)
        assert all(abs(at - other) >= 60 * rest for at in wished for other in times if other != at)
        assert all(last - first >= DAY for first, last in zip(times, times[limit:], strict=False))
