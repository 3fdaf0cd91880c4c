"""HJ 212 monitors that have been refused, and giving one a site."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from dustcast.core.clock import utc
from dustcast.core.errors import Conflict, NotFound
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.configure import configure
from dustcast.readings.hj212.units import likely_units
from dustcast.settings.devices import ChannelName, SiteId
from dustcast.store.monitors import Sighting

Secret = Annotated[str, Field(max_length=64)]


class RefusedMonitor(BaseModel):
    mn: str
    cause: Literal["unknown_device", "wrong_password", "wrong_key"]
    site: str | None = Field(description="Null for an unknown device.")
    address: str = Field(description="Where its latest packet came from.")
    last_at: datetime
    encrypted: bool
    values: dict[str, float] = Field(description="Its latest record, as it was sent.")
    likely_units: dict[str, str] = Field(description="What the size of those values suggests, if not the standard's.")


class Adoption(BaseModel, extra="forbid"):
    site: SiteId = Field(description="It need not exist yet.")
    password: Secret | None = Field(default=None, description="By default, the one that the monitor last sent.")
    key: Secret | None = Field(default=None, description="Its SM4 key, if it encrypts.")
    units: dict[ChannelName, str] = Field(default={}, description="Those that are not the standard's.")
    replace: bool = Field(default=False, description="Allows it to take the place of the site's present monitor.")


def refused_monitors(runtime: Runtime) -> list[RefusedMonitor]:
    """Those of the last 7 days that would still be refused, newest first."""
    sites = runtime.settings.monitor_sites()
    return [
        RefusedMonitor.model_validate(
            {"mn": each.device, "cause": each.cause, "site": sites.get(each.device), "address": each.address}
            | {"last_at": utc(each.at), "encrypted": each.encrypted, "values": each.values}
            | {"likely_units": likely_units(each.values)}
        )
        for each in runtime.monitors.sightings(runtime.clock())
        if (each.cause == "unknown_device") == (each.device not in sites)
    ]


def adopt(runtime: Runtime, device: str, adoption: Adoption, by: str) -> None:
    """Its next packet is taken, on the connection that it already has."""
    settings, seen = runtime.settings, runtime.monitors.sighting(device)
    site = settings.aliases().get(adoption.site, adoption.site)
    present = settings.site(site).hj212
    if present and present.mn != device and not adoption.replace:
        raise Conflict(f"{site!r} already has the monitor {present.mn}; ask to replace it")
    login = {"mn": device, "password": _password(adoption, seen), "key": adoption.key}
    configure(runtime, {site: {"hj212": login} | ({"units": adoption.units} if adoption.units else {})}, by)
    runtime.monitors.forget_sighting(device)


def release(runtime: Runtime, device: str, by: str) -> None:
    """The monitor is refused again. Its site keeps its history."""
    if (site := runtime.settings.monitor_sites().get(device)) is None:
        raise NotFound("no site has that monitor")
    if device in runtime.current.configured.monitor_sites():
        raise Conflict("the monitor is in the configuration file; take it out there")
    configure(runtime, {site: {"hj212": None}}, by)


def _password(adoption: Adoption, seen: Sighting | None) -> str:
    if adoption.password is not None:
        return adoption.password
    if seen is None:
        raise NotFound("no such monitor has been refused lately, so its password must be given")
    return seen.password
