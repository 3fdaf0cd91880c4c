"""The trucks: where each is, whether it is in service, and the positions that they report."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic import Field

from dustcast.core.clock import utc
from dustcast.core.errors import Conflict, NotFound
from dustcast.core.identity import BadValue
from dustcast.core.words import say
from dustcast.operations.routes import fleet_of, plan_again
from dustcast.operations.runtime import Runtime
from dustcast.planning.alert import Record
from dustcast.planning.fleet.positions import FRESH_SECONDS, TruckPosition
from dustcast.planning.passes import Pass
from dustcast.planning.requests import Service
from dustcast.readings.faults import MAX_LISTED, Receipt, Rejected
from dustcast.readings.positions import read_position
from dustcast.store.keys import Access
from dustcast.store.trucks import ServiceChange


class Whereabouts(Record):
    """In WGS-84."""

    time: datetime
    latitude: float
    longitude: float

    @classmethod
    def of(cls, position: TruckPosition) -> "Whereabouts":
        return cls(time=utc(position.time), latitude=position.latitude, longitude=position.longitude)


class TruckStatus(Record):
    id: str
    in_service: bool
    position: Whereabouts | None = Field(description="The latest that it has reported, while that is kept.")
    tracked: bool = Field(description="That position is recent enough for plans to start from it.")
    late: bool = Field(description="It is late for one of its passes.")
    next_pass: Pass | None
    history: list[ServiceChange] = Field(description="The latest times that it was taken out of service or put back.")


def statuses(runtime: Runtime, truck: str | None = None) -> list[TruckStatus]:
    """Of one truck, or of all."""
    fleet, now = fleet_of(runtime, truck), runtime.clock()
    names = list(fleet.trucks) if truck is None else [truck]
    changes, positions = runtime.trucks.changes(), runtime.trucks.latest(names, _kept_since(runtime))
    work: dict[str | None, list[Pass]] = {}
    for own in sorted(runtime.passes.recent(lambda line: line.truck in names), key=lambda own: own.planned_at):
        if own.is_open:
            work.setdefault(own.truck, []).append(own)
    return [
        TruckStatus(
            id=name,
            in_service=name not in changes or changes[name][-1].in_service,
            position=Whereabouts.of(positions[name]) if name in positions else None,
            tracked=name in positions and now - positions[name].time <= FRESH_SECONDS,
            late=any(own.late for own in work.get(name, ())),
            next_pass=work[name][0] if name in work else None,
            history=changes.get(name, []),
        )
        for name in names
    ]


def set_service(
    runtime: Runtime, truck: str, order: Service, by: str, at: datetime | None = None, *, strict: bool = False
) -> TruckStatus:
    """Takes the truck off the road or puts it back, and plans again. Doing so twice changes nothing.

    With `strict`, the second time is refused, naming whoever came first.
    """
    fleet_of(runtime, truck)
    with runtime.routes.unchanging():
        if order.in_service == (truck in runtime.trucks.out_of_service()):
            at, author = at or utc(runtime.clock()), order.author(by)
            runtime.trucks.record(
                truck, ServiceChange(at=at, in_service=order.in_service, by=author, reason=order.reason)
            )
        elif strict and (changes := runtime.trucks.changes().get(truck)):
            refusal = say("{name} has already done that", name=changes[-1].by)
            raise Conflict(refusal, last_change=changes[-1].model_dump(mode="json"))
    plan_again(runtime)
    return statuses(runtime, truck)[0]


def truck_of_tracker(runtime: Runtime, device: str | None, access: Access) -> str:
    """A truck's own key says which truck it is, whatever its device is called."""
    trucks = fleet_of(runtime).trucks
    named = next((name for name, truck in trucks.items() if device == (truck.tracker or name)), None)
    if (truck := named or access.truck) is None:
        raise NotFound(say("no truck has this device: give its id as the truck's `tracker` in the configuration"))
    access.check_truck(truck)
    return truck


def report_positions(runtime: Runtime, truck: str, reports: Sequence[Mapping[str, object]]) -> Receipt:
    """Each has `latitude`, `longitude`, and perhaps `time` and `accuracy`. One that is unusable is listed."""
    fleet, now = fleet_of(runtime, truck), runtime.clock()
    positions, rejected = [], list[Rejected]()
    for index, report in enumerate(reports):
        try:
            positions.append(read_position(report, now, _kept_since(runtime), fleet.dwell_metres))
        except BadValue as refusal:
            rejected.append({"index": index, "field": refusal.cause, "reason": str(refusal)})
    if positions:
        runtime.tracker.report(truck, positions)
    return Receipt(accepted=len(positions), rejected=rejected[:MAX_LISTED])


def track_of(runtime: Runtime, truck: str, start: float | None, end: float | None) -> list[Whereabouts]:
    fleet_of(runtime, truck)
    track = runtime.trucks.tracks([truck], max(start or 0, _kept_since(runtime)))[truck]
    return [Whereabouts.of(position) for position in track if end is None or position.time < end]


def _kept_since(runtime: Runtime) -> float:
    return runtime.clock() - 3600 * runtime.settings.retention.position_hours
