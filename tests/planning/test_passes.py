"""The life of a pass at one site, with no fleet."""

import pytest

from dustcast.core.clock import utc
from dustcast.core.errors import Conflict, Invalid
from dustcast.planning import actions, jobs, pass_actions
from dustcast.planning.requests import Completion, Dismissal, Failure, Job, LoggedPass, Note
from tests.planning.timeline import HOUR, Timeline

ROUND = {"rounds": [{"hours": "14:00-16:00"}]}


def rounds_of(line):
    return [own for own in line.passes if own.purpose == "round"]


def test_a_pass_with_no_evidence_is_unconfirmed_and_never_done():
    line = Timeline().expect(0, 2).run(pm25=70)
    [own] = line.passes
    assert (own.state, own.tentative, own.planned_at, own.truck) == ("planned", False, line.alert.act_at, None)
    states = [line.run(pm25=70).passes[0].state for _ in range(7)]
    assert list(dict.fromkeys(states)) == ["under_way", "unconfirmed"]
    assert (line.passes[0].evidence, line.passes[0].done_at, line.alert.holds) == (None, None, ("road_wet",))


def test_completing_does_that_pass_alone_once_and_can_be_undone():
    line = Timeline().expect(0, 7).run(pm25=70)
    first, second, *_ = line.passes
    done = line.on_pass(second.id, pass_actions.complete, Completion(litres=1500))
    assert (done.state, done.evidence, done.litres, line.passes[0]) == ("done", "person", 1500, first)
    assert line.on_pass(second.id, pass_actions.complete, Completion(litres=9)) == done
    for _ in range(2):
        undone = line.on_pass(second.id, pass_actions.undo, Note())
    assert (undone.state, undone.done_at, line.alert.trips) == ("planned", None, ())
    assert [entry.change for entry in undone.history if entry.by].count("undone") == 1


def test_an_action_on_what_has_changed_is_refused_and_says_who_changed_it():
    line = Timeline().run(pm25=70)
    own, alert = line.passes[0], line.alert
    line.run(3, pm25=70).on_pass(own.id, pass_actions.complete, Completion(version=own.version), "Mei")
    line.on_pass(own.id, pass_actions.complete, Completion(version=own.version), "Mei")
    with pytest.raises(Conflict, match="done by Mei"):
        line.on_pass(own.id, pass_actions.complete, Completion(version=own.version), "Li")
    with pytest.raises(Conflict, match="completed by Mei"):
        line.act(actions.dismiss, alert.id, Dismissal(version=alert.version), "Li")


def test_a_tap_from_before_a_recall_still_counts_and_one_after_it_does_not():
    line = Timeline().run(pm25=70)
    own, tapped = line.passes[0], utc(line.now + 60)
    line.run(pm25=70, rainfall=0.3)
    with pytest.raises(Conflict, match="cancelled"):
        line.on_pass(own.id, pass_actions.complete, Completion())
    assert line.on_pass(own.id, pass_actions.complete, Completion(at=tapped, version=own.version)).done_at == tapped


def test_a_blocked_road_is_announced_and_tried_again_an_hour_later():
    line = Timeline().run(pm25=90)
    missed = line.on_pass(line.alert.next_pass, pass_actions.fail, Failure(reason="blocked", note="a parked lorry"))
    assert (missed.state, missed.reason, len(line.sent("updated"))) == ("missed", "blocked", 1)
    assert 0.75 <= line.hours_to(line.run(pm25=90).alert.act_at) < 1.5


def test_a_dismissal_can_be_undone_with_its_passes():
    line = Timeline().run(pm25=70)
    alert = line.act(actions.dismiss, line.alert.id, Dismissal(), "desk")
    assert {own.state for own in line.passes} == {"cancelled"}
    line.run(pm25=70).act(actions.restore, alert.id, Note(), "desk")
    assert (line.alert.id, line.alert.action, line.alert.reason) == (alert.id, "dispatch", None)
    assert [event.type for event in line.events] == ["alert.opened", "alert.resolved", "alert.opened"]


def test_a_site_has_several_jobs_and_a_repeated_request_makes_one():
    line = Timeline()
    made = [line.act(jobs.make_job, Job(reason="soil", token=token), "desk").id for token in (None, None, "x", "x")]
    assert (len(set(made)), len(line.passes), len(line.sent("opened"))) == (3, 3, 3)


def test_a_job_is_held_through_maintenance_and_comes_back():
    line = Timeline()
    job = line.act(jobs.make_job, Job(reason="soil", passes=2), "desk")
    line.rules, usual = line.rules.model_copy(update={"maintenance": True}), line.rules
    assert (line.run(20, pm25=15).alert.holds, [each.recall for each in line.sent("updated")]) == (
        ("maintenance",),
        [True],
    )
    line.rules = usual
    back = line.run(pm25=15).alert
    assert (back.id, [round(line.hours_to(time), 1) for time in back.plan.passes]) == (job.id, [0.6, 3.6])
    assert line.events[-1].data.action == "dispatch"


