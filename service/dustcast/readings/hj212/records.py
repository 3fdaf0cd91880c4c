"""What an upload measured: its factors as dustcast's channels, with their flags honoured."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import msgspec

from dustcast.core.identity import BadValue
from dustcast.readings.hj212.packets import Packet
from dustcast_models.data.channels import FIELDS

# The commands that carry readings, finest first.
REAL_TIME, MINUTES, HOUR = RECORD_TYPES = (2011, 2051, 2061)
DUST = ("pm25", "pm10", "tsp")

# The codes of the 2017 and 2025 editions come first. Then come older ones, and the names that some makers use.
_CODES = {
    "pm25": "a34004 925 pm25 pm2.5",
    "pm10": "a34002 107 pm10",
    "tsp": "a34001 103 tsp",
    "no2": "a21004",
    "so2": "a21026 02",
    "o3": "a05024",
    "co": "a21005 04",
    "temperature": "a01001 126",
    "humidity": "a01002 128",
    "pressure": "a01006 127",
    "wind_speed": "a01007 129",
    "wind_direction": "a01008 130",
}
_CHANNEL_OF = {code: channel for channel, codes in _CODES.items() for code in codes.split()}
_FLAGS = {
    "F": "stopped",
    "M": "under maintenance",
    "S": "typed in",
    "D": "faulty",
    "C": "being calibrated",
    "T": "over its range",
}
_PAIR = re.compile(r"([^;,=]+)=([^;,]*)")


@dataclass(frozen=True, slots=True)
class Record:
    """`values` are by channel, as they were sent; a flagged one is its BadValue. `others` are codes with no channel."""

    type: int
    time: str | None
    values: dict[str, str | BadValue]
    others: list[str]

    @classmethod
    def of(cls, record_type: int, content: str, fields: Mapping[str, str]) -> Self:
        """`fields` is the site's setting, which gives the code of a channel where that is not the standard's."""
        pairs = {name.strip().lower(): value.strip() for name, value in _PAIR.findall(content)}
        own = {code.lower(): channel for channel, code in fields.items() if channel in FIELDS["air"]}
        # Monitors mix these up, so either is taken.
        wanted, also = ("rtd", "avg") if record_type == REAL_TIME else ("avg", "rtd")
        values: dict[str, str | BadValue] = {}
        others = []
        for code in dict.fromkeys(name[:-4] for name in pairs if name.endswith(("-rtd", "-avg"))):
            channel = own.get(code) or _CHANNEL_OF.get(code)
            value, flag = pairs.get(f"{code}-{wanted}") or pairs.get(f"{code}-{also}"), pairs.get(f"{code}-flag")
            if channel is None:
                others.append(code)
            elif value and (code in own or channel not in values):
                values[channel] = _refusal(channel, flag or "N") or value
        return cls(record_type, pairs.get("datatime", "")[:14] or None, values, others)


class Joiner(msgspec.Struct):
    """Makes each packet of a split record whole enough to be stored, and so acknowledged, before the next one comes.

    The parts then join in storage, since they share a site and a time. What one part leaves for the next is kept
    with the monitor's memory, so it outlasts the connection.
    """

    expected: tuple[int, int] | None = None
    time: str = ""
    cut: str = ""

    def content(self, packet: Packet) -> str:
        content, (number, count) = packet.content.decode("latin-1"), packet.part
        # The rest of one record may have been lost together with the start of another.
        if (packet.command, number) == self.expected and _time_in(content) in ("", self.time):
            continues = "=" not in re.split("[;,]", content)[0]
            content = self.time + self.cut + ("" if continues else ",") + content
        if number < count:
            self.expected, self.time = (packet.command, number + 1), _time_in(content)
            # A value that has been parted from its flag waits for it.
            whole, _, last = content.rpartition(";")
            waits = "-Flag=" in whole and not re.search(r"-Flag=\w", last)
            content, self.cut = (whole, last[-200:]) if waits else (content, "")
        elif count > 1:
            self.expected = None
        return content


def _time_in(content: str) -> str:
    return "".join(f"{time};" for time in re.findall(r"DataTime=\d+", content)[-1:])


def _refusal(channel: str, flag: str) -> BadValue | None:
    # Dust beyond an instrument's range is at least that thick, and is what trucks are for.
    if flag.upper() == "N" or (flag == "T" and channel in DUST):
        return None
    return BadValue("flagged", f"the monitor flagged the value {flag[:4]!r}: {_FLAGS.get(flag, 'not normal')}")
