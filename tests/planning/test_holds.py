from datetime import UTC, datetime

import numpy as np
import pytest
from pydantic import ValidationError

from dustcast.settings.site import SiteSettings
from tests.planning.timeline import HOUR, Timeline
from tests.support.service import NOON


def test_ordinary_weather_holds_nothing():
    alert = Timeline().run(pm25=70, temperature=18, humidity=55, wind_speed=12, rainfall=0).alert
    assert (alert.action, alert.holds, alert.plan.equipment) == ("dispatch", (), "water_truck")


def test_frost_holds_the_truck_until_a_real_thaw():
    line = Timeline().run(pm25=70, temperature=1)
    assert (line.alert.action, line.alert.holds, line.alert.act_at) == ("hold", ("frost",), None)
    assert "freeze" in line.alert.message
    assert line.run(pm25=70, temperature=4.5).alert.action == "hold"
    line.run(pm25=70, temperature=7)
    assert [alert.action for alert in line.sent("opened", "updated")] == ["hold", "dispatch"]


def test_frost_that_is_likely_before_the_road_dries_holds():
    cooling = [np.nan] * 88 + list(np.linspace(11, 7.5, 8))
    assert Timeline(past={"temperature": cooling}).run(pm25=70, temperature=7).alert.holds == ("frost",)
    assert Timeline(past={"temperature": 7}).run(pm25=70, temperature=7).alert.holds == ()


def test_frost_is_judged_for_the_arrival_from_yesterdays_curve():
    day = np.sin(np.arange(96) / 96 * np.pi) ** 2
    dawn = Timeline(past={"temperature": 14 * day}).expect(8, 10).run(pm25=15, temperature=0)
    noon = Timeline(past={"temperature": 12 - 14 * day}).expect(8, 10).run(pm25=15, temperature=12)
    assert (dawn.alert.holds, noon.alert.holds) == ((), ("frost",))


def test_rain_holds_now_and_for_a_while_but_not_an_evening_job():
    line = Timeline().run(pm25=70, rainfall=0.1).run(20, pm25=70, rainfall=0)
    assert line.alert.holds == ("rain",)
    assert line.run(4, pm25=70, rainfall=0).alert.action == "dispatch"
    assert Timeline().expect(9, 10).run(pm25=15, rainfall=0.1).alert.action == "dispatch"
    assert Timeline().run(pm25=70, rainfall=0.001).alert.action == "dispatch"


def test_rain_recalls_a_truck_that_is_on_its_way():
    (alert,) = Timeline().run(pm25=70).run(pm25=70, rainfall=0.2).sent("updated")
    assert (alert.holds, alert.recall, alert.trips) == (("rain",), True, ())


def test_a_rise_with_saturating_air_is_fog_but_a_humid_climate_is_not():
    assert Timeline(past={"humidity": 60}).run(pm25=90, humidity=98).alert.holds == ("fog",)
    assert Timeline(past={"humidity": 92}).run(pm25=90, humidity=94).alert.holds == ()


def test_humidity_that_sticks_does_not_hold_for_ever():
    line = Timeline(past={"humidity": 60}, step_minutes=60)
    for hour in range(14):
        line.run(pm25=90 + hour, humidity=99.9)
    assert [alert.action for alert in line.sent("opened", "updated")] == ["hold", "dispatch"]


def test_wind_holds_only_mist():
    assert Timeline(equipment=["mist_cannon"]).run(pm25=70, wind_speed=9).alert.holds == ("wind",)
    either = {"equipment": ["mist_cannon", "water_truck"]}
    chosen = [Timeline(**either).run(pm25=70, wind_speed=speed).alert.plan.equipment for speed in (2, 9)]
    assert chosen == ["mist_cannon", "water_truck"]


def test_a_hold_can_be_switched_off():
    assert Timeline(weather_holds=["rain"]).run(pm25=70, temperature=-5).alert.action == "dispatch"


def test_a_site_under_maintenance_alerts_but_sends_no_truck_and_no_fitter():
    line = Timeline(maintenance=True).run(pm25=70)
    assert line.alert.holds == ("maintenance",)
    assert line.run(8).trouble is None


def test_air_just_after_a_fault_alerts_but_is_held():
    line = Timeline(past={"pm10": 30}).run(pm25=999.9, pm10=1999.9).run(pm25=60, pm10=80)
    assert line.alert.holds == ("sensor_fault",)


def test_a_truck_comes_before_no_spray_hours_or_else_after_them():
    rules = {"timezone": "Asia/Shanghai", "no_spray_hours": ["23:00-02:00"]}
    line = Timeline(**rules).expect(3, 8).run(pm25=15)
    assert line.hours_to(line.alert.act_at) <= line.hours_to(line.alert.plan.latest) <= 2.5
    line = Timeline(**rules).expect(5.75, 8).run(pm25=15)
    assert 5.75 <= line.hours_to(line.alert.plan.earliest) <= line.hours_to(line.alert.act_at) < 6


@pytest.mark.parametrize("hours", [["11:00-18:00"], ["00:00-24:00"], ["00:00-13:00", "13:00-24:00"]])
def test_an_episode_within_no_spray_hours_is_held(hours):
    assert Timeline(no_spray_hours=hours).expect(0, 2).run(pm25=70).alert.holds == ("no_spray_hours",)


def test_no_spray_hours_follow_a_change_of_the_clocks():
    midnight = datetime(2026, 3, 28, 23, tzinfo=UTC).timestamp()
    line = Timeline(midnight, timezone="Europe/Berlin", no_spray_hours=["22:00-06:00"]).run(pm25=70)
    assert 0 <= (line.alert.act_at - datetime(2026, 3, 29, 4, tzinfo=UTC)).total_seconds() < 900


@pytest.mark.parametrize(
    ("rules", "hold"), [({"min_interval_minutes": 1440}, "min_interval"), ({"daily_limit": 1}, "daily_limit")]
)
def test_limits_carry_over_from_one_episode_to_the_next(rules, hold):
    line = Timeline(**rules).expect(0, 2).run(pm25=70).run(20, pm25=15).expect(0, 2).run(pm25=70)
    assert line.alert.holds == (hold,)


@pytest.mark.parametrize("seed", range(2))
def test_no_pass_ever_breaks_a_limit_and_every_exceedance_has_an_alert(seed):
    random = np.random.default_rng(seed)
    line = Timeline(no_spray_hours=["07:00-10:00", "17:00-20:00"], daily_limit=3, min_interval_minutes=150)
    level = 40.0
    for _ in range(300):
        level = float(np.clip(level * random.lognormal(0, 0.25), 12, 150))
        line.run(pm25=level, forecast=level * np.exp(np.cumsum(random.normal(0, 0.06, 40))))
        assert level <= 40 or line.alert
        assert not line.alert or (line.alert.action == "hold") == bool(line.alert.holds)
    assert all(alert.plan or alert.holds for alert in line.sent("opened", "updated", "reminder", "escalated"))
    trips = np.array(sorted({trip.at.timestamp() for each in line.retired + line.state.alerts for trip in each.trips}))
    assert len(trips) > 2
    assert np.diff(trips).min() >= 150 * 60
    assert (trips[3:] - trips[:-3] >= 24 * HOUR).all()
    hours = ((trips - NOON) / HOUR + 12) % 24
    assert not (((hours > 6.75) & (hours < 10)) | ((hours > 16.75) & (hours < 20))).any()


@pytest.mark.parametrize("text", ["7-10", "07:00-07:00", "25:00-26:00"])
def test_bad_no_spray_hours_are_refused(text):
    with pytest.raises(ValidationError, match=text):
        SiteSettings(no_spray_hours=[text])
