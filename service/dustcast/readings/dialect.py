"""A site's own field names and units."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Self

from dustcast.core.identity import BadValue
from dustcast.core.units import Conversion, converter
from dustcast.readings.parsing import MAX_FIELDS
from dustcast.settings.devices import DeviceRules

conversion = cache(converter)


class Translated(dict[str, Any]):
    """A reading in dustcast's names, whose values are still to be converted by `units`."""

    def __init__(self, fields: Mapping[str, Any], units: Mapping[str, Conversion]) -> None:
        super().__init__(fields)
        self.units = units


class Dialect:
    def __init__(self, rules: DeviceRules) -> None:
        self._names = {theirs: ours for ours, theirs in rules.fields.items()}
        self._ignored = frozenset(rules.ignore_fields)
        self.units = {channel: conversion(channel, unit) for channel, unit in rules.units.items()}

    @classmethod
    def of(cls, rules: DeviceRules) -> Self | None:
        """None for a site whose readings can be taken as they come."""
        return cls(rules) if rules.fields or rules.units or rules.ignore_fields or rules.cumulative else None

    def translate(self, reading: Mapping[str, Any]) -> Translated:
        """dustcast's own names still work, for the fields that are not there under the site's."""
        flat, names, ignored = flatten(reading), self._names, self._ignored
        if len(flat) > MAX_FIELDS:
            raise BadValue("not_a_reading", f"a reading can have at most {MAX_FIELDS} fields, nested ones included")
        others = {name: value for name, value in flat.items() if name not in names}
        if ignored:
            others = {name: value for name, value in others.items() if ignored.isdisjoint((name, name.split(".")[0]))}
        return Translated(others | self.named(flat), self.units)

    def named(self, flat: Mapping[str, Any]) -> dict[str, Any]:
        """Only the fields that the site gives a name for."""
        return {ours: flat[theirs] for theirs, ours in self._names.items() if theirs in flat}


def flatten(reading: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Names what is in a nested object by its path, such as `env.temp`."""
    flat: dict[str, Any] = {}
    for name, value in reading.items():
        # Each level copies the prefix, so an absurd one is not followed.
        if type(value) is dict and len(prefix) + len(name) < 100:
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
