import numpy as np
import pytest

from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel
from dustcast_models.modelling.neighbours import (
    LIVE_STEPS,
    Network,
    neighbours_level,
    share_of,
    signals_of,
    with_neighbours,
)

TARGETS = ("pm25",)


def town(levels, step=15, days=3, prefix="s"):
    wobble = np.random.default_rng(0).normal(1, 0.01, (len(levels), days * 1440 // step))
    values = {"pm25": (np.array(levels)[:, None] * wobble).astype(np.float32)}
    sites = tuple(f"{prefix}{number}" for number in range(len(levels)))
    return Panel(sites, Grid(step), 20_000 * 1440 // step, wobble.shape[1], values)


def northwards(panel, km=5):
    return {site: (40 + row * km / 111, 116.0) for row, site in enumerate(panel.sites)}


def latest(panel, positions):
    return neighbours_level(with_neighbours([panel], positions, TARGETS)[0], "pm25")[:, -1]


def looked_up(panel):
    rows, times = np.arange(len(panel.sites)), np.full(len(panel.sites), panel.ends[-1])
    own, near = panel.neighbours.near(panel.sites, rows, times, signals_of("pm25"))
    return near, panel.neighbours.wide(panel.sites, rows, times, signals_of("pm25"), own)


@pytest.mark.parametrize("placed", [True, False])
def test_the_level_is_the_median_of_the_others(placed):
    panel = town([10, 20, 40, 300, np.nan])
    found = latest(panel, northwards(panel) if placed else {})
    assert found[:4] == pytest.approx([40, 40, 20, 20], rel=0.02)
    assert 20 < found[4] < 40


def test_a_site_alone_or_far_from_all_has_no_neighbours():
    assert np.isnan(latest(town([10]), {})).all()
    assert np.isnan(latest(town([10, 20]), northwards(town([10, 20]), km=500))).all()
    assert np.isnan(neighbours_level(town([10, 20]), "pm25")).all()
    assert np.isnan(latest(town([10, 20], step=1440), {})).all()


def test_a_faulty_neighbour_counts_as_a_silent_one():
    silent, stuck = town([10, 20, 40, np.nan]), town([10, 20, 40, 30])
    stuck.values["pm25"][3] = 999.9
    found = [looked_up(with_neighbours([panel], northwards(panel), TARGETS)[0]) for panel in (silent, stuck)]
    for one, other in zip(*found, strict=True):
        np.testing.assert_array_equal(one, other)


def test_the_gradient_points_to_the_dirtier_air_however_dense_the_network():
    for count, km in (9, 8), (400, 0.18):
        panel = town(np.geomspace(20, 200, count))
        _, wide = looked_up(with_neighbours([panel], northwards(panel, km), TARGETS)[0])
        east, north = wide[count // 2, 1, 1:, 0]
        assert abs(east) < 0.01 and 0.2 < north < 0.6


def test_hourly_and_quarter_hourly_sites_are_neighbours():
    quick, slow = with_neighbours([town([10]), town([50], step=60, prefix="h")], {}, TARGETS)
    assert neighbours_level(quick, "pm25")[0, -6:] == pytest.approx(50, rel=0.05)
    assert np.isnan(neighbours_level(quick, "pm25")[0, :3]).all()
    assert neighbours_level(slow, "pm25")[0, -1] == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("placed", [0, 20, 30])
def test_live_shards_see_what_a_backtest_sees(placed):
    whole = town(np.random.default_rng(1).uniform(10, 90, 30), days=5)
    positions, cut = dict(list(northwards(whole).items())[:placed]), whole.length - 50
    (offline,) = with_neighbours([whole], positions, TARGETS)
    shards = [whole.between(0, cut).take(range(shard, 30, 4)) for shard in range(4)]
    network = Network([share_of(shard, TARGETS, LIVE_STEPS) for shard in shards[::-1]], positions)
    for number, shard in enumerate(shards):
        wanted = looked_up(offline.between(0, cut).take(range(number, 30, 4)))
        for one, other in zip(looked_up(network.around(shard)), wanted, strict=True):
            np.testing.assert_allclose(one, other, atol=1e-5)
