"""What a driver or a dispatcher can do with a pass. Each action records who did it and when."""

from collections.abc import Mapping

from dustcast.core.clock import utc
from dustcast.core.errors import Conflict, Invalid
from dustcast.core.times import EARLIEST, MAX_AHEAD_SECONDS
from dustcast.core.words import say, translatable
from dustcast.planning.alert import Entry
from dustcast.planning.editor import AlertEditor
from dustcast.planning.history import change_of
from dustcast.planning.lifecycle import finish, fix, is_overdue, mark_done, note_trip, release
from dustcast.planning.messages import local_time
from dustcast.planning.news import announce_pass
from dustcast.planning.passes import Pass, PassEntry, pass_id
from dustcast.planning.phrases import PASS_STATES, named
from dustcast.planning.requests import Completion, Failure, LoggedPass, Note, TruckChoice
from dustcast.planning.state import TrackedAlert


def accept(editor: AlertEditor, own: Pass, order: Note, by: str) -> None:
    """The driver of the pass's truck will make it, so it keeps that truck and its time."""
    if own.accepted_at and own.is_open and _is_repeat(own, order, by):
        return
    _check_version(editor, own, order)
    _check_open(own)
    if own.is_waiting or (editor.fleet and own.truck is None):
        raise Conflict(say("the pass is on no truck's route, so there is nothing to accept"))
    if own.tentative:
        fix(editor, own)
    own.accepted_at = editor.time
    editor.log_pass(own, "accepted", by, order.note)
    tracked = editor.state.case_of(own.alert)
    if tracked and tracked.alert.state == "open":
        editor.take_up(tracked)
        editor.log(tracked, "acknowledged", by, order.note)


def accept_seen(editor: AlertEditor, truck: str, seen: Mapping[str, int | None], note: str | None, by: str) -> None:
    """Accepts those of the site's passes that are still the truck's, and still as its driver saw them."""
    for own in editor.state.open_passes:
        if own.truck == truck and own.id in seen and seen[own.id] in (None, own.version) and not own.accepted_at:
            accept(editor, own, Note(note=note), by)


def assign(editor: AlertEditor, own: Pass, order: TruckChoice, by: str) -> None:
    _check_version(editor, own, order)
    _check_open(own)
    if own.assigned_to != order.truck:
        give_to(editor, own, order.truck, by)


def give_to(editor: AlertEditor, own: Pass, truck: str, by: str) -> None:
    own.assigned_to, own.no_truck = truck, None
    editor.log_pass(own, "assigned", by, truck)
    if own.truck not in (None, truck):
        was_fixed = not own.tentative
        release(editor, own, translatable("assigned to another truck"), by)
        if was_fixed:
            announce_pass(editor, own)


def complete(editor: AlertEditor, own: Pass, order: Completion, by: str) -> None:
    """A repeat changes nothing. But a person may add the litres to what a position has shown."""
    if own.state == "done" and own.evidence == "position":
        if order.litres is not None and own.history[-1].by is None:
            own.litres = order.litres
            finish(editor, own, "done", by, note=order.note)
        return
    if own.state == "done" and _is_repeat(own, order, by):
        return
    at = _in_the_past(editor, order.at.timestamp()) if order.at else editor.now if own.is_open else own.time
    # A tap that was made with no signal may arrive after the pass was called off, though the work was done before.
    if not (order.at and own.state == "cancelled" and order.at <= own.history[-1].at):
        _check_version(editor, own, order)
        if own.state == "cancelled":
            raise Conflict(say("the pass was cancelled; if it was made all the same, log it as a pass of its own"))
    own.litres = own.litres if order.litres is None else order.litres
    tracked = editor.state.case_of(own.alert)
    if tracked and tracked.alert.reason == "missed" and own.state == "missed":
        reopen_alert(editor, tracked, by, order.note)
    mark_done(editor, own, min(at, editor.now), "person", by, order.note)


def fail(editor: AlertEditor, own: Pass, order: Failure, by: str) -> None:
    """The pass could not be made. An episode that still needs one gets another."""
    if own.state == "missed" and _is_repeat(own, order, by):
        return
    _check_version(editor, own, order)
    if own.state != "unconfirmed":
        _check_open(own)
    finish(editor, own, "missed", by, reason=order.reason, note=order.note)
    tracked = editor.state.case_of(own.alert)
    if tracked and tracked.alert.state != "resolved":
        editor.log(tracked, "missed", by, own.history[-1].note)
    announce_pass(editor, own)


