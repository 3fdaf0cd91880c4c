"""Plays a site's history through the dispatch engine, one cycle after another, with no dispatcher."""

from dustcast.analysis.replay.record import Record, SiteHistory
from dustcast.planning.alert import Alert
from dustcast.planning.decision_points import Ahead
from dustcast.planning.editor import AlertEditor
from dustcast.planning.state import SiteState
from dustcast.planning.step import step
from dustcast.settings.site import SiteSettings


def play_rules(history: SiteHistory, rules: SiteSettings, ahead: Ahead | None) -> Record:
    """Without forecasts, the rules only react to what is measured."""
    signals, record, site = history.signals(rules, ahead), Record(), history.site
    cycle, times = history.panel.grid.step_seconds, history.times.tolist()
    state = None
    for moment, (now, eventful) in enumerate(zip(times, signals.eventful.tolist(), strict=True)):
        if not eventful and not (state and (state.cases or state.open_passes)):
            continue
        editor = AlertEditor(site, state or SiteState(), rules, now, cycle=cycle)
        step([editor], [signals[moment]], now)
        state = editor.close()
        for event in editor.events:
            record.messages[event.type] += 1
        for alert in editor.retired:
            _keep(record, alert)
        if (episode := editor.state.cases.get("episode")) and episode.alert.holds != ("easing",):
            for hold in episode.alert.holds:
                record.held.setdefault(hold, []).append(episode.wanted)
    for alert in state.alerts if state else ():
        _keep(record, alert.model_copy(update={"resolved_at": editor.time}))
    return record


def _keep(record: Record, alert: Alert) -> None:
    record.trips |= {trip.at.timestamp(): trip.water_litres for trip in alert.trips}
    if alert.kind == "exceedance" and alert.resolved_at:
        record.warnings.append((alert.opened_at.timestamp(), alert.resolved_at.timestamp()))
