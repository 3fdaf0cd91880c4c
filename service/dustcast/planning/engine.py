"""One cycle's decision for one site. The live service and replays both come through here."""

from dustcast.planning.editor import AlertEditor
from dustcast.planning.episodes import follow_episode
from dustcast.planning.maintenance import follow_trouble
from dustcast.planning.passes import settle_passes
from dustcast.planning.signals import Signal
from dustcast.planning.state import TrackedAlert

# Nobody is chased at night about a job that is most of a day away.
_ESCALATION_HORIZON_SECONDS = 3 * 3600
# A job made by hand stays this long after its last pass, for someone to complete it.
_JOB_LINGERS_SECONDS = 12 * 3600


def decide(editor: AlertEditor, signal: Signal) -> None:
    """Deciding again on the same signal changes nothing."""
    follow_trouble(editor, signal)
    follow_episode(editor, signal)
    if job := editor.state.cases.get("job"):
        settle_passes(editor, job)
        if editor.rules.maintenance:
            editor.resolve("job", "dismissed", note="the site is under maintenance")
        elif not job.alert.plan and editor.now - (job.alert.act_at or editor.time).timestamp() >= _JOB_LINGERS_SECONDS:
            editor.resolve("job", "cleared")
    for tracked in editor.state.cases.values():
        if tracked.alert.state != "resolved":
            _chase(editor, tracked)


def _chase(editor: AlertEditor, tracked: TrackedAlert) -> None:
    """Sends what is owed without any change: news held back by a silence, a reminder, an escalation."""
    alert, rules = tracked.alert, editor.rules
    if editor.state.silence:
        return
    if tracked.unsent:
        editor.announce(tracked)
    if not alert.plan:
        return
    arrival = alert.plan.passes[0].timestamp()
    if tracked.called is None and rules.remind and arrival <= editor.call_until:
        editor.announce(tracked, "alert.reminder")
    elif not rules.remind and arrival > (tracked.told_until or 0):
        editor.announce(tracked)
    if arrival <= editor.call_until:
        tracked.called = arrival
    if rules.escalate_after_minutes and alert.state == "open" and not alert.escalated_at:
        waited = editor.now - (tracked.waiting_since or editor.now)
        # Cycles start a few seconds apart from one another, which must not cost a whole further cycle.
        if waited + 60 > 60 * rules.escalate_after_minutes and arrival <= editor.now + _ESCALATION_HORIZON_SECONDS:
            alert.escalated_at = editor.time
            editor.log(tracked, "escalated")
            editor.announce(tracked, "alert.escalated")
