import random
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from dustcast.core.clock import utc
from dustcast.planning.fleet import planner
from dustcast.planning.fleet.duties import refills_of
from dustcast.planning.fleet.plan import Job, Place, Standing
from dustcast.planning.fleet.progress import Progress
from dustcast.planning.fleet.stops import Stop
from dustcast.settings.fleet import FleetSettings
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


def stop(name, east, north=0, window=(0, 600), due=None, litres=2000, equipment="water_truck", value=1, **own):
    """Times are minutes from noon. It is due as its window opens, unless told otherwise."""
    earliest, latest, due = (NOON + round(60 * minutes) for minutes in (*window, window[0] if due is None else due))
    times = {"due_at": utc(due), "earliest": utc(earliest), "latest": utc(latest)}
    job = Job(id=name, alert=name, urgency="medium", water_litres=litres, equipment=equipment, accepted=False, **times)
    place = Place(name=name) if east is None else Place(name=name, latitude=north * KM, longitude=east * KM)
    return Stop(place, job, earliest, latest, 900, value=value, **own)


def make_plan(stops, fleet, now=NOON, previous=None, without=(), standing=None, **options):
    """The trucks are full and at their depots, and have begun nothing of the previous plan."""
    progress = {}
    for name, truck in fleet.trucks.items():
        home = Standing(place=refills_of(fleet)[truck.depot].place, free_at=utc(0), water_litres=truck.tank_litres)
        ahead = list(previous.route(name).visits) if previous else []
        if name not in without:
            progress[name] = Progress(standing or home, [], standing or home, ahead)
    return planner.make_plan(stops, fleet, now, progress, **options)


def minutes(plan):
    return {name: round((time.timestamp() - NOON) / 60) for name, (_, time) in passes(plan).items()}


def names(plan, truck="t0"):
    return [visit.place.name for visit in plan.route(truck).visits]


