"""The driver's page. It holds nothing until its script sends the link's secret, so a link preview learns nothing."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.responses import JSONResponse

from dustcast.core.clock import utc
from dustcast.core.map_links import map_links
from dustcast.core.words import say
from dustcast.operations.drivers import sheets
from dustcast.operations.drivers.links import PAGE
from dustcast.planning.driving import wording
from dustcast.planning.driving.taps import Tap, may_undo
from dustcast.store.keys import digest_of
from dustcast.web.console.assets import asset
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.rendering import render
from dustcast.web.context import Running
from dustcast.web.errors import Unauthenticated

router = APIRouter(route_class=ConsoleRoute)


def _truck(runtime: Running, authorization: Annotated[str, Header()] = "") -> str:
    access = runtime.keys.check(digest_of(authorization.removeprefix("Bearer ")))
    if access is None or access.truck is None:
        raise Unauthenticated(say("this link has been revoked or is incomplete; ask the dispatcher for a new one"))
    return access.truck


Truck = Annotated[str, Depends(_truck)]


@router.get(PAGE)
def page() -> Response:
    response = render("drive.html")
    response.headers.update({"Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex"})
    return response


@router.get(f"{PAGE}.js")
def keeper(request: Request) -> Response:
    """A service worker can serve only addresses at or below its own folder."""
    return asset(request, "drive_keeper.js")


@router.get(f"{PAGE}/sheet")
def sheet(runtime: Running, truck: Truck) -> Response:
    with sheets.remembering(runtime, truck) as memory:
        current = sheets.sheet_of(runtime, truck, memory)
    now = runtime.clock()
    body = render(
        "drive_sheet.html",
        sheet=current,
        off_the_road=sheets.off_the_road(runtime, truck),
        now=now,
        moment=utc(now),
        timezone=current.timezone,
        banner=runtime.settings.banner,
        name_of=runtime.settings.name,
        wording=wording,
        map_links=map_links,
        may_undo=may_undo,
    ).body
    return JSONResponse({"truck": truck, "now": now, "html": bytes(body).decode()})


@router.post(f"{PAGE}/taps", status_code=204)
def take(runtime: Running, truck: Truck, tap: Tap) -> None:
    sheets.take(runtime, truck, tap)
