"""Whether there is a site with some id."""

from dustcast.core.errors import NotFound
from dustcast.core.identity import MAX_ID_LENGTH, BadValue, site_id, trimmed
from dustcast.core.words import say
from dustcast.operations.runtime import Runtime
from dustcast.store.db import shard_of


def exists(runtime: Runtime, site: str) -> bool:
    try:
        site_id(site)
    except BadValue:
        return False
    return bool(runtime.roster.of(site)) or site in runtime.history.latest([shard_of(site)])


def require_site(runtime: Runtime, site: str) -> str:
    """Returns the id as it is stored. One from release 0.1 may have spaces around it."""
    for spelling in dict.fromkeys((site, trimmed(site[: 2 * MAX_ID_LENGTH + 1]))):
        if exists(runtime, spelling):
            return spelling
    if known_as := runtime.settings.aliases().get(spelling):
        raise NotFound(say("that is another name of the site {site}", site=repr(known_as)))
    raise NotFound(say("there is no site with that id; a site is created by its first reading"))


def require_place(runtime: Runtime, site: str) -> str:
    """For what needs no readings: a site may be set up before its first, or have rounds and no sensor."""
    own = runtime.settings.sites.get(site)
    return site if own and not own.retired else require_site(runtime, site)
