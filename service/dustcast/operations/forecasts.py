"""A site's latest forecast, and what moved it."""

from datetime import datetime

from pydantic import BaseModel, Field

from dustcast.core.clock import utc
from dustcast.core.errors import NotFound, Unavailable
from dustcast.core.render.json_values import json_numbers
from dustcast.core.words import say
from dustcast.forecasting.explanation import Explained
from dustcast.operations.runtime import Runtime
from dustcast.planning.freshness import is_stale, is_usable
from dustcast_models.modelling.forecaster import FORECAST_FIELDS

_TIMEOUT_SECONDS = 30


class Point(BaseModel):
    """The mean of the bucket that ends at `valid_at`."""

    target: str
    lead_minutes: int
    valid_at: datetime
    expected: float = Field(description="The mean.")
    cautious: float = Field(description="Leans high, to miss fewer peaks. The thresholds act on it.")
    q10: float
    q50: float
    q90: float
    p_exceed: float | None = Field(description="The probability of exceeding the site's fixed threshold.")


class SiteForecast(BaseModel):
    site: str
    site_name: str
    origin: datetime = Field(description="The forecast uses only readings before this.")
    issued_at: datetime
    model: str = Field(description="The forecaster that really made it.")
    stale: bool = Field(description="True once the site has fallen silent or the forecast is old: do not act on it.")
    points: list[Point]


def forecast_of(runtime: Runtime, site: str) -> SiteForecast:
    settings, now = runtime.settings.site(site), runtime.clock()
    silent = is_stale(settings, runtime.roster.of(site), now)
    stored = runtime.forecasts.latest(site)
    if stored is None and silent:
        raise NotFound(say("the site has no forecast; it is stale: it has sent nothing recently"))
    if stored is None:
        raise NotFound(
            say("the site has no forecast; one comes with the first cycle after a bucket with a pollutant has closed")
        )
    points = [
        Point.model_validate(
            {"target": target, "lead_minutes": lead, "valid_at": utc(stored.origin + lead * 60)}
            | dict(zip(FORECAST_FIELDS, values, strict=True))
        )
        for target, fields in zip(stored.targets, stored.values, strict=True)
        for lead, *values in zip(stored.leads, *map(json_numbers, fields), strict=True)
        if values[0] is not None
    ]
    stale = silent or not is_usable(settings, stored.origin, stored.step_minutes, now)
    return SiteForecast(
        site=site,
        site_name=runtime.settings.name(site),
        origin=utc(stored.origin),
        issued_at=utc(stored.issued_at),
        model=stored.model,
        stale=stale,
        points=points,
    )


def explanation_of(runtime: Runtime, site: str) -> Explained:
    """Waits for a worker."""
    stored = runtime.forecasts.latest(site)
    if stored is None:
        raise NotFound(say("the site has no forecast to explain yet"))
    if not runtime.stats.workers():
        raise Unavailable(say("no worker is running, and only a worker can explain a forecast"), retry_after=10)
    return Explained.model_validate(runtime.jobs.call("explain", _TIMEOUT_SECONDS, site=site, origin=stored.origin))
