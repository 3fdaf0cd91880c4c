"""Which time zone a date means."""

from collections.abc import Iterable

from dustcast.settings.load import Settings


def zone_of(settings: Settings, sites: Iterable[str | None] = ()) -> str:
    """The one that the named sites share, or else the default one."""
    zones = {settings.site(site).grid.timezone for site in sites if site is not None}
    return zones.pop() if len(zones) == 1 else settings.defaults.grid.timezone
