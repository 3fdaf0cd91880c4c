import numpy as np
import pytest

from dustcast.planning.messages import describe
from tests.planning.timeline import HOUR, Timeline


def test_a_clean_site_has_no_state_and_no_events():
    line = Timeline().run(8, pm25=15)
    assert (line.stored, line.events) == (None, [])


def test_a_wobbling_forecast_is_one_alert():
    line = Timeline(past={"pm25": 35})
    for level in (39, 41, 39, 41, 30, 41, 39, 41):
        line.run(pm25=35, forecast=level)
    assert len(line.sent("opened")) == 1
    assert line.sent("updated", "resolved") == []


def test_deciding_again_changes_nothing_and_every_process_finds_the_same_id():
    line = Timeline().run(pm25=60)
    called, stored = line.passes[0], line.decide().stored
    line.decide()
    assert (line.passes[0], line.stored, len(line.events)) == (called, stored, 1)
    assert Timeline().run(pm25=60).alert.id == line.alert.id


def test_an_episode_is_forecast_then_measured_then_cleared_under_one_id():
    line = Timeline().expect(4, 5, level=55).run(pm25=15)
    opened = line.alert
    assert (opened.basis, opened.peak.value, opened.urgency) == ("forecast", 55, "low")
    assert (line.hours_to(opened.starts_at), opened.tentative) == (3.75, True)
    assert 1 < line.hours_to(opened.act_at) <= 3.75
    line.run(15, pm25=15).run(3, pm25=58).run(pm25=66)
    assert (line.alert.basis, line.alert.starts_at, line.alert.peak.value) == ("measured", opened.starts_at, 66)
    line.run(3, pm25=15)
    assert line.alert
    line.run(8, pm25=15)
    types = [event.type.removeprefix("alert.") for event in line.events]
    assert (types[:3], set(types[3:-1]) - {"reminder"}, types[-1]) == (
        ["opened", "reminder", "escalated"],
        set(),
        "resolved",
    )
    assert {event.data.id for event in line.events} == {opened.id}
    assert len({event.id for event in line.events}) == len(types)
    (resolved,) = line.retired
    assert (resolved.reason, resolved.recall, len(resolved.trips)) == ("cleared", False, types.count("reminder"))


def test_air_just_under_the_threshold_keeps_the_episode_open():
    line = Timeline(past={"pm25": 35}).run(pm25=45, forecast=30).run(24, pm25=38, forecast=30)
    assert (line.alert.state, len(line.sent("opened"))) == ("open", 1)


def test_a_tentative_pass_goes_in_silence_when_the_air_has_eased_before_it():
    line = Timeline(clear_after_minutes=240).expect(0, 6).run(2, pm25=70)
    assert len(line.alert.plan.passes) > 1
    line.expect(0, 0).run(12, pm25=15)
    assert (line.alert.holds, line.sent("updated"), len(line.passes)) == (("easing",), [], 1)
    assert "No pass is planned: the air is back under the threshold." in line.alert.message


def test_a_sensor_that_died_days_before_the_first_cycle_is_reported():
    line = Timeline()
    line.rows += [{}] * 280
    assert line.hours_to(line.decide().trouble.starts_at) == -70


def test_a_later_episode_has_a_new_id_and_state_does_not_outlive_the_day():
    line = Timeline().run(pm25=60).run(16, pm25=15).run(pm25=60)
    assert len({alert.id for alert in line.sent("opened")}) == 2
    assert line.run(104, pm25=15).stored is None


def test_a_corrected_reading_ends_its_alert_and_a_second_correction_does_not_reuse_the_id():
    line = Timeline().run(pm25=60)
    for value in (15, 60):
        line.rows[-1] = {"pm25": value}
        line.decide()
    assert [event.type for event in line.events] == ["alert.opened", "alert.resolved", "alert.opened"]
    assert line.events[0].data.id != line.events[2].data.id


def test_the_start_and_peak_of_an_episode_already_under_way_are_found():
    line = Timeline(past={"pm25": [15] * 92 + [50, 95, 60, 55]}).run(pm25=52)
    assert (line.hours_to(line.alert.starts_at), line.alert.peak.value) == (-1.25, 95.01)
    assert line.hours_to(line.alert.peak.time) == -0.75


def test_a_withdrawn_forecast_recalls_the_truck():
    line = Timeline().expect(6, 8).run(2, pm25=15).expect(0, 0).run(12, pm25=15)
    (alert,) = line.sent("resolved")
    assert (alert.reason, alert.recall, alert.trips) == ("forecast_withdrawn", True, ())
    assert "Recall" in alert.message


def test_no_truck_is_called_for_a_forecast_that_has_just_gone():
    line = Timeline().expect(4, 7).run(pm25=15).expect(0, 0).run(12, pm25=15)
    assert [event.type for event in line.events] == ["alert.opened", "alert.resolved"]
    assert [(own.state, own.called) for own in line.passes] == [("cancelled", False)]


def test_a_tentative_pass_keeps_its_id_and_moves_in_silence():
    line = Timeline(escalate_after_minutes=0).expect(8, 10, level=50).run(pm25=15)
    first = line.alert
    line.expect(8.5, 10, level=55).run(pm25=15).expect(4.5, 7, level=75).run(pm25=15)
    assert (line.alert.next_pass, line.alert.tentative, len(line.events)) == (first.next_pass, True, 1)
    assert line.alert.act_at < first.act_at


