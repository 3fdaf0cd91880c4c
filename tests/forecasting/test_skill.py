from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dustcast.forecasting.scoring import score_forecast
from dustcast.forecasting.shard_forecast import ShardForecast
from dustcast.forecasting.skill import overall_skill, scoreboard
from dustcast.store.db import shard_key
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.serving.issuing import issue_forecasts
from tests.support.service import NOON

# Both are in shard 0.
SITES = ("site-7", "site-14")
FIRST = 100
QUARTERS = Grid()


def panel_of(steps, grid=QUARTERS):
    values = 38 + np.random.default_rng(0).normal(0, 3, (len(SITES), FIRST + steps)).astype(np.float32)
    return Panel(SITES, grid, int(grid.index(NOON)) - FIRST, FIRST + steps, {"pm25": values})


def outlook_at(runtime, whole, column):
    """What a cycle would hand over just after that column's bucket has closed."""
    panel, spec = whole.between(0, column + 1), runtime.settings.model.spec(whole.grid.step_minutes)
    columns = column - (~np.isnan(panel.channel("pm25")))[:, ::-1].argmax(axis=1)
    origins = Origins(np.arange(len(panel.sites)), columns)
    issued = issue_forecasts(None, spec, panel, origins, runtime.settings.thresholds(panel.sites, spec.targets))
    runtime.clock.now = max(runtime.clock.now, float(panel.ends[-1] + 30))
    return ShardForecast(0, float(panel.ends[-1] + 30), panel, issued)


def play(runtime, panel, columns):
    forecasts_made = [outlook_at(runtime, panel, column) for column in columns]
    for made in forecasts_made:
        score_forecast(runtime.skill, runtime.settings, made)
    return forecasts_made


def cases(runtime, lead=60):
    board = scoreboard(runtime.skill, runtime.clock(), SITES, 30).sites
    return [sum(row.cases for row in board.get(site, []) if row.lead_minutes == lead) for site in SITES]


def test_figures_match_a_plain_computation(runtime):
    panel = panel_of(60)
    forecasts_made, values = play(runtime, panel, range(FIRST, FIRST + 60)), panel.channel("pm25")[1]
    rows = scoreboard(runtime.skill, runtime.clock(), SITES).sites[SITES[1]]
    assert [row.lead_minutes for row in rows] == [60, 180, 360, 600]
    for row in rows:
        ahead = row.lead_minutes // 15
        truth, last = values[FIRST + ahead :], values[FIRST:-ahead]
        made = np.array([each.issued.forecast.stacked()[:, 1, 0, ahead - 1] for each in forecasts_made[:-ahead]])
        expected, cautious, low, _, high, _ = made.T
        assert row.cases == len(truth)
        assert (row.mae, row.rmse, row.bias, row.skill, row.coverage) == pytest.approx(
            (
                np.abs(expected - truth).mean(),
                np.sqrt(((expected - truth) ** 2).mean()),
                (expected - truth).mean(),
                1 - np.abs(expected - truth).sum() / np.abs(last - truth).sum(),
                ((low <= truth) & (truth <= high)).mean(),
            ),
            abs=1e-3,
        )
        over, warned = truth > 40, cautious > 40
        assert (row.hits, row.misses, row.false_alarms) == (
            (over & warned).sum(),
            (over & ~warned).sum(),
            (warned & ~over).sum(),
        )
    assert overall_skill(runtime.skill, runtime.clock())[0].cases == 2 * rows[0].cases


@pytest.mark.parametrize("seed", range(3))
def test_each_forecast_counts_once_however_cycles_repeat_lag_or_are_missed(runtime, seed):
    random, panel = np.random.default_rng(seed), panel_of(40)
    ran = [column for column in range(FIRST, FIRST + 40) if random.random() < 0.7]
    for position, column in enumerate(ran):
        forecasts_made = [
            outlook_at(runtime, panel, each) for each in (column, column, random.choice(ran[: position + 1]))
        ]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda made: score_forecast(runtime.skill, runtime.settings, made), forecasts_made))
    assert cases(runtime) == [sum(column + 4 <= ran[-1] for column in ran)] * 2


def test_late_readings_are_scored_and_faulty_ones_are_not(runtime):
    whole, patchy = panel_of(12), panel_of(12)
    patchy.values["pm25"][0, FIRST + 6 :] = np.nan
    for panel in (whole, patchy):
        panel.values["pm25"][1, FIRST + 11] = 5000
    play(runtime, patchy, range(FIRST, FIRST + 12))
    assert cases(runtime) == [2, 7]
    play(runtime, whole, [FIRST + 11])
    assert cases(runtime) == [6, 7] and overall_skill(runtime.skill, runtime.clock())[0].mae < 5


def test_a_site_in_maintenance_is_not_scored(make_runtime):
    runtime = make_runtime(sites={SITES[0]: {"maintenance": True}})
    play(runtime, panel_of(6), range(FIRST, FIRST + 6))
    assert cases(runtime) == [0, 2]


def test_daily_sites_are_scored_across_a_clock_change(runtime):
    play(runtime, panel_of(12, Grid(1440, "America/New_York")), range(FIRST, FIRST + 12))
    assert cases(runtime, 1440) == [11, 11]


def test_a_forgotten_site_leaves_nothing_to_the_next_one(runtime):
    panel = panel_of(10)
    play(runtime, panel, range(FIRST, FIRST + 8))
    runtime.skill.forget(SITES[0])
    assert cases(runtime) == [0, 4] and overall_skill(runtime.skill, runtime.clock())[0].cases == 4
    assert not any(SITES[0].encode() in value for value in runtime.db.client.hvals(shard_key(0, "skill:15")))
    play(runtime, panel, range(FIRST + 8, FIRST + 10))
    assert cases(runtime) == [0, 6]


def test_old_sums_and_forecasts_with_no_truth_are_dropped(runtime):
    panel = panel_of(33 * 24, Grid(60))
    panel.values["pm25"][:, FIRST + 3 : -20] = np.nan
    play(runtime, panel, range(FIRST, FIRST + 3))
    assert cases(runtime) == [2, 2]
    play(runtime, panel, [panel.length - 1])
    assert runtime.clock() > NOON + 32 * DAY and overall_skill(runtime.skill, runtime.clock(), 30) == []
    # The sites, their marks, and the four leads just issued.
    assert runtime.db.client.hlen(shard_key(0, "skill:60")) == 6
