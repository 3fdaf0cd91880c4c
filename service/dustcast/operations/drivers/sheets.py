"""A truck's run sheet as it stands, and the taps that its driver makes on it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from dustcast.core.clock import utc
from dustcast.core.errors import Conflict, NotFound
from dustcast.core.words import say
from dustcast.operations import passes, trucks
from dustcast.operations.routes import plan_again
from dustcast.operations.runtime import Runtime
from dustcast.planning.alert import Alert
from dustcast.planning.driving import taps
from dustcast.planning.driving.memory import Memory, Notice, Refused, Shown, what_became
from dustcast.planning.driving.sheet import Sheet, run_sheet
from dustcast.planning.driving.taps import Tap
from dustcast.planning.editor import AlertEditor
from dustcast.planning.passes import Pass
from dustcast.planning.requests import LoggedPass, SeenPass, Service
from dustcast.settings.fleet import FleetSettings
from dustcast.store.trucks import ServiceChange

_WAIT_SECONDS, _KEPT_REFILLS = 20, 20


@contextmanager
def remembering(runtime: Runtime, truck: str) -> Iterator[Memory]:
    """Keeps what is done to the memory of what the driver has been shown."""
    with runtime.leases.hold(f"the run sheet of {truck}", _WAIT_SECONDS):
        memory = runtime.drivers.memory(truck)
        before = memory.model_dump()
        yield memory
        if memory.model_dump() != before:
            runtime.drivers.remember(truck, memory)


def sheet_of(runtime: Runtime, truck: str, memory: Memory) -> Sheet:
    """Notes in `memory` what the sheet shows. It reads only the sites that the truck has to do with."""
    fleet, now = _fleet_with(runtime, truck), utc(runtime.clock())
    route = None if off_the_road(runtime, truck) else runtime.routes.store.load().route(truck)
    known = {each.site for each in memory.shown.values()} | {each.site for each in memory.notices.values()}
    states = runtime.states.read(runtime.passes.sites(lambda line: line.truck == truck) | known).values()
    found = {own.id: own for state in states for own in state.passes}
    alerts: dict[str | None, Alert] = {case.alert.id: case.alert for state in states for case in state.cases.values()}
    memory.follow(truck, found, now)
    notices = memory.notices.values()
    return run_sheet(truck, route, found, alerts, notices, memory.refilled, runtime.settings, fleet, now)


def off_the_road(runtime: Runtime, truck: str) -> ServiceChange | None:
    return next((last for last in runtime.trucks.changes().get(truck, [])[-1:] if not last.in_service), None)


def take(runtime: Runtime, truck: str, tap: Tap) -> None:
    """A tap that is sent again does nothing. One that comes too late leaves a notice on the sheet."""
    _fleet_with(runtime, truck)
    at = utc(runtime.clock() - tap.age)
    with runtime.leases.hold(f"the taps of {truck}", _WAIT_SECONDS):
        if runtime.drivers.has_taken(truck, tap.id):
            return
        if tap.action in ("breakdown", "repaired"):
            _set_service(runtime, truck, tap, at)
        elif tap.action in ("seen", "refilled", "log"):
            _mark(runtime, truck, tap)
        else:
            for stop in tap.stops if tap.action == "accept" else tap.stops[:1]:
                _act(runtime, truck, tap, stop, at)
        runtime.drivers.note_taken(truck, tap.id)
    if tap.action in ("undo", "miss"):
        plan_again(runtime)


def _fleet_with(runtime: Runtime, truck: str) -> FleetSettings:
    fleet = runtime.settings.fleet
    if fleet is None or truck not in fleet.trucks:
        raise NotFound(say("{truck} has been removed from the fleet, so it has no route", truck=truck))
    return fleet


def _act(runtime: Runtime, truck: str, tap: Tap, stop: SeenPass, at: datetime) -> None:
    before, own = runtime.drivers.memory(truck), runtime.passes.get(stop.id)
    shown = before.shown.get(stop.id) or before.gone.get(stop.id)
    if shown is None and own and taps.has_had(truck, own):
        shown = Shown(site=own.site, at=own.planned_at, provisional=False)
    if shown is None:
        raise Conflict(say("that stop is no longer on this truck's route, so nothing was recorded"))
    taken = [False]

    def act(editor: AlertEditor, own: Pass) -> None:
        taken.append(taps.act(editor, own, tap, stop.version, truck, at))

    if own:
        with suppress(NotFound), runtime.routes.unchanging():
            own = runtime.changes.on_pass(own, act)
    with remembering(runtime, truck) as memory:
        if not taken[-1]:
            notice = memory.notices[stop.id] = what_became(truck, stop.id, shown, own, utc(runtime.clock()))
            notice.refused = Refused(action=tap.action, at=at, litres=tap.litres)
        elif tap.action == "done":
            memory.notices.pop(stop.id, None)


def _mark(runtime: Runtime, truck: str, tap: Tap) -> None:
    ids = [stop.id for stop in tap.stops]
    with remembering(runtime, truck) as memory:
        if tap.action == "refilled":
            memory.refilled = [*memory.refilled, *ids][-_KEPT_REFILLS:]
            return
        for notice in memory.notices.values():
            if tap.action == "log" and notice.id in ids and notice.refused and notice.refused.action == "done":
                made = LoggedPass(at=notice.refused.at, truck=truck, litres=notice.refused.litres)
                passes.log_past(runtime, notice.site, made, truck)
        memory.see(ids)


def _set_service(runtime: Runtime, truck: str, tap: Tap, at: datetime) -> None:
    """What a dispatcher has decided since the tap stands."""
    wanted = tap.action == "repaired"
    last = next(reversed(runtime.trucks.changes().get(truck, [])), None)
    if last and last.by != truck and last.in_service != wanted and (wanted or last.at > at):
        with remembering(runtime, truck) as memory:
            refused = Refused(action=tap.action, at=at)
            memory.notices[""] = Notice(kind="service", at=last.at, by=last.by, refused=refused)
    else:
        trucks.set_service(runtime, truck, Service(in_service=wanted, reason=tap.note), truck, at)
