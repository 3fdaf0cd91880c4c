"""Takes readings from any interface, and answers once the usable ones are durable."""

from collections.abc import Callable, Sequence
from time import perf_counter

from typing_extensions import TypedDict

from dustcast.core.clock import Clock
from dustcast.core.errors import Forbidden, Invalid, Unavailable
from dustcast.core.identity import BadValue
from dustcast.readings import meters
from dustcast.readings.admission import SiteAdmission, SiteProfile
from dustcast.readings.batch import Batch
from dustcast.readings.rejection_buffer import RejectionBuffer
from dustcast.settings.load import Settings
from dustcast.store.log_writer import BacklogFullError, LogWriter
from dustcast.store.rejections import Rejections
from dustcast.store.roster import Roster
from dustcast_models.data.channels import Kind


class Rejected(TypedDict):
    """A value that was dropped. If `field` is null, `site`, `lane` or `time`, so was the rest of that reading."""

    index: int
    field: str | None
    reason: str


class Receipt(TypedDict):
    accepted: int
    rejected: list[Rejected]


class Intake:
    """Belongs to one event loop."""

    def __init__(
        self, writer: LogWriter, roster: Roster, rejections: Rejections, settings: Callable[[], Settings], clock: Clock
    ) -> None:
        self._writer, self._clock = writer, clock
        self._admission = SiteAdmission(roster, settings)
        self._rejections = RejectionBuffer(rejections)
        self._last_stamp = 0

    async def submit(self, kind: Kind, readings: Sequence[object], allowed: frozenset[str] | None = None) -> Receipt:
        """`readings` are dicts in the API's fields. Raises RequestError if none is usable, and REDIS_ERRORS."""
        began, now = perf_counter(), self._clock()
        if not self._admission.current(now):
            await self._admission.refresh(now)
        batch = Batch(kind, self._admission, allowed, now, self._stamp)
        try:
            batch.add(readings, self._admission.settings.limits.site_readings_per_minute)
        finally:
            for rejection in batch.rejections:
                self._rejections.add(kind, rejection.site, rejection.field, rejection.refusal, now)
        del readings  # Parsed readings are several times the size of packed ones, and many requests may be waiting.
        rejected: list[Rejected] = []
        for rejection in batch.rejections:
            rejected.append({"index": rejection.index, "field": rejection.field, "reason": str(rejection.refusal)})
        if not batch.entries:
            forbidden = {rejection.refusal.cause for rejection in batch.rejections} == {"forbidden_site"}
            detail = f"no reading was usable: {rejected[0]['reason'] if rejected else 'the batch is empty'}"
            raise (Forbidden if forbidden else Invalid)(detail, accepted=0, rejected=rejected)
        accepted = sum([len(entry.rows) for entry in batch.entries.values()])
        try:
            await self._writer.append(batch.entries)
        except BacklogFullError:
            detail = "too many readings are waiting to be archived; send the whole batch again later"
            raise Unavailable(detail, retry_after=10) from None
        meters.ACCEPTED[kind].inc(accepted)
        meters.SECONDS[kind].observe(perf_counter() - began)
        return {"accepted": accepted, "rejected": rejected}

    async def profile(self, name: object) -> SiteProfile:
        """What is known of the site with this id or alias. Raises BadValue if nothing can be so named."""
        if not self._admission.current(now := self._clock()):
            await self._admission.refresh(now)
        return self._admission.find(name)

    def refuse(self, kind: Kind, site: str | None, refusal: BadValue) -> None:
        """Counts a message that never became a reading, and shows it in the diagnostics."""
        self._rejections.add(kind, site, None, refusal, self._clock())

    async def close(self) -> None:
        await self._rejections.close()
        await self._writer.close()

    def _stamp(self, now: float) -> int:
        """The time of receipt, moved on by a microsecond where two readings would share it."""
        stamp = round(now * 1e6)
        self._last_stamp = self._last_stamp + 1 if 0 <= self._last_stamp - stamp < 1e6 else stamp
        return self._last_stamp
