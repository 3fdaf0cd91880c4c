"""Plays history through the service's own planning step, one cycle after another, with nobody answering."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dustcast.analysis.replay.record import Record, SiteHistory
from dustcast.core.clock import CYCLE_DELAY_SECONDS
from dustcast.planning.alert import Alert
from dustcast.planning.decision_points import NO_FORECASTS, Ahead
from dustcast.planning.editor import AlertEditor
from dustcast.planning.fleet.plan import RoutePlan
from dustcast.planning.fleet.routing import Fleet
from dustcast.planning.fleet.travel import Roads
from dustcast.planning.passes import Pass
from dustcast.planning.state import SiteState
from dustcast.planning.step import step
from dustcast.settings.load import Settings
from dustcast_models.modelling.forecaster import Progress, no_progress

# The service runs every quarter-hour, but learns nothing new of hourly sites in between.
_LONGEST_CYCLE_SECONDS = 3600
_SIGNALS_AT_ONCE = 50_000


def play(
    sites: Sequence[SiteHistory],
    forecasts: Mapping[str, Ahead],
    settings: Settings,
    roads: Roads,
    progress: Progress = no_progress,
) -> list[Record]:
    """Sites that share a fleet are played together, and others one after another. Each has its own `rules`."""
    if settings.fleet:
        return _play(sites, forecasts, settings, roads, progress)
    records = []
    for site in sites:
        records += _play([site], forecasts, settings, roads, no_progress)
        progress("Replaying", len(records) / len(sites))
    return records


def cycle_of(sites: Sequence[SiteHistory]) -> int:
    return min(_LONGEST_CYCLE_SECONDS, *(site.panel.grid.step_seconds for site in sites))


def _play(
    sites: Sequence[SiteHistory], forecasts: Mapping[str, Ahead], settings: Settings, roads: Roads, progress: Progress
) -> list[Record]:
    cycle = cycle_of(sites)
    first, last = min(site.start for site in sites) + cycle, max(site.end for site in sites)
    cycles = np.arange(first, last + 1, cycle) + CYCLE_DELAY_SECONDS
    runs, plan = [_Run(site) for site in sites], RoutePlan()
    parts = np.array_split(cycles, min(1 + len(cycles) * len(sites) // _SIGNALS_AT_ONCE, len(cycles)))
    for done, times in enumerate(parts, 1):
        signals = [site.signals(times, forecasts.get(site.site, NO_FORECASTS)) for site in sites]
        eventful = np.array([own.eventful for own in signals]).T.tolist()
        for moment, now in enumerate(times.tolist()):
            stirred = [found or run.is_busy for run, found in zip(runs, eventful[moment], strict=True)]
            if not any(stirred):
                continue
            taking_part = [number for number, run in enumerate(runs) if stirred[number] or run.state]
            editors = [runs[number].editor(now, cycle, settings) for number in taking_part]
            fleet = Fleet(settings, plan, roads) if settings.fleet else None
            plan = step(editors, [signals[number][moment] for number in taking_part], now, fleet) or plan
            for number, editor in zip(taking_part, editors, strict=True):
                runs[number].note(editor)
        progress("Replaying", done / len(parts))
    return [run.finish() for run in runs]


class _Run:
    """One site's state between cycles, and its record."""

    def __init__(self, history: SiteHistory) -> None:
        self.state: SiteState | None = None
        self._history, self._record = history, Record()

    @property
    def is_busy(self) -> bool:
        state = self.state
        return bool(self._history.rules.rounds or (state and (state.cases or state.open_passes)))

    def editor(self, now: float, cycle: int, settings: Settings) -> AlertEditor:
        history = self._history
        return AlertEditor(history.site, self.state or SiteState(), history.rules, now, cycle, settings.fleet)

    def note(self, editor: AlertEditor) -> None:
        self.state = editor.close()
        for event in editor.events:
            self._record.messages[event.type] += 1
        self._keep((alert for alert in editor.retired if alert.resolved_at), editor.retired_passes)
        if episode := editor.state.cases.get("episode"):
            for hold in episode.alert.holds:
                self._record.held.setdefault(hold, []).append(episode.wanted)

    def finish(self) -> Record:
        if self.state:
            self._keep(self.state.alerts, self.state.passes)
        return self._record

    def _keep(self, alerts: Iterable[Alert], passes: Iterable[Pass]) -> None:
        """Every truck that was told to leave is taken to have made its pass."""
        history = self._history
        for alert in alerts:
            if alert.kind == "exceedance":
                ended = alert.resolved_at.timestamp() if alert.resolved_at else np.inf
                self._record.warnings.append((alert.opened_at.timestamp(), ended))
        for own in passes:
            if (own.counts or (own.is_open and own.called)) and history.start <= own.time < history.end:
                self._record.trips.append((own.time, own.litres))
