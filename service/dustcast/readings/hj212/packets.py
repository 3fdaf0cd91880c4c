"""A frame's data: a header of `NAME=value;` pairs, then the content between `CP=&&` and `&&`."""

import re
from dataclasses import dataclass, replace
from typing import Self

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from dustcast.core.identity import BadValue
from dustcast.readings.hj212.frames import CHECKSUMS, Checksum, Frame, crc, encode
from dustcast.settings.hj212 import DEVICE_ID

_HEADER_PAIR = re.compile(r"(\w{1,8})=([^;]{0,64})(?:;|$)")
_OPENING = b"CP=&&"
_BLOCK = 16
_WANTS_ANSWER, _EDITION_2005, _EDITION_2025 = 1, 0, 2


@dataclass(frozen=True, slots=True)
class Packet:
    """`checksum` is the CRC that the frame matches. It is None if the frame is damaged, or still encrypted."""

    frame: Frame
    header: dict[str, str]
    checksum: Checksum | None

    @classmethod
    def of(cls, frame: Frame) -> Self:
        header, opening, _ = frame.data.partition(_OPENING)
        pairs = dict(_HEADER_PAIR.findall(header.decode("latin-1")))
        if not (opening and re.fullmatch(DEVICE_ID, pairs.get("MN", "")) and _number(pairs.get("CN", ""))):
            raise BadValue("malformed", "the packet lacks its MN, CN or CP")
        return cls(frame, pairs, _checksum_of(frame))

    @property
    def device(self) -> str:
        return self.header["MN"]

    @property
    def password(self) -> str:
        return self.header.get("PW", "")

    @property
    def command(self) -> int:
        return int(self.header["CN"])

    @property
    def content(self) -> bytes:
        return self.frame.data.partition(_OPENING)[2][:-2]

    @property
    def edition(self) -> int:
        return self._flag >> 2

    @property
    def part(self) -> tuple[int, int]:
        """Its number among the packets of a split record, and how many those are."""
        return _number(self.header.get("PNO", "")) or 1, _number(self.header.get("PNUM", "")) or 1

    @property
    def is_upload(self) -> bool:
        return 2000 <= self.command <= 2999 or self.command == 3020

    @property
    def looks_encrypted(self) -> bool:
        return self.checksum is None and self.edition >= _EDITION_2025 and not self.content.isascii()

    def decrypted(self, key: bytes) -> Self:
        """The 2025 edition encrypts the content's whole blocks with SM4, and leaves the remainder clear."""
        content = self.content
        whole = len(content) // _BLOCK * _BLOCK
        clear = Cipher(algorithms.SM4(key), modes.ECB()).decryptor().update(content[:whole])
        header = self.frame.data.partition(_OPENING)[0]
        frame = Frame(header + _OPENING + clear + content[whole:] + b"&&", self.frame.crc)
        return replace(self, frame=frame, checksum=_checksum_of(frame) if clear.isascii() else None)

    def answer(self) -> bytes:
        """The frame that acknowledges it, in its own edition and CRC; nothing if it asks for none."""
        if not self._flag & _WANTS_ANSWER or 9011 <= self.command <= 9014:
            return b""
        request = [f"QN={self.header['QN']}"] if "QN" in self.header else []
        command = 9014 if self.is_upload else 9013
        header = [*request, "ST=91", f"CN={command}", f"PW={self.password}", f"MN={self.device}"]
        header.append(f"Flag={self.edition << 2}")
        content = []
        if self.edition == _EDITION_2005:
            # That edition names the request in the content.
            content = [f"{name}={self.header[name]}" for name in ("QN", "CN", "PNO", "PNUM") if name in self.header]
        return encode(f"{';'.join(header)};CP=&&{';'.join(content)}&&".encode("latin-1"), self.checksum or "standard")

    @property
    def _flag(self) -> int:
        return _number(self.header.get("Flag", ""))


def _checksum_of(frame: Frame) -> Checksum | None:
    return next((checksum for checksum in CHECKSUMS if crc(frame.data, checksum) == frame.crc), None)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else 0
