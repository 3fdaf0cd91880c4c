"""Routes for simulated stops, against sending each truck to the nearest stop that it can still serve.

Usage: python benchmarks/routes.py [STOPS TRUCKS]
"""

import sys
import time

import numpy as np

from dustcast.core.clock import utc
from dustcast.planning.fleet.duties import drive, duties_of, refills_of
from dustcast.planning.fleet.plan import Job, Place, Standing, Visit
from dustcast.planning.fleet.planner import make_plan
from dustcast.planning.fleet.progress import Progress
from dustcast.planning.fleet.stops import Stop
from dustcast.planning.fleet.travel import Roads, Travel
from dustcast.settings.fleet import FleetSettings

NOW = 1_772_323_200 + 6 * 3600
SEEDS = range(5)


def district(seed: int, size: int, trucks: int, window_hours: float) -> tuple[list[Stop], FleetSettings]:
    """12 km square, with two depots, four hydrants and one shift of 12 hours. No time in a window is late."""
    random = np.random.default_rng(seed)

    def somewhere() -> dict[str, float]:
        return {"latitude": 22.5 + random.uniform(0, 0.108), "longitude": 114 + random.uniform(0, 0.117)}

    fleet = FleetSettings(
        depots={f"depot-{number}": somewhere() for number in range(2)},
        refills={f"hydrant-{number}": somewhere() for number in range(4)},
        trucks={
            f"truck-{number}": {"depot": f"depot-{number % 2}", "tank_litres": 10_000, "shifts": ["06:00-18:00"]}
            for number in range(trucks)
        },
    )
    stops = []
    for number in range(size):
        earliest = NOW + int(random.uniform(0, 11 - window_hours) * 3600)
        latest = earliest + int(window_hours * 3600)
        job = Job(
            id=str(number),
            alert=str(number),
            due_at=utc(latest),
            earliest=utc(earliest),
            latest=utc(latest),
            urgency="medium",
            equipment="water_truck",
            water_litres=int(random.choice([1000, 1500, 2000])),
            accepted=False,
        )
        stops.append(Stop(Place(name=f"site-{number}", **somewhere()), job, earliest, latest, 600, value=1))
    return stops, fleet


def at_depots(fleet: FleetSettings) -> dict[str, Standing]:
    return {
        name: Standing(place=refills_of(fleet)[truck.depot].place, free_at=utc(NOW), water_litres=truck.tank_litres)
        for name, truck in fleet.trucks.items()
    }


def nearest_first(stops: list[Stop], fleet: FleetSettings, patience: int) -> list[Visit]:
    """The truck that is free first takes the nearest stop whose window opens within `patience` seconds of its arrival.

    It refills at the nearest point when it must, and waits five minutes when no stop is open. Windows, tanks and shifts
    are checked by the product's own `drive`.
    """
    refills = refills_of(fleet)
    travel = Travel([call.place for call in (*refills.values(), *stops)], fleet, Roads())
    duties, standings = [], at_depots(fleet)
    for name, truck in fleet.trucks.items():
        duties += duties_of(name, truck, refills[truck.depot], standings[name], "UTC", NOW, NOW + 12 * 3600)
    states = {duty: (duty.start, duty.origin, duty.water_litres) for duty in duties}
    left = list(stops)
    while left and states:
        duty = min(states, key=lambda duty: states[duty][0])
        clock, place, water = states.pop(duty)
        options = []
        for stop in left:
            seconds, via = travel.time(place, stop.place), None
            if water < stop.job.water_litres:
                detours = {
                    refill: travel.time(place, refill.place) + travel.time(refill.place, stop.place)
                    for refill in refills.values()
                }
                via = min(detours, key=detours.__getitem__)
                seconds = detours[via] + via.work_seconds
            back = max(clock + seconds, stop.earliest) + stop.work_seconds + travel.time(stop.place, duty.home.place)
            if stop.earliest - patience <= clock + seconds <= stop.latest and back <= duty.end:
                options.append((seconds, stop, via))
        if options:
            seconds, stop, via = min(options, key=lambda option: option[0])
            duty.calls += [via, stop] if via else [stop]
            left.remove(stop)
            water = (duty.truck.tank_litres if via else water) - stop.job.water_litres
            states[duty] = max(clock + seconds, stop.earliest) + stop.work_seconds, stop.place, water
        elif clock < duty.end:
            states[duty] = clock + 300, place, water
    return [visit for duty in duties for visit in drive(duty, travel)]


def totals(visits: list[Visit]) -> tuple[int, float]:
    return sum(visit.kind == "pass" for visit in visits), sum(visit.drive_km for visit in visits)


if __name__ == "__main__":
    size, trucks = map(int, sys.argv[1:] or (200, 10))
    print(f"{size} simulated stops, {trucks} trucks; means of {len(SEEDS)} districts")
    print("| Windows | Nearest-first: stops, km | dustcast: stops, km | Less driving (range) | Longest, s |")
    for label, hours in (("90 min", 1.5), ("whole shift", 11)):
        rows = []
        for seed in SEEDS:
            stops, fleet = district(seed, size, trucks, hours)
            # The baseline has hindsight: of several patiences, the one that serves most stops, then drives least.
            tries = [totals(nearest_first(stops, fleet, 60 * minutes)) for minutes in (0, 15, 30, 45, 60, 90, 120)]
            baseline = max(tries, key=lambda figures: (figures[0], -figures[1]))
            progress = {name: Progress(home, [], home, []) for name, home in at_depots(fleet).items()}
            started = time.perf_counter()
            plan = make_plan(stops, fleet, NOW, progress)
            seconds = time.perf_counter() - started
            rows.append((*baseline, *totals([visit for route in plan.routes for visit in route.visits]), seconds))
        table = np.array(rows)
        mean, saved = table.mean(axis=0), 1 - table[:, 3] / table[:, 1]
        print(
            f"| {label} | {mean[0]:.1f}, {mean[1]:.0f} | {mean[2]:.1f}, {mean[3]:.0f} "
            f"| {saved.mean():.0%} ({saved.min():.0%} to {saved.max():.0%}) | {table[:, 4].max():.1f} |"
        )
