"""The part of a site's page that shows the coming weather."""

from fastapi import APIRouter, Response

from dustcast.operations.weather import weather_of
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import SignedIn
from dustcast.web.console.rendering import render
from dustcast.web.console.site_page import Site

router = APIRouter(route_class=ConsoleRoute)

_SHOWN_HOURS = 14


@router.get("/console/site/weather")
def weather(asking: SignedIn, site: Site) -> Response:
    hours, rules = weather_of(asking.runtime, site).hours[:_SHOWN_HOURS], asking.runtime.settings.site(site)
    return render("weather.html", hours=hours, rules=rules, now=asking.now, timezone=rules.grid.timezone)
