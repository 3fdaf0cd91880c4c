"""All of the console's addresses."""

from fastapi import APIRouter

from dustcast.web.console import (
    actions,
    activity,
    alert_queue,
    drive,
    overview,
    report_pages,
    setup,
    sign_in,
    site_page,
    site_past,
    truck_actions,
    truck_link,
    truck_pages,
)
from dustcast.web.console.assets import asset
from dustcast.web.console.guard import ConsoleRoute

router = APIRouter(route_class=ConsoleRoute)
router.add_api_route("/console/static/{name}", asset)
for part in (sign_in, overview, alert_queue, site_page, site_past, actions, truck_link, drive):
    router.include_router(part.router)
for part in (truck_pages, truck_actions, activity, report_pages, setup):
    router.include_router(part.router)
