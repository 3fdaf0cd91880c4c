import random
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from dustcast.core.clock import utc
from dustcast.planning.alert import URGENCIES, Alert, Plan
from dustcast.planning.fleet import planner
from dustcast.planning.fleet.plan import Job, Place
from dustcast.planning.fleet.planner import make_plan
from dustcast.planning.fleet.stops import Stop, stops_of
from dustcast.settings.fleet import FleetSettings
from dustcast.settings.load import Settings
from tests.support.service import NOON

KM = 1 / 111.195


def fleet_of(*trucks, **settings):
    """At 60 km/h with no detour, a kilometre is a minute."""
    return FleetSettings(
        **{
            "depots": {"yard": {"latitude": 0, "longitude": 0}},
            "trucks": {f"t{n}": {"depot": "yard", "tank_litres": 6000} | own for n, own in enumerate(trucks or [{}])},
            "speed_kmh": 60,
            "detour": 1,
            "solve_seconds": 0.1,
        }
        | settings
    )


def stop(name, east, north=0, window=(0, 600), urgency="medium", litres=2000, truck=None, **job):
    earliest, latest = (NOON + 60 * minutes for minutes in window)
    times = {"due_at": utc(earliest), "earliest": utc(earliest), "latest": utc(latest)}
    job = {"equipment": "water_truck", "accepted": False} | job
    place = Place(name=name) if east is None else Place(name=name, latitude=north * KM, longitude=east * KM)
    return Stop(
        place, Job(alert=name, urgency=urgency, water_litres=litres, **times, **job), earliest, latest, 900, truck=truck
    )


def names(plan, truck="t0"):
    return [visit.place.name for visit in plan.route(truck).visits]


def passes(plan):
    return {
        visit.job.alert: (route.truck, visit.arrive_at) for route in plan.routes for visit in route.visits if visit.job
    }


def causes(plan):
    return {entry.place.name: entry.reason for entry in plan.unrouted}


def test_windows_set_the_order_and_the_truck_sets_off_just_in_time():
    plan = make_plan([stop("near", 2, window=(120, 130)), stop("far", 10, window=(30, 40))], fleet_of(), NOON)
    assert names(plan) == ["far", "near", "yard"]
    first = plan.routes[0].visits[0]
    assert (first.leave_at, first.arrive_at) == (utc(NOON + 1200), utc(NOON + 1800))
    assert plan.routes[0].drive_km == 20


def test_a_truck_refills_at_the_handiest_point():
    fleet = fleet_of(refills={"hydrant": {"latitude": 0, "longitude": 21 * KM}})
    plan = make_plan([stop(f"s{n}", 20 + n / 10) for n in range(5)], fleet, NOON)
    assert [visit.place.name for visit in plan.routes[0].visits if not visit.job] == ["hydrant", "yard"]
    assert not plan.unrouted


def test_each_pass_that_no_truck_makes_says_why():
    stops = [
        stop("lost", None),
        stop("mist", 1, equipment="mist_cannon"),
        stop("thirsty", 1, litres=9000),
        stop("night", 1, window=(400, 460)),
        stop("distant", 90, window=(0, 60)),
        stop("minor", -5, window=(10, 12), urgency="low"),
        stop("major", 9, window=(10, 12), urgency="high"),
    ]
    plan = make_plan(stops, fleet_of({"shifts": ["08:00-16:00"]}), NOON)
    assert names(plan) == ["major", "yard"]
    assert causes(plan) == {
        "lost": "no_position",
        "mist": "no_equipment",
        "thirsty": "tank_too_small",
        "night": "off_shift",
        "distant": "out_of_reach",
        "minor": "short_of_trucks",
    }


def test_one_urgent_stop_outweighs_many_lesser_ones_already_planned():
    def lesser():
        return [stop(f"s{n}", 1, window=(0, 90), urgency="low", litres=100) for n in range(5)]

    first = make_plan(lesser(), fleet_of(), NOON)
    urgent = stop("urgent", 45, window=(45, 50))
    assert names(make_plan([*lesser(), urgent], fleet_of(), NOON + 10, previous=first)) == ["urgent", "yard"]


def test_beyond_the_limit_the_least_urgent_are_left_out(monkeypatch):
    monkeypatch.setattr(planner, "MOST_STOPS", 2)
    plan = make_plan([stop(urgency, 1, urgency=urgency) for urgency in URGENCIES], fleet_of(), NOON)
    assert causes(plan) == {"low": "too_many_stops"}


def test_equipment_and_assignment_choose_the_truck():
    fleet = fleet_of({}, {"equipment": ["mist_cannon"]}, {})
    stops = [stop("mist", 1, equipment="mist_cannon"), stop("a", 1, truck="t0"), stop("b", 1, truck="t2")]
    trucks = {name: truck for name, (truck, _) in passes(make_plan(stops, fleet, NOON)).items()}
    assert trucks == {"mist": "t1", "a": "t0", "b": "t2"}


def test_shifts_are_local_and_may_cross_midnight():
    plan = make_plan([stop("a", 10)], fleet_of({"shifts": ["22:00-06:00"]}), NOON, timezone="Asia/Shanghai")
    assert plan.routes[0].visits[0].leave_at == datetime(2026, 3, 1, 14, tzinfo=UTC)


