"""Change the settings that are stored for sites, such as their names, positions, thresholds and devices."""

from collections.abc import Mapping
from typing import Any

from dustcast.core.errors import Conflict, Invalid
from dustcast.core.identity import site_id
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.edits import check_unedited, editing, store_edits
from dustcast.settings.edits import SiteEdit

_MOST_NAMED = 20


def configure(
    runtime: Runtime, changes: Mapping[str, Mapping[str, Any]], by: str, seen: int | None = None
) -> list[str]:
    """Stores all of the changes or none, and returns the sites that they altered. A site need not have sent anything.

    Each site's changes are written as in its table of the configuration file. None takes a stored setting away.
    """
    with editing(runtime, by) as edits:
        aliases, altered = runtime.settings.aliases(), []
        for name, own in changes.items():
            site = aliases.get(name, name)
            if site != name and site in changes:
                raise Conflict(f"{name!r} is another name of the site {site!r}, which is also given")
            if seen is not None:
                check_unedited(edits, site, ("site_changed",), seen)
            before = edits.sites.get(site, SiteEdit()).settings
            try:
                edits.of(site_id(site)).change(own, runtime.settings.defaults.datum)
            except ValueError as error:
                raise Invalid(f"{site}: {error}") from None
            if edits.of(site).settings != before:
                altered.append(site)
        try:
            edits.over(runtime.current.configured).check_monitors()
        except ValueError as error:
            raise Conflict(str(error)) from None
        if len(altered) > _MOST_NAMED:
            edits.note(runtime.clock(), by, "sites_changed", None)
        else:
            for site in altered:
                edits.note(runtime.clock(), by, "site_changed", site)
        if altered:
            store_edits(runtime, edits)
    return altered
