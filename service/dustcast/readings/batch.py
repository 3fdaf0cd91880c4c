"""Screens one request's readings and packs the usable ones for the log."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import asdict, astuple

from dustcast.core.errors import TooFrequent
from dustcast.core.identity import BadValue, lane_id
from dustcast.core.times import reading_time
from dustcast.readings.admission import Account, SiteAdmission, SiteProfile
from dustcast.readings.dialect import Translated
from dustcast.readings.faults import Faults
from dustcast.readings.parsing import MAX_FIELDS, STRUCTS, measurement
from dustcast.readings.paths import flatten, ways_to
from dustcast.settings.devices import IDENTITY_FIELDS
from dustcast.store.log import ROW, Entry
from dustcast_models.data.channels import FIELDS, KINDS, Kind
from dustcast_models.data.counters import WRAP

_POSITIONS = {kind: {name: position for position, name in enumerate(FIELDS[kind])} for kind in KINDS}
_UNKNOWN = {kind: BadValue("unknown_field", f"{kind} readings have no such field") for kind in KINDS}


class Batch:
    """`entries` are by shard. `taken` has each stored reading's site, and `created` the sites that are new.

    A reading with no time gets `first_stamp` plus its index, in microseconds.
    """

    def __init__(self, kind: Kind, admission: SiteAdmission, account: Account, now: float) -> None:
        self.entries: dict[int, Entry] = {}
        self.taken: list[SiteProfile] = []
        self.created: list[SiteProfile] = []
        self.faults = Faults()
        self.first_stamp: int | None = None
        self._kind, self._admission, self._account, self._now = kind, admission, account, now

    def add(self, readings: Sequence[Any], stamp: Callable[[float, int], int]) -> None:
        """`stamp` reserves a number of distinct times of receipt, and gives the first."""
        # This loop sets the speed of ingest, so it keeps what it needs in local names.
        kind, entries, taken, now = self._kind, self.entries, self.taken, self._now
        settings, profiles = self._admission.settings, self._account.profiles
        per_minute, site_field = settings.limits.site_readings_per_minute, settings.defaults.fields.get("site", "site")
        checked_type, pack, has_lanes = STRUCTS[kind], ROW[kind].pack, kind == "traffic"
        for index, reading in enumerate(readings):
            field = profile = None
            try:
                if checked := type(reading) is checked_type:
                    site, time, lane, *values = astuple(reading)
                elif type(reading) is not dict or type(site := reading.get(site_field)) is not str:
                    site = _site_of(reading, site_field)
                field = "site"
                if (profile := profiles.get(site)) is None:
                    profile = self._admission.find(site, self._account)
                    if not self._account.may_write(profile):
                        raise BadValue("forbidden_site", "this key may not write to that site")
                unread = None
                if not (checked and profile.dialect.plain):
                    if read := profile.dialect.read(kind, reading):
                        time, lane, values = read
                    else:
                        field = None
                        unread = _translated(profile, _given(reading) if checked else reading)
                        time, lane = unread.get("time"), unread.get("lane")
                field = "time"
                if time is None:
                    self.first_stamp = self.first_stamp or stamp(now, len(readings))
                    time = self.first_stamp + index
                else:
                    time = reading_time(time, profile.zone, now)
                if has_lanes:
                    field = "lane"
                    lane = lane_id(lane)
                if unread is not None and not (values := self._values(index, profile, unread)):
                    continue
                field = "site"
                if not profile.admitted and self._admission.admit(profile, self._account):
                    self.created.append(profile)
            except BadValue as refusal:
                self.faults.add(index, profile.site if profile else None, (field,), refusal)
                continue
            site = profile.site
            if profile.readings_this_minute >= per_minute:
                raise self._too_frequent(index, site, per_minute)
            profile.readings_this_minute += 1
            taken.append(profile)
            entry = entries.get(profile.shard) or entries.setdefault(profile.shard, Entry([], [], {}))
            try:
                entry.rows.append(pack(time, *values))
            except struct.error:
                entry.rows.append(pack(time, *[math.nan if value is None else value for value in values]))
            entry.ids.append(f"{site}\n{lane}" if has_lanes else site)
            if time > entry.latest.get(site, 0):
                entry.latest[site] = time

    def refund(self) -> None:
        """A batch that is not stored uses none of its sites' allowances."""
        for profile in self.taken:
            profile.readings_this_minute -= 1

    def _too_frequent(self, index: int, site: str, per_minute: int) -> TooFrequent:
        self.refund()
        self._admission.withdraw(self.created, self._account)
        detail = f"a key may send {per_minute:,} readings a minute for one site; nothing of this batch was stored"
        self.faults.add(index, site, (None,), BadValue("too_many_readings", detail))
        return TooFrequent(detail, retry_after=math.ceil(60 - self._now % 60))

    def _values(self, index: int, profile: SiteProfile, reading: Translated) -> list[float]:
        """The reading's fields in order, or nothing if it gave some and all of them were refused."""
        positions = _POSITIONS[self._kind]
        values, kept = [math.nan] * len(positions), False
        given = [name for name, value in reading.items() if value is not None and value != ""]
        given = [name for name in given if name not in IDENTITY_FIELDS]
        for name in filter(positions.__contains__, given):
            try:
                number = measurement(profile.channel(name), reading[name], reading.units.get(name))
            except BadValue as refusal:
                self.faults.add(index, profile.site, (name,), refusal)
                continue
            # Only a running total can be this large.
            values[positions[name]], kept = number if number < WRAP else number % WRAP, True
        if unknown := tuple([name for name in given if name not in positions]):
            self.faults.add(index, profile.site, unknown, _UNKNOWN[self._kind])
        return values if kept or not given else []


def _site_of(reading: object, site_field: str) -> Any:
    if isinstance(reading, BadValue):
        raise reading
    if not isinstance(reading, dict):
        raise BadValue("not_a_reading", "a reading must be a JSON object")
    named = reading
    if "." in site_field and (outermost := site_field.partition(".")[0]) in reading:
        named = flatten({outermost: reading[outermost]}, ways_to([site_field]))
    site = named.get(site_field, reading.get("site"))
    # Whatever is neither text nor a number is refused alike, and a list could not be looked up.
    return site if site is None or type(site) in (str, int, float) else ()


def _translated(profile: SiteProfile, reading: dict[str, Any]) -> Translated:
    if len(reading) > MAX_FIELDS:
        raise BadValue("not_a_reading", f"a reading can have at most {MAX_FIELDS} fields")
    if isinstance(reading, Translated):
        return reading
    return Translated(reading, {}) if profile.dialect.plain else profile.dialect.translate(reading)


def _given(reading: Any) -> dict[str, Any]:
    return {name: value for name, value in asdict(reading).items() if value is not None and value == value}
