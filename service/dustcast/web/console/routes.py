"""All of the console's addresses."""

from fastapi import APIRouter

from dustcast.web.console import actions, drive, pages, sign_in, site_page, site_weather, truck_link
from dustcast.web.console.assets import asset
from dustcast.web.console.guard import ConsoleRoute

router = APIRouter(route_class=ConsoleRoute)
router.add_api_route("/console/static/{name}", asset)
for part in (sign_in, pages, site_page, site_weather, actions, truck_link, drive):
    router.include_router(part.router)
