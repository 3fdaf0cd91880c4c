"""What a dispatcher can do with an alert. Each action records who did it and when, or says why it cannot be done."""

from collections.abc import Callable

from dustcast.core.clock import utc
from dustcast.core.errors import Conflict
from dustcast.core.words import say
from dustcast.core.words.formats import series
from dustcast.planning.alert import Alert
from dustcast.planning.editor import AlertEditor
from dustcast.planning.jobs import UNDER_MAINTENANCE
from dustcast.planning.lifecycle import aim, cancel, forget, mark_done, resolve, withdraw
from dustcast.planning.pass_actions import give_to, reopen_alert, reopen_pass, told
from dustcast.planning.passes import Pass
from dustcast.planning.requests import AlertOrder, Assignment, Dismissal, Hush, Note, Override
from dustcast.planning.schedule import Timetable, round_up
from dustcast.planning.state import Silence, TrackedAlert

_DOUBLE_TAP_SECONDS = 15 * 60


def acknowledge(editor: AlertEditor, alert_id: str, order: Note, by: str) -> Alert:
    """It says that a dispatcher has seen the alert. It accepts no pass, which only a driver can."""
    tracked = _find(editor, alert_id, order)
    if tracked.alert.state == "open":
        editor.take_up(tracked)
        editor.log(tracked, "acknowledged", by, order.note)
    return tracked.alert


def assign(editor: AlertEditor, alert_id: str, order: Assignment, by: str) -> Alert:
    tracked = _find(editor, alert_id, order)
    editor.take_up(tracked)
    if tracked.alert.assignee != order.assignee:
        tracked.alert.assignee = order.assignee
        editor.log(tracked, "assigned", by, order.assignee)
        for own in editor.state.passes_of(tracked.alert):
            give_to(editor, own, order.assignee, by)
    return tracked.alert


def complete(editor: AlertEditor, alert_id: str, order: Note, by: str) -> Alert:
    """Confirms a pass, or a repair. Only the air can end an episode, but a job made by hand ends with its last pass."""
    tracked = _find(editor, alert_id, order)
    if tracked.alert.kind == "maintenance":
        editor.take_up(tracked)
        editor.log(tracked, "completed", by, order.note)
    else:
        own = _pass_meant(editor, tracked.alert)
        mark_done(editor, own, editor.now if own.is_open else own.time, "person", by, order.note)
    return tracked.alert


def dismiss(editor: AlertEditor, alert_id: str, order: Dismissal, by: str) -> Alert:
    tracked = _find(editor, alert_id, order)
    resolve(editor, tracked, "dismissed", by, order.reason)
    return tracked.alert


def restore(editor: AlertEditor, alert_id: str, order: Note, by: str) -> Alert:
    """Undoes a dismissal. The passes that it cancelled are planned again."""
    tracked = editor.state.case_of(alert_id)
    if tracked is None:
        raise Conflict(say("the alert has ended, and can no longer be brought back"))
    alert = tracked.alert
    _check_version(editor, alert, order)
    if alert.state == "resolved" and alert.reason != "dismissed":
        raise Conflict(say("the alert was not dismissed; to reopen a job, undo its last pass"))
    if dismissed_at := alert.resolved_at:
        reopen_alert(editor, tracked, by, order.note)
        for own in editor.state.passes:
            if own.alert == alert_id and own.reason == "dismissed" and own.history[-1].at == dismissed_at:
                reopen_pass(editor, own, by, order.note, afresh=True)
    return alert


