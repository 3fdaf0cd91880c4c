"""Resolved alerts, and the early lines of long ones. They wait in a Redis stream until they are filed in Parquet."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.planning.alert import Action, Alert, AlertKind, State
from dustcast.store.archive import Archive, despite_compaction, in_order, sequence_at
from dustcast.store.blobs import Blobs
from dustcast.store.db import SHARDS, Database, shard_key, shard_of
from dustcast_models.data.readings import TIME

_TEXT = ("site", "id", "kind", "state", "action", "body")
_SCHEMA = pa.schema([*((name, pa.string()) for name in _TEXT), ("opened_at", TIME), ("updated_at", TIME)])
_FIRST_REACH_SECONDS = 6 * 3600

Cursor = tuple[int, str]


def place_of(alert: Alert) -> Cursor:
    """Where an alert comes in a list: the microsecond of its opening, then its id."""
    return round(alert.opened_at.timestamp() * 1e6), alert.id


def retired_key(shard: int) -> str:
    return shard_key(shard, "alerts:retired")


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


class AlertArchive:
    """The archive's time is when a row was retired, which is never before its alert opened."""

    def __init__(self, db: Database, blobs: Blobs) -> None:
        self._db = db
        self.archive = Archive(blobs, "alerts", _SCHEMA, "updated_at", "alert_days", follows_site=False)

    def file(self, shard: int) -> None:
        """Moves what waits in Redis to the archive. Two workers may both do so: readers drop the repeats."""
        if entries := self._db.client.xrange(retired_key(shard)):
            self._append(shard, [Alert.model_validate_json(fields[b"alert"]) for _, fields in entries])
            self._db.client.xdel(retired_key(shard), *(entry for entry, _ in entries))

    def get(self, alert_id: str) -> Alert | None:
        waiting = [alert for alert in self._waiting(range(SHARDS)) if alert.id == alert_id and alert.resolved_at]
        chosen = (pc.field("id") == alert_id) & (pc.field("state") == "resolved")
        return next(iter(waiting or _alerts(self._load(range(SHARDS), chosen, 0))), None)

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
        chosen = (pc.field("state") == "resolved") & (opened >= _instant(wanted.start or 0))
        for name, value in wanted.equal().items():
            chosen &= pc.field(name) == value
        top = max(segment.latest for segment in segments) + 1.0
        if wanted.end is not None:
            chosen, top = chosen & (opened < _instant(wanted.end)), min(top, wanted.end)
        if after:
            edge = pa.scalar(after[0], TIME)
            chosen, top = chosen & ((opened < edge) | ((opened == edge) & (pc.field("id") < after[1]))), after[0] / 1e6
        oldest, reach = max(min(segment.earliest for segment in segments), wanted.start or 0), _FIRST_REACH_SECONDS
        while True:
            since = top - reach if top - reach > oldest else 0
            table = self._load(shards, chosen & (opened >= _instant(since)), since)
            ids = table.group_by(["opened_at", "id"], use_threads=False).aggregate([])
            if not since or len(ids) >= limit:
                first = ids.sort_by([("opened_at", "descending"), ("id", "descending")])["id"][:limit]
                return waiting + _alerts(table.filter(pc.is_in(table["id"], first.combine_chunks())))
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
            chosen &= pc.field("opened_at") < _instant(end)
        since = start or 0
        parts = _alerts(self._load(shards, chosen & (pc.field("updated_at") >= _instant(since)), since))
        parts += [*(alert for alert in waiting if alert.updated_at.timestamp() >= since), *current]
        if older := {alert.id: alert.opened_at.timestamp() for alert in parts if alert.opened_at.timestamp() < since}:
            earlier = pc.field("id").isin(list(older)) & (pc.field("updated_at") < _instant(since))
            parts += _alerts(self._load(shards, earlier, min(older.values())))
            parts += [alert for alert in waiting if alert.id in older]
        return _joined(parts)

    def forget(self, site: str) -> None:
        self.file(shard_of(site))
        self.archive.remove(shard_of(site), pc.field("site") == site)

    def copy(self, old: str, new: str) -> None:
        self.file(shard_of(old))
        if alerts := _alerts(self.archive.read(shard_of(old), [old])):
            self._append(shard_of(new), [alert.model_copy(update={"site": new}) for alert in alerts])

    def _waiting(self, shards: Iterable[int]) -> list[Alert]:
        pipeline = self._db.client.pipeline(transaction=False)
        for shard in shards:
            pipeline.xrange(retired_key(shard))
        return [Alert.model_validate_json(fields[b"alert"]) for entries in pipeline.execute() for _, fields in entries]

    def _append(self, shard: int, alerts: Sequence[Alert]) -> None:
        columns = {name: [getattr(alert, name) for alert in alerts] for name in _SCHEMA.names if name != "body"}
        table = pa.table(columns | {"body": [alert.model_dump_json() for alert in alerts]}, schema=_SCHEMA)
        self.archive.append(shard, table, sequence_at(max(columns["updated_at"]).timestamp()))

    def _load(self, shards: Iterable[int], chosen: pc.Expression, since: float) -> pa.Table:
        def attempt() -> pa.Table:
            tables = [self.archive.schema.empty_table()]
            for shard in shards:
                if segments := [segment for segment in self.archive.segments(shard) if segment.latest + 1 > since]:
                    tables.append(self.archive.load(shard, segments, chosen))
            return pa.concat_tables(tables)

        return in_order(despite_compaction(attempt))


def _instant(seconds: float) -> pa.Scalar:
    return pa.scalar(round(seconds * 1e6), TIME)


def _alerts(table: pa.Table) -> list[Alert]:
    return [Alert.model_validate_json(body) for body in table["body"].to_pylist()]


def _joined(parts: list[Alert]) -> list[Alert]:
    by_id: dict[str, list[Alert]] = {}
    for part in sorted(parts, key=lambda alert: (alert.state == "resolved", alert.updated_at)):
        by_id.setdefault(part.id, []).append(part)
    for versions in by_id.values():
        if len(versions) > 1:
            trips = {trip.at: trip for part in versions for trip in part.trips}
            history = {(line.at, line.change, line.by, line.note): line for part in versions for line in part.history}
            versions[-1].trips, versions[-1].history = tuple(trips.values()), tuple(history.values())
    return [versions[-1] for versions in by_id.values()]
