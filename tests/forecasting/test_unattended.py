import threading
from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest

from dustcast.forecasting import training_history as stored
from dustcast.forecasting.holdout import HELD_DAYS, boundary
from dustcast.forecasting.skill import skill_rows
from dustcast.server import retrain_scheduler as keeping
from dustcast.server.retrain_scheduler import RetrainScheduler
from dustcast.server.training_process import challenge_apart, challenge_step
from dustcast.server.worker import Worker
from dustcast.store.skill import SUMS
from dustcast_models.data.grid import DAY
from tests.forecasting.world import air, live, trained
from tests.support.service import NOON, eventually


@pytest.fixture
def look(runtime):
    """Lets the keeper look until nothing is due, and gives the reason and outcome of each run."""

    def look(run=None, runtime=runtime):
        runs = []

        def recorded(step, reason):
            result = (run or partial(challenge_step, runtime))(step, reason)
            runs.append((reason, result and result[0]))
            return result

        scheduler = RetrainScheduler(runtime, recorded)
        for _ in range(3):
            scheduler.look()
        return runs

    return look


def test_it_trains_once_there_is_enough_history_and_then_on_schedule(runtime, registry, look):
    live(runtime, -30, -26)
    assert look() == []
    live(runtime, -26, 0)
    assert look() == [("first", "promoted")]
    live(runtime, 0, 6)
    assert look() == []
    live(runtime, 6, 7.1)
    [(reason, _)] = look()
    newer, older = registry.versions()
    assert reason == "schedule" and newer.held_out.start == newer.trained_to > older.trained_to
    assert runtime.stats.get(("trainings", "promoted")) >= 1


def test_a_backfill_over_http_is_noticed_without_a_cycle(make_service, look):
    service = make_service(model={"name": "clockwork"})
    rows = air(-8, 0).select(["site", "time", "pm25"]).to_pylist()
    service.post([row | {"time": row["time"].isoformat()} for row in rows]).raise_for_status()
    assert look(runtime=service.runtime) == [("first", "promoted")]


def test_it_waits_for_a_backfill_to_end_and_retrains_after_a_large_one(runtime, look):
    scheduler = RetrainScheduler(runtime, lambda *_: pytest.fail("it trained on part of a backfill"))
    for start in (-10, -12, -14):
        live(runtime, start, 0)
        scheduler.look()
    assert look() == [("first", "promoted")]
    live(runtime, -60, 0)
    assert [reason for reason, _ in look()] == ["more_history"]


@pytest.mark.parametrize(("offset", "outcome"), [(0, "promoted"), (4, "rejected")])
def test_a_challenger_must_beat_the_current_model(make_runtime, registry, offset, outcome):
    runtime = make_runtime(model={"name": "clockwork", "options": {"offset": 2}})
    live(runtime, -12, 0)
    incumbent = trained(runtime).version
    runtime = make_runtime(model={"name": "clockwork", "options": {"offset": offset}})
    assert challenge_step(runtime, 15, "settings")[0] == outcome
    challenger = registry.versions()[0]
    assert challenger.held_out.skill_over("persistence") > 0 and challenger.held_out.start >= incumbent.trained_to
    assert registry.selection(15).current == (challenger if outcome == "promoted" else incumbent).id


def test_beating_a_bad_model_is_not_enough(make_runtime, registry):
    runtime = make_runtime(model={"name": "clockwork", "options": {"offset": 40}})
    live(runtime, -12, 0)
    trained(runtime)
    outcome, message = challenge_step(
        make_runtime(model={"name": "clockwork", "options": {"offset": 20}}), 15, "settings"
    )
    assert outcome == "rejected" and "less error than the clockwork" in message and "more error than pers" in message


def test_no_test_is_made_on_what_the_current_model_learnt(runtime, registry):
    live(runtime, -5.5, 0)
    assert trained(runtime).version.held_out is None
    live(runtime, -40, -5.5)
    live(runtime, 0, 0.5)
    assert challenge_step(runtime, 15, "more_history")[0] == "waiting"


