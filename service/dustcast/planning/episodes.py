"""The life of an exceedance alert: one for a whole episode, from the first crossing until the air is clean."""

from datetime import datetime

from dustcast.core.clock import utc
from dustcast.planning.alert import URGENCIES, Peak, Reason, Trigger, Urgency
from dustcast.planning.choosing import choose_for_episode
from dustcast.planning.editor import AlertEditor
from dustcast.planning.lifecycle import forget, resolve
from dustcast.planning.signals import Onset, Signal
from dustcast.planning.state import TrackedAlert
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import DAY

_HIGH_EXCESS, _NOTABLE_FORECAST_EXCESS = 2.0, 1.5
_URGENCY_EASES_SECONDS = 90 * 60


def follow_episode(editor: AlertEditor, signal: Signal) -> None:
    tracked = editor.state.cases.get("episode")
    if tracked and tracked.alert.resolved_at and _outgrew_dismissal(editor, tracked, signal, tracked.alert.resolved_at):
        tracked = None
        del editor.state.cases["episode"]
    if tracked:
        if reason := _ending(editor, tracked, signal):
            resolve(editor, tracked, reason)
            forget(editor, tracked)
        elif tracked.alert.state != "resolved":
            _update(editor, tracked, signal)
    if signal.onset and "episode" not in editor.state.cases:
        _open(editor, signal, signal.onset)


def _open(editor: AlertEditor, signal: Signal, onset: Onset) -> None:
    tracked = editor.open("episode", signal.end, kind="exceedance", starts_at=utc(onset.time))
    _absorb(tracked, signal, onset)
    tracked.alert.urgency = _urgency(signal)
    choose_for_episode(editor, tracked, signal)
    action = "hold: " + ", ".join(tracked.holds) if tracked.holds else "dispatch"
    editor.log(tracked, "opened", note=f"{action}; urgency {tracked.alert.urgency}")


def _update(editor: AlertEditor, tracked: TrackedAlert, signal: Signal) -> None:
    alert = tracked.alert
    if signal.onset:
        _absorb(tracked, signal, signal.onset)
        # Urgency falls only just after a pass, so that air near a boundary does not flap.
        passed = bool(alert.trips) and editor.now - alert.trips[-1].at.timestamp() < _URGENCY_EASES_SECONDS
        alert.urgency = _urgency(signal) if passed else max(alert.urgency, _urgency(signal), key=URGENCIES.index)
    choose_for_episode(editor, tracked, signal)


def _absorb(tracked: TrackedAlert, signal: Signal, onset: Onset) -> None:
    """Takes in what is firing now."""
    alert = tracked.alert
    # The share is that of the air as measured, which says nothing of dust that is only forecast.
    if signal.measured and signal.local_share is not None:
        alert.local_share = round(signal.local_share, 2)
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
        coming = any(own.called and own.time > editor.now for own in editor.state.passes_of(alert))
        return None if signal.onset and coming else "cleared"
    if signal.forecast_warm:
        return None
    settled = signal.end - tracked.warm_bucket >= 60 * editor.rules.clear_after_minutes
    corrected = signal.end == tracked.first_bucket
    return "forecast_withdrawn" if settled or corrected else None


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
