"""Endpoints that unmodified devices can be pointed at."""

import base64
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request
from fastapi.openapi.models import HTTPBase
from fastapi.security import APIKeyQuery
from fastapi.security.base import SecurityBase
from fastapi.security.utils import get_authorization_scheme_param

from dustcast.core.errors import TooFrequent, Unavailable
from dustcast.core.identity import BadValue
from dustcast.readings.admission import Sender
from dustcast.readings.bodies import expand
from dustcast.readings.devices.submit import submit_payload
from dustcast.readings.faults import Receipt
from dustcast.readings.parsing import parse_json
from dustcast.settings.devices import DeviceFormat
from dustcast.web.api.context import authorise, bearer
from dustcast.web.api.readings import attempt_of
from dustcast.web.context import Running
from dustcast.web.errors import Unauthenticated, problems

router = APIRouter(tags=["devices"], responses=problems({400: "The body is not JSON.", 413: "The body is too large."}))

_JSON: dict[str, Any] = {"requestBody": {"required": True, "content": {"application/json": {"schema": {}}}}}
_RATE = problems({429: "The site has sent too many readings this minute."})
_MONITOR = "/sensors/airgradient:{serial}"


class _BasicKey(SecurityBase):
    """FastAPI's own Basic scheme answers a malformed header by itself, in another format."""

    model, scheme_name = HTTPBase(scheme="basic", description="The key as the password, with any user."), "HTTPBasic"

    async def __call__(self, request: Request) -> str | None:
        scheme, given = get_authorization_scheme_param(request.headers.get("authorization"))
        try:
            user, _, password = base64.b64decode(given).decode().partition(":")
        except ValueError:
            return None
        return password or user if scheme.lower() == "basic" else None


async def _given_key(
    header: Annotated[Any, Depends(bearer)],
    basic: Annotated[str | None, Depends(_BasicKey())],
    query: Annotated[str | None, Depends(APIKeyQuery(name="key", auto_error=False))],
) -> str | None:
    return query or (header.credentials if header else basic)


GivenKey = Annotated[str | None, Depends(_given_key)]


async def _sender_of_key(runtime: Running, key: GivenKey) -> Sender:
    if not key:
        detail = "a key is needed: as `Authorization: Bearer KEY`, as the Basic password, or as ?key=KEY"
        raise Unauthenticated(detail, 'Basic realm="dustcast"')
    access = await authorise(runtime, key, "gateway")
    return Sender(access.id, access.sites)


From = Annotated[Sender, Depends(_sender_of_key)]
Site = Annotated[str | None, Query(description="The site to store it under. By default, the device's own id.")]
Serial = Annotated[str, Path(description="The monitor's serial number, which is the site's id or one of its aliases.")]


async def _take(
    request: Request, form: DeviceFormat, sender: Sender, site: str | None, device: str | None = None
) -> Receipt:
    state = request.app.state
    body = await request.body()
    attempt = attempt_of(request.headers, body)
    payload = parse_json(expand(body, request.headers, state.runtime.settings.limits.body_bytes))
    try:
        return await submit_payload(state.intake, form, payload, sender, device=device, site=site, attempt=attempt)
    except TooFrequent as error:
        raise (Unavailable(str(error), retry_after=error.retry_after) if form == "airgradient" else error) from None


@router.post("/v1/devices/sensor-community", summary="sensor.community", openapi_extra=_JSON, responses=_RATE)
async def sensor_community(
    request: Request, sender: From, site: Site = None, x_sensor: Annotated[str | None, Header()] = None
) -> Receipt:
    """For the firmware's "Send data to own API". The device's id is `X-Sensor`, such as `esp8266-1234567`."""
    return await _take(request, "sensor-community", sender, site, x_sensor)


@router.post("/v1/devices/purpleair", summary="PurpleAir", openapi_extra=_JSON, responses=_RATE)
async def purpleair(request: Request, sender: From, site: Site = None) -> Receipt:
    """For a custom data processor. The device's id is `SensorId`."""
    return await _take(request, "purpleair", sender, site)


@router.post("/v1/devices/the-things-stack", summary="The Things Stack", openapi_extra=_JSON, responses=_RATE)
async def the_things_stack(request: Request, sender: From, site: Site = None) -> Receipt:
    """For a JSON webhook. The device's id is `device_id`. An uplink with nothing usable gets 200 too."""
    return await _take(request, "the-things-stack", sender, site)


@router.post("/v1/devices/chirpstack", summary="ChirpStack", openapi_extra=_JSON, responses=_RATE)
async def chirpstack(request: Request, sender: From, site: Site = None, event: str = "up") -> Receipt:
    """For the HTTP integration, with JSON. The device's id is `devEui`. Other events than `up` are ignored."""
    if event != "up":
        return {"accepted": 0, "rejected": []}
    return await _take(request, "chirpstack", sender, site)


@router.post("/v1/devices/airgradient", summary="AirGradient, relayed", openapi_extra=_JSON)
async def airgradient(request: Request, sender: From, site: Site = None) -> Receipt:
    """For what a monitor's local `/measures/current` gives. The device's id is `serialno`."""
    return await _take(request, "airgradient", sender, site)


async def _sender_of_monitor(request: Request, runtime: Running, serial: Serial, key: GivenKey) -> Sender:
    if key := request.path_params.get("key") or key:
        return await _sender_of_key(runtime, key)
    try:
        profile = await request.app.state.intake.profile(serial)
    except BadValue:
        profile = None
    if profile is None or not profile.settings.trust_serial:
        raise Unauthenticated("a key is needed, or `trust_serial = true` for this monitor's site")
    return Sender(f"serial {profile.site}", frozenset([profile.site]))


FromMonitor = Annotated[Sender, Depends(_sender_of_monitor)]


@router.post(f"{_MONITOR}/measures", summary="AirGradient", openapi_extra=_JSON)
@router.post(f"/{{key}}{_MONITOR}/measures", include_in_schema=False)
async def airgradient_measures(request: Request, sender: FromMonitor, serial: Serial) -> Receipt:
    """Where a monitor posts once its `httpDomain` is this service. It needs no key if its site has `trust_serial`;
    a key may also come first in the path, as `/KEY/sensors/...`. It never gets 429, which it takes for success."""
    return await _take(request, "airgradient", sender, None, serial)


@router.get(f"{_MONITOR}/one/config", summary="AirGradient's settings")
@router.get(f"/{{key}}{_MONITOR}/one/config", include_in_schema=False)
async def airgradient_settings(_sender: FromMonitor) -> dict[str, str]:
    """Empty, so the monitor keeps those it has."""
    return {}
