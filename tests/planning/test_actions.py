import pytest

from dustcast.core.errors import Conflict
from dustcast.planning import actions, jobs
from dustcast.planning.requests import Assignment, Dismissal, Hush, Job, Note, Override
from tests.planning.timeline import Timeline


def test_an_alert_that_nobody_takes_up_is_escalated_once():
    assert len(Timeline().run(2, pm25=70).sent("escalated")) == 0
    assert len(Timeline().run(3, pm25=70).sent("escalated")) == 1
    assert len(Timeline().run(40, pm25=70).sent("escalated")) == 1


def test_a_site_that_nobody_answers_for_is_escalated_once_a_day():
    line = Timeline(step_minutes=60).run(3, pm25=70).run(6, pm25=15).run(3, pm25=70)
    assert (len(line.sent("opened")), len(line.sent("escalated"))) == (2, 1)
    line.act(actions.acknowledge, line.alert.id, Note(), "desk")
    assert len(line.run(6, pm25=15).run(3, pm25=70).sent("escalated")) == 2


def test_acknowledging_is_recorded_once_and_stops_escalation():
    line = Timeline().run(pm25=70)
    line.act(actions.acknowledge, line.alert.id, Note(note="on it"), "day desk")
    line.act(actions.acknowledge, line.alert.id, Note(), "night desk")
    line.act(actions.assign, line.alert.id, Assignment(assignee="truck-2"), "day desk")
    alert = line.run(8, pm25=70).alert
    assert (alert.state, alert.assignee, line.sent("escalated")) == ("acknowledged", "truck-2", [])
    assert [(entry.change, entry.by) for entry in alert.history[1:]] == [
        ("acknowledged", "day desk"),
        ("assigned", "day desk"),
    ]


def test_each_later_pass_has_one_reminder_in_time_to_leave():
    line = Timeline().expect(0, 6).run(pm25=70)
    assert [round(line.hours_to(time), 1) for time in line.alert.plan.passes] == [0.6, 3.6]
    line.run(23, pm25=70)
    (reminder,) = [event for event in line.events if event.type == "alert.reminder"]
    assert 30 <= (reminder.data.act_at - reminder.timestamp).total_seconds() / 60 <= 45


def test_without_reminders_crews_are_still_told_of_every_pass():
    line = Timeline(remind=False, step_minutes=60).run(72, pm25=70)
    told = {time for event in line.events for time in event.data.plan.passes}
    assert {trip.at for trip in line.alert.trips} <= told
    assert len(line.alert.trips) == 12
    assert line.sent("reminder") == []


def test_completing_confirms_one_pass_and_a_second_click_does_not_use_up_the_next():
    line = Timeline().run(3, pm25=70)
    alert = line.act(actions.complete, line.alert.id, Note(), "crew")
    assert ([trip.confirmed for trip in alert.trips], alert.state) == ([True], "acknowledged")
    with pytest.raises(Conflict, match="already complete"):
        line.act(actions.complete, alert.id, Note(), "crew")
    assert len(line.run(8, pm25=70).alert.trips) == 1


def test_a_pass_can_be_confirmed_late():
    line = Timeline().run(12, pm25=70)
    assert [trip.confirmed for trip in line.act(actions.complete, line.alert.id, Note(), "crew").trips] == [True]


def test_a_dismissed_episode_stays_quiet_until_it_worsens():
    line = Timeline().run(pm25=50)
    alert = line.act(actions.dismiss, line.alert.id, Dismissal(reason="a barbecue"), "desk")
    assert (alert.reason, alert.recall, alert.history[-1].note) == ("dismissed", True, "a barbecue")
    assert line.run(12, pm25=50).alert is None
    assert line.run(pm25=120).alert.id != alert.id


def test_a_dismissal_ends_with_its_episode_or_after_a_day():
    for story in (lambda line: line.run(4, pm25=15).run(pm25=50), lambda line: line.run(24, pm25=50)):
        line = Timeline(step_minutes=60).run(pm25=50)
        line.act(actions.dismiss, line.alert.id, Dismissal(), "desk")
        assert story(line).alert
        assert len(line.sent("resolved")) == 1


def test_an_override_sends_one_truck_and_then_the_hold_is_back():
    line = Timeline().run(pm25=70, temperature=2)
    with pytest.raises(Conflict, match="in force: frost"):
        line.act(actions.override, line.alert.id, Override(reason="dry", holds=["rain"]), "desk")
    alert = line.act(actions.override, line.alert.id, Override(reason="the road is salted"), "desk")
    assert (alert.action, alert.history[-1].note) == ("dispatch", "frost: the road is salted")
    assert line.run(2, pm25=70, temperature=2).alert.action == "dispatch"
    alert = line.run(8, pm25=70, temperature=2).alert
    assert (alert.holds, len(alert.trips)) == (("frost",), 1)


def test_nothing_sends_a_truck_to_a_site_under_maintenance():
    line = Timeline(maintenance=True).run(pm25=70)
    with pytest.raises(Conflict, match="maintenance"):
        line.act(actions.override, line.alert.id, Override(reason="go"), "desk")
    with pytest.raises(Conflict, match="maintenance"):
        line.act(jobs.make_job, Job(reason="go"), "desk")


def test_a_job_by_hand_is_reminded_completed_and_counts_against_the_limits():
    line = Timeline(daily_limit=1, escalate_after_minutes=0)
    job = line.act(jobs.make_job, Job(reason="spilt soil", at=line.end + 7200), "desk")
    assert "spilt soil" in job.message
    assert len(line.run(8, pm25=15).sent("reminder")) == 1
    assert line.act(actions.complete, job.id, Note(), "crew").state == "resolved"
    assert line.expect(0, 1).run(pm25=70).alert.holds == ("daily_limit",)


def test_a_silence_keeps_the_alert_and_sends_it_when_it_ends():
    line = Timeline()
    line.act(actions.silence, Hush(reason="roadworks", minutes=180), "desk")
    alert = line.run(11, pm25=70).alert
    assert (line.events, alert.trips, line.hours_to(alert.silenced_until) > 0) == ([], (), True)
    assert [event.type for event in line.run(pm25=70).events] == ["alert.opened"]
    assert line.alert.silenced_until is None


def test_an_episode_inside_a_silence_sends_nothing_but_a_recall_gets_through():
    line = Timeline()
    line.act(actions.silence, Hush(reason="roadworks", minutes=600), "desk")
    assert line.run(pm25=70).run(8, pm25=15).events == []
    line = Timeline().run(pm25=70)
    line.act(actions.silence, Hush(reason="roadworks", minutes=600), "desk")
    assert line.run(pm25=70, rainfall=0.3).events[-1].data.recall
