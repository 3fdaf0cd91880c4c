"""Finds and lists alerts, whether they are in their site's state or in the archive."""

import heapq
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa

from dustcast.planning.alert import Alert
from dustcast.planning.state import Silence
from dustcast.store.alert_archive import AlertFilter, Cursor, place_of
from dustcast.store.state_index import AlertLine
from dustcast.store.states import StateStore


class Tally(NamedTuple):
    kind: str  # "job" for one made by hand
    action: str  # "" for maintenance
    state: str


class AlertStore:
    def __init__(self, states: StateStore) -> None:
        self._states, self.past = states, states.past_alerts

    def open_alerts(self, site: str | None = None) -> list[Alert]:
        """Those that are not resolved, of one site or of all, in no order."""
        return self._open_at(None if site is None else [site])

    def silences(self, now: float) -> list[Silence]:
        found = (state.silence for state in self._states.read().values())
        return [silence for silence in found if silence and silence.until.timestamp() > now]

    def counts(self) -> Counter[Tally]:
        """Of the alerts that are not resolved, without reading them."""
        lines = self._states.index(AlertLine).values()
        return Counter(Tally("job" if line.manual else line.kind, line.action or "", line.state) for line in lines)

    def site_of(self, alert_id: str) -> str | None:
        if line := self._states.look_up(AlertLine, [alert_id]).get(alert_id):
            return line.site
        return resolved.site if (resolved := self.past.get(alert_id)) else None

    def get(self, alert_id: str) -> Alert | None:
        line = self._states.look_up(AlertLine, [alert_id]).get(alert_id)
        current = (alert for alert in self._open_at([line.site] if line else []) if alert.id == alert_id)
        return next(current, None) or self.past.get(alert_id)

    def page(self, wanted: AlertFilter, limit: int, after: Cursor | None = None) -> list[Alert]:
        """Newest first, by the time of opening. `after` is `place_of` the last alert of the page before."""
        # Alerts move from the states to the archive, so reading in that order misses none.
        alerts = self._open_at(self._newest_sites(wanted, limit, after) if wanted.site is None else [wanted.site])
        found = {
            alert.id: alert for alert in alerts if wanted.accepts(alert) and (not after or place_of(alert) < after)
        }
        if wanted.state in (None, "resolved"):
            found |= {alert.id: alert for alert in self._newest_resolved(wanted, limit, after)}
        return sorted(found.values(), key=place_of, reverse=True)[:limit]

    def between(
        self, start: float | None = None, end: float | None = None, sites: Collection[str] | None = None
    ) -> list[Alert]:
        """Every alert that was open at some time in [start, end), oldest first, with all its trips and history."""
        current = [alert for alert in self._open_at(sites) if end is None or alert.opened_at.timestamp() < end]
        return sorted(self.past.whole(current, start, end, sites), key=place_of)

    def table(self, start: float, end: float, sites: Collection[str] | None = None) -> pa.Table:
        """The main fields of the alerts that opened in [start, end)."""
        lines = self._states.index(AlertLine).values()
        current = self._open_at({line.site for line in lines if start <= line.opened / 1e6 < end})
        return self.past.table(current, start, end, sites)

    def _open_at(self, sites: Collection[str] | None) -> list[Alert]:
        sites = {line.site for line in self._states.index(AlertLine).values()} if sites is None else sites
        return [alert for state in self._states.read(sites).values() for alert in state.alerts]

    def _newest_sites(self, wanted: AlertFilter, limit: int, after: Cursor | None) -> set[str]:
        """Chooses from the index, so that only the sites on the page are read."""
        equal = wanted.equal().items()
        places = (
            ((line.opened, alert_id), line.site)
            for alert_id, line in self._states.index(AlertLine).items()
            if all(getattr(line, name) == value for name, value in equal) and wanted.covers(line.opened / 1e6)
        )
        return {site for _, site in heapq.nlargest(limit, (each for each in places if not after or each[0] < after))}

    def _newest_resolved(self, wanted: AlertFilter, limit: int, after: Cursor | None) -> list[Alert]:
        """An alert that has been reopened is still in the archive as it was."""
        spare = 0
        while True:
            alerts = self.past.newest(wanted, limit + spare, after)
            reopened = self._states.look_up(AlertLine, [alert.id for alert in alerts])
            if len(reopened) <= spare:
                return [alert for alert in alerts if alert.id not in reopened]
            spare = len(reopened)
