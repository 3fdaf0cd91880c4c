"""A site's own field names and units."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from operator import attrgetter
from typing import Any

from msgspec import convert
from msgspec.structs import astuple

from dustcast.core.units import Conversion, conversion
from dustcast.readings.parsing import nested_struct, reading_struct
from dustcast.readings.paths import flatten, ways_to
from dustcast.settings.devices import IDENTITY_FIELDS, DeviceRules
from dustcast_models.data.channels import CHANNELS, FIELDS, KINDS, Kind
from dustcast_models.data.counters import WRAP

_Pairs = tuple[tuple[str, str], ...]
# msgspec takes no such name for a field, so readings that have one are gone through value by value.
_ODD_NAME = re.compile(r'["\\\x00-\x1f]')


class Translated(dict[str, Any]):
    """A reading in dustcast's names, whose values are still to be converted by `units`."""

    def __init__(self, fields: Mapping[str, Any], units: Mapping[str, Conversion]) -> None:
        super().__init__(fields)
        self.units = units


class Dialect:
    """`read` takes a reading with nothing wrong, quickly. `translate` takes any, so that each fault can be named."""

    def __init__(self, fields: _Pairs, units: _Pairs, ignored: tuple[str, ...], cumulative: tuple[str, ...]) -> None:
        self.plain = not (fields or units or ignored or cumulative)
        self.units = {channel: conversion(channel, unit) for channel, unit in units}
        self.wanted = ways_to(theirs for _, theirs in fields)
        self._names, self._ignored = {theirs: ours for ours, theirs in fields}, frozenset(ignored)
        paths = (theirs for theirs in self._names if "." in theirs and not _ODD_NAME.search(theirs))
        self._objects = {path.partition(".")[0] for path in paths}
        self._keeps_our_names = self._ignored.union(self._names).isdisjoint((*IDENTITY_FIELDS, *CHANNELS))
        self._layouts = {kind: self._layout(kind, cumulative) for kind in KINDS}

    def read(self, kind: Kind, reading: Any) -> tuple[Any, Any, Any] | None:
        """The time, lane and values of a checked struct or of a plain object. None if anything is amiss."""
        struct, nested, unnest, stop, conversions = self._layouts[kind]
        if type(reading) is dict:
            try:
                if self._objects and not self._objects.isdisjoint(reading):
                    parts = unnest(convert(reading, nested, strict=False))
                else:
                    parts = astuple(convert(reading, struct, strict=False))
            except ValueError:
                return None
        elif not self._keeps_our_names or type(reading) is Translated:
            return None
        else:
            parts = astuple(reading)
        if not conversions:
            return parts[1], parts[2], parts[3:stop]
        values = [*parts[3:stop]]
        for position, scale, offset, low, high in conversions:
            if (value := values[position]) is not None:
                values[position] = value = value * scale + offset
                if value < low or value > high:
                    return None
        return parts[1], parts[2], values

    def translate(self, reading: Mapping[str, Any]) -> Translated:
        """dustcast's own names still work, for the fields that are not there under the site's."""
        flat = flatten(reading, self.wanted, self._ignored)
        others = {name: value for name, value in flat.items() if name not in self._names}
        if self._ignored:
            others = {name: value for name, value in others.items() if name.split(".")[0] not in self._ignored}
        return Translated(others | self.named(flat), self.units)

    def named(self, flat: Mapping[str, Any]) -> dict[str, Any]:
        """Only the fields that the site gives a name for."""
        return {ours: flat[theirs] for theirs, ours in self._names.items() if theirs in flat}

    def _layout(self, kind: Kind, cumulative: tuple[str, ...]) -> tuple[Any, ...]:
        """The flat struct, the one with objects, a getter of its fields, the channels' end, and their conversions."""
        ours = ("time", "lane", *FIELDS[kind])
        named = {own: theirs for theirs, own in self._names.items() if own in ours and not _ODD_NAME.search(theirs)}
        # Where one of our names means something else, its field gets a name that nothing is sent under.
        unused = {name: f"{name} (unused)" for name in ("site", *ours) if name in self._names or name in self._ignored}
        dropped = {theirs for theirs, own in self._names.items() if own == "site"} | (self._ignored - set(self._names))
        conversions = []
        for position, name in enumerate(FIELDS[kind]):
            if name in self.units or name in cumulative:
                high = math.nextafter(WRAP, 0) if name in cumulative else CHANNELS[name].high
                conversions.append((position, *self.units.get(name, Conversion()), CHANNELS[name].low, high))
        others = sorted(name for name in dropped if not _ODD_NAME.search(name))
        struct = reading_struct(kind, unused | named, {*self.units, *cumulative}, others)
        nested, places = nested_struct(struct, self._objects)
        return struct, nested, attrgetter(*places), len(IDENTITY_FIELDS) + len(FIELDS[kind]), conversions


_shared = lru_cache(maxsize=4096)(Dialect)


def dialect_of(rules: DeviceRules) -> Dialect:
    """Sites with the same settings share one."""
    return _shared(tuple(rules.fields.items()), tuple(rules.units.items()), rules.ignore_fields, rules.cumulative)