def test_accepted_work_stays_and_new_work_fits_around_it():
    first = make_plan([stop("a", 10, window=(120, 200), urgency="low")], fleet_of(), NOON)
    stops = [
        stop("a", 10, window=(120, 200), urgency="low", accepted=True),
        stop("clash", 10, window=(118, 122), urgency="high"),
        stop("before", 5, window=(30, 60)),
    ]
    second = make_plan(stops, fleet_of(), NOON + 900, previous=first)
    assert passes(second)["a"] == passes(first)["a"]
    assert (names(second), causes(second)) == (["before", "a", "yard"], {"clash": "short_of_trucks"})


@pytest.mark.parametrize(("minutes", "completed"), [(22, ()), (8, ("a",))])
def test_a_truck_goes_on_from_where_it_is_with_the_water_it_has_left(minutes, completed):
    first = make_plan([stop("a", 10, litres=5000)], fleet_of(), NOON)
    route = make_plan([stop("b", 11)], fleet_of(), NOON + 60 * minutes, previous=first, completed=completed).routes[0]
    assert (route.origin.name, route.standing.water_litres) == ("a", 1000)
    assert [visit.kind for visit in route.visits] == ["refill", "pass", "return"]


def test_a_truck_recalled_on_its_way_keeps_its_water():
    first = make_plan([stop("a", 40)], fleet_of(), NOON)
    second = make_plan([stop("a", 40)], fleet_of(), NOON + 900, previous=first)
    assert passes(second) == passes(first)
    for minutes, place, free in ((16, "yard", 32), (30, "a", 40)):
        standing = make_plan([], fleet_of(), NOON + 60 * minutes, previous=second).routes[0].standing
        assert (standing.place.name, standing.free_at, standing.water_litres) == (place, utc(NOON + 60 * free), 6000)


@pytest.mark.parametrize("seed", range(3))
def test_a_day_of_replanning_keeps_every_rule(seed):
    chance = random.Random(seed)
    fleet = fleet_of({"shifts": ["12:00-15:00", "16:00-22:00"]}, {"tank_litres": 4000}, solve_seconds=0.02)
    wanted, promised, plan = {}, {}, None
    for tick in range(0, 360, 15):
        for number in range(chance.randrange(4)):
            opens = tick + chance.randrange(180)
            position = chance.uniform(-15, 15), chance.uniform(-15, 15)
            wanted[f"s{tick}-{number}"] = (*position, (opens, opens + 90), chance.choice(URGENCIES))
        wanted = {name: given for name, given in wanted.items() if given[2][1] >= tick and chance.random() > 0.03}
        stops = [stop(name, *given, accepted=name in promised) for name, given in wanted.items()]
        plan = make_plan(stops, fleet, NOON + 60 * tick, previous=plan)
        made = passes(plan)
        assert sorted([*made, *causes(plan)]) == sorted(wanted)
        assert all(made[name] == promise for name, promise in promised.items() if name in wanted)
        for route in plan.routes:
            for before, visit in zip((None, *route.visits), route.visits, strict=False):
                assert visit.water_left_litres >= 0
                assert before is None or before.finish_at <= visit.leave_at
                assert not visit.job or visit.job.earliest <= visit.arrive_at <= visit.job.latest
                assert route.truck == "t1" or not utc(NOON + 3 * 3600) < visit.arrive_at < utc(NOON + 4 * 3600)
        promised |= {name: promise for name, promise in made.items() if chance.random() < 0.3}
    assert len(promised) > 10


def test_later_passes_keep_the_minimum_interval_and_the_no_spray_hours():
    now, times = utc(NOON), [utc(NOON + hours * 3600) for hours in (1, 4, 20)]
    work = {"spacing_minutes": 180, "equipment": "water_truck", "water_litres": 2000, "work_minutes": 15}
    plan = Plan(passes=times, earliest=now, latest=utc(NOON + 7200), **work)
    alert = Alert(
        id="a", site="s", kind="exceedance", action="dispatch", plan=plan, starts_at=now, opened_at=now, updated_at=now
    )
    settings = Settings(defaults={"no_spray_hours": ["16:45-19:00"]})
    _, second = stops_of([alert, alert.model_copy(update={"action": "hold"})], settings, NOON, NOON + 12 * 3600)
    assert (f"{second.job.earliest:%H:%M}", f"{second.job.latest:%H:%M}") == ("16:00", "16:30")


@pytest.mark.parametrize(
    ("truck", "settings", "cause"),
    [
        ({"depot": "yrd"}, {}, "the depots are yard"),
        ({"shifts": ["6 to 2"]}, {}, "not a range of local time"),
        ({}, {"refills": {"tap": {}}}, "needs a latitude"),
        ({}, {"refills": {"yard": {}}}, "both a depot and a refill point"),
    ],
)
def test_a_bad_fleet_is_refused_with_the_cause(truck, settings, cause):
    with pytest.raises(ValidationError, match=cause):
        fleet_of(truck, **settings)


def test_a_crowded_day_serves_every_urgent_stop_first():
    chance = random.Random(0)
    stops = [stop(f"s{n}", chance.uniform(-6, 6), chance.uniform(-6, 6), urgency=URGENCIES[n % 3]) for n in range(120)]
    plan = make_plan(stops, fleet_of({}, {}), NOON)
    assert {entry.job.urgency for entry in plan.unrouted} == {"low", "medium"}
    assert not any(visit.job.urgency == "low" for route in plan.routes for visit in route.visits if visit.job)
