import numpy as np
import pyarrow as pa
import pytest

from dustcast.buckets.history_panels import panels_from_readings
from dustcast.settings.load import Settings
from dustcast_models.data.readings import conform, from_seconds
from tests.support.service import NOON

HOUR = 3600


def step_of(times, field="pm25", **defaults):
    times = NOON + np.asarray(times)
    air = pa.table({"site": ["a"] * len(times), "time": from_seconds(times), field: np.arange(len(times)) + 20.0})
    return panels_from_readings(Settings(defaults=defaults), [("air", conform(air, "air"))])[0].grid.step_minutes


@pytest.mark.parametrize(
    ("times", "step"),
    [
        pytest.param(range(0, HOUR, 60), 15, id="each minute"),
        pytest.param(range(0, 9 * HOUR, 1800), 15, id="half-hourly"),
        pytest.param([0, HOUR], 15, id="too few to say"),
        pytest.param([0, HOUR, 2 * HOUR], 60, id="hourly"),
        pytest.param([0, 0, HOUR + 40, 2 * HOUR - 25, 3 * HOUR, 9 * HOUR, 10 * HOUR], 60, id="late, repeated and lost"),
        pytest.param([0, HOUR, 4 * HOUR, 6 * HOUR, 13 * HOUR], 15, id="irregular"),
        pytest.param([*range(0, 99 * HOUR, HOUR), *range(99 * HOUR, 100 * HOUR, 60)], 15, id="replaced by a fast one"),
        pytest.param(np.array([0, 24, 47, 71, 95]) * HOUR, 1440, id="daily, through a change of clocks"),
    ],
)
def test_a_files_step_follows_its_readings(times, step):
    assert step_of(times) == step


def test_a_step_that_is_set_stays():
    assert step_of(range(0, 9 * HOUR, HOUR), step_minutes=15) == 15


def steps(service):
    return {site: service.runtime.settings.site(site).step_minutes for site in ("a", "mast", "set")}


def test_an_hourly_station_gets_a_forecast_and_a_truck_with_no_setting(make_service, make_runtime):
    service = make_service(sites={"set": {"step_minutes": 15}})
    for hours in (3, 2, 1):
        service.clock.now = NOON + 30 - (hours - 1) * HOUR
        dust = {"time": NOON - hours * HOUR, "pm25": 80 + hours}
        service.post(
            [dust | {"site": "a"}, dust | {"site": "set"}, {"site": "mast", "time": dust["time"], "humidity": 40}]
        )
        service.cycle()

    assert steps(service) == {"a": 60, "mast": 15, "set": 15}
    assert [bucket["pm25"] for bucket in service.buckets("a")] == [83, 82, 81]
    assert service.site("a", "forecast").json()["points"][0]["lead_minutes"] == 60
    assert [(alert["kind"], alert["action"]) for alert in service.alerts(site="a")] == [("exceedance", "dispatch")]
    restarted = make_runtime()
    restarted.current.reload()
    assert restarted.settings.site("a").step_minutes == 60

    service.clock.now += 1800
    service.post([{"site": "a", "time": NOON + 60 * minute, "pm25": 70 + minute % 3} for minute in range(30)])
    service.cycle()
    assert steps(service)["a"] == 15
    assert [bucket["air_count"] for bucket in service.buckets("a", **{"from": NOON})] == [15, 15]
