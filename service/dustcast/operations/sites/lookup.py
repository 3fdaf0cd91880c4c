"""Whether there is a site with some id."""

from dustcast.core.errors import NotFound
from dustcast.core.identity import BadValue, site_id
from dustcast.operations.runtime import Runtime
from dustcast.store.db import shard_of


def exists(runtime: Runtime, site: str) -> bool:
    try:
        return bool(runtime.roster.of(site_id(site))) or site in runtime.history.latest([shard_of(site)])
    except BadValue:
        return False


def require_site(runtime: Runtime, site: str) -> str:
    if exists(runtime, site):
        return site
    if known_as := runtime.settings.aliases().get(site):
        raise NotFound(f"that is another name of the site {known_as!r}")
    raise NotFound("there is no site with that id; a site is created by its first reading")
