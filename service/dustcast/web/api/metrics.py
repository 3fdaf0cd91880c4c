"""Metrics for Prometheus."""

import asyncio

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from dustcast.web.api.context import Reader
from dustcast.web.context import Running
from dustcast.web.metrics.scrape import scrape

router = APIRouter(tags=["probes"])

# Well inside Prometheus's own 10 s, so that a Redis that hangs is not mistaken for a dead service.
PING_SECONDS = 3


@router.get("/metrics", summary="Metrics, in Prometheus's text format", response_class=PlainTextResponse)
async def metrics(_access: Reader, runtime: Running) -> PlainTextResponse:
    try:
        redis_up = await asyncio.wait_for(asyncio.to_thread(runtime.db.reachable), PING_SECONDS)
    except TimeoutError:
        redis_up = False
    return PlainTextResponse(await asyncio.to_thread(scrape, runtime, redis_up), media_type="text/plain; version=0.0.4")