def test_undoing_a_jobs_last_pass_opens_it_again():
    line = Timeline()
    job = line.act(jobs.make_job, Job(reason="soil"), "desk")
    line.on_pass(job.next_pass, pass_actions.complete, Completion())
    assert line.alert is None
    line.on_pass(job.next_pass, pass_actions.undo, Note())
    assert (line.alert.id, line.alert.act_at) == (job.id, job.act_at)


@pytest.mark.parametrize(
    ("mend", "order", "after"),
    [(pass_actions.complete, Completion(), ("resolved", "cleared")), (pass_actions.undo, Note(), ("open", None))],
)
def test_a_job_whose_last_pass_was_missed_says_so_and_can_be_put_right(mend, order, after):
    line = Timeline(escalate_after_minutes=0)
    job = line.act(jobs.make_job, Job(reason="soil"), "desk")
    line.on_pass(job.next_pass, pass_actions.fail, Failure(reason="blocked"))
    [ended] = line.run(52, pm25=15).sent("resolved")
    assert (ended.reason, "was not made" in ended.message) == ("missed", True)
    line.on_pass(job.next_pass, mend, order)
    alert = line.state.case_of(job.id).alert
    assert (alert.state, alert.reason) == after


def test_a_pass_logged_after_the_fact_wets_the_road():
    line = Timeline()
    order = LoggedPass(at=utc(line.now - 600), litres=800)
    own = line.act(pass_actions.log_past, order, "desk")
    assert (line.act(pass_actions.log_past, order, "desk"), own.state, own.alert) == (own, "done", None)
    assert line.expect(0, 1).run(pm25=70).alert.holds == ("road_wet",)
    assert line.on_pass(own.id, pass_actions.undo, Note()).state == "cancelled"
    with pytest.raises(Invalid, match="future"):
        line.act(pass_actions.log_past, LoggedPass(at=utc(line.now + HOUR)), "desk")


def test_a_round_comes_on_its_days_with_no_alert_and_no_message():
    line = Timeline(step_minutes=60, rounds=[{"hours": "14:00-16:00", "days": ["sun", "tue"]}]).run(60, pm25=15)
    assert [(own.planned_at.day, own.planned_at.hour, own.alert) for own in line.passes] == [
        (1, 14, None),
        (3, 14, None),
    ]
    assert line.events == []


def test_a_round_that_covers_an_episode_moves_to_it_and_saves_the_trip():
    alone = Timeline().expect(3, 5.5, level=90).run(pm25=15)
    line = Timeline(**ROUND).expect(3, 5.5, level=90).run(pm25=15)
    assert (line.alert.holds, line.passes) == (("routine_round",), rounds_of(line))
    assert abs((line.passes[0].planned_at - alone.alert.act_at).total_seconds()) < 900


def test_frost_holds_a_round_until_it_is_missed_and_a_thaw_frees_it():
    line = Timeline(**ROUND).run(pm25=15, temperature=-3)
    assert line.passes[0].holds == ("frost",)
    [missed] = rounds_of(line.run(16, pm25=15, temperature=-3))
    assert (missed.state, missed.reason, [event.type for event in line.events]) == ("missed", "frost", ["pass.updated"])
    thawed = Timeline(**ROUND).run(8, pm25=15, temperature=-3).run(2, pm25=15, temperature=15)
    assert (thawed.passes[0].holds, thawed.passes[0].called) == ((), True)


def test_a_round_keeps_out_of_no_spray_hours():
    [own] = Timeline(no_spray_hours=["13:00-15:00"], **ROUND).run(pm25=15).passes
    assert (own.planned_at.hour, own.earliest.hour) == (15, 15)


def test_the_dynamic_floor_follows_the_sites_threshold():
    assert Timeline().run(pm25=15, forecast=39).alert.rules == ("dynamic",)
    assert Timeline(fixed_threshold={"pm25": 75}).run(pm25=15, forecast=39).alert is None


def test_an_alert_that_is_not_worth_a_trip_says_so():
    alert = Timeline(min_pass_value=50).run(pm25=45).alert
    assert (alert.action, alert.holds, alert.act_at) == ("hold", ("little_benefit",), None)
    assert alert.message.endswith("No pass is planned: one would cover too little dust to be worth the trip.")
    assert Timeline(min_pass_value=50, no_spray_hours=["11:00-15:00"]).run(pm25=45).alert.holds == ("no_spray_hours",)
