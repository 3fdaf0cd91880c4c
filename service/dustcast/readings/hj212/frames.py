"""Frames on a TCP stream: `##`, the data's length in four digits, the data, its CRC in four hex digits, and CRLF."""

import re
from typing import Literal, NamedTuple

Checksum = Literal["standard", "modbus", "modbus_swapped"]
CHECKSUMS: tuple[Checksum, ...] = ("standard", "modbus", "modbus_swapped")

# With the name of the first field, this is too long to arise by chance in encrypted data.
_START = re.compile(rb"##(\d{4})(?=(?:QN|ST|CN|PW|MN)=)")
_START_BYTES = 9
_END = re.compile(rb"&&([0-9A-Fa-f]{4})")


def _eight_rounds(register: int) -> int:
    for _ in range(8):
        register = register >> 1 ^ (0xA001 if register & 1 else 0)
    return register


_ROUNDS = [_eight_rounds(byte) for byte in range(256)]


class Frame(NamedTuple):
    """The CRC is still to be checked: it is that of the data before any encryption."""

    data: bytes
    crc: int


def crc(data: bytes, checksum: Checksum = "standard") -> int:
    """Some monitors use Modbus's CRC, which the standard's resembles."""
    register = 0xFFFF
    if checksum == "standard":
        for byte in data:
            register = _ROUNDS[register >> 8 ^ byte]
        return register
    for byte in data:
        register = register >> 8 ^ _ROUNDS[register & 0xFF ^ byte]
    return register if checksum == "modbus" else register >> 8 | (register & 0xFF) << 8


def encode(data: bytes, checksum: Checksum = "standard") -> bytes:
    return b"##%04d%b%04X\r\n" % (len(data), data, crc(data, checksum))


class Framer:
    """Finds the frames in one connection's bytes, however they are cut. It holds back at most one unfinished frame."""

    def __init__(self) -> None:
        self._held = b""

    def feed(self, received: bytes) -> list[Frame | None]:
        """None stands for a frame that was cut short, or is not as long as it says. Other bytes are skipped."""
        stream, frames = self._held + received, list[Frame | None]()
        starts = list(_START.finditer(stream))
        self._held = stream[-_START_BYTES + 1 :]
        for place, start in enumerate(starts, 1):
            stop = start.end() + int(start[1])
            following = starts[place].start() if place < len(starts) else len(stream)
            if end := _END.match(stream, max(stop - 2, start.end()), following):
                frames.append(Frame(stream[start.end() : stop], int(end[1], 16)))
            elif place == len(starts) and len(stream) < stop + 4:
                self._held = stream[start.start() :]
            else:
                frames.append(None)
        return frames
