"""Jobs made by hand. The dispatcher answers for one, so only maintenance holds it, and it waits until a truck comes."""

import math

from dustcast.core.clock import utc
from dustcast.core.errors import Conflict, Invalid
from dustcast.core.words import say, translatable
from dustcast.planning.alert import Alert
from dustcast.planning.editor import AlertEditor
from dustcast.planning.lifecycle import aim, forget, release, resolve
from dustcast.planning.news import announce_pass
from dustcast.planning.passes import Pass
from dustcast.planning.requests import Job
from dustcast.planning.schedule import LATE_SECONDS, Timetable
from dustcast.planning.state import MOST_JOBS, TrackedAlert
from dustcast_models.data.grid import DAY

UNDER_MAINTENANCE = translatable("the site is under maintenance, so no truck can be sent there until that ends")
_FURTHEST_DAYS = 7
# A job stays this long after its last pass, for someone to complete it; and as long again once it is over, for an undo.
_LINGERS_SECONDS = 12 * 3600


def make_job(editor: AlertEditor, order: Job, by: str) -> Alert:
    rules, state = editor.rules, editor.state
    slot = f"job {order.token}" if order.token else f"job after {state.last_id}"
    if slot in state.cases:
        return state.cases[slot].alert
    if rules.maintenance:
        raise Conflict(say(UNDER_MAINTENANCE))
    if not state.has_room_for_job:
        raise Conflict(
            say("the site already has {most} jobs, which is the most; complete or dismiss one first", most=MOST_JOBS)
        )
    first = order.at.timestamp() if order.at else _at_once(editor)
    if not editor.now - 60 <= first <= editor.now + _FURTHEST_DAYS * DAY:
        raise Invalid(say("a job's time must be between now and {days} days ahead", days=_FURTHEST_DAYS))
    tracked = editor.open(slot, editor.now, kind="exceedance", manual=True, starts_at=utc(first), urgency=order.urgency)
    editor.log(tracked, "opened", by, order.reason)
    work = {"equipment": order.equipment or rules.equipment[0], "litres": order.water_litres or rules.water_litres}
    for number in range(order.passes):
        due = first + number * 60 * rules.spacing_minutes
        aim(editor, editor.add_pass("job", tracked.alert, due, **work), due, (due, due + LATE_SECONDS))
    return tracked.alert


def follow_jobs(editor: AlertEditor) -> None:
    for tracked in [tracked for tracked in editor.state.cases.values() if tracked.alert.manual]:
        alert = tracked.alert
        if alert.resolved_at:
            if editor.now - alert.resolved_at.timestamp() >= _LINGERS_SECONDS:
                forget(editor, tracked)
        elif editor.state.passes_of(alert):
            _hold_for_maintenance(editor, tracked)
        else:
            passes = (own for own in editor.state.passes if own.alert == alert.id)
            last = max(passes, key=lambda own: own.time, default=None)
            if last is None or editor.now - last.time >= _LINGERS_SECONDS:
                resolve(editor, tracked, "cleared" if last is None or last.counts else "missed")
    for alert in editor.state.alerts:
        _catch_up(editor, alert)


def _hold_for_maintenance(editor: AlertEditor, tracked: TrackedAlert) -> None:
    for own in editor.state.passes_of(tracked.alert):
        if not editor.rules.maintenance:
            if own.holds:
                own.holds = ()
                _put_off(editor, own, max(own.due_at.timestamp(), _at_once(editor)))
        elif not own.holds and (own.tentative or own.time > editor.now):
            was_fixed = not own.tentative
            release(editor, own, "maintenance")
            own.holds, own.no_truck = ("maintenance",), None
            if was_fixed:
                announce_pass(editor, own, recall=True)


def _catch_up(editor: AlertEditor, alert: Alert) -> None:
    """An ordered pass that has had to wait is due at once, and those after it keep their distance."""
    floor = 0.0
    for own in sorted(editor.state.passes_of(alert), key=lambda each: each.due_at):
        due = own.due_at.timestamp()
        if own.tentative and not own.holds and not own.is_choice and due < max(floor, editor.now - 60):
            _put_off(editor, own, max(floor, _at_once(editor)))
        floor = own.due_at.timestamp() + 60 * editor.rules.spacing_minutes if own.tentative and alert.manual else 0


def _put_off(editor: AlertEditor, own: Pass, due: float) -> None:
    window = due, due + LATE_SECONDS
    if (tracked := editor.state.case_of(own.alert)) and own.purpose == "override":
        timetable = Timetable(editor.rules, tracked.alert.overridden)
        due = timetable.next_open(due) or due
        window = due, timetable.window(due, [])[1]
    aim(editor, own, due, window)


def _at_once(editor: AlertEditor) -> float:
    return math.ceil(editor.now) if editor.fleet else editor.soonest
