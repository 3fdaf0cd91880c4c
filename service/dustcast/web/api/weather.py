"""Weather forecasts, in and out."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request

from dustcast.core.identity import MAX_ID_LENGTH
from dustcast.forecasting.weather.rows import FORECAST_CHANNELS, LONGEST_PERIOD_MINUTES
from dustcast.operations.weather import SiteWeather, add_forecasts, weather_of
from dustcast.readings.bodies import expand
from dustcast.readings.faults import Receipt
from dustcast.readings.parsing import MAX_BATCH, parse_json
from dustcast.store.keys import Access
from dustcast.web.api.context import KnownPlace, needs
from dustcast.web.api.readings import channel_schema
from dustcast.web.api.sites import NO_SITE
from dustcast.web.context import Running
from dustcast.web.errors import problems

router = APIRouter(tags=["weather"])

_TIME = {"type": ["string", "number"]}
_ROW: dict[str, Any] = {
    "title": "WeatherForecastRow",
    "type": "object",
    "required": ["issued_at", "time"],
    "properties": {
        "site": {
            "type": ["string", "integer", "null"],
            "maxLength": MAX_ID_LENGTH,
            "description": "Without it, the row serves every site that has no rows of its own.",
        },
        "issued_at": _TIME | {"description": "When the forecast became known. No earlier origin uses it."},
        "time": _TIME | {"description": "The start of the period that the row describes."},
        "period_minutes": {"type": "integer", "minimum": 1, "maximum": LONGEST_PERIOD_MINUTES, "default": 60},
        **{name: channel_schema(channel) for name, channel in FORECAST_CHANNELS.items()},
    },
}
_BODY = {
    "schema": {"oneOf": [_ROW, {"type": "array", "items": _ROW, "minItems": 1, "maxItems": MAX_BATCH}]},
    "example": {"issued_at": "2026-03-01T08:00:00+08:00", "time": "2026-03-01T15:00:00+08:00", "wind_speed": 7.5},
}


@router.post(
    "/v1/weather",
    summary="Store weather forecasts",
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": _BODY}}},
    responses=problems(
        {
            400: "The body cannot be parsed.",
            413: "The body or the batch is too large.",
            415: "The Content-Encoding is not gzip.",
            422: "No row was usable; `rejected` says why.",
        }
    ),
)
async def post_weather(
    access: Annotated[Access, Depends(needs("gateway"))], runtime: Running, request: Request
) -> Receipt:
    """Takes one row or an array, and answers 200 once the usable ones are on disk.

    A bad value drops that field only, and is listed. Sending the same `site`, `issued_at` and `time` again replaces
    the fields that are given."""
    body = await request.body()

    def store() -> Receipt:
        rows = parse_json(expand(body, request.headers, runtime.settings.limits.body_bytes))
        return add_forecasts(runtime, rows if isinstance(rows, list) else [rows], access.sites)

    return await asyncio.to_thread(store)


@router.get("/v1/sites/{site:path}/weather", summary="The weather forecast that serves a site", responses=NO_SITE)
def get_site_weather(site: KnownPlace, runtime: Running) -> SiteWeather:
    return weather_of(runtime, site)