@pytest.mark.parametrize("step", HELD_DAYS)
def test_held_out_periods_follow_both_trainings(step):
    random, scale = np.random.default_rng(step), 20 if step == 1440 else 1
    found = 0
    for _ in range(100):
        times = NOON + step * 60 * np.arange(random.integers(1, 40 * scale * 1440 // step))
        times = times[random.random(len(times)) < random.uniform(0.5, 1)]
        seen = NOON + random.integers(-10, 40) * scale * DAY
        if (until := boundary(times, step, seen)) is not None:
            found += 1
            assert until >= seen and (times[-1] - until) / DAY >= HELD_DAYS[step][0] - 1 / 24
    assert found > 20


def test_a_kind_chosen_by_hand_is_the_kind_that_is_retrained(make_runtime, registry, look):
    runtime = make_runtime(model={"name": "persistence"})
    live(runtime, -12, 0)
    trained(runtime, offset=1)
    assert look(runtime=runtime) == []
    live(runtime, 0, 8, level=30)
    assert look(runtime=runtime) == [("schedule", "promoted")]
    assert (registry.versions()[0].recipe.model, registry.versions()[0].recipe.options) == ("clockwork", {"offset": 1})


def test_nothing_runs_while_pinned_switched_off_or_held_by_another_worker(runtime, make_runtime, registry, look):
    live(runtime, -12, 0)
    assert look(runtime=make_runtime(model={"auto_train": False})) == []
    with runtime.leases.hold("training"):
        assert look() == []
    registry.pin(trained(runtime).version)
    live(runtime, 0, 30)
    assert look() == []


@pytest.mark.parametrize(
    ("error", "covered", "expected"),
    [(1, 0.8, []), (9, 0.8, [("drift", "promoted")]), (1, 0.3, [("drift", "promoted")])],
)
def test_drift_brings_a_run_forward(runtime, look, monkeypatch, error, covered, expected):
    live(runtime, -30, 0)
    look()
    live(runtime, 0, 5, level=32)
    sums = dict.fromkeys(SUMS, 0) | {"cases": 1, "absolute": error, "persistence_absolute": 10, "covered": covered}
    rows = skill_rows("pm25", 15, 100 * np.array([list(sums.values())] * 4))
    monkeypatch.setattr(keeping, "overall_skill", lambda *_: rows)
    assert look() == expected


def test_a_damaged_model_is_replaced(runtime, registry, look):
    live(runtime, -12, 0)
    look()
    (runtime.settings.data_dir / f"models/v1/versions/{registry.selection(15).current}.zip").write_bytes(b"")
    assert runtime.serving_models("cpu").for_step(15) is None
    assert look() == [("damaged", "promoted")]


def test_a_constant_series_gives_a_message_and_is_not_tried_again_at_once(runtime, registry, look):
    live(runtime, -12, 0, swing=0)
    assert look() == [("first", "waiting")]
    assert "constant" in registry.attempt(15).message and registry.versions() == []


def test_failures_and_kills_are_retried_ever_more_slowly(runtime, look):
    def killed(*_):
        raise KeyboardInterrupt

    live(runtime, -12, 0)
    with pytest.raises(KeyboardInterrupt):
        look(killed)
    for wait in (60, 240, 960):
        runtime.clock.now += wait - 1
        assert look() == []
        runtime.clock.now += 1
        assert look(lambda *_: ("failed", "no memory")) == [("first", "failed")]
    runtime.clock.now += DAY
    assert look() == [("first", "promoted")]


def test_training_reads_a_bounded_sample(runtime, monkeypatch):
    monkeypatch.setattr(stored, "_SITE_BUCKETS", 200)
    monkeypatch.setattr(stored, "_ALL_BUCKETS", 1000)
    runtime.import_readings([("air", air(-6, -4 * (number % 2), f"site-{number}")) for number in range(20)])
    [sites] = stored.air_sites_by_step(runtime.settings, runtime.roster.all()).values()
    [panel] = runtime.training_history.panels(15, sites)
    assert len(panel.sites) == 5 and panel.length <= 201
    assert all(int(site[5:]) % 2 == 0 for site in panel.sites), "sites that still report come first"


def test_two_workers_make_one_run_in_a_process_that_can_be_stopped(make_runtime, registry):
    runtime, stop = make_runtime(model={"name": "moving-average"}), threading.Event()
    live(runtime, -8, 0)
    with ExitStack() as stack:
        for worker in (Worker(runtime, "cpu"), Worker(runtime, "cpu")):
            worker.start()
            stack.callback(worker.stop)
        eventually(lambda: runtime.stats.get(("trainings", "rejected")), 120)
    [version] = registry.versions()
    assert version.id in registry.attempt(15).message

    hurried = make_runtime(model={"name": "moving-average", "training_minutes": 0.001})
    assert "training_minutes" in challenge_apart(hurried, 15, "first", "cpu", stop)[1]
    stop.set()
    assert challenge_apart(runtime, 15, "first", "cpu", stop) is None
    assert registry.versions() == [version]
