"""How a site's readings are arriving, for whoever is installing it."""

from datetime import datetime
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from dustcast.core.clock import utc
from dustcast.core.identity import BadValue, site_id
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.lookup import require_site
from dustcast.planning.freshness import Status, status_of
from dustcast.settings.edits import SiteEdit
from dustcast.store.archive import IMPORTED_BIT, SEQUENCE_BITS
from dustcast.store.db import shard_of
from dustcast.store.rejections import ASSUMED_UNIT, Note
from dustcast.store.roster import Latest
from dustcast_models.data.channels import FIELDS, KINDS, Kind

Standing = Literal[Status, "retired", "refused"]

_LOOKED_AT_STEPS = 24
_PRESENT_INTERVALS = 30
_CLOCK_SECONDS = 3600


class Lane(BaseModel):
    kind: Kind
    lane: str | None = Field(description="Null for air.")
    readings: int = Field(description="In the 24 steps (6 h at 15 minutes) up to the site's latest of this kind.")
    per_minute: float | None = Field(description="Over the lane's last 30 intervals.")
    longest_gap_seconds: float | None
    last_reading_at: datetime
    fields: list[str]


class Timing(BaseModel):
    """Over the last hour of readings. The quickest is taken to have had no delay, so a fixed delay shows as offset."""

    kind: Kind
    clock_offset_seconds: float = Field(description="How far the device's clock is ahead; negative if behind.")
    upload_delay_seconds: float | None = Field(description="The median wait between measuring and arriving.")
    longest_upload_delay_seconds: float | None
    still_arriving: bool = Field(
        description="False if readings have stopped, or came in a burst: the offset may then be only their age."
    )


class RecentRejection(BaseModel):
    site: str | None = Field(description="Null if the reading named no site.")
    site_name: str | None
    kind: str
    field: str | None
    cause: str
    reason: str = Field(description="That of the latest one.")
    count: int
    last_at: datetime


class NumberedExclusion(BaseModel):
    number: int | None = Field(description="Null for one in the configuration file.")
    channels: list[str]
    start: datetime = Field(serialization_alias="from")
    end: datetime | None = Field(serialization_alias="to")
    reason: str


class Diagnostics(BaseModel):
    site: str
    site_name: str
    status: Standing = Field(description="`refused` if none of the site's readings has been usable.")
    aliases: list[str]
    lanes: list[Lane]
    timing: list[Timing]
    unknown_fields: list[str]
    assumed_units: dict[str, str] = Field(description="Of LoRaWAN values for which nothing states one.")
    rejections: list[RecentRejection] = Field(description="Of the last 7 days, newest first.")
    exclusions: list[NumberedExclusion]


def standing_of(runtime: Runtime, site: str, latest: Latest) -> Standing:
    own = runtime.settings.site(site)
    return "retired" if own.retired else status_of(own, latest[site], runtime.clock()) if site in latest else "refused"


def diagnose(runtime: Runtime, name: str) -> Diagnostics:
    """`name` is a site's id, or one of its aliases."""
    site = runtime.settings.aliases().get(name, name)
    try:
        notes = runtime.rejections.of(site_id(site), runtime.clock())
    except BadValue:
        notes = []
    if not notes:
        site = require_site(runtime, site)
    own = runtime.settings.site(site)
    latest = runtime.roster.of(site) or runtime.history.latest([shard_of(site)]).get(site, {})
    lanes, timing = [], []
    for kind in KINDS:
        table = None
        if kind in latest:
            table = runtime.history.readings(kind, [site], latest[kind] - _LOOKED_AT_STEPS * own.grid.step_seconds)
            lanes += _lanes(kind, table)
        if found := _timing(kind, table, notes, runtime.clock() - own.stale_after_seconds):
            timing.append(found)
    return Diagnostics(
        site=site,
        site_name=runtime.settings.name(site),
        status=standing_of(runtime, site, {site: latest} if latest else {}),
        aliases=list(own.aliases),
        lanes=lanes,
        timing=timing,
        unknown_fields=sorted({note.field for note in notes if note.cause == "unknown_field"}),
        assumed_units={
            note.field: note.reason
            for note in reversed(notes)
            if note.cause == ASSUMED_UNIT and note.field not in own.units
        },
        rejections=_shown(runtime, {site: notes}),
        exclusions=exclusions_of(runtime, site),
    )


