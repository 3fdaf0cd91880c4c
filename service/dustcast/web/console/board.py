"""Every site's present state, ranked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dustcast.core.words import say, translatable
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.snapshot import snapshot_of
from dustcast.planning.freshness import heard_at
from dustcast.planning.state import Silence, SiteState
from dustcast.settings.load import Settings
from dustcast.settings.site import SiteSettings
from dustcast.web.console.levels import Levels, Sight, sights_in
from dustcast.web.console.tasks import Task
from dustcast_models.aqi import StandardName
from dustcast_models.aqi.panels import measured_indices

# A site without an alert, in the order of the list.
_STATES = {
    "above": translatable("Above threshold"),
    "stale": translatable("Stale"),
    "faulty": translatable("Faulty values"),
    "dismissed": translatable("Dismissed"),
    "ok": translatable("No alert"),
    "waiting": translatable("Awaiting a cycle"),
    "maintenance": translatable("Maintenance"),
    "feeder": translatable("No pollutant"),
    "unheard": translatable("No reading yet"),
}
_ORDER = {state: number for number, state in enumerate(_STATES)}
_UNSEEN = Sight("waiting", 0, None, 0)


@dataclass(frozen=True)
class Row:
    """`levels` are given only while they are fresh, so that nothing old can look current."""

    site: str
    settings: SiteSettings
    state: str
    tone: str
    label: str
    last_reading_at: float | None
    task: Task | None
    dismissed: bool
    levels: Levels | None


class Board:
    """`ranked` has the sites with tasks, in their order; then those over a threshold or unseen; then the rest."""

    def __init__(self, runtime: Runtime, tasks: Sequence[Task], now: float) -> None:
        self.snapshot, self._settings, self._heard = snapshot_of(runtime), runtime.settings, runtime.roster.all()
        self.first_task = {task.alert.site: task for task in reversed(tasks) if task.stage != "dismissed"}
        self._dismissed = {task.alert.site for task in tasks if task.stage == "dismissed"}
        sites = sorted(self._heard.keys() | {site for site, own in self._settings.sites.items() if not own.retired})
        rules, sights = self._settings.alike(sites), self.snapshot.once(sights_in)
        patience = rules.each(lambda own: own.stale_after_seconds).tolist()
        self._sights = {site: self._sight(site, sights, now - own) for site, own in zip(sites, patience, strict=True)}
        maintained = rules.each(lambda own: own.maintenance, bool).tolist()
        self.states = {site: self._state(site, own) for site, own in zip(sites, maintained, strict=True)}
        self.ranked = sorted(sites, key=self._rank)

    def standing(self, site: str) -> tuple[str, str]:
        """Its tone and its label."""
        task, state = self.first_task.get(site), self.states[site]
        return (task.stage, task.label) if task else (state, say(_STATES[state]))

    def row(self, site: str) -> Row:
        latest, sight = self._heard.get(site), self._sights[site]
        return Row(
            site,
            self._settings.site(site),
            self.states[site],
            *self.standing(site),
            heard_at(latest) if latest else None,
            self.first_task.get(site),
            site in self._dismissed,
            Levels(sight.table, sight.row) if sight.table else None,
        )

    def _sight(self, site: str, sights: Mapping[str, Sight], stale_before: float) -> Sight:
        if not (latest := self._heard.get(site)):
            return _UNSEEN._replace(state="unheard")
        if heard_at(latest) < stale_before:
            return _UNSEEN._replace(state="stale")
        return sights.get(site, _UNSEEN) if "air" in latest else _UNSEEN._replace(state="feeder")

    def _state(self, site: str, maintenance: bool) -> str:
        state = self._sights[site].state
        if maintenance and state != "above":
            return "maintenance"
        return "dismissed" if state == "ok" and site in self._dismissed else state

    def _rank(self, site: str) -> tuple[object, ...]:
        task = self.first_task.get(site)
        return (0, task.rank) if task else (1, _ORDER[self.states[site]], -self._sights[site].share)


class Marked(NamedTuple):
    silences: dict[str, Silence]
    maintenance: list[str]


def marked_sites(settings: Settings, states: Mapping[str, SiteState], now: float) -> Marked:
    silences = {site: silence for site, state in sorted(states.items()) if (silence := state.silence_at(now))}
    return Marked(silences, sorted(site for site, own in settings.sites.items() if own.maintenance and not own.retired))


def air_quality(rows: Sequence[Row], standard: StandardName) -> dict[str, tuple[float, float]]:
    """The index and the highest sub-index of each row that has fresh levels."""
    found = {}
    for table in {row.levels.table for row in rows if row.levels}:
        places = np.array([row.levels.row for row in rows if row.levels and row.levels.table is table])
        panel = table.air.panel.take(places)
        indices = measured_indices(standard, panel, table.air.measured.columns[places])
        for site, index, highest in zip(panel.sites, indices.index[:, 0], indices.highest[:, 0], strict=True):
            found[site] = float(index), float(highest)
    return found
