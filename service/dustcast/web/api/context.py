"""What routes ask for: a key with some role, a site, a time."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from typing import Annotated, TypeVar
from zoneinfo import ZoneInfo

from fastapi import Depends, Path, Query
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BeforeValidator, WithJsonSchema

from dustcast.core.errors import Forbidden, Invalid
from dustcast.core.identity import BadValue
from dustcast.core.times import bound_in, parse_moment
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.lookup import require_place, require_site
from dustcast.settings.zones import zone_of
from dustcast.store.alert_archive import Cursor
from dustcast.store.keys import Access, Role, digest_of
from dustcast.web.context import Running
from dustcast.web.errors import Unauthenticated

T = TypeVar("T")

bearer = HTTPBearer(auto_error=False, description="The admin key, or one from `dustcast keys create`.")


async def authorise(runtime: Runtime, key: str | None, *roles: Role) -> Access:
    """Any one of the roles is enough."""
    access = None
    if key:
        digest = digest_of(key)
        access = runtime.keys.remembered(digest) or await asyncio.to_thread(runtime.keys.check, digest)
    if access is None:
        raise Unauthenticated("a valid key is needed, as `Authorization: Bearer KEY`", "Bearer")
    if access.truck and access.truck not in (runtime.settings.fleet.trucks if runtime.settings.fleet else ()):
        raise Unauthenticated("this key's truck is not in the fleet", "Bearer")
    if not any(map(access.may, roles)):
        raise Forbidden(f"this needs a key with the role {' or '.join(roles)}, and this one has the role {access.role}")
    return access


def needs(*roles: Role) -> Callable[..., Awaitable[Access]]:
    async def check(runtime: Running, given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]) -> Access:
        return await authorise(runtime, given.credentials if given else None, *roles)

    return check


Reader = Annotated[Access, Depends(needs("read"))]
Operator = Annotated[Access, Depends(needs("operator"))]
Viewer = Annotated[Access, Depends(needs("read", "truck"))]
Driver = Annotated[Access, Depends(needs("operator", "truck"))]
Admin = Annotated[Access, Depends(needs("admin"))]


SiteInPath = Annotated[str, Path(description="The site's id, URL-encoded.")]
"""For paths with `{site:path}`, since an id may hold a slash."""


def _site(_access: Reader, runtime: Running, site: SiteInPath) -> str:
    return require_site(runtime, site)


def _place(_access: Reader, runtime: Running, site: SiteInPath) -> str:
    return require_place(runtime, site)


# Both check for a reading key first. A place need not have sent a reading.
KnownSite = Annotated[str, Depends(_site)]
KnownPlace = Annotated[str, Depends(_place)]


def _instant(value: object) -> datetime:
    # An unescaped + in a query arrives as a space.
    text = str(value)
    return parse_moment(text[:19] + text[19:].replace(" ", "+"))


Instant = Annotated[
    datetime,
    BeforeValidator(_instant),
    WithJsonSchema({"type": "string", "examples": ["2026-03-01", "2026-03-01T00:00:00Z"]}),
]
"""A query's date, ISO 8601 time or epoch. It may have no offset, so it goes through `bounds`."""


def bounds(
    runtime: Runtime, start: datetime | None, end: datetime | None, *sites: str | None
) -> tuple[float | None, float | None]:
    """In epoch seconds. A date, or a time with no offset, is read in the sites' zone."""
    zone = ZoneInfo(zone_of(runtime.settings, sites))
    try:
        return bound_in(start, zone) if start else None, bound_in(end, zone) if end else None
    except BadValue as refusal:
        raise Invalid(f"`from` or `to`: {refusal}") from None


def _cursor(
    after: Annotated[
        str | None, Query(alias="next", description="From the page before.", pattern="^[0-9]{1,17}-[0-9a-z]{1,32}$")
    ] = None,
) -> Cursor | None:
    time, _, last_id = (after or "").partition("-")
    return (int(time), last_id) if after else None


After = Annotated[Cursor | None, Depends(_cursor)]


def following(found: Sequence[T], limit: int, place_of: Callable[[T], Cursor]) -> str | None:
    """A page's `next`, given one more than its `limit` of records if there are more."""
    return "{}-{}".format(*place_of(found[limit - 1])) if len(found) > limit else None
