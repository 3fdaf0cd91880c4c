"""The page on which a dispatcher makes, shows and revokes a truck's link."""

from urllib.parse import urlsplit

import segno
from fastapi import APIRouter, Response
from markupsafe import Markup

from dustcast.core.words import say
from dustcast.operations.drivers import links
from dustcast.web.console.forms import done
from dustcast.web.console.frame import page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import Acting, Fields
from dustcast.web.console.truck_actions import TruckId

router = APIRouter(route_class=ConsoleRoute, prefix="/console/truck")


@router.get("/link")
def show(asking: Acting, truck: TruckId) -> Response:
    link = links.console_link(asking.runtime, truck, str(asking.request.base_url))
    return page(
        asking,
        "truck_link.html",
        truck=truck,
        link=link,
        code=link and Markup(segno.make_qr(link, error="m").svg_inline(omitsize=True, light="#fff")),
        local=urlsplit(link or "").hostname in ("localhost", "127.0.0.1", "::1"),
        chats=[chat.label for chat in links.chats_of(asking.runtime, truck)],
    )


@router.post("/link")
def make(asking: Acting, _fields: Fields, truck: TruckId) -> Response:
    links.console_link(asking.runtime, truck, str(asking.request.base_url), make=True)
    return done(asking, say("The link is ready."))


@router.post("/revoke-links")
def revoke(asking: Acting, _fields: Fields, truck: TruckId) -> Response:
    links.revoke(asking.runtime, truck)
    return done(asking, say("The links of {truck} are revoked.", truck=truck))
