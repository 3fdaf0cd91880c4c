"""Resolved alerts, and the early lines of long ones."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.planning.alert import Action, Alert, AlertKind, State
from dustcast.planning.passes import id_of_trip
from dustcast.store.archive import Archive, latest_rows
from dustcast.store.blobs import Blobs
from dustcast.store.db import SHARDS, Database, shard_of
from dustcast.store.retired import Retired, bodies_of, fields_of, instant
from dustcast_models.data.readings import TIME

_TEXT = ("site", "id", "kind", "state", "action", "body")
_SCHEMA = pa.schema([*((name, pa.string()) for name in _TEXT), ("opened_at", TIME), ("updated_at", TIME)])
_FIRST_REACH_SECONDS = 6 * 3600
_FIELDS = pa.schema(
    [(name, pa.string()) for name in ("id", "kind", "reason")]
    + [(name, pa.list_(pa.string())) for name in ("holds", "held")]
    + [(name, TIME) for name in ("opened_at", "updated_at", "acknowledged_at", "escalated_at")]
    + [("manual", pa.bool_()), ("version", pa.int64())]
)

Cursor = tuple[int, str]


def place_of(alert: Alert) -> Cursor:
    """Where an alert comes in a list: the microsecond of its opening, then its id."""
    return round(alert.opened_at.timestamp() * 1e6), alert.id


@dataclass(frozen=True)
class AlertFilter:
    """None means any. `start` and `end` bound the time of opening, as [start, end) in seconds."""

    site: str | None = None
    state: State | None = None
    kind: AlertKind | None = None
    action: Action | None = None
    start: float | None = None
    end: float | None = None

    def covers(self, opened: float) -> bool:
        return (self.start is None or opened >= self.start) and (self.end is None or opened < self.end)

    def accepts(self, alert: Alert) -> bool:
        within = self.covers(alert.opened_at.timestamp())
        return within and all(getattr(alert, name) == value for name, value in self.equal().items())

    def equal(self) -> dict[str, str]:
        wanted = {"site": self.site, "state": self.state, "kind": self.kind, "action": self.action}
        return {name: value for name, value in wanted.items() if value is not None}


class AlertArchive(Retired[Alert]):
    """The archive's time is when a row was retired, which is never before its alert opened."""

    def __init__(self, db: Database, blobs: Blobs) -> None:
        super().__init__(db, Archive(blobs, "alerts", _SCHEMA, "updated_at", "alert_days", follows_site=False), Alert)

    def get(self, alert_id: str) -> Alert | None:
        waiting = [alert for alert in self._waiting(range(SHARDS)) if alert.id == alert_id and alert.resolved_at]
        chosen = (pc.field("id") == alert_id) & (pc.field("state") == "resolved")
        return max(waiting or self._records(self._load(range(SHARDS), chosen, 0)), key=_age, default=None)

    def all_of(self, shard: int) -> list[Alert]:
        return [*self._records(self.archive.read(shard)), *self._waiting([shard])]

    def newest(self, wanted: AlertFilter, limit: int, after: Cursor | None) -> list[Alert]:
        """At least the `limit` newest resolved alerts, in no order. Old segments are opened only if need be."""
        shards = range(SHARDS) if wanted.site is None else [shard_of(wanted.site)]
        waiting = [
            alert
            for alert in self._waiting(shards)
            if alert.resolved_at and wanted.accepts(alert) and (not after or place_of(alert) < after)
        ]
        segments = [segment for shard in shards for segment in self.archive.segments(shard)]
        if not segments:
            return waiting
        opened = pc.field("opened_at")
        chosen = (pc.field("state") == "resolved") & (opened >= instant(wanted.start or 0))
        for name, value in wanted.equal().items():
            chosen &= pc.field(name) == value
        top = max(segment.latest for segment in segments) + 1.0
        if wanted.end is not None:
            chosen, top = chosen & (opened < instant(wanted.end)), min(top, wanted.end)
        if after:
            edge = pa.scalar(after[0], TIME)
            chosen, top = chosen & ((opened < edge) | ((opened == edge) & (pc.field("id") < after[1]))), after[0] / 1e6
        oldest, reach = max(min(segment.earliest for segment in segments), wanted.start or 0), _FIRST_REACH_SECONDS
        while True:
            since = top - reach if top - reach > oldest else 0
            table = self._load(shards, chosen & (opened >= instant(since)), since)
            ids = table.group_by(["opened_at", "id"], use_threads=False).aggregate([])
            if not since or len(ids) >= limit:
                first = ids.sort_by([("opened_at", "descending"), ("id", "descending")])["id"][:limit]
                return _latest(waiting + self._records(table.filter(pc.is_in(table["id"], first.combine_chunks()))))
            reach *= 8

    def whole(
        self, current: Sequence[Alert], start: float | None, end: float | None, sites: Collection[str] | None
    ) -> list[Alert]:
        """`current`, and the retired alerts that were open in the period, each joined with its earlier parts."""
        shards = range(SHARDS) if sites is None else sorted({shard_of(site) for site in sites})
        members = None if sites is None else set(sites)
        waiting = [
            alert
            for alert in self._waiting(shards)
            if (members is None or alert.site in members) and (end is None or alert.opened_at.timestamp() < end)
        ]
        chosen = self.archive.selection(sites, None, None)
        if end is not None:
            chosen &= pc.field("opened_at") < instant(end)
        since = start or 0
        parts = self._records(self._load(shards, chosen & (pc.field("updated_at") >= instant(since)), since))
        parts += [*(alert for alert in waiting if alert.updated_at.timestamp() >= since), *current]
        if older := {alert.id: alert.opened_at.timestamp() for alert in parts if alert.opened_at.timestamp() < since}:
            earlier = pc.field("id").isin(list(older)) & (pc.field("updated_at") < instant(since))
            parts += self._records(self._load(shards, earlier, min(older.values())))
            parts += [alert for alert in waiting if alert.id in older]
        return _joined(parts)

    def table(self, current: Sequence[Alert], start: float, end: float, sites: Collection[str] | None) -> pa.Table:
        """The main fields of the alerts that opened in the period. `current` ones win over the archive."""
        opened = (pc.field("opened_at") >= instant(start)) & (pc.field("opened_at") < instant(end))
        chosen, parts = self.archive.selection(sites, None, None), []
        for shard in range(SHARDS):
            filed = self._load([shard], chosen & opened, start).select(["site", "body"])
            parts.append(fields_of(pa.concat_tables([filed, bodies_of(self._waiting([shard]))]), _FIELDS))
        past = pa.concat_tables(parts).sort_by([("version", "ascending"), ("updated_at", "ascending")])
        every = pa.concat_tables([past, fields_of(bodies_of(current), _FIELDS)])
        return latest_rows(every.filter(chosen & opened), ["id"])

    def forget(self, site: str) -> None:
        self.file(shard_of(site))
        self.archive.remove(shard_of(site), pc.field("site") == site)

    def copy(self, old: str, new: str) -> None:
        self.file(shard_of(old))
        if alerts := self._records(self.archive.read(shard_of(old), [old])):
            self.append(shard_of(new), [alert.model_copy(update={"site": new}) for alert in alerts])


def _age(alert: Alert) -> tuple[int, bool, datetime]:
    """Orders the stored forms of one alert, which may have been resolved, reopened and resolved again."""
    return alert.version, alert.state == "resolved", alert.updated_at


def _latest(alerts: list[Alert]) -> list[Alert]:
    return list({alert.id: alert for alert in sorted(alerts, key=_age)}.values())


def _joined(parts: list[Alert]) -> list[Alert]:
    by_id: dict[str, list[Alert]] = {}
    for part in sorted(parts, key=_age):
        by_id.setdefault(part.id, []).append(part)
    for versions in by_id.values():
        if len(versions) > 1:
            trips = {id_of_trip(part.id, trip): trip for part in versions for trip in part.trips}
            history = {(line.at, line.change, line.by, line.note): line for part in versions for line in part.history}
            versions[-1].trips, versions[-1].history = tuple(trips.values()), tuple(history.values())
    return [versions[-1] for versions in by_id.values()]
