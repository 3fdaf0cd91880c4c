"""The Python names that the manual of 0.1 shows, which users' programs import."""

from dustcast_models.aqi import hourly_indices
from dustcast_models.forecasters import forecaster_class
from dustcast_models.modelling.forecaster import Spec
from dustcast_models.search.swarm import Search, minimise
from dustcast_models.search.tuning import tune
from dustcast_models.simulation import District

NOON = 1_772_366_400


def test_hourly_indices():
    assert hourly_indices("us", {"pm25": [10] * 11 + [50]}).index[-1] == 90


def test_a_district_repeats_itself():
    assert District().readings(NOON, NOON + 600)["air"] == District().readings(NOON, NOON + 600)["air"]


def test_minimise_takes_any_function():
    found = minimise(lambda options: options["window"], forecaster_class("moving-average").search_space, Search())
    assert found.options["window"] < 24


def test_tune_takes_a_forecaster_that_declares_a_search_space():
    panel = District().panel(NOON - 12 * 86_400, NOON, 60).take([0])
    spec, found = tune("moving-average", Spec(60, horizon_minutes=60), [panel], Search(particles=2, rounds=1))
    assert spec.options == found.options and set(found.options) == {"window"}
