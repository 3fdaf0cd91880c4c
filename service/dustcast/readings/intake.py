"""Takes readings from any interface, and answers once the usable ones are durable."""

import asyncio
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import NamedTuple

from dustcast.core.clock import Clock
from dustcast.core.errors import TooFrequent, Unavailable
from dustcast.core.identity import BadValue
from dustcast.readings import meters
from dustcast.readings.admission import ADMIN, Account, Sender, SiteAdmission, SiteProfile
from dustcast.readings.batch import Batch, Readings
from dustcast.readings.faults import Fault, Receipt
from dustcast.readings.rejection_buffer import RejectionBuffer
from dustcast.settings.load import Settings
from dustcast.store.log_writer import BacklogFullError, LogWriter
from dustcast.store.rejections import Rejections
from dustcast.store.resends import Resends
from dustcast.store.roster import Roster
from dustcast_models.data.channels import Kind

# A sender is heavy once a minute's readings would take about a thousandth of the backlog.
_BACKLOG_BYTES_A_HEAVY_READING = 2**16


class Attempt(NamedTuple):
    """Tells a request from all others, so that its readings without a time get the same times when it is sent again.

    `first` is true where it is known not to have been sent before, and so may reuse an older one's `token`.
    """

    token: bytes
    first: bool = False


class Intake:
    """Belongs to one event loop."""

    def __init__(
        self,
        writer: LogWriter,
        roster: Roster,
        rejections: Rejections,
        resends: Resends,
        settings: Callable[[], Settings],
        clock: Clock,
    ) -> None:
        self._writer, self._resends, self._clock = writer, resends, clock
        self._admission = SiteAdmission(roster, settings)
        self._rejections = RejectionBuffer(rejections)
        self._last_stamp = 0

    async def submit(
        self, kind: Kind, readings: Readings, sender: Sender = ADMIN, attempt: Attempt | None = None
    ) -> Receipt:
        """Raises RequestError if no reading is usable, and REDIS_ERRORS."""
        began, now, admission = perf_counter(), self._clock(), self._admission
        if not admission.current(now):
            await admission.refresh(now)
        account = admission.account(sender)
        batch = self._screen(kind, readings, account, now, self._stamp)
        if attempt and batch.first_stamp and batch.usable:
            batch.refund()
            token = kind.encode() + attempt.token
            first = await asyncio.to_thread(
                self._resends.first_stamp, sender.id, token, attempt.first, batch.first_stamp
            )
            batch = self._screen(kind, readings, account, now, lambda _now, _count: first)
        del readings  # Parsed readings are several times the size of packed ones, and many requests may be waiting.
        if batch.faults.distinct:
            self._rejections.add(kind, batch.faults.distinct.values(), now)
        if not batch.usable:
            raise batch.faults.refusal("reading")
        account.readings_this_minute += len(batch.taken)
        heavy = account.readings_this_minute * _BACKLOG_BYTES_A_HEAVY_READING > admission.settings.limits.backlog_bytes
        try:
            await self._writer.append(kind, batch.usable, heavy)
        except Exception as error:
            batch.refund()
            if isinstance(error, BacklogFullError):
                detail = "too many readings are waiting to be archived; send the whole batch again later"
                raise Unavailable(detail, retry_after=10) from None
            raise
        if batch.created:
            await admission.record(batch.created)
        meters.ACCEPTED[kind].inc(len(batch.taken))
        meters.SECONDS[kind].observe(perf_counter() - began)
        return batch.faults.receipt(len(batch.taken))

    async def profile(self, name: object) -> SiteProfile:
        """What is known of the site with this id or alias. Raises BadValue if nothing can be so named."""
        if not self._admission.current(now := self._clock()):
            await self._admission.refresh(now)
        return self._admission.find(name)

    def for_site(self, site: str, readings: Sequence[object]) -> list[object]:
        """The readings as that site's, whichever they name themselves, and under whatever field."""
        named = {"site": site, self._admission.site_field: site}
        return [each | named if isinstance(each, dict) else each for each in readings]

    def refuse(self, kind: Kind, site: str | None, refusal: BadValue, field: str | None = None) -> None:
        """Counts what never became a reading, and shows it in the diagnostics."""
        self._rejections.add(kind, [Fault(site, (field,), refusal, 1)], self._clock())

    def assume(self, kind: Kind, site: str, channel: str, unit: str) -> None:
        """Shows in the diagnostics that a value which stated no unit was taken to be in this one."""
        self._rejections.assume(kind, site, channel, unit, self._clock())

    async def close(self) -> None:
        await self._rejections.close()
        await self._writer.close()

    def _screen(
        self, kind: Kind, readings: Readings, account: Account, now: float, stamp: Callable[[float, int], int]
    ) -> Batch:
        batch = Batch(kind, self._admission, account, now)
        try:
            batch.add(readings, stamp)
        except TooFrequent:
            self._rejections.add(kind, batch.faults.distinct.values(), now)
            raise
        return batch

    def _stamp(self, now: float, count: int) -> int:
        """The time of receipt, moved on by microseconds where two readings would share it."""
        stamp = round(now * 1e6)
        first = self._last_stamp + 1 if 0 <= self._last_stamp - stamp < 1e6 else stamp
        self._last_stamp = first + count - 1
        return first
