"""Gathers rejections for the sites' diagnostics, and stores them without holding up any request."""

import asyncio
from contextlib import suppress

from dustcast.core.identity import BadValue
from dustcast.readings import meters
from dustcast.store.db import REDIS_ERRORS, SHARDS
from dustcast.store.rejections import NO_SITE, NOTES_A_SITE, SITES_A_SHARD, Note, Rejections
from dustcast_models.data.channels import Kind

_PAUSE_SECONDS = 0.25


class RejectionBuffer:
    """Belongs to one event loop."""

    def __init__(self, store: Rejections) -> None:
        self._store = store
        self._notes: dict[str, dict[tuple[str, str, str], Note]] = {}
        self._task: asyncio.Task[None] | None = None

    def add(self, kind: Kind, site: str | None, field: str | None, refusal: BadValue, now: float) -> None:
        meters.REJECTED[kind, refusal.cause].inc()
        site, name = site or NO_SITE, (kind, field or "", refusal.cause)
        if site not in self._notes and len(self._notes) >= SHARDS * SITES_A_SHARD:
            return
        own = self._notes.setdefault(site, {})
        if name not in own:
            if len(own) >= NOTES_A_SITE and refusal.cause == "unknown_field":
                return
            own[name] = Note(*name)
        note = own[name]
        note.count, note.last_at, note.ahead = note.count + 1, int(now), refusal.ahead
        note.reason = str(refusal)[:200].encode(errors="replace").decode()
        if self._task is None:
            self._task = asyncio.create_task(self._store_all())

    async def close(self) -> None:
        if self._task:
            await self._task

    async def _store_all(self) -> None:
        try:
            while self._notes:
                notes, self._notes = {site: list(own.values()) for site, own in self._notes.items()}, {}
                # Each sender was told in its reply, so these may be lost to an outage.
                with suppress(*REDIS_ERRORS):
                    await asyncio.to_thread(self._store.add, notes)
                await asyncio.sleep(_PAUSE_SECONDS)
        finally:
            self._task = None
