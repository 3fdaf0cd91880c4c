"""Screens one request's readings and packs the usable ones for the log."""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, astuple

from dustcast.core.errors import TooFrequent
from dustcast.core.identity import BadValue, lane_id
from dustcast.core.times import reading_time
from dustcast.readings.admission import SiteAdmission, SiteProfile
from dustcast.readings.dialect import Translated, flatten
from dustcast.readings.parsing import MAX_FIELDS, measurement
from dustcast.settings.devices import IDENTITY_FIELDS
from dustcast.store.log import ROW, Entry
from dustcast.store.log_writer import Entries
from dustcast_models.data.channels import FIELDS, KINDS, Kind
from dustcast_models.data.counters import WRAP

_POSITIONS = {kind: {name: position for position, name in enumerate(FIELDS[kind])} for kind in KINDS}


@dataclass(frozen=True, slots=True)
class Rejection:
    index: int
    field: str | None
    refusal: BadValue
    site: str | None


class Batch:
    """`allowed` is the sites that the key may write, or None for all. `stamp` gives distinct times of receipt."""

    def __init__(
        self,
        kind: Kind,
        admission: SiteAdmission,
        allowed: frozenset[str] | None,
        now: float,
        stamp: Callable[[float], int],
    ) -> None:
        self.entries: Entries = {}
        self.rejections: list[Rejection] = []
        self._kind, self._admission, self._allowed, self._now, self._stamp = kind, admission, allowed, now, stamp

    def add(self, readings: Sequence[Any], per_minute: int) -> None:
        # This loop sets the speed of ingest, so it keeps what it needs in local names.
        kind, entries, plain_sites, allowed, now = (
            self._kind,
            self.entries,
            self._admission.open,
            self._allowed,
            self._now,
        )
        pack, has_lanes = ROW[kind].pack, kind == "traffic"
        for index, reading in enumerate(readings):
            field, profile = None, None
            try:
                checked = isinstance(reading, Struct)
                site, time, lane, *values = astuple(reading) if checked else self._identity(reading)
                field = "site"
                profile = known = plain_sites.get(site) if checked else None
                if profile is None:
                    profile = self._admission.find(site)
                    if profile.dialect and not isinstance(reading, Translated):
                        reading, checked = profile.dialect.translate(_given(reading) if checked else reading), False
                        time, lane = reading.get("time"), reading.get("lane")
                site = profile.site
                if allowed is not None and site not in allowed and allowed.isdisjoint(profile.settings.aliases):
                    raise BadValue("forbidden_site", "this key may not write to that site")
                field = "time"
                time = self._stamp(now) if time is None else reading_time(time, profile.zone, now)
                if has_lanes:
                    field = "lane"
                    lane = lane_id(lane)
                if not checked:
                    values = self._values(index, profile, reading)
                    if not values:
                        continue
                if not (known or profile.admitted):
                    field = "site"
                    self._admission.admit(profile)
            except BadValue as refusal:
                self.rejections.append(Rejection(index, field, refusal, profile.site if profile else None))
                continue
            if profile.readings_this_minute >= per_minute:
                detail = f"a site may send {per_minute:,} readings a minute; nothing of this batch was stored"
                self.rejections.append(Rejection(index, None, BadValue("too_many_readings", detail), site))
                raise TooFrequent(detail, retry_after=math.ceil(60 - now % 60))
            profile.readings_this_minute += 1
            entry = entries.get((kind, profile.shard)) or entries.setdefault((kind, profile.shard), Entry([], [], {}))
            try:
                entry.rows.append(pack(time, *values))
            except struct.error:
                entry.rows.append(pack(time, *(math.nan if value is None else value for value in values)))
            entry.ids.append(f"{site}\n{lane}" if has_lanes else site)
            if time > entry.latest.get(site, 0):
                entry.latest[site] = time

    def _values(self, index: int, profile: SiteProfile, reading: dict[str, object]) -> list[float]:
        """The reading's fields in order, or nothing if it gave some and all of them were refused."""
        positions, units = _POSITIONS[self._kind], reading.units if isinstance(reading, Translated) else {}
        values, kept, refused = [math.nan] * len(positions), False, False
        for name, value in reading.items():
            if value is None or value == "" or name in IDENTITY_FIELDS:
                continue
            try:
                if name not in positions:
                    raise BadValue("unknown_field", f"{self._kind} readings have no such field")
                number = measurement(profile.channel(name), value, *units.get(name, ()))
                # Only a running total can be this large.
                values[positions[name]] = number if number < WRAP else number % WRAP
                kept = True
            except BadValue as refusal:
                self.rejections.append(
                    Rejection(index, name[:64].encode(errors="replace").decode(), refusal, profile.site)
                )
                refused = True
        return values if kept or not refused else []

    def _identity(self, reading: object) -> tuple[Any, ...]:
        if isinstance(reading, BadValue):
            raise reading
        if not isinstance(reading, dict):
            raise BadValue("not_a_reading", "a reading must be a JSON object")
        if len(reading) > MAX_FIELDS:
            raise BadValue("not_a_reading", f"a reading can have at most {MAX_FIELDS} fields")
        site = reading.get("site")
        if name := self._admission.settings.defaults.fields.get("site"):
            site = flatten(reading).get(name, site)
        return site, reading.get("time"), reading.get("lane")


def _given(reading: Struct) -> dict[str, Any]:
    return {name: value for name, value in asdict(reading).items() if value is not None and value == value}
