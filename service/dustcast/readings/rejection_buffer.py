"""Gathers rejections for the sites' diagnostics, and stores them without holding up any request."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from dustcast.readings import meters
from dustcast.readings.faults import Fault, shown
from dustcast.store.db import REDIS_ERRORS, SHARDS
from dustcast.store.rejections import ASSUMED_UNIT, NO_SITE, NOTES_A_SITE, SITES_A_SHARD, Note, Rejections
from dustcast_models.data.channels import Kind

_PAUSE_SECONDS = 0.25


class RejectionBuffer:
    """Belongs to one event loop."""

    def __init__(self, store: Rejections) -> None:
        self._store = store
        self._notes: dict[str, dict[tuple[str, str, str], Note]] = {}
        self._task: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()

    def add(self, kind: Kind, faults: Iterable[Fault], now: float) -> None:
        for fault in faults:
            cause, reason = fault.refusal.cause, str(fault.refusal)[:200].encode(errors="replace").decode()
            meters.REJECTED[kind, cause].inc(fault.count * len(fault.fields))
            for field in fault.fields[:NOTES_A_SITE]:
                name = kind, shown(field) or "", cause
                self._note(fault.site or NO_SITE, Note(*name, reason, fault.count, int(now), fault.refusal.ahead))

    def assume(self, kind: Kind, site: str, channel: str, unit: str, now: float) -> None:
        self._note(site, Note(kind, channel, ASSUMED_UNIT, unit, 1, int(now)))

    async def close(self) -> None:
        self._closing.set()
        if self._task:
            await self._task

    def _note(self, site: str, note: Note) -> None:
        if site not in self._notes and len(self._notes) >= SHARDS * SITES_A_SHARD:
            return
        own, name = self._notes.setdefault(site, {}), (note.kind, note.field, note.cause)
        if name in own:
            note.count += own[name].count
        elif len(own) >= NOTES_A_SITE and note.cause == "unknown_field":
            return
        own[name] = note
        if self._task is None:
            self._task = asyncio.create_task(self._store_all())

    async def _store_all(self) -> None:
        try:
            while self._notes:
                notes, self._notes = {site: list(own.values()) for site, own in self._notes.items()}, {}
                # Each sender was told in its reply, so these may be lost to an outage.
                with suppress(*REDIS_ERRORS):
                    await asyncio.to_thread(self._store.add, notes)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), _PAUSE_SECONDS)
        finally:
            self._task = None