def override(editor: AlertEditor, alert_id: str, order: Override, by: str) -> Alert:
    """Sets the given holds aside for one pass; by default, all that are in force."""
    tracked = _find(editor, alert_id, order)
    alert, rules = tracked.alert, editor.rules
    holds = tuple(dict.fromkeys(order.holds or alert.holds))
    if not holds or not set(holds) <= set(alert.holds):
        raise Conflict(
            say("there is no such hold to override; in force: {holds}", holds=series(alert.holds) or say("none"))
        )
    if rules.maintenance:
        raise Conflict(say(UNDER_MAINTENANCE))
    if any(own.no_truck and not own.is_choice for own in editor.state.passes_of(alert)):
        raise Conflict(say("the pass is already ordered, and goes as soon as a truck can take it"))
    alert.overridden += tuple(hold for hold in holds if hold != "maintenance")
    tracked.holds = tuple(hold for hold in alert.holds if hold not in holds)
    editor.take_up(tracked)
    editor.log(tracked, "overridden", by, f"{', '.join(holds)}: {order.reason}")
    if tracked.holds or alert.manual:
        return alert
    timetable = Timetable(rules, alert.overridden)
    limits = timetable.free_from([time for time in editor.state.booked() if time <= editor.soonest]).values()
    if (due := timetable.next_open(round_up(max(editor.soonest, tracked.wanted, *limits)))) is None:
        tracked.holds = ("no_spray_hours",)
        return alert
    for own in editor.state.passes_of(alert):
        if own.is_choice:
            withdraw(editor, own, "overridden")
    aim(editor, editor.add_pass("override", alert, due), due, (due, timetable.window(due, [])[1]))
    editor.owe(tracked)
    return alert


def silence(editor: AlertEditor, order: Hush, by: str, seen: int | None = None) -> Silence:
    _check_silence(editor, seen)
    until = utc(editor.now + 60 * order.minutes)
    editor.state.silence = Silence(site=editor.site, until=until, by=by, reason=order.reason)
    editor.log_silence("silenced", by, order.reason)
    return editor.state.silence


def end_silence(editor: AlertEditor, by: str, seen: int | None = None) -> None:
    _check_silence(editor, seen)
    if editor.state.silence:
        editor.state.silence = None
        editor.log_silence("unsilenced", by)


def end_alerts(editor: AlertEditor, by: str, note: str, chosen: Callable[[Alert], bool] | None = None) -> None:
    """Dismisses the chosen alerts, or else all of them and the rounds too. It does not hold back the next alert."""
    for tracked in list(editor.state.cases.values()):
        if chosen is None or chosen(tracked.alert):
            resolve(editor, tracked, "dismissed", by, note)
            forget(editor, tracked)
    for own in () if chosen else editor.state.open_passes:
        if own.tentative or own.time > editor.now:
            cancel(editor, own, "dismissed", by)


def _find(editor: AlertEditor, alert_id: str, order: AlertOrder) -> TrackedAlert:
    if tracked := editor.state.case_of(alert_id):
        _check_version(editor, tracked.alert, order)
    if tracked is None or tracked.alert.state == "resolved":
        raise Conflict(say("the alert is already resolved"))
    return tracked


def _check_version(editor: AlertEditor, alert: Alert, order: AlertOrder) -> None:
    if order.version not in (None, alert.version):
        last = next(entry for entry in reversed(alert.history) if entry.change != "escalated")
        raise Conflict(
            say("the alert has changed since it was shown: {change}", change=told(editor, last)),
            version=alert.version,
            last_change=last.model_dump(mode="json"),
        )


def _check_silence(editor: AlertEditor, seen: int | None) -> None:
    """`seen` is the `silence_version` that a page showed."""
    if seen not in (None, editor.state.silence_version) and (log := editor.state.silence_log):
        refusal = say("the site has since been {change}", change=told(editor, log[-1]))
        raise Conflict(refusal, last_change=log[-1].model_dump(mode="json"))


def _pass_meant(editor: AlertEditor, alert: Alert) -> Pass:
    """The pass that is due; or else the last one, if nobody has confirmed it; or else the first one, made early."""
    upcoming = next((own for own in editor.state.passes_of(alert) if not own.holds), None)
    made = (own for own in editor.state.passes if own.alert == alert.id and own.counts)
    last = max(made, key=lambda own: own.time, default=None)
    just_done = last and last.state == "done" and editor.now - last.time < _DOUBLE_TAP_SECONDS
    if upcoming and (upcoming.called or upcoming.earliest <= editor.time) and not just_done:
        return upcoming
    if last and last.state == "unconfirmed":
        return last
    if upcoming and not last:
        return upcoming
    raise Conflict(say("the last pass is already complete") if last else say("no pass has been planned to complete"))
