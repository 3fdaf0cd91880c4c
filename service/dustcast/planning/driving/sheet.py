"""A truck's run sheet: its stops in order, those that await word, and those that are over."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from dustcast.planning.alert import Alert
from dustcast.planning.driving.memory import Notice
from dustcast.planning.fleet.plan import Place, Route
from dustcast.planning.passes import Pass
from dustcast.settings.fleet import FleetSettings
from dustcast.settings.load import Settings

_SHIFT = timedelta(hours=12)


@dataclass(frozen=True)
class Call:
    """One stop. `name` is what people call the place."""

    kind: Literal["pass", "refill", "return"]
    id: str
    name: str
    place: Place
    at: datetime | None = None
    leave_at: datetime | None = None
    km: float | None = None
    own: Pass | None = None
    alert: Alert | None = None


@dataclass(frozen=True)
class Sheet:
    truck: str
    timezone: str
    notices: list[Notice]
    ahead: list[Call]
    unconfirmed: list[Call]
    finished: list[Call]


def run_sheet(
    truck: str,
    route: Route | None,
    passes: Mapping[str, Pass],
    alerts: Mapping[str | None, Alert],
    notices: Collection[Notice],
    refilled: Collection[str],
    settings: Settings,
    fleet: FleetSettings,
    now: datetime,
) -> Sheet:
    """`route` is as it was planned, and None for a truck that is off the road. `passes` are as they stand."""

    def call_at(own: Pass) -> Call:
        site = settings.site(own.site)
        place = Place(name=own.site, latitude=site.latitude, longitude=site.longitude)
        name, alert = settings.name(own.site), alerts.get(own.alert)
        return Call("pass", own.id, name, place, own.planned_at, own.leave_at, own.drive_km, own, alert)

    mine = {name: own for name, own in passes.items() if own.truck == truck}
    ahead = [call_at(own) for own in mine.values() if own.is_open]
    ahead += _water_stops(route, mine, refilled, now) if route else ()
    ahead.sort(key=lambda call: (call.at or now, call.kind != "pass"))
    recent = [own for own in mine.values() if own.history and now - own.history[-1].at < _SHIFT]
    unconfirmed = sorted((own for own in recent if own.state == "unconfirmed"), key=lambda own: own.planned_at)
    finished = [own for own in recent if own.state == "done" or (own.state == "missed" and own.history[-1].by)]
    finished.sort(key=lambda own: own.done_at or own.history[-1].at, reverse=True)
    # The plan takes a truck home by the clock, but only its driver knows when it is there.
    out = any(own.called or own.counts for own in recent) or (route and route.standing.place != route.depot)
    if route and (ahead or out) and not (ahead and ahead[-1].kind == "return"):
        name = fleet.trucks[truck].depot
        depot = Place(name=name, latitude=fleet.depots[name].latitude, longitude=fleet.depots[name].longitude)
        ahead.append(Call("return", "return", name, depot))
    return Sheet(
        truck,
        fleet.timezone or "UTC",
        list(notices),
        ahead,
        list(map(call_at, unconfirmed)),
        list(map(call_at, finished)),
    )


def _water_stops(route: Route, mine: Mapping[str, Pass], refilled: Collection[str], now: datetime) -> Iterator[Call]:
    """A refill stays until the driver has made it or gone past it. A return has its time while work comes before it."""
    passes = [mine.get(visit.job.id) if visit.job else None for visit in route.visits]
    work_before = False
    for position, visit in enumerate(route.visits):
        own, following = passes[position], next(filter(None, passes[position:]), None)
        if visit.kind == "pass":
            work_before |= own is not None and own.is_open
            continue
        name = f"{visit.kind}-{following.id}" if following else visit.kind
        if visit.kind == "refill":
            wanted = following is not None and following.is_open and name not in refilled
        else:
            worked = any(each and not each.is_open for each in passes[:position])
            wanted = work_before or (worked and following is not None and visit.finish_at > now)
            work_before = False
        if wanted:
            yield Call(visit.kind, name, visit.place.name, visit.place, visit.arrive_at, visit.leave_at, visit.drive_km)
