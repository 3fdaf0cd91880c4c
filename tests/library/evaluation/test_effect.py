from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from dustcast.buckets.history_panels import on_grid, panels_from_readings
from dustcast.settings.load import Settings
from dustcast_models.data.grid import DAY, Grid
from dustcast_models.data.readings import conform
from dustcast_models.evaluation.effect import estimate_effects, trial
from dustcast_models.evaluation.effect.stages import DRY, FIRST_WET, partly_wet, stages_of
from tests.support.watering import START, network, reacting, watered


def estimate(panel, log, **options):
    return estimate_effects([panel], log, **options)["pm10"]


def test_passes_that_only_follow_peaks_get_no_credit():
    effects, falls = [], []
    for seed in range(20):
        log = reacting(panel := network(seed, sites=4, days=40), rows=(0, 1))
        effects.append(estimate(panel, log))
        pm10, at = panel.channel("pm10")[0], np.searchsorted(panel.ends, log["s0"][:-2])
        falls.append(np.mean(pm10[at + 2] / pm10[at - 1]))
    assert np.mean(falls) < 0.9, "before and after should flatter these passes"
    assert sum(effect.low <= 0 <= effect.high for effect in effects) >= 18
    assert abs(np.mean([effect.change_percent for effect in effects])) < 1.5


@pytest.mark.parametrize(("step", "rows"), [(15, (0, 1, 2)), (60, (0, 1, 2)), (60, range(6))])
def test_a_cut_is_found_though_the_hours_before_and_the_neighbours_are_watered_too(step, rows):
    log = reacting(panel := network(step=step, days=90), rows)
    effect = estimate(watered(panel, log), log)
    assert effect.verdict == "lower" and effect.change_percent == pytest.approx(-20, abs=3)
    assert effect.low < -20 < effect.high
    assert effect.passes == pytest.approx(sum(map(len, log.values())), abs=6)
    assert effect.placebo.low < 0 < effect.placebo.high and effect.placebo_passes > 100


def test_an_effect_that_builds_and_fades_is_averaged_over_the_three_hours():
    def factor(hours):
        return np.exp(-0.4 * np.interp(hours, [0, 1.5, 4], [0, 1, 0]))

    log = reacting(panel := network(step=15, days=90))
    mean = 100 * np.expm1(np.log(factor(np.linspace(0, 3))).mean())
    assert estimate(watered(panel, log, factor), log).change_percent == pytest.approx(mean, abs=3)


def test_a_bucket_that_straddles_a_pass_is_not_counted_as_wet():
    panel = network(sites=1, days=1)
    (stages,) = stages_of(panel, [START + 3600 * np.array([1.5, 4.5])])
    assert list(np.flatnonzero(stages >= FIRST_WET)) == [2, 3, 4, 5, 6]
    assert list(np.flatnonzero(partly_wet(stages))) == [1, 2, 3, 4, 5, 6, 7]
    assert list(np.flatnonzero(stages != DRY)) == list(range(1, 11))


def test_no_estimate_is_given_where_made_up_passes_work_as_well():
    panel = network(days=90)
    # Everywhere, watered or not, the air dips after the very peaks that call a truck.
    panel = watered(panel, everywhere := reacting(panel, range(6), level=150), lambda h: np.where(h < 3, 0.6, 1))
    effect = estimate(panel, {site: everywhere[site] for site in ("s0", "s1")})
    assert (effect.verdict, effect.change_percent, effect.low, effect.high) == ("placebo_failed", None, None, None)
    assert effect.placebo.high < 0


def test_it_says_why_the_data_cannot_tell():
    log = reacting(panel := network())
    daily = START + 9 * 3600 + DAY * np.arange(60)
    cases = [
        ("too_few_passes", panel, {}),
        ("too_few_passes", panel, {"s0": log["s0"][:12], "unknown": daily}),
        ("too_few_passes", panel, {"s0": daily + 400 * DAY}),
        ("too_few_passes", replace(panel, values={"pm10": np.full_like(panel.channel("pm10"), 50)}), log),
        ("no_neighbours", panel.take([0]), log),
        ("all_watered", panel, dict.fromkeys(panel.sites, log["s0"])),
        ("same_hours", panel, {"s0": daily, "s1": daily}),
        ("coarse_step", replace(panel, grid=Grid(1440, "UTC"), first=START // DAY), log),
    ]
    for verdict, air, passes in cases:
        effect = estimate(air, passes)
        assert (effect.verdict, effect.change_percent) == (verdict, None)
        assert bool(effect.more_passes) == (verdict == "too_few_passes")


def test_the_further_passes_that_it_asks_for_are_about_enough():
    widths = []
    for seed in range(5):
        panel = network(seed, days=250)
        panel = replace(panel, values={"pm10": 90 * (panel.channel("pm10") / 90) ** 2})
        times = reacting(panel, [0], level=160)["s0"]
        first = estimate(panel, {"s0": times[:50]})
        assert first.verdict == "unclear" and first.passes + first.more_passes < len(times)
        later = estimate(panel, {"s0": times[: first.passes + first.more_passes]})
        widths.append((later.high - later.low) / 2)
    # An interval of this width is clear of 0 four times in five, when the change is 10%.
    assert np.median(widths) == pytest.approx(7.4, abs=2)


def test_unconfirmed_passes_and_faulty_readings_do_not_move_it():
    log, random = reacting(panel := network(days=90), range(4)), np.random.default_rng(0)
    pm10 = watered(panel, log).channel("pm10")
    for value, share in ((np.nan, 0.05), (999, 0.003), (0, 0.01), (-3, 0.01)):
        pm10[random.random(pm10.shape) < share] = value
    pm10[0, 500:800], pm10[5] = 70, np.nan
    confirmed, doubtful = {site: own[::2] for site, own in log.items()}, {site: own[1::2] for site, own in log.items()}
    effect = estimate(replace(panel, values={"pm10": pm10}), confirmed, doubtful=doubtful)
    assert effect.change_percent == pytest.approx(-20, abs=3)


def test_it_repeats_itself_pools_panels_and_samples_a_large_network(monkeypatch):
    log = reacting(panel := network(sites=40, days=30), range(0, 40, 2))
    panel = watered(panel, log)
    halves = [panel.take(range(20)), panel.take(range(20, 40))]
    pooled = estimate_effects(halves, log)
    assert pooled == estimate_effects(halves, {site: times[::-1] * 2 for site, times in log.items()})
    monkeypatch.setattr(trial, "_MOST_BUCKETS", 1)
    sampled = estimate(panel, log)
    assert sampled.passes == pytest.approx(0.6 * pooled["pm10"].passes, rel=0.15)
    assert [sampled.change_percent, pooled["pm10"].change_percent] == pytest.approx([-20, -20], abs=3)


@pytest.mark.parametrize(("name", "step", "zone"), [("jaipur", 15, "Asia/Kolkata"), ("beijing", 60, "Asia/Shanghai")])
def test_on_real_air(shared, name, step, zone):
    air = conform(pq.read_table(shared / "data" / name / "air.parquet", columns=["site", "time", "pm10"]), "air")
    (panel,) = panels_from_readings(on_grid(Settings(), step, zone), [("air", air)])
    log = reacting(panel := panel.between(panel.length - 90 * panel.grid.steps_per_day, panel.length), (0, 2, 4))
    untouched = estimate(panel, log)
    assert untouched.low < 0 < untouched.high
    assert estimate(watered(panel, log), log).change_percent == pytest.approx(-20, abs=3)
