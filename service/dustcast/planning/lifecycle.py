"""The life of a pass: tentative, then fixed, then over. Each change here also sees to the message that it calls for."""

from collections.abc import Collection

from dustcast.core.clock import utc
from dustcast.core.words import translatable
from dustcast.planning.alert import Reason, Trip
from dustcast.planning.editor import AlertEditor
from dustcast.planning.news import announce, announce_pass, refresh
from dustcast.planning.passes import Ending, Evidence, Pass, id_of_trip
from dustcast.planning.schedule import LATE_SECONDS, Timetable
from dustcast.planning.state import TrackedAlert

_WORD_AWAITED_SECONDS = 45 * 60


def aim(editor: AlertEditor, own: Pass, due: float, window: tuple[float, float]) -> None:
    """Sets a tentative pass's best time. If it has a truck, its route says when that will really be there."""
    own.due_at, own.earliest, own.latest = utc(due), utc(window[0]), utc(window[1])
    if own.truck is None and own.planned_at != own.due_at:
        own.planned_at, own.version = own.due_at, own.version + 1


def fix(editor: AlertEditor, own: Pass) -> None:
    """From here on the pass keeps its truck and its time, and any change to it is announced."""
    own.tentative, own.due_at, own.earliest = False, own.planned_at, own.planned_at
    own.latest = max(own.latest, utc(_window(editor, own, own.time)[1]))
    editor.log_pass(own, "fixed")


def call_trucks(editor: AlertEditor) -> None:
    """Fixes each pass whose truck must leave before the next cycle, and tells it to."""
    for own in editor.state.open_passes:
        if editor.fleet is None and not own.called:
            own.no_truck, own.leave_at = None, utc(own.time - 60 * editor.rules.travel_minutes)
        if own.is_waiting or own.called or not own.leave_at or own.leave_at.timestamp() >= editor.next_cycle:
            continue
        # With no route to read and no message, nobody would know of it.
        if own.is_choice and editor.state.silence and not editor.fleet:
            continue
        own.called = True
        if own.tentative:
            fix(editor, own)
        if tracked := editor.state.case_of(own.alert):
            tracked.told_dropped = False
            editor.owe(tracked, "alert.reminder" if editor.rules.remind else "alert.updated")


def let_time_pass(editor: AlertEditor) -> None:
    for own in editor.state.open_passes:
        if own.tentative:
            continue
        if is_overdue(editor, own):
            finish(editor, own, "unconfirmed")
        elif own.leave_at and own.leave_at < editor.time:
            own.state = "under_way"


def is_overdue(editor: AlertEditor, own: Pass) -> bool:
    return editor.now >= own.planned_at.timestamp() + 60 * own.work_minutes + _WORD_AWAITED_SECONDS


def release(editor: AlertEditor, own: Pass, note: str, by: str | None = None) -> None:
    """Takes a pass from its truck, to be planned again. Whoever gets it next has not accepted it."""
    editor.log_pass(own, "released", by, note)
    own.state, own.tentative, own.called, own.late = "planned", True, False, False
    own.truck = own.accepted_at = own.leave_at = own.drive_km = own.onward_km = None
    due = max(own.due_at.timestamp(), editor.soonest)
    aim(editor, own, due, (due, max(own.latest.timestamp(), _window(editor, own, due)[1])))


def leave_stopped_trucks(editor: AlertEditor, in_service: Collection[str]) -> None:
    for own in editor.state.open_passes:
        if own.truck is not None and own.truck not in in_service:
            editor.stranded.add(own.id)
            release(editor, own, translatable("the truck is out of service"))


def cancel(editor: AlertEditor, own: Pass, reason: str, by: str | None = None) -> None:
    """A truck that was counting on the pass is recalled."""
    was_fixed = not own.tentative
    finish(editor, own, "cancelled", by, reason=reason)
    if was_fixed:
        announce_pass(editor, own, recall=True)


def withdraw(editor: AlertEditor, own: Pass, reason: str) -> None:
    """A tentative pass that no message has named leaves no record."""
    tracked = editor.state.case_of(own.alert)
    if own.history or (tracked and tracked.told_pass == own.id):
        cancel(editor, own, reason)
    else:
        editor.state.passes.remove(own)


def mark_done(
    editor: AlertEditor, own: Pass, at: float, evidence: Evidence, by: str | None, note: str | None = None
) -> None:
    own.done_at, own.evidence = utc(at), evidence
    finish(editor, own, "done", by, note=note)
    tracked = editor.state.case_of(own.alert)
    if tracked and tracked.alert.state != "resolved":
        editor.take_up(tracked)
        editor.log(tracked, "completed", by or own.truck, note)
        if tracked.alert.manual and not editor.state.passes_of(tracked.alert):
            resolve(editor, tracked, "cleared", by)


def finish(
    editor: AlertEditor,
    own: Pass,
    state: Ending,
    by: str | None = None,
    *,
    reason: str | None = None,
    note: str | None = None,
) -> None:
    own.state, own.reason, own.tentative, own.holds, own.no_truck = state, reason, False, (), None
    editor.log_pass(own, state, by, ": ".join(filter(None, (reason, note))) or None)
    if tracked := editor.state.case_of(own.alert):
        note_trip(tracked, own, made=own.counts)
        if own.counts:
            # An override is for one pass: the next frost is not the one that the dispatcher judged.
            tracked.alert.overridden = ()


def note_trip(tracked: TrackedAlert, own: Pass, *, made: bool) -> None:
    alert = tracked.alert
    alert.trips = tuple(trip for trip in alert.trips if id_of_trip(alert.id, trip) != own.id)
    if made:
        trip = Trip(at=utc(own.time), water_litres=own.litres, confirmed=own.state == "done", pass_id=own.id)
        alert.trips = tuple(sorted((*alert.trips, trip), key=lambda each: each.at))


def resolve(
    editor: AlertEditor, tracked: TrackedAlert, reason: Reason, by: str | None = None, note: str | None = None
) -> None:
    """Its passes are cancelled, but for one whose truck should already be there."""
    alert = tracked.alert
    if alert.state != "resolved":
        for own in editor.state.passes_of(alert):
            if not own.tentative and own.planned_at <= editor.time:
                note_trip(tracked, own, made=True)
            elif own.is_choice and by is None:
                withdraw(editor, own, reason)
            else:
                cancel(editor, own, reason, by)
        alert.state, alert.reason, alert.resolved_at = "resolved", reason, editor.time
        editor.log(tracked, "dismissed" if reason == "dismissed" else "resolved", by, note or reason)
        announce(editor, tracked, "alert.resolved")
        refresh(editor, tracked)
        editor.retired.append(alert.model_copy())
    # A dismissed episode stays so that it does not open again, and it and a job so that a mistake can be undone.
    if reason != "dismissed" and not alert.manual:
        forget(editor, tracked)


def forget(editor: AlertEditor, tracked: TrackedAlert) -> None:
    editor.state.cases = {slot: other for slot, other in editor.state.cases.items() if other is not tracked}


def _window(editor: AlertEditor, own: Pass, time: float) -> tuple[float, float]:
    if own.purpose in ("job", "override"):
        return time, time + LATE_SECONDS
    return Timetable(editor.rules).window(time, [])
