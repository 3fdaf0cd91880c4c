"""JSON as readings, and a reading's fields as numbers."""

import json
import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import msgspec

from dustcast.core.errors import Malformed, TooLarge
from dustcast.core.identity import BadValue
from dustcast.core.units import Conversion, conversion
from dustcast_models.data.channels import CHANNELS, Channel
from dustcast_models.errors import DustcastError

MAX_BATCH = 10_000
MAX_NESTING = 16
MAX_FIELDS = 100
# Parsed, a body of nothing but `[],` would take twenty times its size in memory.
MAX_CONTAINERS = 20 * MAX_BATCH
MAX_VALUES = (MAX_FIELDS + 10) * MAX_BATCH

_COUNTERS = {name: replace(channel, high=2**53) for name, channel in CHANNELS.items()}
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"{}[]"))
_decode = msgspec.json.Decoder().decode


def check_size(body: bytes, what: str = "body") -> bytes:
    """Refuses JSON with too many parts, before any is built. Returns its brackets, all made square."""
    brackets = body.translate(_AS_BRACKETS, _NOT_BRACKETS)
    if len(brackets) > 2 * MAX_CONTAINERS or (len(body) > 2 * MAX_VALUES and body.count(b",") > MAX_VALUES):
        most = f"{MAX_BATCH:,} readings, {MAX_CONTAINERS:,} objects and lists, and {MAX_VALUES:,} values"
        raise TooLarge(f"a {what} can hold at most {most}; split it")
    return brackets


def parse_json(body: bytes, what: str = "body") -> Any:
    brackets = check_size(body, what)
    try:
        try:
            parsed = _decode(body)
        except ValueError:
            # This parser lets NaN and 1e999 through, so that they cost only their own field.
            parsed = json.loads(body)
    except RecursionError:
        raise _too_deep(what) from None
    except ValueError as error:
        raise Malformed(f"the {what} is not valid JSON: {error}") from None
    if isinstance(parsed, list):
        check_batch_length(len(parsed))
    if may_be_too_deep(brackets) and _is_too_deep(parsed):
        raise _too_deep(what)
    return parsed


def may_be_too_deep(brackets: bytes) -> bool:
    """Takes what `check_size` gave. Each round takes off the innermost level; brackets in text can be left over too."""
    if len(brackets) <= 2 * MAX_NESTING:
        return False
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


def check_batch_length(length: int) -> None:
    if length > MAX_BATCH:
        raise TooLarge(f"a batch can hold at most {MAX_BATCH:,} readings; split it")


def channel_as_sent(name: str, cumulative: Collection[str]) -> Channel:
    """A running total may be as large as can be counted."""
    return _COUNTERS[name] if name in cumulative else CHANNELS[name]


def measurement(channel: Channel, value: object, unit: Conversion | None = None) -> float:
    """In the channel's unit. A unit that the value states, as in `{"value": 1013, "unit": "hPa"}`, wins over `unit`."""
    if isinstance(value, dict) and "value" in value:
        unit, value = _stated_unit(channel, value, unit), value["value"]
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        if isinstance(value, BadValue):
            raise value
        given = "a list" if isinstance(value, list) else "an object" if isinstance(value, dict) else json.dumps(value)
        raise BadValue("not_a_number", f"a number is needed, not {given}")
    try:
        number = float(value) * unit.scale + unit.offset if unit else float(value)
    except (ValueError, OverflowError):
        raise BadValue("not_a_number", "the value is not a number") from None
    if not math.isfinite(number):
        raise BadValue("not_a_number", "the value is not a finite number")
    if not channel.low <= number <= channel.high:
        span = f"{channel.low:g} to {channel.high:g} {channel.unit}"
        raise BadValue("out_of_range", f"{number:g} is outside the range {span}: an error code, or another unit")
    return number


def stated_unit(value: object) -> str | None:
    unit = value.get("unit") or value.get("units") if isinstance(value, dict) else None
    return unit[:40] if isinstance(unit, str) else None


def _stated_unit(channel: Channel, value: object, otherwise: Conversion | None) -> Conversion | None:
    try:
        return conversion(channel.name, unit) if (unit := stated_unit(value)) else otherwise
    except DustcastError as error:
        if otherwise:
            return otherwise
        raise BadValue("likely_unit", str(error)) from None


def _is_too_deep(parsed: object) -> bool:
    level: list[Any] = [parsed] if isinstance(parsed, list | dict) else []
    for _ in range(MAX_NESTING):
        inside = (item for each in level for item in (each.values() if type(each) is dict else each))
        level = [item for item in inside if type(item) is dict or type(item) is list]
    return bool(level)


def _too_deep(what: str) -> Malformed:
    return Malformed(f"the {what} is nested more than {MAX_NESTING} levels deep")
