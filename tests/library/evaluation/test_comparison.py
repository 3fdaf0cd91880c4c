import numpy as np
import pytest

from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.comparison import compare
from dustcast_models.evaluation.correlation import lagged_correlation
from dustcast_models.forecasters.simple import RecentPattern
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.simulation import District

START, DAY = 1_767_225_600, 86_400


class Twin(RecentPattern):
    name = "twin"


class Unteachable(RecentPattern):
    name = "unteachable"

    def fit(self, panels, progress=None):
        raise DustcastError("too little history")


@pytest.fixture
def panel():
    return District(2).panel(START, START + 30 * DAY)


def run(panel, *kinds, most=500):
    return compare([kind(Spec()) for kind in kinds], [panel], START + 16 * DAY, lambda *_: 40, most)


def test_a_model_that_cannot_learn_is_reported_and_the_rest_are_ranked(panel):
    comparison = run(panel, Unteachable, RecentPattern, Twin)
    assert comparison.failures == {"unteachable": "too little history"}
    beaten = {standing.entry.name: standing.beaten for standing in comparison.ranking("pm10", [360])}
    assert beaten == {"recent-pattern": False, "twin": False, "persistence": True}
    with pytest.raises(DustcastError, match="unteachable: too little"):
        run(panel, Unteachable)


def test_a_faulty_sensor_is_not_taken_for_the_truth(panel):
    panel.values["pm25"][0, -300:-290] = 999.9
    assert np.nanmax(run(panel, RecentPattern).truth) < 200


def test_thinned_origins_still_meet_every_hour(panel):
    origins = run(panel, RecentPattern, most=2 * 14 * 96 // 8 + 1).origins
    assert len(origins) < 340 and len(set(origins % DAY // 3600)) == 24


def test_a_lag_is_found_and_a_difference_between_sites_is_not_a_correlation():
    random = np.random.default_rng(0)
    volume, wind = random.normal(size=(2, 2, 2000)).astype(np.float32) + np.float32([[0], [50]])
    panel = Panel(
        ("a", "b"), Grid(), 0, 2000, {"volume": volume, "wind_speed": wind, "pm25": np.roll(volume, 3, axis=1)}
    )
    assert lagged_correlation([panel], "pm25", "volume", range(5)) == pytest.approx([0, 0, 0, 1, 0], abs=0.06)
    assert lagged_correlation([panel], "pm25", "wind_speed", [0]) == pytest.approx([0], abs=0.06)
    assert np.isnan(lagged_correlation([panel], "pm25", "humidity", [0])).all()
