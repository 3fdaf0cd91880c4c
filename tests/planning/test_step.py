"""Several sites and a fleet, through the whole planning step."""

from dataclasses import replace

import numpy as np
import pytest

from dustcast.alerts.changes import outcome_of
from dustcast.planning import jobs, pass_actions
from dustcast.planning.editor import AlertEditor
from dustcast.planning.fleet.current import still_wanted
from dustcast.planning.fleet.plan import RoutePlan
from dustcast.planning.fleet.positions import TruckPosition
from dustcast.planning.fleet.routing import Fleet
from dustcast.planning.messages import describe
from dustcast.planning.requests import Completion, Job, Note
from dustcast.planning.state import SiteState
from dustcast.planning.step import step
from dustcast.planning.tracking import confirm_by_dwell
from dustcast.settings.load import Settings
from tests.planning.timeline import HOUR, Timeline
from tests.support.service import NOON

YARD = (22.5, 114.0)


def place(number):
    return 22.52 + 0.004 * number, 114.01


class District:
    """Sites a few minutes' drive from the yard, each told as a level of PM2.5 that is forecast to persist."""

    def __init__(self, sites, trucks=1, shifts=("00:00-24:00",), fleet=(), **defaults):
        truck = {"depot": "yard", "tank_litres": 6000, "shifts": list(shifts)}
        self.settings = Settings(
            defaults=defaults,
            sites={f"s{n}": dict(zip(("latitude", "longitude"), place(n), strict=True)) for n in range(sites)},
            fleet={
                "depots": {"yard": {"latitude": YARD[0], "longitude": YARD[1]}},
                "trucks": {f"t{n}": truck for n in range(trucks)},
                "solve_seconds": 0,
                **dict(fleet),
            },
        )
        self.states = {site: SiteState() for site in self.settings.sites}
        self.plan, self.now, self.events, self.tracks, self.out, self._signals = RoutePlan(), NOON + 20, [], {}, (), {}

    @property
    def passes(self):
        found = (own for state in self.states.values() for own in state.passes if own.is_listed)
        return sorted(found, key=lambda own: own.planned_at)

    @property
    def alerts(self):
        return [alert for state in self.states.values() for alert in state.alerts]

    def editor(self, site):
        return AlertEditor(site, self.states[site], self.settings.site(site), self.now, fleet=self.settings.fleet)

    def run(self, *levels, minutes=15, **changes):
        self.now += 60 * minutes
        editors = [self.editor(site) for site in self.states]
        for level in set(levels) - self._signals.keys():
            self._signals[level] = Timeline().run(pm25=level).signal()
        signals = [replace(self._signals[level], end=self.now // 900 * 900, **changes) for level in levels]
        self.plan = step(editors, signals, self.now, Fleet(self.settings, self.plan, None, self.tracks, self.out))
        self.events += [event for editor in editors for event in outcome_of(editor).events]
        self.check()
        return self

    def check(self):
        """The route, the passes and the alerts all say the same."""
        open_passes = [own for state in self.states.values() for own in state.open_passes]
        shown = still_wanted(self.plan, open_passes, self.settings, self.now + 12 * HOUR, self.now)
        routed = {
            visit.job.id: (route.truck, visit.arrive_at)
            for route in shown.routes
            for visit in route.visits
            if visit.job
        }
        assert routed == {own.id: (own.truck, own.planned_at) for own in open_passes if own.truck}
        assert shown.awaiting_plan == 0
        for alert in self.alerts:
            assert (alert.truck, alert.act_at) == routed.get(alert.next_pass, (None, None))
            assert alert.message == describe(alert) and (alert.plan or alert.holds or alert.manual)

    def report(self, truck, where, minutes):
        self.tracks[truck] = [TruckPosition(self.now + 60 * minute, *where) for minute in minutes]


def test_each_message_names_the_truck_and_the_time_of_the_route():
    district = District(5, trucks=2).run(*[90] * 5)
    assert [event.type for event in district.events] == ["alert.opened"] * 5
    for event, alert in zip(district.events, district.alerts, strict=True):
        assert (event.data.truck, event.data.act_at) == (alert.truck, alert.act_at)
        assert alert.truck in event.data.message and f"{alert.act_at:%H:%M}" in event.data.message
    assert len({(alert.truck, alert.act_at) for alert in district.alerts}) == 5


def test_no_pass_is_planned_outside_the_shifts_and_the_alert_says_why():
    district = District(1, shifts=["06:00-14:00"]).run(90)
    assert {own.planned_at.hour for own in district.passes} <= {12, 13}
    [alert] = District(1, shifts=["06:00-11:00"]).run(90).alerts
    assert (alert.holds, alert.act_at) == (("off_shift",), None)


def test_scarce_trucks_go_to_the_most_dust_and_the_rest_are_announced_once():
    district = District(2, work_minutes=150).run(60, 140)
    lesser, greater = district.alerts
    assert (greater.tentative, greater.truck, lesser.dropped, lesser.no_truck) == (False, "t0", True, "short_of_trucks")
    district.run(60, 140).run(60, 140)
    assert [event.data.dropped for event in district.events if event.data.site == "s0"] == [True]


def test_the_alert_says_how_much_of_the_dust_is_local():
    [alert] = District(1).run(90, local_share=0.72).alerts
    assert alert.local_share == 0.72 and "About 70% of the dust is local, and 30% regional." in alert.message


def test_an_accepted_pass_keeps_its_place_and_is_not_accepted_on_the_truck_that_it_moves_to():
    district = District(1, trucks=2).run(90)
    later = district.passes[1]
    pass_actions.accept(district.editor("s0"), later, Note(), "driver")
    promised = later.truck, later.planned_at
    district.run(60).run(140)
    assert (later.truck, later.planned_at, later.tentative) == (*promised, False)
    district.out, told = [later.truck], len(district.events)
    district.run(140, minutes=0)
    assert (later.truck not in (None, promised[0]), later.accepted_at) == (True, None)
    assert [event.type for event in district.events[told:]] == ["alert.updated"]


def test_when_the_last_truck_goes_its_passes_are_lost_aloud_and_come_back_with_it():
    district = District(2).run(90, 90)
    had, told, district.out = district.passes, len(district.events), ["t0"]
    district.run(90, 90, minutes=0)
    assert {(own.state, own.reason) for own in had} == {("cancelled", "no_truck")}
    assert [(event.data.no_truck, event.data.holds) for event in district.events[told:]] == [
        ("out_of_service", ("no_truck",))
    ] * 2
    district.out = ()
    assert {alert.truck for alert in district.run(90, 90).alerts} == {"t0"}


def test_a_job_is_on_time_whatever_else_the_truck_has_and_waits_for_a_shift():
    district = District(3).run(90, 90, 15)
    job = jobs.make_job(district.editor("s2"), Job(reason="soil", at=district.now + 3 * HOUR), "desk")
    assert district.run(90, 90, 15, minutes=0) and job.act_at.timestamp() == district.now + 3 * HOUR

    district = District(1, shifts=["15:00-20:00"])
    job = jobs.make_job(district.editor("s0"), Job(reason="soil"), "desk")
    assert district.run(15) and job.no_truck == "off_shift"
    assert district.run(15, minutes=150) and (job.truck, job.act_at.hour) == ("t0", 15)


def test_plans_start_from_the_real_position_and_a_late_truck_is_announced_once():
    district = District(1)
    district.report("t0", place(0), [15])
    assert district.run(90).passes[0].drive_km == 0

    district = District(1).run(90)
    for _ in range(2):
        district.report("t0", (22.44, 114.0), [5])
        district.run(90, minutes=5)
    [late] = [event.data for event in district.events[1:]]
    assert (late.late, district.passes[0].late, "t0 is running late" in late.message) == (True, True, True)


def test_a_pass_keeps_its_whole_drive_while_its_truck_draws_near():
    district = District(1).run(90)
    own, route = district.passes[0], district.plan.routes[0]
    assert sum(each.drive_km + each.onward_km for each in district.passes) == pytest.approx(route.drive_km, abs=0.06)
    whole = own.drive_km
    district.report("t0", (22.515, 114.008), [6])
    district.run(90, minutes=6)
    assert own.drive_km == whole > 2 * district.plan.routes[0].visits[0].drive_km


def test_an_alert_remembers_the_holds_that_have_lifted():
    district = District(1, shifts=["03:00-04:00"]).run(90)
    [hold] = district.alerts[0].holds
    district.settings = District(1).settings
    alert = district.run(90).alerts[0]
    assert (alert.holds, alert.held) == ((), (hold,))


def test_an_idle_truck_takes_over_from_one_that_would_be_late():
    district = District(1, trucks=2).run(90)
    own, slow = district.passes[0], district.passes[0].truck
    district.report(slow, (22.40, 114.0), [5])
    district.run(90, minutes=5)
    assert (own.truck != slow, own.late, district.events[-1].data.truck) == (True, False, own.truck)


@pytest.mark.parametrize(
    ("truck", "where", "minutes", "done"),
    [
        ("t0", place(0), range(8, 13), True),
        ("t0", place(0), [8, 9], False),
        ("t0", place(0), [8, 50], False),
        ("t0", place(1), range(8, 30), False),
        ("t0", place(0), range(-200, 0), False),
        ("t1", place(0), range(8, 30), False),
    ],
)
def test_only_the_passs_own_truck_staying_at_the_site_confirms_it(truck, where, minutes, done):
    district = District(1).run(90)
    district.report(truck, where, minutes)
    district.now += HOUR
    confirm_by_dwell(district.editor("s0"), truck, district.tracks[truck])
    assert [own.evidence for own in district.passes if own.state == "done"] == ["position"] * done


@pytest.mark.parametrize(("minutes", "evidence"), [(range(-10, 20), None), (range(10, 30), "position")])
def test_after_an_undo_only_a_new_stay_confirms_a_pass(minutes, evidence):
    district = District(1).run(90)
    own = district.passes[0]
    pass_actions.accept(district.editor("s0"), own, Note(), "driver")
    pass_actions.complete(district.editor("s0"), own, Completion(), "driver")
    pass_actions.undo(district.editor("s0"), own, Note(), "driver")
    district.report("t0", place(0), minutes)
    district.now += HOUR
    confirm_by_dwell(district.editor("s0"), "t0", district.tracks["t0"])
    assert own.evidence == evidence


@pytest.mark.parametrize("seed", range(3))
def test_through_a_day_of_accidents_every_view_agrees_and_no_limit_is_broken(seed):
    random = np.random.default_rng(seed)
    district = District(4, trucks=2, shifts=["06:00-22:00"], rounds=[{"hours": "16:00-18:00"}])
    levels = [15, 60, 90, 140]
    for _ in range(90):
        levels[random.integers(4)] = int(random.choice([15, 60, 90, 140]))
        if random.random() < 0.1:
            district.out = [[], [], ["t0"], ["t1"]][random.integers(4)]
        district.run(*levels)
        for own in (own for own in district.passes if own.is_open and own.truck):
            if random.random() < 0.05:
                pass_actions.accept(district.editor(own.site), own, Note(), "driver")
            elif own.time <= district.now and random.random() < 0.5:
                pass_actions.complete(district.editor(own.site), own, Completion(), "driver")
    made = [own for own in district.passes if own.counts]
    assert len(made) > 8 and all(6 <= own.planned_at.hour < 22 for own in made)
    assert len({event.id for event in district.events}) == len(district.events)
    for site in district.states:
        times = [own.planned_at.timestamp() for own in made if own.site == site and own.purpose == "episode"]
        assert len(times) <= 4 and (np.diff(times) >= 2 * HOUR).all()
    for truck in ("t0", "t1"):
        assert (np.diff([own.planned_at.timestamp() for own in made if own.truck == truck]) > 0).all()
