"""What ingest needs to know about each sender and site, kept in memory, and the limits on sites."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dustcast.core.identity import BadValue, site_id, trimmed
from dustcast.readings.dialect import Dialect, dialect_of
from dustcast.settings.load import Settings
from dustcast.settings.site import SiteSettings
from dustcast.store.db import REDIS_ERRORS, shard_of
from dustcast.store.roster import Roster
from dustcast_models.data.channels import KINDS


class Sender(NamedTuple):
    """A key, or another way in. `sites` are those that it may write, or None for all; they never change for one id."""

    id: str
    sites: frozenset[str] | None = None


ADMIN = Sender("admin")


@dataclass(slots=True)
class SiteProfile:
    """A site as one sender writes it."""

    site: str
    shard: int
    settings: SiteSettings
    zone: ZoneInfo | None
    dialect: Dialect
    admitted: bool = False
    readings_this_minute: int = 0


@dataclass(slots=True)
class Account:
    """One sender's use of this process. `profiles` has the sites that it has written, under each of their names."""

    id: str
    sites: frozenset[str] | None
    profiles: dict[str, SiteProfile] = field(default_factory=dict)
    readings_this_minute: int = 0

    def may_write(self, profile: SiteProfile) -> bool:
        return self.sites is None or profile.site in self.sites or not self.sites.isdisjoint(profile.settings.aliases)


class SiteAdmission:
    """Each API process counts on its own."""

    def __init__(self, roster: Roster, settings: Callable[[], Settings]) -> None:
        self._roster, self._latest_settings = roster, settings
        self._follow(settings())
        self._accounts: dict[str, Account] = {}
        self._minute: float = math.nan
        self._known: set[str] = set()
        self._creators: dict[str, str] = {}
        self._created: Counter[str] = Counter()
        self._loaded = False
        self._loading: asyncio.Task[None] | None = None

    def current(self, now: float) -> bool:
        return now // 60 == self._minute and self._latest_settings() is self.settings

    async def refresh(self, now: float) -> None:
        """Starts a minute's counts, and learns of changed settings and of other processes' sites."""
        while not self._loaded or self._latest_settings() is not self.settings:
            await asyncio.shield(self._start_loading())
            self._minute = self._minute if self._accounts else now // 60
        if now // 60 != self._minute:
            self._minute = now // 60
            self._accounts = {name: account for name, account in self._accounts.items() if account.readings_this_minute}
            for account in self._accounts.values():
                account.readings_this_minute = 0
                for profile in account.profiles.values():
                    profile.readings_this_minute = 0
            # No request waits for this. If Redis is down, their own writes say so.
            self._start_loading().add_done_callback(lambda task: task.cancelled() or task.exception())

    def account(self, sender: Sender) -> Account:
        if (account := self._accounts.get(sender.id)) is None:
            sites = None if sender.sites is None else frozenset(map(trimmed, sender.sites))
            account = self._accounts[sender.id] = Account(sender.id, sites)
        return account

    def find(self, value: object, account: Account | None = None) -> SiteProfile:
        if account and type(value) is int and (profile := account.profiles.get(str(value))):
            return profile
        name = site_id(value)
        site = self._aliases.get(name, name)
        if account and (profile := account.profiles.get(site)):
            return profile
        own = self.settings.site(site)
        return SiteProfile(site, shard_of(site), own, ZoneInfo(own.timezone) if own.timezone else None, dialect_of(own))

    def admit(self, profile: SiteProfile, account: Account) -> bool:
        """Call for a site's first usable reading, so that nonsense takes up no place. Returns whether it is new."""
        if profile.settings.retired:
            raise BadValue("retired_site", "the site is retired; `dustcast sites restore` brings it back")
        if new := profile.site not in self._known:
            self._take_place(profile.site, account)
        profile.admitted = True
        account.profiles.update(dict.fromkeys((profile.site, *profile.settings.aliases), profile))
        return new

    def withdraw(self, created: Iterable[SiteProfile], account: Account) -> None:
        """Gives back the places of new sites whose readings were refused after all."""
        for profile in created:
            self._known.discard(profile.site)
            if self._creators.pop(profile.site, None):
                self._created[account.id] -= 1
            for name in (profile.site, *profile.settings.aliases):
                account.profiles.pop(name, None)

    async def record(self, created: Iterable[SiteProfile]) -> None:
        """Lets other processes, and the next start, know whose quota new sites count against."""
        if creators := {each.site: self._creators[each.site] for each in created if each.site in self._creators}:
            with suppress(*REDIS_ERRORS):
                await asyncio.to_thread(self._roster.note_creators, creators)

    def _follow(self, settings: Settings) -> None:
        self.settings, self._aliases = settings, settings.aliases()
        self.site_field = settings.defaults.fields.get("site", "site")
        self.readings_per_minute = settings.limits.site_readings_per_minute

    def _take_place(self, site: str, account: Account) -> None:
        limits = self.settings.limits
        if (room := limits.sites - len(self._known)) <= 0:
            reason = f"there are already {limits.sites:,} sites, which is the limit (limits.sites)"
            raise BadValue("too_many_sites", reason)
        # A site that is named in the key or in the configuration is the operator's choice, and not the sender's.
        if account.sites is None and account.id != ADMIN.id and site not in self.settings.sites:
            if (created := self._created[account.id]) >= (limits.sites_per_key or room):
                reason = f"this sender has created {created:,} sites, which is its share (limits.sites_per_key)"
                raise BadValue("too_many_sites", reason)
            self._creators[site] = account.id
            self._created[account.id] += 1
        self._known.add(site)

    def _start_loading(self) -> asyncio.Task[None]:
        if self._loading is None or self._loading.done():
            self._loading = asyncio.create_task(self._load())
        return self._loading

    async def _load(self) -> None:
        settings = self._latest_settings()
        # Sites go only by an edit, which changes the settings.
        afresh = settings is not self.settings
        known, creators = (set(), {}) if afresh else (self._known, self._creators)
        sites, created = await asyncio.to_thread(self._news, known, creators)
        if afresh:
            self._follow(settings)
            self._accounts, self._known, self._creators, self._created = {}, known, creators, Counter()
        known |= sites
        self._created.update(sender for site, sender in created.items() if site not in creators)
        creators |= created
        self._loaded = True

    def _news(self, known: set[str], creators: dict[str, str]) -> tuple[set[str], dict[str, str]]:
        """The sites in service that are not known, and the creators. Requests go on while this goes through all."""
        sites = {site for kind in KINDS for site in self._roster.times(kind)}
        created = self._roster.creators().items()
        return sites - known, {site: sender for site, sender in created if site in sites and site not in creators}
