"""The life of an exceedance alert: one for a whole episode, with a message only when something really changes."""

from datetime import datetime

from dustcast.core.clock import utc
from dustcast.planning.alert import URGENCIES, Peak, Reason, Trigger, Urgency
from dustcast.planning.editor import AlertEditor
from dustcast.planning.passes import settle_passes, update_plan
from dustcast.planning.signals import Onset, Signal
from dustcast.planning.state import TrackedAlert
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import DAY

_HIGH_EXCESS, _NOTABLE_FORECAST_EXCESS = 2.0, 1.5


def follow_episode(editor: AlertEditor, signal: Signal) -> None:
    tracked = editor.state.cases.get("episode")
    if tracked and tracked.alert.resolved_at and _outgrew_dismissal(editor, tracked, signal, tracked.alert.resolved_at):
        tracked = None
        del editor.state.cases["episode"]
    if tracked:
        passed = settle_passes(editor, tracked)
        if reason := _ending(editor, tracked, signal):
            editor.resolve("episode", reason)
        elif tracked.alert.state != "resolved":
            _update(editor, tracked, signal, passed)
    if signal.onset and "episode" not in editor.state.cases:
        _open(editor, signal, signal.onset)


def _open(editor: AlertEditor, signal: Signal, onset: Onset) -> None:
    tracked = editor.open("episode", signal.end, kind="exceedance", starts_at=utc(onset.time))
    _absorb(tracked, signal, onset)
    tracked.alert.urgency = _urgency(signal)
    update_plan(editor, tracked, signal, extend=True)
    editor.log(tracked, "opened", note=_summary(tracked))
    editor.announce(tracked, "alert.opened")


def _update(editor: AlertEditor, tracked: TrackedAlert, signal: Signal, passed: bool) -> None:
    alert, action, rising = tracked.alert, tracked.alert.action, False
    if signal.onset:
        _absorb(tracked, signal, signal.onset)
        urgency = _urgency(signal)
        rising = URGENCIES.index(urgency) > URGENCIES.index(alert.urgency)
        # Urgency falls only once a pass has been made, so that air near a boundary does not flap.
        if rising or passed:
            alert.urgency = urgency
    moved = update_plan(editor, tracked, signal, extend=passed or rising)
    # A rise is no news if no truck can go, or if it only returns to a level that was announced within the day.
    told, told_at = tracked.told_urgency
    news = rising and alert.plan and (URGENCIES.index(alert.urgency) > told or editor.now - told_at >= DAY)
    if moved or news or alert.action != action:
        editor.log(tracked, "updated", note=_summary(tracked))
        editor.announce(tracked)


def _absorb(tracked: TrackedAlert, signal: Signal, onset: Onset) -> None:
    """Takes in what is firing now."""
    alert = tracked.alert
    if tracked.measured is None:
        alert.basis, alert.starts_at = onset.basis, utc(onset.time)
        alert.trigger = Trigger(rule=onset.rule, pollutant=onset.pollutant)
    for rule, pollutant in signal.crossed:
        if rule not in alert.rules:
            alert.rules = ("fixed", "dynamic") if alert.rules else (rule,)
        if pollutant not in alert.pollutants:
            alert.pollutants = tuple(sorted((*alert.pollutants, pollutant), key=POLLUTANTS.index))
    if signal.measured and (tracked.measured is None or signal.measured.excess > tracked.measured.excess):
        tracked.measured = signal.measured
    forecast_leads = signal.forecast and (tracked.measured is None or signal.forecast.excess > tracked.measured.excess)
    if high := signal.forecast if forecast_leads else tracked.measured:
        alert.peak = Peak(
            value=high.value,
            time=utc(high.time),
            pollutant=high.pollutant,
            threshold=high.threshold,
            basis="forecast" if forecast_leads else "measured",
            measured=tracked.measured.value
            if tracked.measured and tracked.measured.pollutant == high.pollutant
            else None,
        )


def _ending(editor: AlertEditor, tracked: TrackedAlert, signal: Signal) -> Reason | None:
    """Only sensors that work can show that the air is clean."""
    alert = tracked.alert
    watched = [name for name in alert.pollutants if name in editor.rules.fixed_threshold]
    blind = any(name not in signal.usable for name in watched)
    if blind and not signal.onset:
        tracked.blind_since = tracked.blind_since or editor.now
        return "data_lost" if editor.now - tracked.blind_since >= 60 * editor.rules.data_lost_after_minutes else None
    tracked.blind_since = None
    if signal.forecast_warm:
        tracked.warm_bucket = signal.end
    if signal.warm or blind:
        return None
    if tracked.measured:
        # What is forecast for after a clean spell is another episode. A truck that has left for it is not turned back.
        return None if signal.onset and tracked.called is not None and tracked.called > editor.now else "cleared"
    if signal.forecast_warm:
        return None
    settled = signal.end - tracked.warm_bucket >= 60 * editor.rules.clear_after_minutes
    corrected = signal.end == tracked.first_bucket
    # No truck is called out for a forecast that has already gone.
    due = alert.plan is not None and tracked.called is None and alert.plan.passes[0].timestamp() <= editor.call_until
    return "forecast_withdrawn" if settled or corrected or due else None


def _urgency(signal: Signal) -> Urgency:
    measured = signal.measured.excess if signal.measured else 0
    forecast = signal.forecast.excess if signal.forecast else 0
    if measured >= _HIGH_EXCESS:
        return "high"
    return "medium" if measured > 1 or forecast >= _NOTABLE_FORECAST_EXCESS else "low"


def _outgrew_dismissal(editor: AlertEditor, tracked: TrackedAlert, signal: Signal, dismissed: datetime) -> bool:
    """A dismissal covers the episode as it was, and for a day at most."""
    worse = signal.onset is not None and URGENCIES.index(_urgency(signal)) > URGENCIES.index(tracked.alert.urgency)
    return worse or editor.now - dismissed.timestamp() >= DAY


def _summary(tracked: TrackedAlert) -> str:
    alert = tracked.alert
    action = "hold: " + ", ".join(alert.holds) if alert.holds else "dispatch"
    return f"{action}; urgency {alert.urgency}"
