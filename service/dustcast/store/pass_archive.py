"""Passes that ended over a day ago. One that is corrected later is stored again, and its highest version counts."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.planning.passes import Pass, PassState
from dustcast.store.alert_archive import Cursor
from dustcast.store.archive import Archive, latest_rows
from dustcast.store.blobs import Blobs
from dustcast.store.db import SHARDS, Database, shard_of
from dustcast.store.retired import Retired, bodies_of, fields_of
from dustcast_models.data.readings import TIME

_TEXT = ("site", "id", "alert", "truck", "state", "body")
_SCHEMA = pa.schema([*((name, pa.string()) for name in _TEXT), ("planned_at", TIME), ("version", pa.int64())])
_FIRST_REACH_SECONDS = 24 * 3600
_FIELDS = pa.schema(
    [(name, pa.string()) for name in ("id", "truck", "state", "evidence", "purpose", "alert", "reason", "equipment")]
    + [(name, pa.int64()) for name in ("litres", "work_minutes", "version")]
    + [(name, pa.float64()) for name in ("drive_km", "onward_km")]
    + [(name, TIME) for name in ("planned_at", "due_at", "accepted_at", "done_at")]
)


def place_of(own: Pass) -> Cursor:
    """Where a pass comes in a list: the microsecond of its planned time, then its id."""
    return round(own.planned_at.timestamp() * 1e6), own.id


@dataclass(frozen=True)
class PassFilter:
    """None means any. `start` and `end` bound the planned time, as [start, end) in seconds."""

    sites: Collection[str] | None = None
    truck: str | None = None
    state: PassState | None = None
    alert: str | None = None
    start: float | None = None
    end: float | None = None

    @property
    def shards(self) -> list[int]:
        return sorted(range(SHARDS) if self.sites is None else {shard_of(site) for site in self.sites})

    def accepts(self, site: str, truck: str | None, state: str, alert: str | None, planned: float) -> bool:
        within = (self.start is None or planned >= self.start) and (self.end is None or planned < self.end)
        named = self.truck in (None, truck) and self.state in (None, state) and self.alert in (None, alert)
        return within and named and (self.sites is None or site in self.sites)

    def __contains__(self, own: Pass) -> bool:
        return self.accepts(own.site, own.truck, own.state, own.alert, own.planned_at.timestamp())


class PassArchive(Retired[Pass]):
    def __init__(self, db: Database, blobs: Blobs) -> None:
        super().__init__(db, Archive(blobs, "passes", _SCHEMA, "planned_at", "pass_days"), Pass)

    def get(self, pass_id: str, near: PassFilter | None = None) -> Pass | None:
        """`near` narrows the search."""
        near = near or PassFilter()
        waiting = [own for own in self._waiting(near.shards) if own.id == pass_id]
        filed = self._records(self._load(near.shards, pc.field("id") == pass_id, near.start or 0, near.end))
        return next(iter(_latest([*filed, *waiting])), None)

    def earliest(self, wanted: PassFilter, limit: int | None, after: Cursor | None, but: Collection[str]) -> list[Pass]:
        """At least the first `limit` of the passes whose ids are not in `but`. Later segments are opened if need be."""
        waiting = _latest(self._waiting(wanted.shards))
        found = [own for own in waiting if own in wanted and own.id not in but and (not after or place_of(own) > after)]
        segments = [segment for shard in wanted.shards for segment in self.archive.segments(shard)]
        if not segments:
            return found
        since = max(min(each.earliest for each in segments), wanted.start or 0, after[0] / 1e6 if after else 0)
        top = min(max(each.latest for each in segments) + 1.0, wanted.end or float("inf"))
        others = ~pc.field("id").isin(pa.array([*but, *(own.id for own in waiting)], pa.string()))
        reach = _FIRST_REACH_SECONDS if limit else top - since
        while since < top:
            until = min(since + reach, top)
            rows = self._load(wanted.shards, self.archive.selection(wanted.sites, since, until) & others, since, until)
            rows = latest_rows(rows.sort_by("version"), ["id"]).filter(_chosen(wanted, after))
            rows = rows.sort_by([("planned_at", "ascending"), ("id", "ascending")])[:limit]
            found += self._records(rows)
            if limit is not None and (limit := limit - len(rows)) <= 0:
                break
            since, reach = until, 8 * reach
        return found

    def table(self, shard: int, wanted: PassFilter, current: Sequence[Pass]) -> pa.Table:
        """The main fields of the shard's passes at the wanted sites and times. `current` ones win over the archive."""
        waiting = [own for own in _latest(self._waiting([shard])) if own in wanted]
        chosen = self.archive.selection(wanted.sites, wanted.start, wanted.end)
        filed = self._load([shard], chosen, wanted.start or 0, wanted.end).select(["site", "body"])
        past = fields_of(pa.concat_tables([filed, bodies_of(waiting)]), _FIELDS).sort_by("version")
        return latest_rows(pa.concat_tables([past, fields_of(bodies_of(current), _FIELDS)]), ["id"])


def _chosen(wanted: PassFilter, after: Cursor | None) -> pc.Expression:
    chosen = pc.scalar(True)
    for name, value in {"truck": wanted.truck, "state": wanted.state, "alert": wanted.alert}.items():
        if value is not None:
            chosen &= pc.field(name) == value
    if after:
        planned, edge = pc.field("planned_at"), pa.scalar(after[0], TIME)
        chosen &= (planned > edge) | ((planned == edge) & (pc.field("id") > after[1]))
    return chosen


def _latest(passes: Iterable[Pass]) -> list[Pass]:
    return list({own.id: own for own in sorted(passes, key=lambda own: own.version)}.values())
