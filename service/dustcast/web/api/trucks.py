"""The trucks, and the ways in for their positions."""

from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel

from dustcast.core.errors import Invalid
from dustcast.operations import trucks
from dustcast.operations.trucks import TruckStatus, Whereabouts
from dustcast.planning.requests import Service
from dustcast.readings.bodies import expand
from dustcast.readings.faults import Receipt
from dustcast.readings.parsing import parse_json
from dustcast.readings.positions import from_osmand, from_traccar, from_traccar_client, own_reports
from dustcast.store.keys import Access
from dustcast.web.api.context import Driver, Instant, Viewer, authorise, bounds
from dustcast.web.api.devices import GivenKey
from dustcast.web.context import Running
from dustcast.web.errors import problems

router = APIRouter(prefix="/v1", tags=["trucks"], responses=problems({404: "There is no fleet, or no such truck."}))

_BAD_BODY = problems({400: "The body is not JSON.", 413: "The body is too large."})
_ANY_JSON: dict[str, Any] = {"requestBody": {"required": True, "content": {"application/json": {"schema": {}}}}}


class Trucks(BaseModel):
    trucks: list[TruckStatus]


class Track(BaseModel):
    positions: list[Whereabouts]


async def _reporter(runtime: Running, key: GivenKey) -> Access:
    return await authorise(runtime, key, "truck", "tracker")


async def _body(request: Request, runtime: Running) -> bytes:
    return bytes(expand(await request.body(), request.headers, runtime.settings.limits.body_bytes))


Reporter = Annotated[Access, Depends(_reporter)]
RawBody = Annotated[bytes, Depends(_body)]


@router.get("/trucks", summary="Where each truck is, and what it does next")
def list_trucks(access: Viewer, runtime: Running) -> Trucks:
    return Trucks(trucks=trucks.statuses(runtime, access.truck))


@router.put("/trucks/{truck:path}/service", summary="Take a truck out of service, or put it back")
def set_service(access: Driver, runtime: Running, truck: str, order: Service) -> TruckStatus:
    """Its passes go to other trucks at once, the most valuable first. Each that moves or is lost is announced."""
    access.check_truck(truck)
    return trucks.set_service(runtime, truck, order, access.name)


@router.get("/trucks/{truck:path}/positions", summary="A truck's recent positions")
def get_positions(
    access: Viewer,
    runtime: Running,
    truck: str,
    start: Annotated[Instant | None, Query(alias="from")] = None,
    end: Annotated[Instant | None, Query(alias="to")] = None,
) -> Track:
    access.check_truck(truck)
    return Track(positions=trucks.track_of(runtime, truck, *bounds(runtime, start, end)))


@router.post("/trucks/{truck:path}/positions", summary="Report positions", openapi_extra=_ANY_JSON, responses=_BAD_BODY)
def post_positions(access: Reporter, runtime: Running, truck: str, body: RawBody) -> Receipt:
    """`time`, `latitude` and `longitude` in WGS-84: one object, or an array of up to 10,000."""
    access.check_truck(truck)
    receipt = trucks.report_positions(runtime, truck, own_reports(parse_json(body)))
    if receipt["rejected"] and not receipt["accepted"]:
        raise Invalid(receipt["rejected"][0]["reason"], rejected=receipt["rejected"])
    return receipt


@router.get("/positions/osmand", summary="A position by the OsmAnd protocol", responses=_BAD_BODY)
@router.post("/positions/osmand", summary="The same, as a form or as Traccar Client's JSON", responses=_BAD_BODY)
def osmand(request: Request, access: Reporter, runtime: Running, body: RawBody) -> Receipt:
    """`id`, `lat`, `lon` and `timestamp`. An unusable position gets 200 too, or the device would send it for ever."""
    if body.lstrip().startswith(b"{"):
        return _take(runtime, access, *from_traccar_client(parse_json(body)))
    fields = {**request.query_params, **dict(parse_qsl(body.decode(errors="replace")))}
    return _take(runtime, access, *from_osmand(fields))


@router.post(
    "/positions/traccar", summary="A position that Traccar forwards", openapi_extra=_ANY_JSON, responses=_BAD_BODY
)
def traccar(access: Reporter, runtime: Running, body: RawBody) -> Receipt:
    """For `forward.type = json`. The device's id is its `uniqueId`."""
    return _take(runtime, access, *from_traccar(parse_json(body)))


def _take(runtime: Running, access: Access, device: str | None, report: Mapping[str, object]) -> Receipt:
    return trucks.report_positions(runtime, trucks.truck_of_tracker(runtime, device, access), [report])
