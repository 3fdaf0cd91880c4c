from dustcast.forecasting.training_history import air_sites_by_step
from dustcast.store.model_records import Choices
from dustcast_models.data.grid import DAY
from dustcast_models.simulation import District
from tests.support.service import NOON


def test_history_from_years_ago_is_learnt_from_beside_a_new_live_feed(make_runtime):
    runtime, district, then = make_runtime(), District(size=2, lanes=0), NOON - 5 * 365 * DAY
    for start, stop in ((then, then + 20 * DAY), (NOON - 3600, NOON)):
        runtime.import_readings([("air", district.readings(start, stop, every=300)["air"])])
    sites = air_sites_by_step(runtime.settings, runtime.history.latest())[15]
    panels = runtime.training_history.panels(15, sites)
    assert [panel.length for panel in panels] == [20 * 96, 4]
    version = runtime.trainer.train(panels, Choices(options={"max_steps": 5})).version
    assert (version.trained_from.timestamp(), version.sites) == (then, 2)
