"""The forms of alerts and sites. Each is checked as the API checks its body, and handed to the same operation."""

from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Response

from dustcast.core.clock import utc
from dustcast.core.errors import Conflict, Invalid, NotFound
from dustcast.core.identity import BadValue
from dustcast.core.times import parse_bound
from dustcast.core.words import say, translatable
from dustcast.operations import alerts
from dustcast.operations.sites.edits import set_maintenance
from dustcast.planning.alert import Alert, Entry
from dustcast.planning.requests import AlertOrder, Assignment, Dismissal, Hush, Job, Note, Override
from dustcast.settings.edits import EditEntry
from dustcast.web.console.forms import done, read, saying_who, take_seen
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import Acting, Fields
from dustcast.web.console.site_page import Site

router = APIRouter(prefix="/console", route_class=ConsoleRoute)

_ON_ALERT: dict[str, tuple[Callable[..., Alert], type[AlertOrder], str]] = {
    "acknowledge": (alerts.acknowledge, Note, translatable("You acknowledged the alert at {site}.")),
    "assign": (alerts.assign, Assignment, translatable("You assigned the alert at {site}.")),
    "repair": (alerts.complete, Note, translatable("You marked the sensor at {site} as repaired.")),
    "dismiss": (alerts.dismiss, Dismissal, translatable("You dismissed the alert at {site}.")),
    "restore": (alerts.restore, Note, translatable("You brought back the alert at {site}.")),
    "override": (alerts.override, Override, translatable("You overrode the hold at {site}.")),
}


@router.post("/alerts/{alert_id}/{action}")
def on_alert(asking: Acting, fields: Fields, alert_id: str, action: str) -> Response:
    runtime, found = asking.runtime, alerts.find(asking.runtime, alert_id)
    if action not in _ON_ALERT or (action == "repair" and found.kind != "maintenance"):
        raise NotFound(say("there is no such action"))
    act, form, told = _ON_ALERT[action]
    # Only the holds that the dispatcher saw are overridden, not one that has come since.
    holds = {"holds": fields["holds"].split()} if "holds" in fields else {}
    order = read(form, {**fields, **holds})
    with saying_who(asking, Entry, found):
        if found.resolved_at and action != "restore":
            raise Conflict("resolved", last_change=found.history[-1].model_dump() if found.history else None)
        alert = act(runtime, alert_id, order, asking.access.name)
    undo = (f"/console/alerts/{alert_id}/restore", alert.version) if action == "dismiss" else None
    return done(asking, say(told, site=runtime.settings.name(alert.site)), undo)


@router.post("/site/job")
def make_job(asking: Acting, fields: Fields, site: Site) -> Response:
    settings = asking.runtime.settings
    at = {"at": _local(fields["at"], settings.site(site).grid.timezone)} if "at" in fields else {}
    once = {"token": fields.pop("once", None)}
    alerts.make_job(asking.runtime, site, read(Job, {**fields, **at, **once}), asking.access.name)
    return done(asking, say("You ordered a job at {site}.", site=settings.name(site)))


@router.post("/site/silence")
def silence(asking: Acting, fields: Fields, site: Site) -> Response:
    seen = take_seen(fields)
    with saying_who(asking, Entry):
        alerts.silence(asking.runtime, site, read(Hush, fields), asking.access.name, seen)
    return done(asking, say("You silenced {site}.", site=asking.runtime.settings.name(site)))


@router.post("/site/unsilence")
def end_silence(asking: Acting, fields: Fields, site: Site) -> Response:
    with saying_who(asking, Entry):
        alerts.end_silence(asking.runtime, site, asking.access.name, take_seen(fields))
    return done(asking, say("Messages about {site} are sent again.", site=asking.runtime.settings.name(site)))


@router.post("/site/maintenance")
def maintenance(asking: Acting, fields: Fields, site: Site) -> Response:
    with saying_who(asking, EditEntry):
        set_maintenance(asking.runtime, site, "on" in fields, asking.access.name, take_seen(fields))
    name = asking.runtime.settings.name(site)
    if "on" in fields:
        return done(asking, say("{site} is under maintenance.", site=name))
    return done(asking, say("Maintenance at {site} has ended.", site=name))


def _local(text: str, timezone: str) -> datetime:
    try:
        return utc(parse_bound(text, ZoneInfo(timezone)))
    except BadValue:
        raise Invalid(say("That time does not exist at the site, or comes twice there. Choose another.")) from None