def passes(plan):
    return {
        visit.job.id: (route.truck, visit.arrive_at) for route in plan.routes for visit in route.visits if visit.job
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
        stop("minor", -5, window=(10, 12)),
        stop("major", 9, window=(10, 12), value=2),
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


@pytest.mark.parametrize("search", [0, 0.1])
@pytest.mark.parametrize("rank", [{"value": 6}, {"value": 0, "ordered": True}])
def test_a_stop_that_outweighs_those_already_planned_displaces_them(search, rank):
    fleet = fleet_of(solve_seconds=search)
    lesser = [stop(f"s{n}", 1, window=(0, 90), litres=100) for n in range(5)]
    first, greater = make_plan(lesser, fleet), stop("greater", 45, window=(45, 50), **rank)
    assert names(make_plan([*lesser, greater], fleet, previous=first)) == ["greater", "yard"]


def test_several_stops_that_are_worth_more_together_displace_one():
    stops = [stop(f"s{n}", 1, window=(0, 90), litres=100) for n in range(5)]
    plan = make_plan([*stops, stop("far", 45, window=(45, 50), value=2)], fleet_of(solve_seconds=2))
    assert causes(plan) == {"far": "short_of_trucks"}


def test_beyond_the_limit_the_latest_and_least_are_left_out(monkeypatch):
    monkeypatch.setattr(planner, "MOST_STOPS", 2)
    stops = [stop("later", 1, due=300, value=9), *(stop(f"s{value}", 1, value=value) for value in (1, 2, 3))]
    assert causes(make_plan(stops, fleet_of())) == dict.fromkeys(["later", "s1"], "too_many_stops")


def test_a_truck_comes_when_the_pass_is_due_and_early_only_to_keep_the_next_on_time():
    first, second = (stop(name, 5, window=(30, 150), due=60) for name in "ab")
    assert minutes(make_plan([first], fleet_of())) == {"a": 60}
    assert sorted(minutes(make_plan([first, second], fleet_of())).values()) == [45, 60]


def test_an_idle_truck_never_leaves_a_pass_late():
    stops = [stop(f"s{n}", 10, window=(30, 120)) for n in range(3)]
    alone = make_plan(stops, fleet_of({}, {}, {}), without=["t1", "t2"])
    assert sorted(minutes(alone).values()) == [30, 45, 60]
    alone = alone.model_copy(update={"routes": (*alone.routes, *make_plan([], fleet_of({}, {}, {})).routes[1:])})
    assert set(minutes(make_plan(stops, fleet_of({}, {}, {}), previous=alone)).values()) == {30}


def test_when_a_truck_drops_out_the_most_valuable_work_goes_on():
    stops = [stop("minor", -10, window=(20, 30)), stop("major", 10, window=(20, 30), value=3)]
    stops.append(stop("own", 1, window=(200, 300)))
    both = make_plan(stops, fleet_of({}, {}))
    stops[2].truck = gone = passes(both)["major"][0]
    plan = make_plan(stops, fleet_of({}, {}), previous=both, without=[gone])
    assert (minutes(plan), causes(plan)) == ({"major": 20}, {"minor": "short_of_trucks", "own": "out_of_service"})
    assert set(causes(make_plan(stops, fleet_of(), without=["t0"])).values()) <= {"out_of_service", "no_equipment"}


@pytest.mark.parametrize("budget", [{"daily_trips": 3}, {"daily_litres": 7000}])
def test_the_days_budget_goes_to_the_most_valuable_passes_that_can_be_made(budget):
    stops = [stop(f"s{value}", 1, window=(60 * value, 60 * value + 5), value=value) for value in (1, 2, 3)]
    stops += [stop("clash", -9, window=(180, 185), value=2.5), stop("tomorrow", 1, window=(700, 760), due=730, value=0)]
    plan = make_plan(stops, fleet_of(**budget), spent=(1, 2000))
    assert minutes(plan) == {"s2": 120, "s3": 180, "tomorrow": 730}
    assert causes(plan) == {"s1": "over_budget", "clash": "short_of_trucks"}


def test_equipment_and_assignment_choose_the_truck():
    fleet = fleet_of({}, {"equipment": ["mist_cannon"]}, {})
    stops = [stop("mist", 1, equipment="mist_cannon"), stop("a", 1, truck="t0"), stop("b", 1, truck="t2")]
    trucks = {name: truck for name, (truck, _) in passes(make_plan(stops, fleet, NOON)).items()}
    assert trucks == {"mist": "t1", "a": "t0", "b": "t2"}


def test_shifts_are_local_and_may_cross_midnight():
    plan = make_plan([stop("a", 10)], fleet_of({"shifts": ["22:00-06:00"]}), NOON, timezone="Asia/Shanghai")
    assert plan.routes[0].visits[0].leave_at == datetime(2026, 3, 1, 14, tzinfo=UTC)


def test_promised_work_keeps_its_truck_and_time_and_new_work_fits_around_it():
    stops = [
        stop("a", 10, window=(90, 200), due=120, value=0, promised=True, truck="t0"),
        stop("clash", 10, window=(118, 122), ordered=True),
        stop("before", 5, window=(30, 60)),
    ]
    plan = make_plan(stops, fleet_of())
    assert (minutes(plan), causes(plan)) == ({"before": 30, "a": 120}, {"clash": "short_of_trucks"})


def test_a_truck_goes_on_from_where_it_is_with_the_water_it_has_left():
    standing = Standing(place=stop("here", 10).place, free_at=utc(NOON + 600), water_litres=1000)
    route = make_plan([stop("b", 11)], fleet_of(), standing=standing).routes[0]
    assert (route.origin.name, route.visits[0].leave_at) == ("here", standing.free_at)
    assert [visit.kind for visit in route.visits] == ["refill", "pass", "return"]


def test_a_truck_that_is_far_out_as_its_shift_ends_goes_home():
    standing = Standing(place=stop("here", 50).place, free_at=utc(NOON), water_litres=6000)
    plan = make_plan([stop("a", 1), stop("b", 2)], fleet_of({"shifts": ["08:00-12:30"]}, {}), standing=standing)
    assert (names(plan), causes(plan)) == (["yard"], {})


@pytest.mark.parametrize("seed", range(6))
def test_replanning_keeps_every_rule(seed):
    chance = random.Random(seed)
    trucks = {"shifts": ["12:00-15:00", "16:00-22:00"]}, {"tank_litres": 4000}, {}
    fleet = fleet_of(*trucks, solve_seconds=0.02 * (seed % 2), daily_trips=14)
    stops, plan = [], None
    for tick in range(10):
        for number in range(chance.randrange(5)):
            opens, position = chance.randrange(300), (chance.uniform(-15, 15), chance.uniform(-15, 15))
            stops.append(stop(f"s{tick}-{number}", *position, (opens, opens + 90), opens + 30, value=chance.random()))
        plan = make_plan(stops, fleet, previous=plan)
        made, idle = passes(plan), any(not route.visits for route in plan.routes[1:])
        assert sorted([*made, *causes(plan)]) == sorted(each.job.id for each in stops) and len(made) <= 14
        assert all(made[each.job.id] == (each.truck, each.job.due_at) for each in stops if each.promised)
        for route in plan.routes:
            for before, visit in zip((None, *route.visits), route.visits, strict=False):
                assert visit.water_left_litres >= 0
                assert before is None or before.finish_at <= visit.leave_at
                assert not visit.job or visit.job.earliest <= visit.arrive_at <= visit.job.latest
                assert not (idle and visit.job and visit.arrive_at > visit.job.due_at)
                assert route.truck != "t0" or not utc(NOON + 3 * 3600) < visit.arrive_at < utc(NOON + 4 * 3600)
        for each in stops:
            truck, time = made.get(each.job.id, (None, None))
            if time == each.job.due_at and chance.random() < 0.15:
                each.truck, each.promised = truck, True
    assert any(each.promised for each in stops)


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
