"""Gives each pass the truck and the time that the routes have for it, so that every view shows the same."""

from collections.abc import Iterator, Sequence

from dustcast.core.words import translatable
from dustcast.planning.editor import AlertEditor
from dustcast.planning.fleet.plan import RoutePlan, Visit
from dustcast.planning.lifecycle import aim, finish, release
from dustcast.planning.news import announce_pass
from dustcast.planning.passes import Pass


class Places:
    """A plan, by the id of each pass."""

    def __init__(self, plan: RoutePlan) -> None:
        self.failed = plan.error is not None
        self.visits = {
            visit.job.id: (route.truck, visit) for route in plan.routes for visit in route.visits if visit.job
        }
        self.onward_km = {name: km for route in plan.routes for name, km in _onward_km(route.visits)}
        self.causes = {entry.job.id: entry.reason for entry in plan.unrouted}


def take_places(editor: AlertEditor, places: Places, late_seconds: int) -> None:
    for own in editor.state.open_passes:
        if own.holds:
            continue
        if places.failed:
            if own.truck is None:
                _leave_out(editor, own, "not_planned")
        elif own.id in places.visits:
            _place(editor, own, *places.visits[own.id], late_seconds)
            own.onward_km = places.onward_km[own.id]
        elif own.id in places.causes:
            _leave_out(editor, own, places.causes[own.id])
        elif own.tentative:
            # It is beyond the horizon, or newer than the plan.
            own.truck = own.leave_at = own.no_truck = None


def _onward_km(visits: Sequence[Visit]) -> Iterator[tuple[str, float]]:
    """For each pass, the drives to refills and depots that come between it and the next."""
    onward = 0.0
    for visit in reversed(visits):
        if visit.job:
            yield visit.job.id, round(onward, 2)
        onward = 0 if visit.job else onward + visit.drive_km


def _place(editor: AlertEditor, own: Pass, truck: str, visit: Visit, late_seconds: int) -> None:
    moved = own.id in editor.stranded
    if not own.tentative and own.truck not in (None, truck):
        release(editor, own, translatable("another truck can be there sooner"))
        moved = True
    if own.tentative and (own.truck, own.planned_at) != (truck, visit.arrive_at):
        own.version += 1
    own.truck, own.planned_at, own.no_truck = truck, visit.arrive_at, None
    # Once a tracked truck has left, its route has only what is left of the way.
    if own.state == "planned" or own.drive_km is None:
        own.drive_km = visit.drive_km
    if own.state == "planned":
        own.leave_at = visit.leave_at
    if not own.tentative and not own.late and (own.planned_at - own.due_at).total_seconds() > late_seconds:
        own.late = moved = True
        editor.log_pass(own, "late")
    if moved:
        announce_pass(editor, own)


def _leave_out(editor: AlertEditor, own: Pass, cause: str) -> None:
    """A pass that a truck had been given stays on record as lost, and what it was for goes on wanting a truck."""
    was_fixed, lost = not own.tentative, not own.tentative or own.id in editor.stranded
    if was_fixed:
        release(editor, own, translatable("the truck cannot be there in time"))
    wanting, tracked = own, editor.state.case_of(own.alert)
    if lost and own.purpose == "episode":
        finish(editor, own, "missed" if was_fixed else "cancelled", reason="no_truck")
        if tracked is None or tracked.alert.state == "resolved":
            return
        wanting = editor.add_pass("episode", tracked.alert, own.time, value=own.value, equipment=own.equipment)
    wanting.truck, wanting.leave_at, wanting.no_truck = None, None, cause
    aim(editor, wanting, own.due_at.timestamp(), (own.earliest.timestamp(), own.latest.timestamp()))
    if lost:
        announce_pass(editor, own, recall=was_fixed)
