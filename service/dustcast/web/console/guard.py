"""What every reply of the console has: its language, its security headers, and errors that a person can read."""

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute

from dustcast.core.errors import Invalid
from dustcast.core.words import say, spoken
from dustcast.core.words.formats import series
from dustcast.web.console.languages import LANGUAGE_COOKIE, answering
from dustcast.web.console.page_request import set_cookie
from dustcast.web.console.rendering import render
from dustcast.web.errors import as_problem, problem_response
from dustcast_models.data.grid import DAY

SIGN_IN = "/console/sign-in"

# plotly.js adds empty style sheets and fills them through the CSSOM; this is the hash of no text.
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY_STYLE}; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; img-src 'self'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class ConsoleRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            with answering(request):
                try:
                    response = await handle(request)
                except Exception as error:
                    response = _explain(request, error)
                if request.query_params.get("lang") == spoken():
                    set_cookie(request, response, LANGUAGE_COOKIE, spoken(), max_age=365 * DAY)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def allow_images(response: Response, origins: list[str]) -> None:
    """Tile servers such as OpenStreetMap's refuse a request with no referrer. They are told the origin alone."""
    response.headers["Content-Security-Policy"] = " ".join((_POLICY, *origins))
    response.headers["Referrer-Policy"] = "strict-origin-when-cross-origin"


def local_page(address: str | None) -> str:
    """The address if it is one of the console's own, so that no link can make it redirect elsewhere."""
    return address if address and address.startswith(("/?", "/console/")) else "/"


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        # Its own wording is English, and meant for programmers.
        names = series(str(fault["loc"][-1]) for fault in error.errors())
        error = Invalid(say("the request lacks a value, or has one that cannot be used: {names}", names=names))
    if request.headers.get("accept") == "application/json":
        return problem_response(error)
    problem = as_problem(error)
    if problem.status == 401:
        wanted = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
        return RedirectResponse(SIGN_IN if wanted == "/" else f"{SIGN_IN}?{urlencode({'next': wanted})}", 303)
    return render("problem.html", problem.status, problem=problem, again=request.method == "GET")
