import tomllib

import pytest

from dustcast.demo.recorded import recorded
from dustcast.demo.sandbox import toml_text
from dustcast.demo.scenario import simulated
from dustcast.demo.show import feed
from dustcast.settings.load import Settings
from dustcast_models.data.readings import seconds
from dustcast_models.errors import DustcastError
from dustcast_models.simulation import District, Episode
from tests.support.service import NOON, FakeClock

DAY, LONG_AGO = 86_400, 1_600_041_600


def play(make_service, scenario, now, days):
    config = tomllib.loads(toml_text(scenario.config))
    if "fleet" in config:
        config["fleet"]["solve_seconds"] = 0
    service = make_service(clock=FakeClock(now), **config)
    history = scenario.readings(now - days * DAY, now - 600)
    service.runtime.import_readings((kind, table) for kind, table in history.items() if len(table))
    service.runtime.weather.add(scenario.weather(now - DAY, now - 600), now)
    assert feed(service.http, scenario, now - 600, now) == now
    service.cycle()
    return service


@pytest.mark.parametrize("now", [NOON + 1, NOON + 5 * DAY + 8 * 3600 + 899, NOON + 300 * DAY + 15 * 3600 + 450])
def test_the_district_has_work_for_a_truck_at_any_time(make_service, now):
    service = play(make_service, simulated(now, "Asia/Shanghai"), now, days=0.2)
    alerts = {alert["site"]: alert for alert in service.alerts()}
    assert alerts["quarry-lane"]["action"] == "dispatch" and alerts["quarry-lane"]["groups"] == ["simulated"]
    assert alerts["market-street"]["holds"] == ["no_spray_hours"]
    assert alerts["airport-link"]["kind"] == "maintenance"
    routes = service.http.get("/v1/routes").json()["routes"]
    assert "quarry-lane" in {visit["place"]["name"] for route in routes for visit in route["visits"]}


def old_files(*episodes, every=900):
    return District(2, haze=0, lanes=1, episodes=episodes).readings(LONG_AGO, LONG_AGO + 10 * DAY, every).items()


def test_files_are_moved_by_whole_days_so_that_their_dust_is_now(make_service):
    episode = Episode(LONG_AGO + 8 * DAY + 10 * 3600, hours=5, sites=("west-bridge",))
    scenario = recorded(old_files(episode), Settings(sites={"west-bridge": {"language": "zh"}}), None, NOON + 30)
    assert not scenario.notes and "2020-09-22 12:00 UTC" in scenario.banner
    [alert] = play(make_service, scenario, NOON + 30, days=2).alerts()
    assert (alert["site"], alert["basis"], alert["language"]) == ("west-bridge", "measured", "zh")
    assert seconds(scenario.readings(NOON, NOON + 9 * DAY)["air"]["time"]).max() == scenario.ends


def test_dates_in_the_settings_are_moved_with_the_data():
    episode = Episode(LONG_AGO + 8 * DAY + 10 * 3600, hours=5, sites=("west-bridge",))
    own = {
        "timezone": "Asia/Shanghai",
        "calibration": [{"channel": "pm25", "scale": 1.1, "from": "2020-09-21"}],
        "exclusions": [{"channels": ["no2"], "from": "2020-09-22T11:00Z", "to": "2200-01-01"}],
    }
    scenario = recorded(old_files(episode), Settings(defaults=own), None, NOON + 30)
    assert "2020-09-22 12:00 UTC" in scenario.banner
    played = Settings(**tomllib.loads(toml_text(scenario.config))).site("west-bridge")
    assert played.calibration[0].start.timestamp() == NOON - 44 * 3600
    assert played.exclusions[0].start.timestamp() == NOON - 3600


def test_clean_hourly_files_get_their_own_step_and_a_lower_threshold_that_is_announced(make_service):
    scenario = recorded(old_files(every=3600), Settings(), None, NOON + 30)
    assert "the demo's threshold" in scenario.notes[0]
    service = play(make_service, scenario, NOON + 30, days=2)
    alert = next(alert for alert in service.alerts() if alert["kind"] == "exceedance")
    assert service.runtime.settings.site(alert["site"]).step_minutes == 60


def test_files_without_a_pollutant_are_refused():
    with pytest.raises(DustcastError, match="no air-quality readings"):
        recorded([pair for pair in old_files() if pair[0] == "traffic"], Settings(), None, NOON)


def test_any_site_id_survives_the_configuration_file():
    config = {"sites": {'月湾 "a.b"\\ = 🚚': {"groups": ["x\n"], "maintenance": True, "latitude": 1e-7}}}
    assert tomllib.loads(toml_text(config)) == config
