"""The admin's pages, which add or change sites, trucks and depots, and adopt monitors. They store edits."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, get_args
from zoneinfo import available_timezones

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel

from dustcast.core.errors import Conflict, Forbidden, Invalid, NotFound
from dustcast.core.positions import from_wgs84
from dustcast.core.words import say
from dustcast.operations import fleet_edits
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites import monitors
from dustcast.operations.sites.configure import configure
from dustcast.planning.requests import Name
from dustcast.settings.devices import SiteId
from dustcast.settings.dispatch import Equipment
from dustcast.settings.edits import EditEntry
from dustcast.settings.fleet import Truck, WaterPoint
from dustcast.settings.position import Position
from dustcast.settings.site import SiteSettings
from dustcast.web.console.forms import done, read, saying_who, take_seen
from dustcast.web.console.frame import page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import Fields, PageRequest, SignedIn
from dustcast.web.console.paging import PageNumber, matches, paged

router = APIRouter(prefix="/console/setup", route_class=ConsoleRoute)

Existing = Annotated[str | None, Query(alias="id")]
_POSITION = ("latitude", "longitude", "datum")
_POLLUTANTS = ("pm25", "pm10", "tsp")
_ZONES = sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))


def _admin(asking: SignedIn) -> PageRequest:
    if not asking.access.may("admin"):
        raise Forbidden(say("only an admin can set up sites and trucks"))
    return asking


Admin = Annotated[PageRequest, Depends(_admin)]


class _NewSite(BaseModel):
    site: SiteId


class _Named(BaseModel):
    id: Name


@router.get("")
def setup(asking: Admin, find: str = "", number: PageNumber = 1) -> Response:
    runtime, settings = asking.runtime, asking.runtime.settings
    heard, refused = runtime.roster.all(), monitors.refused_monitors(runtime)
    sites = sorted(site for site in heard.keys() | settings.sites.keys() if not settings.site(site).retired)
    return page(
        asking,
        "setup.html",
        settings=settings,
        edited=fleet_edits.edited_fleet(runtime),
        shown=lambda position: _shown(runtime, position),
        monitors=[monitor for monitor in refused if matches(find, settings, monitor.site, monitor.mn)],
        heard=heard,
        find=find,
        listed=paged([site for site in sites if matches(find, settings, site)], number),
    )


@router.get("/site")
def site_form(asking: Admin, site: Existing = None) -> Response:
    runtime = asking.runtime
    if site is not None and not _is_site(runtime, site):
        raise NotFound(say("there is no site with that id"))
    own = runtime.settings.defaults if site is None else runtime.settings.site(site)
    values = {"site": site, "own": own, "position": _shown(runtime, own), "pollutants": _POLLUTANTS, "zones": _ZONES}
    return page(asking, "setup_site.html", **values)


@router.post("/site")
def save_site(asking: Admin, fields: Fields, site: Existing = None) -> Response:
    """Only what differs from the settings in force is stored, so the rest goes on following the file."""
    runtime, seen = asking.runtime, take_seen(fields)
    name = read(_NewSite, {"site": site or fields.get("site")}).site
    if site is None and (_is_site(runtime, name) or name in runtime.settings.aliases()):
        raise Conflict(say("There is already a site with that id. Change it from the list of sites."))
    own = runtime.settings.site(name)
    given: dict[str, Any] = {
        "name": fields.get("name", name if site is None else None),
        "timezone": fields.get("timezone"),
        "groups": _parts(fields.get("groups", "")),
        "no_spray_hours": _parts(fields.get("no_spray_hours", "")),
        "equipment": _equipment(fields, own.equipment),
        "water_litres": fields.get("water_litres", ""),
        "priority": fields.get("priority", ""),
        "fixed_threshold": {key: fields[key] for key in _POLLUTANTS if key in fields},
    }
    wanted = read(SiteSettings, given).model_dump(mode="json", include=set(given))
    changes = _differing(wanted, own.model_dump(mode="json", include=set(given)))
    with saying_who(asking, EditEntry):
        configure(runtime, {name: changes | _moved(runtime, fields, own)}, asking.access.name, seen)
    return done(asking, say("{name} is saved.", name=runtime.settings.name(name)), go="/console/setup")


@router.get("/truck")
def truck_form(asking: Admin, truck: Existing = None) -> Response:
    own = None if truck is None else _trucks(asking.runtime).get(truck)
    if truck is not None and own is None:
        raise NotFound(say("the truck {truck} is not in the fleet; it may have been removed", truck=truck))
    depots = fleet_edits.edited_fleet(asking.runtime).depots
    return page(asking, "setup_truck.html", truck=truck, own=own, depots=depots)


@router.post("/truck")
def save_truck(asking: Admin, fields: Fields, truck: Existing = None) -> Response:
    runtime, seen, trucks = asking.runtime, take_seen(fields), _trucks(asking.runtime)
    name = truck or read(_Named, fields).id
    if truck is None and name in trucks:
        raise Conflict(say("There is already a truck with that id. Change it from the list of trucks."))
    own = trucks.get(name)
    given = {
        "depot": fields.get("depot"),
        "tank_litres": fields.get("tank_litres"),
        "equipment": _equipment(fields, own.equipment if own else ()),
        "shifts": _parts(fields.get("shifts", "00:00-24:00")),
        "tracker": fields.get("tracker"),
    }
    wanted = read(Truck, given).model_dump(mode="json", include=set(given))
    device = wanted["tracker"] or name
    if other := next((key for key, each in trucks.items() if key != name and (each.tracker or key) == device), None):
        raise Conflict(say("{truck} already has that tracker.", truck=other))
    changes = _differing(wanted, own.model_dump(mode="json", include=set(given))) if own else wanted
    with saying_who(asking, EditEntry):
        fleet_edits.configure_truck(runtime, name, changes, asking.access.name, seen)
    return done(asking, say("{name} is saved.", name=name), go="/console/setup")


@router.post("/truck/remove")
def remove_truck(asking: Admin, fields: Fields, truck: Annotated[str, Query(alias="id")]) -> Response:
    with saying_who(asking, EditEntry):
        fleet_edits.remove_truck(asking.runtime, truck, asking.access.name, take_seen(fields))
    return done(asking, say("{truck} is removed.", truck=truck), go="/console/setup")


@router.post("/depot")
def save_depot(asking: Admin, fields: Fields, depot: Existing = None) -> Response:
    runtime, seen = asking.runtime, take_seen(fields)
    name, depots = depot or read(_Named, fields).id, fleet_edits.edited_fleet(runtime).depots
    if depot is None and name in depots:
        raise Conflict(say("There is already a depot with that name."))
    position = {key: fields.get(key) for key in _POSITION}
    kept = {"refill_minutes": depots[name].refill_minutes} if name in depots else {}
    if (point := read(WaterPoint, position | kept)).latitude is None or point.longitude is None:
        raise Invalid(say("A position needs both a latitude and a longitude."))
    with saying_who(asking, EditEntry):
        fleet_edits.place_depot(runtime, name, point, asking.access.name, seen)
    return done(asking, say("{name} is saved.", name=name))


@router.post("/monitor")
def adopt(asking: Admin, fields: Fields, device: Annotated[str, Query(alias="id")]) -> Response:
    runtime, units = asking.runtime, fields.pop("units", "").split()
    adoption = read(monitors.Adoption, {**fields, "units": dict(each.partition("=")[::2] for each in units)})
    if (owner := runtime.settings.monitor_sites().get(device, adoption.site)) != adoption.site:
        raise Conflict(say("Nothing was done, because {site} has that monitor.", site=runtime.settings.name(owner)))
    if (present := runtime.settings.site(adoption.site).hj212) and present.mn != device and not adoption.replace:
        raise Conflict(say("That site has the monitor {device}. Tick the box to replace it.", device=present.mn))
    monitors.adopt(runtime, device, adoption, asking.access.name)
    return done(asking, say("The monitor is adopted by {site}.", site=runtime.settings.name(adoption.site)))


def _is_site(runtime: Runtime, site: str) -> bool:
    return site in runtime.settings.sites or bool(runtime.roster.of(site))


def _trucks(runtime: Runtime) -> Mapping[str, Truck]:
    return runtime.settings.fleet.trucks if runtime.settings.fleet else {}


def _shown(runtime: Runtime, own: Position) -> dict[str, str]:
    """In the datum in which this service's users give positions."""
    datum = runtime.settings.defaults.datum
    if own.latitude is None or own.longitude is None:
        return {"latitude": "", "longitude": "", "datum": datum}
    north, east = from_wgs84(own.latitude, own.longitude, datum)
    return {"latitude": str(round(north, 6)), "longitude": str(round(east, 6)), "datum": datum}


