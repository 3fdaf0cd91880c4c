"""Stores a known monitor's records through the one intake."""

import asyncio
import math
from collections.abc import Sequence
from copy import copy
from zoneinfo import ZoneInfo

import msgspec

from dustcast.core.errors import Invalid, TooFrequent
from dustcast.core.identity import BadValue
from dustcast.core.times import reading_time
from dustcast.core.units import conversion
from dustcast.readings.admission import Sender
from dustcast.readings.dialect import Translated
from dustcast.readings.hj212.coverage import Coverage
from dustcast.readings.hj212.packets import Packet
from dustcast.readings.hj212.records import HOUR, MINUTES, RECORD_TYPES, Joiner, Record
from dustcast.readings.hj212.units import STANDARD_UNITS, Level, unit_mistakes
from dustcast.readings.intake import Intake
from dustcast.settings.site import SiteSettings
from dustcast.store.monitors import Monitors

# Packets carry no zone, and the standard is China's.
_DEFAULT_ZONE = "Asia/Shanghai"
_MOST_OTHER_CODES = 20


class _Memory(msgspec.Struct):
    coverage: Coverage = msgspec.field(default_factory=Coverage)
    levels: dict[str, Level] = {}
    joiner: Joiner = msgspec.field(default_factory=Joiner)


_decode = msgspec.msgpack.Decoder(_Memory).decode


class Monitor:
    """Lasts as long as a connection. What must last longer is kept in Redis."""

    def __init__(self, device: str, site: str, intake: Intake, store: Monitors) -> None:
        self.device, self.site, self._intake, self._store = device, site, intake, store
        self._sender = Sender(f"hj212 {site}", frozenset([site]))
        self._memory: _Memory | None = None
        self._other_codes: set[str] = set()

    async def store(self, uploads: Sequence[Packet], settings: SiteSettings, now: float) -> list[str]:
        """Each upload's outcome: stored, repeated, empty or refused. If it raises, it can be called again."""
        if self._memory is None:
            kept = await asyncio.to_thread(self._store.memory, self.device)
            self._memory = _decode(kept) if kept else _Memory()
        # A copy, so that another attempt joins the parts in the same way.
        joiner = copy(self._memory.joiner)
        records = [Record.of(packet.command, joiner.content(packet), settings.fields) for packet in uploads]
        outcomes: dict[int, str] = {}
        # The finest go first, so that it is the coarser records that are found to repeat them.
        for record_type in RECORD_TYPES:
            places = [place for place, record in enumerate(records) if record.type == record_type]
            stores = (self._store_one(records[place], self._memory, settings, now) for place in places)
            for place, outcome in zip(places, await asyncio.gather(*stores, return_exceptions=True), strict=True):
                if isinstance(outcome, BaseException):
                    raise outcome
                outcomes[place] = outcome
        memory = msgspec.structs.replace(self._memory, joiner=joiner)
        await asyncio.to_thread(self._store.remember, self.device, msgspec.msgpack.encode(memory))
        self._memory = memory
        return [outcomes[place] for place in range(len(records))]

    async def _store_one(self, record: Record, memory: _Memory, settings: SiteSettings, now: float) -> str:
        self._note_other_codes(record, settings)
        try:
            if record.time is None:
                raise BadValue("bad_time", "the record has no DataTime")
            time = reading_time(record.time, ZoneInfo(settings.timezone or _DEFAULT_ZONE), now) // 10**6
        except BadValue as refusal:
            self._intake.refuse("air", self.site, refusal, "time")
            return "refused"
        if record.type == MINUTES:
            memory.coverage.note_minute_record(time)
        given = {name: value for name, value in record.values.items() if name not in settings.ignore_fields}
        values = {name: given[name] for name in given if not memory.coverage.has(record.type, name, time, now)}
        if not values:
            return "repeated" if given else "empty"
        units = STANDARD_UNITS | settings.units
        mistakes = unit_mistakes({name: as_number(value) for name, value in values.items()}, units, memory.levels)
        conversions = {name: conversion(name, units[name]) for name in values.keys() & units.keys()}
        values |= mistakes
        usable = not all(isinstance(value, BadValue) for value in values.values())
        stamp = memory.coverage.stamp(time, 60 * settings.step_minutes) if usable and record.type != HOUR else time
        reading = Translated({"site": self.site, "time": stamp} | values, conversions)
        try:
            receipt = await self._intake.submit("air", [reading], self._sender)
        except (Invalid, TooFrequent):
            # A monitor under maintenance has said all that it has to say.
            return "refused" if usable or mistakes else "empty"
        for name in values.keys() - {each["field"] for each in receipt["rejected"]}:
            memory.coverage.add(record.type, name, time)
        return "stored"

    def _note_other_codes(self, record: Record, settings: SiteSettings) -> None:
        """Once a connection, since nearly every monitor also reports noise."""
        for code in set(record.others) - self._other_codes - {name.lower() for name in settings.ignore_fields}:
            if len(self._other_codes) < _MOST_OTHER_CODES:
                self._other_codes.add(code)
                refusal = BadValue("unknown_field", "no channel has this code; the site's `fields` can give it one")
                self._intake.refuse("air", self.site, refusal, code[:64])


def as_number(value: str | BadValue) -> float:
    """NaN for anything that intake will refuse."""
    try:
        number = float(value) if isinstance(value, str) else math.nan
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