def undo(editor: AlertEditor, own: Pass, order: Note, by: str) -> None:
    """Takes back `done`, or a person's word that the pass could not be made."""
    undone = any(entry.change == "undone" and entry.by == by for entry in own.history[-2:])
    if undone and own.state not in ("done", "missed"):
        return
    _check_version(editor, own, order)
    if not (own.state == "done" or (own.state == "missed" and own.history[-1].by)):
        raise Conflict(
            say(
                "the pass is {state}, and only a completion or a reported miss can be undone",
                state=named(PASS_STATES, own.state),
            )
        )
    tracked = editor.state.case_of(own.alert)
    if tracked and tracked.alert.manual and tracked.alert.reason in ("cleared", "missed"):
        reopen_alert(editor, tracked, by, order.note)
    elif tracked and tracked.alert.state != "resolved":
        editor.log(tracked, "undone", by, order.note)
    wanted = own.purpose == "round" or (tracked is not None and tracked.alert.state != "resolved")
    was_fixed = any(entry.change == "fixed" for entry in own.history)
    reopen_pass(editor, own, by, order.note, afresh=not was_fixed)
    if was_fixed and is_overdue(editor, own):
        finish(editor, own, "unconfirmed")
    elif not wanted and (not was_fixed or own.time > editor.now):
        finish(editor, own, "cancelled", reason="undone")


def log_past(editor: AlertEditor, order: LoggedPass, by: str) -> Pass:
    """A pass that was made outside the plan. Logging the same site, time and truck again gives the same pass."""
    at = _in_the_past(editor, order.at.timestamp())
    name, litres = logged_id(editor.site, order), editor.rules.water_litres if order.litres is None else order.litres
    own = next((own for own in editor.state.passes if own.id == name), None)
    own = own or editor.add_pass("logged", None, at, id=name, truck=order.truck, latest=utc(at))
    if own.state != "done":
        own.litres = litres
        mark_done(editor, own, at, "person", by, order.note)
    return own


def logged_id(site: str, order: LoggedPass) -> str:
    return pass_id(site, "logged", order.at.timestamp(), order.truck)


def reopen_pass(editor: AlertEditor, own: Pass, by: str, note: str | None, *, afresh: bool) -> None:
    """`afresh` plans it again; otherwise it is back on its truck's route as it was."""
    own.state, own.done_at, own.evidence, own.reason = "planned", None, None, None
    if afresh and own.purpose != "logged":
        release(editor, own, "undone", by)
    editor.log_pass(own, "undone", by, note)
    if tracked := editor.state.case_of(own.alert):
        note_trip(tracked, own, made=False)


def reopen_alert(editor: AlertEditor, tracked: TrackedAlert, by: str, note: str | None) -> None:
    alert = tracked.alert
    alert.state = "acknowledged" if alert.acknowledged_at else "open"
    alert.reason, alert.resolved_at, alert.recall, tracked.announced = None, None, False, False
    editor.log(tracked, "reopened", by, note)
    editor.owe(tracked, "alert.opened")


def told(editor: AlertEditor, entry: Entry | PassEntry) -> str:
    """Who did what and when, for a refusal."""
    time = local_time(entry.at, editor.rules.timezone or "UTC", editor.time)
    return say("{change} at {time}", change=change_of(entry), time=time)


def _is_repeat(own: Pass, order: Note, by: str) -> bool:
    """Whoever names the version that they saw wants to hear that someone else came first."""
    last = next((entry for entry in reversed(own.history) if entry.by), None)
    return order.version in (None, own.version) or (last is not None and last.by == by)


def _check_version(editor: AlertEditor, own: Pass, order: Note) -> None:
    if order.version in (None, own.version):
        return
    last = next((entry for entry in reversed(own.history) if entry.change not in ("fixed", "unconfirmed")), None)
    change = told(editor, last) if last and not own.is_choice else say("the plan has moved it")
    details = last and last.model_dump(mode="json")
    refusal = say("the pass has changed since it was shown: {change}", change=change)
    raise Conflict(refusal, version=own.version, last_change=details)


def _check_open(own: Pass) -> None:
    if not own.is_open:
        raise Conflict(say("the pass is already {state}", state=named(PASS_STATES, own.state)))


def _in_the_past(editor: AlertEditor, time: float) -> float:
    if not EARLIEST <= time <= editor.now + MAX_AHEAD_SECONDS:
        raise Invalid(say("a pass cannot have been made in the future, or before 2000"))
    return time