def _moved(runtime: Runtime, fields: Mapping[str, str], own: Position) -> dict[str, Any]:
    """The new position, if the form's is not the one that it was given."""
    shown = _shown(runtime, own)
    given = {key: fields.get(key, shown[key] if key == "datum" else "") for key in _POSITION}
    if given == shown:
        return {}
    if not (given["latitude"] or given["longitude"]):
        return dict.fromkeys(("latitude", "longitude"))
    if not (given["latitude"] and given["longitude"]):
        raise Invalid(say("A position needs both a latitude and a longitude."))
    position = read(Position, given)
    return {"latitude": position.latitude, "longitude": position.longitude, "datum": "wgs84"}


def _differing(wanted: Mapping[str, Any], present: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are compared key by key, as they are merged."""
    changes = {name: value for name, value in wanted.items() if value != present.get(name)}
    tables = {name: _differing(value, present[name]) for name, value in changes.items() if isinstance(value, dict)}
    return {name: value for name, value in (changes | tables).items() if value != {}}


def _equipment(fields: Mapping[str, str], present: tuple[str, ...]) -> list[str]:
    """The ticked kinds, in the order of choice that they already have."""
    return [kind for kind in dict.fromkeys((*present, *get_args(Equipment))) if kind in fields]


def _parts(text: str) -> list[str]:
    return [part.strip() for part in re.split("[,，、]", text) if part.strip()]
