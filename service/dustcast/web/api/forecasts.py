"""A site's latest forecast, and running a cycle on request."""

from fastapi import APIRouter

from dustcast.operations.cycle import CycleReport, run_cycle
from dustcast.operations.forecasts import SiteForecast, forecast_of
from dustcast.web.api.context import KnownSite, Operator
from dustcast.web.context import Running
from dustcast.web.errors import problems

router = APIRouter(prefix="/v1", tags=["forecasts"])


@router.get(
    "/sites/{site:path}/forecast",
    summary="A site's latest forecast",
    responses=problems({404: "There is no such site, or it has no forecast yet."}),
)
def forecast(site: KnownSite, runtime: Running) -> SiteForecast:
    return forecast_of(runtime, site)


@router.post("/cycles", summary="Run the cycle now")
def cycle(_access: Operator, runtime: Running) -> CycleReport:
    """Smooths, forecasts and decides for the latest closed bucket, and answers when that is done. Repeating it
    recomputes the forecasts but never repeats an alert."""
    return run_cycle(runtime)