def recent_rejections(runtime: Runtime, limit: int) -> list[RecentRejection]:
    return _shown(runtime, runtime.rejections.all(runtime.clock()), limit)


def exclusions_of(runtime: Runtime, site: str) -> list[NumberedExclusion]:
    own, edit = runtime.settings.site(site), runtime.site_edits.current().sites.get(site, SiteEdit())
    configured = [(None, each) for each in own.exclusions if each not in edit.exclusions.values()]
    found = []
    for number, each in (*configured, *edit.exclusions.items()):
        start, end = each.span(own.grid.timezone)
        span = {"start": utc(start), "end": utc(end) if each.end else None}
        found.append(NumberedExclusion(number=number, channels=list(each.channels), reason=each.reason, **span))
    return found


def _shown(runtime: Runtime, notes: dict[str, list[Note]], limit: int | None = None) -> list[RecentRejection]:
    refused = ((site, note) for site, own in notes.items() for note in own if note.cause != ASSUMED_UNIT)
    newest = sorted(refused, key=lambda pair: -pair[1].last_at)
    return [
        RecentRejection(
            site=site or None,
            site_name=runtime.settings.name(site) or None,
            kind=note.kind,
            field=note.field or None,
            cause=note.cause,
            reason=note.reason,
            count=note.count,
            last_at=utc(note.last_at),
        )
        for site, note in newest[:limit]
    ]


def _lanes(kind: Kind, table: pa.Table) -> list[Lane]:
    table = table.append_column("micros", table["time"].cast(pa.int64()))
    counts = [(name, "count") for name in FIELDS[kind]]
    grouped = table.group_by("lane" if kind == "traffic" else "site").aggregate([("micros", "list"), *counts])
    lanes = []
    for row in grouped.to_pylist():
        times = np.sort(row["micros_list"]) / 1e6
        gaps = np.diff(times)
        lanes.append(
            Lane(
                kind=kind,
                lane=row.get("lane"),
                readings=len(times),
                per_minute=round(60 / gaps[-_PRESENT_INTERVALS:].mean(), 4) if len(gaps) else None,
                longest_gap_seconds=round(gaps.max(), 1) if len(gaps) else None,
                last_reading_at=utc(times[-1]),
                fields=[name for name in FIELDS[kind] if row[f"{name}_count"]],
            )
        )
    return sorted(lanes, key=lambda lane: (len(lane.lane or ""), lane.lane or ""))


def _timing(kind: Kind, table: pa.Table | None, notes: list[Note], lately: float) -> Timing | None:
    found, last_arrival = None, 0.0
    if table is not None and len(table := table.filter(table["sequence"].to_numpy() & IMPORTED_BIT == 0)):
        times = table["time"].cast(pa.int64()).to_numpy() / 1e6
        arrivals = (table["sequence"].to_numpy() >> SEQUENCE_BITS) / 1000
        recent = times > times.max() - _CLOCK_SECONDS
        lags = (arrivals - times)[recent]
        delays, last_arrival = lags - lags.min(), arrivals.max()
        found = Timing(
            kind=kind,
            clock_offset_seconds=round(-lags.min(), 1) or 0,
            upload_delay_seconds=round(float(np.median(delays)), 1),
            longest_upload_delay_seconds=round(delays.max(), 1),
            still_arriving=last_arrival > lately and np.ptp(arrivals[recent]) > np.ptp(times[recent]) / 2,
        )
    # A clock that is far off leaves only rejections behind.
    for note in notes:
        if note.kind == kind and note.ahead is not None and note.last_at > last_arrival:
            unknown = {"upload_delay_seconds": None, "longest_upload_delay_seconds": None}
            offset, last_arrival = round(note.ahead, 1), note.last_at
            found = Timing(kind=kind, clock_offset_seconds=offset, still_arriving=last_arrival > lately, **unknown)
    return found
