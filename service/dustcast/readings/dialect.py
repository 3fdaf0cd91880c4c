"""A site's own field names and units."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from msgspec import convert

from dustcast.core.units import Conversion, conversion
from dustcast.readings.layouts import Keys, Layout, Shape
from dustcast.readings.paths import LONGEST_PATH, flatten, ways_to
from dustcast.settings.devices import IDENTITY_FIELDS, DeviceRules
from dustcast_models.data.channels import FIELDS, Kind

_Pairs = tuple[tuple[str, str], ...]
# msgspec takes no such name for a field, so readings that have one are gone through value by value.
_ODD_NAME = re.compile(r'["\\\x00-\x1f]')
# A value's stated unit counts even where a site ignores it.
_OF_A_MEASUREMENT = (".value", ".unit", ".units")


class Translated(dict[str, Any]):
    """A reading in dustcast's names, whose values are still to be converted by `units`."""

    def __init__(self, fields: Mapping[str, Any], units: Mapping[str, Conversion]) -> None:
        super().__init__(fields)
        self.units = units


class Dialect:
    """Its `layouts` take readings with nothing wrong, quickly. `translate` takes any, so that each fault is named."""

    def __init__(self, fields: _Pairs, units: _Pairs, ignored: tuple[str, ...], cumulative: tuple[str, ...]) -> None:
        self.plain = not (fields or units or ignored or cumulative)
        self.units = {channel: conversion(channel, unit) for channel, unit in units}
        self.wanted = ways_to(theirs for _, theirs in fields)
        self._names = {theirs: ours for ours, theirs in fields}
        self._ignored, self._cumulative = frozenset(ignored), cumulative
        self.layouts = cache(self._layouts)
        self.layout_of_columns = lru_cache(maxsize=16)(self._layout_of_columns)

    def read(self, kind: Kind, reading: dict[str, Any]) -> tuple[Layout, Any] | None:
        """The layout that a plain object fits, and the object as its struct. None if anything is amiss."""
        for layout in self.layouts(kind) if type(reading) is dict else ():
            try:
                return layout, convert(reading, layout.struct, strict=False)
            except ValueError:
                continue
        return None

    def reread(self, other: Layout, reading: Any) -> tuple[Layout, Any] | None:
        """Likewise for a struct of another dialect's, if that has the same names and differs only in units."""
        for layout in self.layouts(other.kind):
            if layout.names == other.names:
                try:
                    return layout, convert(reading, layout.struct, from_attributes=True)
                except ValueError:
                    break
        return None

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

    def _layouts(self, kind: Kind) -> list[Layout]:
        """For JSON, with the likeliest first."""
        choices = self._choices_of_keys(kind)
        layouts = [self._layout(kind, keys, "flat") for keys in choices]
        if any("." in key for key in choices[0]):
            layouts.insert(0, self._layout(kind, choices[0], "nested"))
        return layouts

    def _layout_of_columns(self, kind: Kind, columns: tuple[str, ...]) -> Layout | None:
        for keys in self._choices_of_keys(kind):
            if keys.keys() >= set(columns):
                return self._layout(kind, {column: keys[column] for column in columns}, "columns")
        return None

    def _layout(self, kind: Kind, keys: Keys, shape: Shape) -> Layout:
        return Layout(kind, keys, shape, self.units, self._cumulative)

    def _choices_of_keys(self, kind: Kind) -> list[Keys]:
        """With the site's names, and if it has any, with dustcast's instead."""
        fields = (*IDENTITY_FIELDS, *FIELDS[kind])
        ours: dict[str, str | None] = {name: name for name in fields}
        ours |= dict.fromkeys(name for name in sorted(self._ignored) if not name.endswith(_OF_A_MEASUREMENT))
        ours = {key: field for key, field in ours.items() if key not in self._names}
        named = {theirs: field for theirs, field in self._names.items() if field in fields}
        theirs = {key: field for key, field in ours.items() if field not in named.values()} | named
        if "site" in ours:
            theirs.setdefault("site", None)
        return [
            {key: field for key, field in keys.items() if len(key) < LONGEST_PATH and not _ODD_NAME.search(key)}
            for keys in ((theirs, ours) if named else (ours,))
        ]


_shared = lru_cache(maxsize=4096)(Dialect)


def dialect_of(rules: DeviceRules) -> Dialect:
    """Sites with the same settings share one."""
    return _shared(tuple(rules.fields.items()), tuple(rules.units.items()), rules.ignore_fields, rules.cumulative)
