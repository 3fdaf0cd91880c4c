"""Who is asking: the session behind a cookie, and the token that proves a form is the console's own."""

import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response

from dustcast.core.errors import Forbidden
from dustcast.core.words import say
from dustcast.operations.runtime import Runtime
from dustcast.store.keys import Access, digest_of
from dustcast.web.context import Running
from dustcast.web.errors import Unauthenticated

SESSION_COOKIE = "dustcast_session"


@dataclass(frozen=True)
class PageRequest:
    request: Request
    runtime: Runtime
    access: Access
    now: float


def form_token(cookie: str) -> str:
    """Only a page that was served to the cookie's holder can know this."""
    return digest_of(f"form {cookie}")


def set_cookie(request: Request, response: Response, name: str, value: str, max_age: int | None = None) -> None:
    # The header needs no trust: it can only make the cookie stricter.
    secure = request.url.scheme == "https" or request.headers.get("x-forwarded-proto", "").startswith("https")
    response.set_cookie(name, value, max_age, secure=secure, httponly=True, samesite="lax")


def _signed_in(request: Request, runtime: Running) -> PageRequest:
    """The key is checked afresh each time, so revoking it ends its sessions."""
    cookie = request.cookies.get(SESSION_COOKIE)
    digest = runtime.sessions.key_digest(cookie) if cookie else None
    access = runtime.keys.check(digest) if digest else None
    if access is None or not access.may("read"):
        raise Unauthenticated(say("your session has ended; sign in again"))
    return PageRequest(request, runtime, access, runtime.clock())


SignedIn = Annotated[PageRequest, Depends(_signed_in)]


def _acting(asking: SignedIn) -> PageRequest:
    if not asking.access.may("operator"):
        raise Forbidden(say("this key is read-only; sign in with an operator key to act"))
    return asking


Acting = Annotated[PageRequest, Depends(_acting)]


async def _fields(request: Request) -> dict[str, str]:
    async with request.form(max_files=0, max_fields=20) as form:
        fields = {name: text for name, value in form.items() if (text := str(value).strip())}
    cookie, given = request.cookies.get(SESSION_COOKIE), fields.pop("token", "")
    # A neighbour on another port or subdomain can plant a cookie, but cannot forge the browser's own header.
    foreign = request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")
    if foreign or not cookie or not hmac.compare_digest(digest_of(given), digest_of(form_token(cookie))):
        raise Forbidden(say("the form is out of date or came from another site; reload the page and try again"))
    return fields


Fields = Annotated[dict[str, str], Depends(_fields)]
"""A posted form's filled fields, once its token has been checked."""
