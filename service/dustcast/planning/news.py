"""What an alert says of its passes, and when that is worth a message. Tentative passes come, move and go in silence."""

from dustcast.core.words import speaking
from dustcast.planning.alert import SAFETY_HOLDS, Alert, Event, EventType, Hold, Plan
from dustcast.planning.editor import AlertEditor
from dustcast.planning.messages import describe, describe_round
from dustcast.planning.passes import Pass, PassEvent
from dustcast.planning.state import TrackedAlert
from dustcast_models.data.grid import DAY


def send_news(editor: AlertEditor, tracked: TrackedAlert) -> None:
    """Sends at most one message for all that has happened, and an escalation if one is due."""
    alert, rules = tracked.alert, editor.rules
    passes = show_passes(editor, tracked)
    # A safety hold is news if it stops the pass that was announced, and so is its end, once a truck is to go.
    if (_is_held(alert) and _told_pass_is_off(editor, tracked)) or (
        tracked.told_held and alert.plan and not alert.tentative
    ):
        editor.owe(tracked)
    if alert.dropped and not tracked.told_dropped:
        editor.owe(tracked, "alert.dropped")
    if tracked.news:
        announce(editor, tracked, tracked.news)
    if not any(own.called for own in passes) or editor.state.silence:
        tracked.waiting_since = None
    elif rules.escalate_after_minutes and alert.state == "open" and not alert.escalated_at and not _chased(editor):
        tracked.waiting_since = tracked.waiting_since or editor.now
        # Cycles start a few seconds apart from one another, which must not cost a whole further cycle.
        if editor.now - tracked.waiting_since + 60 > 60 * rules.escalate_after_minutes:
            alert.escalated_at, editor.state.unanswered_at = editor.time, editor.now
            editor.log(tracked, "escalated")
            announce(editor, tracked, "alert.escalated")


def announce(editor: AlertEditor, tracked: TrackedAlert, kind: EventType) -> None:
    """Nothing is sent for a silenced site but a recall, and the end of an alert that was announced."""
    alert = tracked.alert
    show_passes(editor, tracked)
    alert.recall = alert.recall or (alert.plan is None and _told_pass_is_off(editor, tracked))
    if editor.state.silence and not (tracked.announced and (alert.recall or kind == "alert.resolved")):
        return
    kind = kind if tracked.announced else "alert.opened"
    if kind == "alert.updated" and not (alert.history[-1].by and alert.history[-1].at == editor.time):
        editor.log(tracked, "updated", note=f"hold: {', '.join(alert.holds)}" if alert.holds else alert.action)
    alert.revision += 1
    refresh(editor, tracked)
    editor.events.append(Event(type=kind, timestamp=editor.time, data=alert.model_copy()))
    tracked.news, tracked.announced, tracked.told_held, tracked.told_pass = None, True, _is_held(alert), alert.next_pass
    tracked.told_dropped |= alert.dropped
    alert.recall = alert.recall and alert.state == "resolved"


def announce_pass(editor: AlertEditor, own: Pass, *, recall: bool = False) -> None:
    """For a pass that has moved, is late or is lost. Its alert carries the news, if it has one."""
    if tracked := editor.state.case_of(own.alert):
        tracked.alert.recall |= recall
        editor.owe(tracked)
    elif own.purpose == "round" and (recall or not editor.state.silence):
        event = PassEvent(timestamp=editor.time, data=own.model_copy())
        _describe_site(editor, event)
        with speaking(event.language):
            event.message = describe_round(event)
        editor.events.append(event)


def refresh(editor: AlertEditor, tracked: TrackedAlert) -> None:
    alert, silence = tracked.alert, editor.state.silence
    show_passes(editor, tracked)
    alert.updated_at, alert.silenced_until = editor.time, silence.until if silence else None
    alert.held += tuple(hold for hold in alert.holds if hold not in alert.held)
    _describe_site(editor, alert)
    alert.message = describe(alert, alert.language)


def _describe_site(editor: AlertEditor, record: Alert | PassEvent) -> None:
    rules = editor.rules
    record.site_name, record.groups = rules.name, rules.groups
    record.timezone, record.language = rules.timezone or "UTC", rules.language


def show_passes(editor: AlertEditor, tracked: TrackedAlert) -> list[Pass]:
    """Writes the passes that are to be made into the alert, or else why there are none. Returns them."""
    alert = tracked.alert
    if alert.kind == "maintenance":
        return []
    passes = [] if alert.state == "resolved" else editor.state.passes_of(alert)
    # A pass that is only awaiting word must not hide a hold that has come since.
    unsafe = not SAFETY_HOLDS.isdisjoint(tracked.holds)
    ahead = [own for own in passes if not own.is_waiting and not (unsafe and own.called and own.time <= editor.now)]
    wanting = next((own for own in passes if own.no_truck), None)
    alert.no_truck = wanting.no_truck if wanting and (not ahead or wanting.time < ahead[0].time) else None
    alert.dropped = bool(wanting and alert.no_truck and wanting.earliest.timestamp() < editor.next_cycle)
    first = ahead[0] if ahead else None
    alert.plan = _plan_of(editor, ahead) if ahead else None
    alert.act_at, alert.next_pass = (first.planned_at, first.id) if first else (None, None)
    alert.truck, alert.tentative, alert.late = (
        (first.truck, first.tentative, first.late) if first else (None, False, False)
    )
    if alert.state != "resolved":
        alert.holds = () if ahead else _why_none(editor, tracked, passes)
        alert.action = "hold" if alert.holds else "dispatch"
    return ahead


def _plan_of(editor: AlertEditor, passes: list[Pass]) -> Plan:
    first = passes[0]
    return Plan(
        passes=tuple(own.planned_at for own in passes),
        trucks=tuple(own.truck for own in passes),
        spacing_minutes=round((passes[1].time - first.time) / 60) if passes[1:] else editor.rules.spacing_minutes,
        equipment=first.equipment,
        water_litres=first.litres,
        work_minutes=first.work_minutes,
        earliest=min(first.earliest, first.planned_at),
        latest=first.latest,
    )


def _why_none(editor: AlertEditor, tracked: TrackedAlert, passes: list[Pass]) -> tuple[Hold, ...]:
    if waiting := next((own for own in passes if own.is_waiting), None):
        return waiting.holds or ("no_truck",)
    if tracked.holds or tracked.alert.manual:
        return tracked.holds
    # Someone has ended the only pass since the last cycle.
    wet = any(0 <= editor.now - time < 60 * editor.rules.wet_minutes for time in editor.state.booked())
    return ("road_wet",) if wet else ("next_cycle",)


def _chased(editor: AlertEditor) -> bool:
    """Whether the site was escalated within a day, and nobody has answered since. Asking again would only be noise."""
    return editor.now - editor.state.unanswered_at < DAY


def _is_held(alert: Alert) -> bool:
    return not SAFETY_HOLDS.isdisjoint(alert.holds)


def _told_pass_is_off(editor: AlertEditor, tracked: TrackedAlert) -> bool:
    """Whether the latest message named a time, still to come, at which no truck is wanted after all."""
    told = (own for own in editor.state.passes if own.id == tracked.told_pass)
    return any(own.state == "cancelled" and own.planned_at > editor.time for own in told)
