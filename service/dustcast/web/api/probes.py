"""Liveness and readiness, which need no key."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from dustcast.web.context import Running
from dustcast.web.errors import problems

router = APIRouter(tags=["probes"])


class Liveness(BaseModel):
    status: str = "ok"


class Readiness(BaseModel):
    status: str = "ready"
    device: str | None = Field(description="What the workers forecast on; null if none is running.")
    workers: int
    failing: list[str] = Field(description="The tasks that are failing, in any process. Readings are still stored.")


@router.get("/healthz", summary="Whether the process is alive")
async def healthz() -> Liveness:
    return Liveness()


@router.get(
    "/readyz",
    summary="Whether readings can be stored",
    responses=problems({503: "Redis is unavailable, or the data folder has gone."}),
)
def readyz(runtime: Running) -> Readiness:
    runtime.blobs.require_folders()
    workers = runtime.stats.workers()
    device = ",".join(sorted(set(workers.values()))) or None
    return Readiness(device=device, workers=len(workers), failing=runtime.stats.failing())
