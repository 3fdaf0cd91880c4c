"""JSON as readings, and a reading's fields as numbers."""

import json
import math
from typing import Annotated, Any

import msgspec

from dustcast.core.errors import Malformed, TooLarge
from dustcast.core.identity import BadValue
from dustcast_models.data.channels import CHANNELS, FIELDS, KINDS, Channel, Kind

MAX_BATCH = 10_000
MAX_NESTING = 16
MAX_FIELDS = 100


def _struct(kind: Kind) -> Any:
    """A reading with nothing to object to, which is decoded and range-checked in one pass in C."""
    identity = [("site", str), ("time", int | float | str | None, None), ("lane", int | str | None, None)]
    bounds = {name: msgspec.Meta(ge=CHANNELS[name].low, le=CHANNELS[name].high) for name in FIELDS[kind]}
    values = [(name, Annotated[float, bound] | None, math.nan) for name, bound in bounds.items()]
    fields: list[Any] = [*identity, *values]
    return msgspec.defstruct(kind, fields, forbid_unknown_fields=True, gc=False)


STRUCTS = {kind: _struct(kind) for kind in KINDS}
DECODERS = {
    kind: msgspec.json.Decoder(struct | Annotated[list[struct], msgspec.Meta(max_length=MAX_BATCH)])  # type: ignore[valid-type]
    for kind, struct in STRUCTS.items()
}


def parse_json(body: bytes, what: str = "body") -> Any:
    """Lets NaN and 1e999 through, so that they cost only their own field."""
    try:
        parsed = json.loads(body)
    except RecursionError:
        raise _too_deep(what) from None
    except ValueError as error:
        raise Malformed(f"the {what} is not valid JSON: {error}") from None
    if isinstance(parsed, list):
        check_batch_length(len(parsed))
    level = [parsed] if isinstance(parsed, list | dict) else []
    for _ in range(MAX_NESTING):
        inside = (item for each in level for item in (each.values() if type(each) is dict else each))
        level = [item for item in inside if type(item) is dict or type(item) is list]
    if level:
        raise _too_deep(what)
    return parsed


def check_batch_length(length: int) -> None:
    if length > MAX_BATCH:
        raise TooLarge(f"a batch can hold at most {MAX_BATCH:,} readings; split it")


def measurement(channel: Channel, value: object, scale: float = 1, offset: float = 0) -> float:
    """In the channel's unit. Many devices send numbers as text."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        if isinstance(value, BadValue):
            raise value
        raise BadValue("not_a_number", f"a number is needed, not {json.dumps(value)[:20]}")
    try:
        number = float(value) * scale + offset
    except (ValueError, OverflowError):
        raise BadValue("not_a_number", "the value is not a number") from None
    if not math.isfinite(number):
        raise BadValue("not_a_number", "the value is not a finite number")
    if not channel.low <= number <= channel.high:
        span = f"{channel.low:g} to {channel.high:g} {channel.unit}"
        raise BadValue("out_of_range", f"{number:g} is outside the range {span}: an error code, or another unit")
    return number


def _too_deep(what: str) -> Malformed:
    return Malformed(f"the {what} is nested more than {MAX_NESTING} levels deep")
