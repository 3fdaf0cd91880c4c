"""JSON as readings, and a reading's fields as numbers."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Annotated, Any

import msgspec

from dustcast.core.errors import Malformed, TooLarge
from dustcast.core.identity import BadValue
from dustcast.core.units import Conversion, conversion
from dustcast_models.data.channels import CHANNELS, FIELDS, KINDS, Channel, Kind
from dustcast_models.errors import DustcastError

MAX_BATCH = 10_000
MAX_NESTING = 16
MAX_FIELDS = 100
# Parsed, a body of nothing but `[],` would take twenty times its size in memory.
MAX_CONTAINERS = 20 * MAX_BATCH
MAX_VALUES = (MAX_FIELDS + 10) * MAX_BATCH

_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"{}[]"))
_decode = msgspec.json.Decoder().decode


def reading_struct(
    kind: Kind, names: Mapping[str, str] | None = None, unchecked: Collection[str] = (), others: Iterable[str] = ()
) -> Any:
    """A reading with nothing to object to, which is decoded and range-checked in one pass in C.

    Its fields are the site, time and lane, the kind's channels, and last any `others`, which may hold anything. `names`
    says what fields are called as they arrive. The `unchecked` channels need only be finite.
    """
    fields: list[Any] = [("site", int | str | None, None), ("time", int | float | str | None, None)]
    fields.append(("lane", int | str | None, None))
    for name in FIELDS[kind]:
        low, high = (-1e30, 1e30) if name in unchecked else (CHANNELS[name].low, CHANNELS[name].high)
        fields.append((name, Annotated[float, msgspec.Meta(ge=low, le=high)] | None, math.nan))
    spare = {f"other_{number}": name for number, name in enumerate(others)}
    fields += [(name, Any, None) for name in spare]
    return msgspec.defstruct(kind, fields, rename={**(names or {}), **spare}, forbid_unknown_fields=True, gc=False)


def nested_struct(flat: Any, objects: Collection[str]) -> tuple[Any, list[str]]:
    """Like a `reading_struct`, with the fields that are called `object.name` inside those `objects`.

    Also gives where each of the flat one's fields went, as a dotted attribute.
    """
    holders = {name: f"object_{number}" for number, name in enumerate(objects)}
    members: dict[str, list[Any]] = {holder: [] for holder in ("", *holders.values())}
    places = []
    for field in msgspec.structs.fields(flat):
        outer, dot, inner = field.encode_name.partition(".")
        holder = holders.get(outer, "") if dot else ""
        name = inner if holder else f"{outer} (unused)" if outer in holders else field.encode_name
        members[holder].append((field.name, field.type, msgspec.field(default=field.default, name=name)))
        places.append(f"{holder}.{field.name}".lstrip("."))
    define = partial(msgspec.defstruct, flat.__name__, forbid_unknown_fields=True, frozen=True, gc=False)
    for name, holder in holders.items():
        inside = define(members[holder])
        members[""].append((holder, inside, msgspec.field(default=inside(), name=name)))
    return define(members[""]), places


STRUCTS = {kind: reading_struct(kind) for kind in KINDS}
# Many devices send numbers as text, so these are not strict.
DECODERS = {
    kind: msgspec.json.Decoder(struct | Annotated[list[struct], msgspec.Meta(max_length=MAX_BATCH)], strict=False)  # type: ignore[valid-type]
    for kind, struct in STRUCTS.items()
}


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
    if len(brackets) > 2 * MAX_NESTING:
        # Each round takes off the innermost level. Brackets in text can be left over too, so that proves nothing.
        for _ in range(MAX_NESTING):
            brackets = brackets.replace(b"[]", b"")
        if brackets and _is_too_deep(parsed):
            raise _too_deep(what)
    return parsed


def check_batch_length(length: int) -> None:
    if length > MAX_BATCH:
        raise TooLarge(f"a batch can hold at most {MAX_BATCH:,} readings; split it")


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
