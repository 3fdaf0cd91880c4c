"""The console's forms. Each is checked as the API checks its body, and handed to the same operation."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Annotated, Literal, TypeVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from dustcast.core.clock import utc
from dustcast.core.errors import Invalid, NotFound
from dustcast.core.identity import BadValue
from dustcast.core.times import parse_bound
from dustcast.operations import alerts, routes
from dustcast.operations.sites.edits import set_maintenance
from dustcast.planning.requests import Acceptance, Assignment, Dismissal, Hush, Job, Note, Order, Override
from dustcast.web.console.guard import ConsoleRoute, local_page
from dustcast.web.console.page_request import Acting, Fields, PageRequest
from dustcast.web.console.site_page import Site

router = APIRouter(prefix="/console", route_class=ConsoleRoute)

AnOrder = TypeVar("AnOrder", bound=Order)
SiteAction = Literal["job", "silence", "unsilence", "maintenance"]
_ON_ALERT: dict[str, tuple[Callable[..., object], type[Order]]] = {
    "acknowledge": (alerts.acknowledge, Note),
    "assign": (alerts.assign, Assignment),
    "complete": (alerts.complete, Note),
    "dismiss": (alerts.dismiss, Dismissal),
    "override": (alerts.override, Override),
}


@router.post("/alerts/{alert_id}/{action}")
def on_alert(asking: Acting, fields: Fields, alert_id: str, action: str) -> Response:
    if action not in _ON_ALERT:
        raise NotFound("there is no such action")
    act, form = _ON_ALERT[action]
    # Only the holds that the dispatcher saw are overridden, not one that has come since.
    holds = {"holds": fields["holds"].split()} if "holds" in fields else {}
    act(asking.runtime, alert_id, _order(form, {**fields, **holds}), asking.access.name)
    return _done(asking)


@router.post("/site/{action}")
def on_site(asking: Acting, fields: Fields, site: Site, action: SiteAction) -> Response:
    if action == "job":
        at = {"at": _local(fields["at"], asking.runtime.settings.site(site).grid.timezone)} if "at" in fields else {}
        alerts.make_job(asking.runtime, site, _order(Job, {**fields, **at}), asking.access.name)
    elif action == "silence":
        alerts.silence(asking.runtime, site, _order(Hush, fields), asking.access.name)
    elif action == "maintenance":
        set_maintenance(asking.runtime, site, "on" in fields, asking.access.name)
    else:
        alerts.end_silence(asking.runtime, site, asking.access.name)
    return _done(asking)


@router.post("/truck/accept")
def accept(asking: Acting, fields: Fields, truck: Annotated[str, Query(alias="id")]) -> Response:
    seen = {"passes": fields.get("passes", "").split()}
    routes.accept(asking.runtime, truck, _order(Acceptance, {**fields, **seen}), asking.access.name)
    return _done(asking)


@router.post("/trucks/plan")
def replan(asking: Acting, _fields: Fields) -> Response:
    routes.replan(asking.runtime)
    return _done(asking)


def _order(form: type[AnOrder], fields: Mapping[str, object]) -> AnOrder:
    try:
        return form.model_validate(fields)
    except ValidationError as error:
        causes = (f"{str(each['loc'][0]).replace('_', ' ')}: {each['msg']}" for each in error.errors())
        raise Invalid("; ".join(causes)) from None


def _local(text: str, timezone: str) -> datetime:
    try:
        return utc(parse_bound(text, ZoneInfo(timezone)))
    except BadValue as refusal:
        raise Invalid(f"at: {refusal}") from None


def _done(asking: PageRequest) -> Response:
    """The console's script refreshes the page itself; without it, the browser goes back to the page it was on."""
    if asking.request.headers.get("accept") == "application/json":
        return Response(status_code=204)
    before = urlsplit(asking.request.headers.get("referer", ""))
    return RedirectResponse(local_page(f"{before.path}?{before.query}".rstrip("?")), 303)
