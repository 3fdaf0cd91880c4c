"""Readings with nothing wrong are decoded and range-checked by msgspec in one pass, and packed in one call."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Annotated, Any, Literal

import msgspec

from dustcast.core.units import Conversion
from dustcast.readings.parsing import MAX_BATCH, channel_as_sent
from dustcast.settings.devices import IDENTITY_FIELDS
from dustcast.store.log import ROW
from dustcast_models.data.channels import FIELDS, Channel, Kind
from dustcast_models.data.counters import WRAP

Keys = Mapping[str, str | None]
"""What each key of a reading holds: one of dustcast's fields, or None for what is ignored."""
Shape = Literal["flat", "nested", "columns"]
"""An object with just those keys; one in which a dot reaches into another; or a list with a cell for each key."""

_IN_JSON = {"site": int | str | None, "time": int | float | str | None, "lane": int | str | None}
# A blank time is for the careful parser to refuse.
_IN_COLUMNS = {"site": str, "time": str, "lane": str | None}
_Member = tuple[list[str], str | None]


class Layout:
    """Of a decoded `struct`, `identity` gives the site, time and lane, and `row` the log's row at a given time."""

    def __init__(
        self, kind: Kind, keys: Keys, shape: Shape, units: Mapping[str, Conversion], cumulative: Collection[str]
    ) -> None:
        self.kind, self.names, self.ignores = kind, repr((shape, keys)), None in keys.values()
        self._shape, self._units, self._cumulative = shape, units, cumulative
        self._places: dict[str | None, str] = {}
        members = [(key.split(".") if shape == "nested" else [key], field) for key, field in keys.items()]
        self.struct = struct = self._struct(members, "reading")
        many = Annotated[list[struct], msgspec.Meta(max_length=MAX_BATCH)]  # type: ignore[valid-type]
        # Many devices send numbers as text, so these are not strict.
        self.decode_one = msgspec.json.Decoder(struct, strict=False).decode
        self.decode_many = msgspec.json.Decoder(many, strict=False).decode
        # Written out, as a dataclass's methods are, because a loop over the fields would cost more than the decoding.
        # The source holds attribute names and numbers of our own making, and no text from a setting or a request.
        identity = ", ".join(self._places.get(name, "None") for name in IDENTITY_FIELDS)
        values = ", ".join(map(self._stored_value, FIELDS[kind]))
        names = {"pack": ROW[kind].pack, "nan": math.nan}
        self.identity: Callable[[Any], tuple[Any, Any, Any]] = eval(f"lambda reading: ({identity})", names)
        self.row: Callable[[int, Any], bytes] = eval(f"lambda time, reading: pack(time, {values})", names)

    def _struct(self, members: list[_Member], place: str) -> Any:
        return msgspec.defstruct(
            "Reading",
            list(self._fields(members, place)),
            array_like=self._shape == "columns",
            forbid_unknown_fields=True,
            frozen=True,
            gc=False,
        )

    def _fields(self, members: list[_Member], place: str) -> Iterator[tuple[str, Any, Any]]:
        by_key: dict[str, list[_Member]] = defaultdict(list)
        for (key, *rest), field in members:
            by_key[key].append((rest, field))
        for number, (key, own) in enumerate(by_key.items()):
            attribute = f"field_{number}"
            if inside := [(rest, field) for rest, field in own if rest]:
                holder = self._struct(inside, f"{place}.{attribute}")
                yield attribute, holder, msgspec.field(default=holder(), name=key)
                continue
            [(_, field)] = own
            self._places[field] = f"{place}.{attribute}"
            given = msgspec.field() if self._shape == "columns" else msgspec.field(default=None, name=key)
            yield attribute, self._type(field), given

    def _type(self, field: str | None) -> Any:
        if field is None:
            return Any
        if field in IDENTITY_FIELDS:
            return (_IN_COLUMNS if self._shape == "columns" else _IN_JSON)[field]
        low, high = _range_as_sent(channel_as_sent(field, self._cumulative), self._units.get(field, Conversion()))
        return Annotated[float, msgspec.Meta(ge=low, le=high)] | None

    def _stored_value(self, channel: str) -> str:
        if (place := self._places.get(channel)) is None:
            return "nan"
        value = "value * {!r} + {!r}".format(*self._units[channel]) if channel in self._units else "value"
        if channel in self._cumulative:
            value = f"({value}) % {WRAP}"
        return f"nan if (value := {place}) is None else {value}"


def _range_as_sent(channel: Channel, unit: Conversion) -> tuple[float, float]:
    """Whatever is inside it is in the channel's range once converted, rounding and all."""
    least, most = (channel.low - unit.offset) / unit.scale, (channel.high - unit.offset) / unit.scale
    while least * unit.scale + unit.offset < channel.low:
        least = math.nextafter(least, most)
    while most * unit.scale + unit.offset > channel.high:
        most = math.nextafter(most, least)
    return least, most
