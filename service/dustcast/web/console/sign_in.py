"""Signing in with a key, and out again."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from dustcast.core.words import say
from dustcast.store.keys import digest_of
from dustcast.store.sessions import new_token
from dustcast.web.console.guard import SIGN_IN, ConsoleRoute, local_page
from dustcast.web.console.page_request import SESSION_COOKIE, Fields, form_token, set_cookie
from dustcast.web.console.rendering import render
from dustcast.web.context import Running

router = APIRouter(route_class=ConsoleRoute)


@router.get(SIGN_IN)
def ask_for_key(request: Request, next: str = "/") -> Response:
    return _form(request, next)


@router.post(SIGN_IN)
def sign_in(request: Request, runtime: Running, fields: Fields) -> Response:
    digest, wanted = digest_of(fields.get("key", "")), fields.get("next")
    access = runtime.keys.check(digest)
    if access is None:
        return _form(request, wanted, 401, say("That key is not known, or has been revoked."))
    if not access.may("read"):
        return _form(request, wanted, 403, say("A gateway's, a truck's or a tracker's key cannot sign in."))
    sessions = runtime.sessions
    sessions.end(request.cookies[SESSION_COOKIE])
    response = RedirectResponse(local_page(wanted), 303)
    set_cookie(request, response, SESSION_COOKIE, sessions.start(digest))
    return response


@router.post("/console/sign-out")
def sign_out(request: Request, runtime: Running, _fields: Fields) -> Response:
    runtime.sessions.end(request.cookies[SESSION_COOKIE])
    response = RedirectResponse(SIGN_IN, 303)
    response.delete_cookie(SESSION_COOKIE)
    return response


def _form(request: Request, wanted: str | None, status: int = 200, refusal: str = "") -> Response:
    """The cookie given here has no session behind it. It only ties the form to this browser."""
    cookie = request.cookies.get(SESSION_COOKIE) or new_token()
    response = render("sign_in.html", status, token=form_token(cookie), next=local_page(wanted), refusal=refusal)
    if cookie != request.cookies.get(SESSION_COOKIE):
        set_cookie(request, response, SESSION_COOKIE, cookie)
    return response
