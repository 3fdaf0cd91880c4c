"""What is left of a payload once its maker's wrapping is off."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from dustcast.core.errors import Invalid

T = TypeVar("T")


@dataclass(frozen=True)
class Message:
    """`sent` has the device's own fields, for a site's `fields` to pick from.

    `measured` has the channels of a device whose format is fixed, in `units` where those are not dustcast's. It is
    empty for a LoRaWAN uplink, whose fields are whatever its decoder chose.
    """

    device: object
    time: object
    sent: Mapping[str, Any]
    measured: Mapping[str, Any] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)


def shaped(payload: object, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(payload, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Invalid(f"this is not {what}: {error}") from None