def test_a_week_of_haze_is_one_alert_with_one_message_a_pass():
    line, random = Timeline(past={"pm25": 90}, step_minutes=60), np.random.default_rng(0)
    for _ in range(7 * 24):
        line.run(pm25=random.uniform(60, 110))
    assert len({event.data.id for event in line.events}) == 1
    assert len(line.events) <= 7 * 4 + 2
    trips = sorted({trip.at.timestamp() for alert in (*line.retired, line.alert) for trip in alert.trips})
    assert len(trips) >= 24
    assert np.diff(trips).min() >= 3 * HOUR
    assert {own.time for own in line.passes if own.counts} == set(trips)
    assert len(line.alert.trips) <= 16


def test_a_sensor_that_dies_mid_episode_never_reads_as_clean_air():
    line = Timeline().run(4, pm25=70).run(4)
    assert (line.alert.action, line.alert.holds, line.trouble.faults) == ("hold", ("sensor_fault",), ("silent",))
    line.run(12)
    assert [alert.reason for alert in line.sent("resolved")] == ["data_lost"]
    assert line.run(200).trouble
    assert line.run(pm25=15).trouble is None


def test_one_pollutant_dying_is_not_hidden_by_the_other_being_clean():
    line = Timeline(past={"pm10": 40}).run(4, pm25=15, pm10=200).run(16, pm25=15)
    assert [alert.reason for alert in line.sent("resolved")] == ["data_lost"]
    assert line.trouble.pollutants == ("pm10",)


def test_a_short_outage_keeps_the_id():
    line = Timeline().run(4, pm25=70).run(6).run(pm25=70)
    assert (len(line.sent("opened")), line.alert.action) == (1, "dispatch")


def test_a_sensor_that_reports_hourly_is_not_silent_in_between():
    line = Timeline(past={"pm25": [np.nan, np.nan, np.nan, 15, np.nan, np.nan, np.nan, 16] * 12})
    for level in (60, 62, 61, 63):
        line.run(3).run(pm25=level)
    assert line.sent("opened", kind="maintenance") == []
    assert line.run(8).trouble


def test_a_pinned_sensor_gives_one_maintenance_alert_and_no_truck():
    line = Timeline(past={"pm10": 30}).run(pm25=999.9, pm10=1999.9).run(pm25=999.9, pm10=1999.9)
    assert (line.trouble.action, line.trouble.faults) == (None, ("saturated",))
    line.run(6, pm25=15, pm10=30).run(pm25=999.9, pm10=1999.9).run(20, pm25=15, pm10=30)
    assert [(event.type, event.data.kind) for event in line.events] == [
        ("alert.opened", "maintenance"),
        ("alert.resolved", "maintenance"),
    ]


def test_a_sensor_that_sticks_high_loses_its_truck():
    line = Timeline()
    for _ in range(40):
        line.run(pm25=77)
    assert line.trouble.faults == ("stuck",)
    assert [alert.reason for alert in line.sent("resolved")] == ["data_lost"]


@pytest.mark.parametrize("step", [60, 1440])
def test_coarse_sites_are_dispatched_too(step):
    line = Timeline(step_minutes=step, timezone="Asia/Kolkata").run(2, pm25=70)
    assert (line.alert.action, line.trouble) == ("dispatch", None)


def test_messages_use_the_sites_language_and_time_zone():
    alert = Timeline(timezone="Asia/Shanghai", language="zh").expect(5, 6).run(pm25=15).alert
    assert alert.message.startswith("road：PM2.5 可能自 3月2日 01:00 起超过阈值")
    assert describe(alert, "en").startswith(
        "road: PM2.5 may go over the threshold from 01:00 on 2 Mar (fixed and dynamic rules); PM2.5 may "
        "reach 70 µg/m³ at 01:15 on 2 Mar (threshold 40), by the cautious forecast. A water truck is planned for "
    )


def test_a_message_gives_what_was_measured_and_every_pollutant():
    alert = Timeline().run(pm25=80, pm10=130, forecast=106).alert
    assert "reached 80 µg/m³ (threshold 40) and may reach 106 at 12:30 UTC, by the cautious forecast." in alert.message
    assert "The alert also covers PM10." in alert.message
    assert "（阈值 40），按偏高预报值可能于 12:30 UTC 达到 106 µg/m³。本告警还涉及 PM10。" in describe(alert, "zh")
    assert "threshold" not in Timeline().run(pm25=28, forecast=15).alert.message


def test_a_rise_that_is_forecast_after_a_clean_spell_is_another_episode():
    line = Timeline().run(4, pm25=80).expect(9, 12).run(7, pm25=10)
    first = line.alert.id
    line.run(pm25=10)
    assert [(alert.id, alert.reason) for alert in line.sent("resolved")] == [(first, "cleared")]
    assert (line.alert.basis, line.hours_to(line.alert.starts_at)) == ("forecast", 7)
    told = len(line.events)
    assert len(line.decide().events) == told


def test_a_rise_that_is_forecast_soon_is_the_same_episode():
    line = Timeline().run(4, pm25=80).expect(3, 6).run(12, pm25=10)
    assert len(line.sent("opened")) == 1 and not line.sent("resolved")


def test_a_pass_stays_once_its_truck_has_been_called():
    line = Timeline().expect(0, 2).run(pm25=70)
    called = line.alert
    line.expect(5, 9, level=200).run(pm25=45)
    assert (line.alert.next_pass, line.alert.act_at, line.alert.tentative) == (called.next_pass, called.act_at, False)


def test_a_sensor_that_falls_to_zero_mid_episode_is_not_clean_air():
    line = Timeline().run(4, pm25=80)
    for _ in range(14):
        line.run(pm25=0)
    assert [alert.reason for alert in line.sent("resolved")] == ["data_lost"]
    assert (line.trouble.faults, line.hours_to(line.trouble.starts_at)) == (("stuck",), -3.5)


def test_trouble_is_dated_from_its_first_reading():
    line = Timeline(past={"pm25": float("nan")}).run(pm25=999.9)
    assert line.hours_to(line.trouble.starts_at) == -0.25
