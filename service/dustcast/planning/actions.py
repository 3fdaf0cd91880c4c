"""What a dispatcher can do. Each action records who did it and when, or raises an error that says why it cannot."""

from collections.abc import Mapping, Sequence

from dustcast.core.clock import utc
from dustcast.core.errors import Conflict, Invalid
from dustcast.planning.alert import Alert, Hold, Urgency
from dustcast.planning.editor import AlertEditor
from dustcast.planning.passes import drop_first_pass, set_plan, settle_passes
from dustcast.planning.schedule import Timetable, round_up
from dustcast.planning.state import Silence, Slot, TrackedAlert
from dustcast.settings.dispatch import Equipment
from dustcast_models.data.grid import DAY

_UNDER_MAINTENANCE = "the site is under maintenance; take `maintenance` out of its settings first"
_FURTHEST_JOB_DAYS = 7


def acknowledge(editor: AlertEditor, alert_id: str, by: str, note: str | None) -> Alert:
    _, tracked = _find(editor, alert_id)
    if tracked.alert.state == "open":
        _take_up(editor, tracked)
        editor.log(tracked, "acknowledged", by, note)
    return tracked.alert


def assign(editor: AlertEditor, alert_id: str, by: str, assignee: str) -> Alert:
    _, tracked = _find(editor, alert_id)
    _take_up(editor, tracked)
    if tracked.alert.assignee != assignee:
        tracked.alert.assignee = assignee
        editor.log(tracked, "assigned", by, assignee)
    return tracked.alert


def complete(editor: AlertEditor, alert_id: str, by: str, note: str | None) -> Alert:
    """Confirms a pass, or a repair. Only the air can end an episode, but a job made by hand ends with its last pass."""
    slot, tracked = _find(editor, alert_id)
    if slot != "trouble":
        _confirm_pass(editor, tracked)
    _take_up(editor, tracked)
    editor.log(tracked, "completed", by, note)
    if slot == "job" and not tracked.alert.plan:
        editor.resolve(slot, "cleared", by)
    return tracked.alert


def dismiss(editor: AlertEditor, alert_id: str, by: str, reason: str | None) -> Alert:
    slot, tracked = _find(editor, alert_id)
    editor.resolve(slot, "dismissed", by, reason)
    return tracked.alert


def override(editor: AlertEditor, alert_id: str, by: str, reason: str, holds: Sequence[Hold] = ()) -> Alert:
    """Sets the given holds aside for one pass; by default, all that are in force."""
    _, tracked = _find(editor, alert_id)
    alert, rules = tracked.alert, editor.rules
    holds = tuple(dict.fromkeys(holds or alert.holds))
    if not holds or not set(holds) <= set(alert.holds):
        raise Conflict(f"there is no such hold to override; in force: {', '.join(alert.holds) or 'none'}")
    if rules.maintenance:
        raise Conflict(_UNDER_MAINTENANCE)
    alert.overridden += tuple(hold for hold in holds if hold != "maintenance")
    alert.holds = tuple(hold for hold in alert.holds if hold not in holds)
    _take_up(editor, tracked)
    editor.log(tracked, "overridden", by, f"{', '.join(holds)}: {reason}")
    if not alert.holds:
        timetable = Timetable(rules, alert.overridden)
        limits = timetable.free_from(editor.state.passes).values()
        earliest = round_up(max(editor.now + 60 * rules.travel_minutes, tracked.wanted, *limits))
        if (arrival := timetable.open_near(earliest, earliest)) is None:
            alert.holds = ("no_spray_hours",)
        else:
            tracked.spacing = tracked.spacing or 60 * rules.spacing_minutes
            set_plan(editor, tracked, [arrival], rules.equipment[0], rules.water_litres)
            editor.announce(tracked)
    return alert


def make_job(
    editor: AlertEditor,
    by: str,
    reason: str,
    *,
    at: float | None = None,
    passes: int = 1,
    equipment: Equipment | None = None,
    water_litres: int | None = None,
    urgency: Urgency = "medium",
) -> Alert:
    """A job for which the dispatcher answers: no weather or timetable holds it."""
    rules = editor.rules
    if rules.maintenance:
        raise Conflict(_UNDER_MAINTENANCE)
    if other := editor.state.cases.get("job"):
        raise Conflict(f"the site already has a job made by hand, {other.alert.id}; complete or dismiss it first")
    first = round_up(editor.now + 60 * rules.travel_minutes) if at is None else at
    if not editor.now - 60 <= first <= editor.now + _FURTHEST_JOB_DAYS * DAY:
        raise Invalid(f"a job's time must be between now and {_FURTHEST_JOB_DAYS} days ahead")
    tracked = editor.open("job", editor.now, kind="exceedance", manual=True, starts_at=utc(first), urgency=urgency)
    tracked.spacing = 60 * rules.spacing_minutes
    times = [first + number * tracked.spacing for number in range(passes)]
    set_plan(editor, tracked, times, equipment or rules.equipment[0], water_litres or rules.water_litres)
    editor.log(tracked, "opened", by, reason)
    editor.announce(tracked, "alert.opened")
    return tracked.alert


def note_dropped(editor: AlertEditor, dropped: Mapping[str, float]) -> None:
    """Takes the time of each alert's next pass, if the routes left it out. That is announced once a pass."""
    for tracked in editor.state.cases.values():
        tracked.dropped, plan = dropped.get(tracked.alert.id), tracked.alert.plan
        if plan and plan.passes[0].timestamp() == tracked.dropped != tracked.told_dropped:
            tracked.told_dropped = tracked.dropped
            editor.announce(tracked, "alert.dropped")


def silence(editor: AlertEditor, by: str, reason: str, minutes: int) -> Silence:
    editor.state.silence = Silence(site=editor.site, until=utc(editor.now + 60 * minutes), by=by, reason=reason)
    for tracked in editor.state.cases.values():
        editor.log(tracked, "silenced", by, reason)
    return editor.state.silence


def end_silence(editor: AlertEditor, by: str) -> None:
    if editor.state.silence:
        editor.state.silence = None
        for tracked in editor.state.cases.values():
            editor.log(tracked, "unsilenced", by)
            if tracked.unsent and tracked.alert.state != "resolved":
                editor.announce(tracked)


def _find(editor: AlertEditor, alert_id: str) -> tuple[Slot, TrackedAlert]:
    for slot, tracked in editor.state.cases.items():
        if tracked.alert.id == alert_id and tracked.alert.state != "resolved":
            return slot, tracked
    raise Conflict("the alert is already resolved")


def _take_up(editor: AlertEditor, tracked: TrackedAlert) -> None:
    tracked.alert.state, tracked.alert.acknowledged_at = "acknowledged", tracked.alert.acknowledged_at or editor.time


def _confirm_pass(editor: AlertEditor, tracked: TrackedAlert) -> None:
    """The pass that is due; or else the last one, if nobody has confirmed it; or else the next one, made early."""
    settle_passes(editor, tracked)
    alert, plan = tracked.alert, tracked.alert.plan
    last = alert.trips[-1] if alert.trips else None
    due = plan is not None and (tracked.called is not None or plan.earliest <= editor.time)
    if last and not last.confirmed and not due:
        alert.trips = (*alert.trips[:-1], last.model_copy(update={"confirmed": True}))
    elif plan and (due or not last or editor.now - last.at.timestamp() >= 60 * editor.rules.min_interval_minutes):
        editor.record_pass(tracked, editor.now, confirmed=True)
        drop_first_pass(editor, tracked, plan)
    else:
        raise Conflict("the last pass is already complete" if last else "no pass has been planned to complete")
