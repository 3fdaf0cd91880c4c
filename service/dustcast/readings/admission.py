"""What ingest needs to know about each site, kept in memory, and the limits on sites."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from dustcast.core.identity import BadValue, site_id
from dustcast.readings.dialect import Dialect
from dustcast.settings.load import Settings
from dustcast.settings.site import SiteSettings
from dustcast.store.db import shard_of
from dustcast.store.roster import Latest, Roster
from dustcast_models.data.channels import CHANNELS, Channel

_COUNTERS = {name: replace(channel, high=2**53) for name, channel in CHANNELS.items()}


@dataclass(slots=True)
class SiteProfile:
    site: str
    shard: int
    settings: SiteSettings
    zone: ZoneInfo | None
    dialect: Dialect | None
    admitted: bool = False
    readings_this_minute: int = 0

    def channel(self, name: str) -> Channel:
        return _COUNTERS[name] if name in self.settings.cumulative else CHANNELS[name]


class SiteAdmission:
    """`open` has the sites whose checked readings can be stored as they come. Each API process counts on its own."""

    def __init__(self, roster: Roster, settings: Callable[[], Settings]) -> None:
        self.open: dict[str, SiteProfile] = {}
        self._admitted: dict[str, SiteProfile] = {}
        self._roster, self._latest_settings = roster, settings
        self.settings = settings()
        self._aliases = self.settings.aliases()
        self._minute: float = math.nan
        self._known: set[str] = set()
        self._loading: asyncio.Future[Latest] | None = None

    def current(self, now: float) -> bool:
        return now // 60 == self._minute and self._latest_settings() is self.settings

    async def refresh(self, now: float) -> None:
        """Starts a minute's counts, and learns of changed settings and of other processes' sites."""
        if self._loading is None or self._loading.done():
            self._loading = asyncio.ensure_future(asyncio.to_thread(self._roster.all))
        known = await asyncio.shield(self._loading)
        if not self.current(now):
            if (settings := self._latest_settings()) is not self.settings:
                self.settings, self._aliases = settings, settings.aliases()
            self._known, self._minute = set(known), now // 60
            self.open.clear()
            self._admitted.clear()

    def find(self, value: object) -> SiteProfile:
        name = site_id(value)
        site = self._aliases.get(name, name)
        if profile := self._admitted.get(site):
            return profile
        own = self.settings.site(site)
        return SiteProfile(site, shard_of(site), own, ZoneInfo(own.timezone) if own.timezone else None, Dialect.of(own))

    def admit(self, profile: SiteProfile) -> None:
        """Call for a site's first usable reading, so that nonsense takes up no place."""
        if profile.settings.retired:
            raise BadValue("retired_site", "the site is retired; `dustcast sites restore` brings it back")
        if profile.site not in self._known:
            if len(self._known) >= (limit := self.settings.limits.sites):
                raise BadValue(
                    "too_many_sites", f"there are already {limit:,} sites, which is the limit (limits.sites)"
                )
            self._known.add(profile.site)
        profile.admitted, self._admitted[profile.site] = True, profile
        if profile.dialect is None:
            for name in (profile.site, *profile.settings.aliases):
                self.open[name] = profile
