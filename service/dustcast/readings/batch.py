"""Screens one request's readings and packs the usable ones for the log."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from dustcast.core.errors import TooFrequent
from dustcast.core.identity import BadValue, lane_id
from dustcast.core.times import reading_time
from dustcast.readings.admission import Account, SiteAdmission, SiteProfile
from dustcast.readings.bodies import Body
from dustcast.readings.dialect import Dialect, Translated
from dustcast.readings.faults import Faults
from dustcast.readings.layouts import Layout
from dustcast.readings.parsing import MAX_FIELDS, channel_as_sent, measurement
from dustcast.readings.paths import flatten, ways_to
from dustcast.settings.devices import IDENTITY_FIELDS
from dustcast.store.log import ROW
from dustcast.store.log_writer import Reading
from dustcast_models.data.channels import FIELDS, KINDS, Kind
from dustcast_models.data.counters import WRAP

Readings = Body | Sequence[object]
"""A body as it arrived, or dicts in the API's fields."""

_POSITIONS = {kind: {name: position for position, name in enumerate(FIELDS[kind])} for kind in KINDS}
_UNKNOWN = {kind: BadValue("unknown_field", f"{kind} readings have no such field") for kind in KINDS}
_checked_lane = lru_cache(maxsize=4096)(lane_id)


class Batch:
    """`usable` is what goes to the log. `taken` has the site of each of those, and `created` the sites that are new.

    A reading with no time gets `first_stamp` plus its index, in microseconds.
    """

    def __init__(self, kind: Kind, admission: SiteAdmission, account: Account, now: float) -> None:
        self.usable: list[Reading] = []
        self.taken: list[SiteProfile] = []
        self.created: list[SiteProfile] = []
        self.faults = Faults()
        self.first_stamp: int | None = None
        self._kind, self._admission, self._account, self._now = kind, admission, account, now

    def add(self, sent: Readings, stamp: Callable[[float, int], int]) -> None:
        """`stamp` reserves a number of distinct times of receipt, and gives the first."""
        # This loop sets the speed of ingest, so it keeps what it needs in local names.
        kind, usable, taken, now = self._kind, self.usable, self.taken, self._now
        profiles, per_minute = self._account.profiles, self._admission.readings_per_minute
        site_field, has_lanes = self._admission.site_field, kind == "traffic"
        dialect, shared, readings = self._decoded(sent)
        plain: Sequence[Any] = () if shared else readings
        for index, reading in enumerate(readings):
            field = profile = site = None
            try:
                if layout := shared:
                    site, time, lane = layout.identity(reading)
                if site is None:
                    plain = plain or _plain(sent)
                    if type(given := plain[index]) is not dict or type(site := given.get(site_field)) is not str:
                        site = _site_of(given, site_field)
                field = "site"
                if (profile := profiles.get(site)) is None:
                    profile = self._admission.find(site, self._account)
                    if not self._account.may_write(profile):
                        raise BadValue("forbidden_site", "this key may not write to that site")
                if profile.dialect is not dialect:
                    field, own = None, profile.dialect
                    if shared and (alike := own.reread(shared, reading)):
                        layout, reading = alike
                    else:
                        plain = plain or _plain(sent)
                        layout, reading = own.read(kind, plain[index]) or (None, _translated(own, plain[index]))
                    _, time, lane = layout.identity(reading) if layout else map(reading.get, IDENTITY_FIELDS)
                field = "time"
                if time is None:
                    self.first_stamp = self.first_stamp or stamp(now, len(readings))
                    time = self.first_stamp + index
                else:
                    time = reading_time(time, profile.zone, now)
                if has_lanes:
                    field = "lane"
                    lane = _checked_lane(lane) if layout else lane_id(lane)
                row = layout.row(time, reading) if layout else self._careful_row(index, profile, time, reading)
                if row is None:
                    continue
                if not profile.admitted:
                    field = "site"
                    if self._admission.admit(profile, self._account):
                        self.created.append(profile)
            except BadValue as refusal:
                self.faults.add(index, profile.site if profile else None, (field,), refusal)
                continue
            site = profile.site
            if profile.readings_this_minute >= per_minute:
                raise self._too_frequent(index, site, per_minute)
            profile.readings_this_minute += 1
            taken.append(profile)
            usable.append((profile.shard, site, f"{site}\n{lane}" if has_lanes else site, time, row))

    def refund(self) -> None:
        """A batch that is not stored uses none of its sites' allowances, and takes no place for a new site."""
        self._admission.withdraw(self.created, self._account)
        for profile in self.taken:
            profile.readings_this_minute -= 1

    def _decoded(self, sent: Readings) -> tuple[Dialect | None, Layout | None, Sequence[Any]]:
        """As structs, if they all fit one layout of the first site's dialect; or else as plain values."""
        if isinstance(sent, Body):
            first = self._account.profiles.get(sent.first_site(self._admission.site_field) or "")
            if first and (checked := sent.checked(self._kind, first.dialect)):
                return first.dialect, *checked
        return None, None, _plain(sent)

    def _too_frequent(self, index: int, site: str, per_minute: int) -> TooFrequent:
        self.refund()
        detail = f"a key may send {per_minute:,} readings a minute for one site; nothing of this batch was stored"
        self.faults.add(index, site, (None,), BadValue("too_many_readings", detail))
        return TooFrequent(detail, retry_after=math.ceil(60 - self._now % 60))

    def _careful_row(self, index: int, profile: SiteProfile, time: int, reading: Translated) -> bytes | None:
        """Goes through the values one by one. None if the reading gave some, and all of them were refused."""
        positions, cumulative = _POSITIONS[self._kind], profile.settings.cumulative
        values, kept = [math.nan] * len(positions), False
        given = [name for name, value in reading.items() if value is not None and value != ""]
        given = [name for name in given if name not in IDENTITY_FIELDS]
        for name in filter(positions.__contains__, given):
            try:
                number = measurement(channel_as_sent(name, cumulative), reading[name], reading.units.get(name))
            except BadValue as refusal:
                self.faults.add(index, profile.site, (name,), refusal)
                continue
            # Only a running total can be this large.
            values[positions[name]], kept = number if number < WRAP else number % WRAP, True
        if unknown := tuple([name for name in given if name not in positions]):
            self.faults.add(index, profile.site, unknown, _UNKNOWN[self._kind])
        return ROW[self._kind].pack(time, *values) if kept or not given else None


def _plain(sent: Readings) -> Sequence[Any]:
    return sent.values() if isinstance(sent, Body) else sent


def _site_of(reading: object, site_field: str) -> Any:
    if isinstance(reading, BadValue):
        raise reading
    if not isinstance(reading, dict):
        raise BadValue("not_a_reading", "a reading must be a JSON object")
    named = reading
    if "." in site_field and site_field not in reading and (outermost := site_field.partition(".")[0]) in reading:
        named = flatten({outermost: reading[outermost]}, ways_to([site_field]))
    site = named.get(site_field, reading.get("site"))
    # Whatever is neither text nor a number is refused alike, and a list could not be looked up.
    return site if site is None or type(site) in (str, int, float) else ()


def _translated(dialect: Dialect, reading: dict[str, Any]) -> Translated:
    if len(reading) > MAX_FIELDS:
        raise BadValue("not_a_reading", f"a reading can have at most {MAX_FIELDS} fields")
    if isinstance(reading, Translated):
        return reading
    return Translated(reading, {}) if dialect.plain else dialect.translate(reading)
