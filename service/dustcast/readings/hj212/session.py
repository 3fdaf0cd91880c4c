"""One connection's conversation: bytes in, acknowledgements out."""

import asyncio
import hmac
import logging
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from dustcast.core.clock import Clock
from dustcast.core.errors import Unavailable
from dustcast.core.identity import BadValue
from dustcast.readings.hj212 import meters
from dustcast.readings.hj212.frames import Frame, Framer
from dustcast.readings.hj212.monitor import Monitor, as_number
from dustcast.readings.hj212.packets import Packet
from dustcast.readings.hj212.records import RECORD_TYPES, Record
from dustcast.readings.intake import Intake
from dustcast.settings.load import Settings
from dustcast.store.db import REDIS_ERRORS
from dustcast.store.monitors import Monitors, Sighting

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_SIGHTING_SECONDS = 10
# A data logger may speak for several monitors.
_MOST_MONITORS = 256


@dataclass
class Reception:
    """What all connections share."""

    intake: Intake
    store: Monitors
    settings: Callable[[], Settings]
    clock: Clock
    _indexed: Settings | None = None
    _sites: dict[str, str] = field(default_factory=dict)

    def site_of(self, device: str, settings: Settings) -> str | None:
        if settings is not self._indexed:
            self._indexed, self._sites = settings, settings.monitor_sites()
        return self._sites.get(device)


class Session:
    """`monitors` are those that have shown their password. `accepted` counts the packets that they have sent."""

    def __init__(self, reception: Reception, address: str) -> None:
        self.monitors: dict[str, Monitor] = {}
        self.accepted = 0
        self._reception, self._address = reception, address
        self._framer = Framer()
        self._sighted: dict[str, float] = {}

    async def receive(self, received: bytes) -> bytes:
        """Returns once the readings are durable. While they cannot be, it waits, and TCP holds the monitor back."""
        settings = self._reception.settings()
        packets = [packet for frame in self._framer.feed(received) if (packet := await self._admit(frame, settings))]
        self.accepted += len(packets)
        uploads: dict[str, dict[int, Packet]] = defaultdict(dict)
        for place, packet in enumerate(packets):
            if packet.command in RECORD_TYPES:
                uploads[packet.device][place] = packet
        outcomes = dict.fromkeys(range(len(packets)), "other")
        for device, own in uploads.items():
            stored = await self._store(self.monitors[device], list(own.values()), settings)
            outcomes.update(zip(own, stored, strict=True))
        for outcome in outcomes.values():
            meters.PACKETS[outcome].inc()
        return b"".join(packet.answer() for place, packet in enumerate(packets) if outcomes[place] != "refused")

    async def _store(self, monitor: Monitor, uploads: list[Packet], settings: Settings) -> list[str]:
        while True:
            try:
                return await monitor.store(uploads, settings.site(monitor.site), self._reception.clock())
            except (Unavailable, OSError, *REDIS_ERRORS) as error:
                # Many monitors ask for no answer, and so would never send the record again.
                log.error("HJ 212 records could not be stored, and will be tried again: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _admit(self, frame: Frame | None, settings: Settings) -> Packet | None:
        """The frame as a sound packet from a known monitor."""
        packet = site = None
        try:
            if frame is None:
                raise BadValue("malformed", "the frame is not as long as it says")
            packet = Packet.of(frame)
            site = self._reception.site_of(packet.device, settings)
            packet = _checked(packet, settings, site)
        except BadValue as refusal:
            meters.PACKETS[refusal.cause].inc()
            if site:
                self._reception.intake.refuse("air", site, BadValue("not_a_reading", f"HJ 212: {refusal}"))
            if packet and refusal.cause in ("unknown_device", "wrong_password", "wrong_key"):
                await self._note_sighting(packet, refusal)
            return None
        known = self.monitors.get(packet.device)
        if site and (known.site != site if known else len(self.monitors) < _MOST_MONITORS):
            self.monitors[packet.device] = Monitor(packet.device, site, self._reception.intake, self._reception.store)
        if packet.device not in self.monitors:
            meters.PACKETS["refused"].inc()
            return None
        return packet

    async def _note_sighting(self, packet: Packet, refusal: BadValue) -> None:
        now = self._reception.clock()
        self._sighted = {device: time for device, time in self._sighted.items() if now - time < _SIGHTING_SECONDS}
        if packet.device in self._sighted or len(self._sighted) >= 20:
            return
        self._sighted[packet.device] = now
        values = {}
        if packet.checksum and packet.command in RECORD_TYPES:
            sent = Record.of(packet.command, packet.content.decode("latin-1"), {}).values
            values = {name: number for name, value in sent.items() if not math.isnan(number := as_number(value))}
        sighting = Sighting(
            packet.device, refusal.cause, self._address, packet.password, packet.looks_encrypted, int(now), values
        )
        # The monitor will send again.
        with suppress(*REDIS_ERRORS):
            await asyncio.to_thread(self._reception.store.sight, sighting)


def _checked(packet: Packet, settings: Settings, site: str | None) -> Packet:
    """Raises BadValue unless the packet is sound and its monitor is the site's. Decrypts it if need be."""
    if not (packet.checksum or packet.looks_encrypted):
        raise BadValue("bad_crc", "a packet's CRC is wrong")
    if site is None or (device := settings.site(site).hj212) is None:
        raise BadValue("unknown_device", "no site has this monitor")
    if not hmac.compare_digest(packet.password.encode(), device.password.get_secret_value().encode()):
        raise BadValue("wrong_password", "the monitor's password is not the site's")
    key = device.key_bytes
    if packet.checksum:
        if key and packet.is_upload:
            raise BadValue("wrong_key", "the site has a key, but the data is not encrypted")
        return packet
    if key is None or not (clear := packet.decrypted(key)).checksum:
        raise BadValue("wrong_key", "the data is encrypted, and the site has no key that opens it")
    return clear
