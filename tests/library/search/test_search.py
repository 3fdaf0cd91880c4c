import json
import math
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from dustcast_models.errors import DustcastError
from dustcast_models.forecasters import FORECASTERS, create_forecaster, forecaster_class
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.modelling.search_space import Dimension
from dustcast_models.papers.moving_average import MovingAverage
from dustcast_models.search.journal import Journal
from dustcast_models.search.swarm import Search, minimise
from dustcast_models.search.tuning import tune
from tests.support.planted import planted_panel, tiny_options

PLANE = {"x": Dimension(-5, 5, default=4), "y": Dimension(-5, 5, default=-4)}
both = pytest.mark.parametrize("method", ["pso", "qpso"])


def sphere(at):
    return (at["x"] - 1) ** 2 + (at["y"] + 2) ** 2


def rosenbrock(at):
    return (1 - at["x"]) ** 2 + 100 * (at["y"] - at["x"] ** 2) ** 2


def rastrigin(at):
    return sum(10 + value**2 - 10 * math.cos(2 * math.pi * value) for value in at.values())


@both
@pytest.mark.parametrize(("function", "place"), [(sphere, (1, -2)), (rosenbrock, (1, 1)), (rastrigin, (0, 0))])
def test_known_minima_are_found(method, function, place):
    found = minimise(function, PLANE, Search(method, particles=30, rounds=150))
    assert found.score < 1e-3 and found.finished
    assert tuple(found.options.values()) == pytest.approx(place, abs=0.05)


@both
def test_trials_stay_in_range_start_at_the_defaults_and_are_never_repeated(method):
    space = {"rate": Dimension(1e-5, 1e-1, default=1e-3, log=True), "units": Dimension(2, 9, default=3, integer=True)}
    tried = []
    found = minimise(lambda at: tried.append(at) or at["rate"] - at["units"], space, Search(method, 8, 20))
    assert tried[0] == {"rate": 1e-3, "units": 3} and found.default_score == 1e-3 - 3
    assert all(1e-5 <= at["rate"] <= 0.1 and at["units"] in range(2, 10) for at in tried)
    assert len({tuple(at.values()) for at in tried}) == len(tried)
    assert found.options == {"rate": 1e-5, "units": 9}


@both
def test_the_seed_decides_the_search(method):
    first, again, other = (minimise(sphere, PLANE, Search(method, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


@both
def test_a_search_that_ran_out_of_time_resumes_to_the_same_end(method, tmp_path):
    search, path, tried, shares = Search(method, 5, 4, seconds=8), tmp_path / "search.json", [], []

    def objective(at):
        tried.append(at)
        return sphere(at)

    cut = minimise(objective, PLANE, search, lambda _, share: shares.append(share), Journal(path), count().__next__)
    assert (cut.trials, cut.finished, len(tried)) == (7, False, 7)
    assert shares == sorted(shares) and shares[-1] == 1
    assert minimise(objective, PLANE, search, journal=Journal(path)) == minimise(sphere, PLANE, search)
    assert len(tried) == len(json.loads(path.read_bytes())["trials"]) <= 20


def test_failed_trials_are_passed_over_unless_all_fail(tmp_path):
    journal = Journal(tmp_path / "search.json")
    found = minimise(lambda at: math.nan if at["x"] > 2 else sphere(at), PLANE, Search(), journal=journal)
    assert found.options["x"] <= 2 and Journal(journal.path).score({"x": 4.0, "y": -4.0}) == math.inf
    with pytest.raises(DustcastError, match="None of the search's 30 trials"):
        minimise(lambda _: math.nan, PLANE, Search())


@pytest.mark.parametrize("text", ["{", "[]", '{"version": 2, "trials": []}'])
def test_a_damaged_journal_is_named(tmp_path, text):
    (tmp_path / "search.json").write_text(text)
    with pytest.raises(DustcastError, match=r"search\.json is not a search journal"):
        Journal(tmp_path / "search.json")


@pytest.mark.parametrize("wrong", [{"method": "grid"}, {"particles": 1}, {"rounds": 0}, {"seconds": 0}])
def test_impossible_searches_are_refused(wrong):
    with pytest.raises(DustcastError):
        Search(**wrong)


def test_tuning_improves_a_model_and_resumes_while_readings_arrive(tmp_path, monkeypatch):
    panel, spec = planted_panel(60, 24 * 20 + 9), Spec(60, ("pm25", "no2"), 60)
    tuned, found = tune("moving-average", spec, [panel.between(0, 24 * 20 + 3)], Search("qpso"), tmp_path)
    assert tuned.options["window"] <= 3 and found.score < found.default_score / 2
    monkeypatch.setattr(MovingAverage, "fit", lambda *_: pytest.fail("a finished trial was run again"))
    assert tune("moving-average", spec, [panel], Search("qpso"), tmp_path) == (tuned, found)
    monkeypatch.undo()
    other = replace(panel, values={**panel.values, "pm25": np.sqrt(panel.values["pm25"])})
    assert tune("moving-average", spec, [other], Search("qpso"), tmp_path)[1].score != found.score


def test_options_that_are_set_are_not_searched():
    options = {name: value for name, value in tiny_options("pso-lstm").items() if name != "hidden"} | {"max_shown": 64}
    tuned, found = tune(
        "pso-lstm", Spec(60, ("pm25",), 60, options=options), [planted_panel(60, 300)], Search("pso", 2, 1)
    )
    assert found.options.keys() == {"l2", "hidden"} and tuned.options == options | found.options
    with pytest.raises(DustcastError, match="nothing to search for persistence"):
        tune("persistence", Spec(), [], Search())


@pytest.mark.parametrize("name", [name for name in FORECASTERS if "chronos" not in name])
def test_every_model_accepts_the_corners_of_its_search_space(name):
    space = getattr(forecaster_class(name), "search_space", {})
    assert all(dimension.low <= dimension.default <= dimension.high for dimension in space.values())
    for corner in (0, 1):
        create_forecaster(name, Spec(options={option: space[option].value(corner) for option in space}))
