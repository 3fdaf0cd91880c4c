"""HJ 212 monitors that have been refused, and their adoption."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel

from dustcast.operations.sites import monitors
from dustcast.settings.hj212 import DEVICE_ID
from dustcast.web.api.context import Operator, Reader
from dustcast.web.context import Running
from dustcast.web.errors import problems

router = APIRouter(prefix="/v1/hj212", tags=["devices"])

Device = Annotated[str, Path(pattern=f"^{DEVICE_ID}$", description="The monitor's MN.")]


class RefusedMonitors(BaseModel):
    devices: list[monitors.RefusedMonitor]


@router.get("/unknown", summary="HJ 212 monitors that were lately refused")
def list_unknown(_access: Reader, runtime: Running) -> RefusedMonitors:
    """Those that no site has, and those whose password or key is wrong. Passwords are never shown."""
    return RefusedMonitors(devices=monitors.refused_monitors(runtime))


@router.put(
    "/devices/{mn}",
    summary="Let an HJ 212 monitor write a site",
    status_code=204,
    responses=problems({404: "It has not been heard, and no password is given.", 409: "It or the site is taken."}),
)
def adopt(access: Operator, runtime: Running, mn: Device, adoption: monitors.Adoption) -> None:
    monitors.adopt(runtime, mn, adoption, access.name)


@router.delete(
    "/devices/{mn}",
    summary="Undo an adoption",
    status_code=204,
    responses=problems({404: "No site has this monitor.", 409: "The monitor is in the configuration file."}),
)
def release(access: Operator, runtime: Running, mn: Device) -> None:
    monitors.release(runtime, mn, access.name)
