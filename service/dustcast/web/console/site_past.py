"""The part of a site's page that shows a chosen period, and its downloads."""

from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
from fastapi import APIRouter, Depends, Response
from fastapi.responses import StreamingResponse

from dustcast.core.errors import Invalid
from dustcast.core.render.table_files import MEDIA_TYPES, spreadsheet_chunks
from dustcast.core.words import say
from dustcast.operations.export import export, with_site_names
from dustcast.operations.sites.past import Days, SitePast
from dustcast.readings.files.options import Exportable
from dustcast.store.alert_archive import AlertFilter
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import SignedIn
from dustcast.web.console.rendering import render
from dustcast.web.console.site_charts import PollutantChart
from dustcast.web.console.site_page import Site, passes_at, period_address
from dustcast.web.console.timeline import Timeline
from dustcast.web.downloads import attachment, file_stem
from dustcast_models.data.channels import POLLUTANTS

router = APIRouter(route_class=ConsoleRoute)

_USUAL_LEAD, _MOST_ALERTS = 360, 10_000
# These hold JSON, with times in UTC, that can outgrow a spreadsheet's cell.
_NOT_FOR_SPREADSHEETS = ("trips", "history")


def _days(asking: SignedIn, site: Site, first: str = "", last: str = "") -> Days:
    return Days.chosen(first, last, asking.runtime.settings.site(site).grid.timezone, asking.now)


Period = Annotated[Days, Depends(_days)]


@router.get("/console/site/past")
def past_days(asking: SignedIn, site: Site, days: Period, pollutant: str = "", lead: int = _USUAL_LEAD) -> Response:
    """Fetched apart from its page, so that a refresh of the page does not read the period again."""
    runtime, past = asking.runtime, SitePast(asking.runtime, site, days)
    settings, timeline = runtime.settings.site(site), Timeline(past.panel, past.cleaned, past.shown)
    pollutants, lead = past.pollutants, lead if lead in past.leads else past.leads[-1]
    shown = pollutant if pollutant in pollutants else next(iter(pollutants), None)
    values: dict[str, object] = {}
    if shown:
        alerts = runtime.alerts.page(AlertFilter(site, kind="exceedance", start=days.start, end=days.end), _MOST_ALERTS)
        until = min(days.end, asking.now)
        chart = PollutantChart(shown, timeline, settings, alerts, passes_at(runtime, site, days.start, until))
        measured, forecast = past.measured(shown), past.forecast(shown, lead)
        values = {
            "chart": chart.past(forecast),
            "skill": past.skill(shown),
            "was_forecast": not np.isnan(forecast["expected"]).all(),
            "sound": measured[~np.isnan(measured)],
            "limit": runtime.settings.thresholds([site], [shown])[0, 0],
            "passes_made": chart.passes["state"].to_pylist().count("done"),
        }
    return render(
        "site_past.html",
        days=days,
        settings=settings,
        timeline=timeline,
        pollutants=pollutants,
        shown=shown,
        leads=past.leads,
        lead=lead,
        traffic=timeline.traffic() if past.shown else None,
        weather=timeline.weather() if past.shown else None,
        forecast_days=runtime.settings.retention.forecast_days,
        address=lambda action="", **changes: period_address(
            site, days, action, **{"pollutant": shown, "lead": lead} | changes
        ),
        **values,
    )


@router.get("/console/site/download")
def download(
    asking: SignedIn,
    site: Site,
    days: Period,
    table: Exportable | Literal["comparison"],
    pollutant: str = "",
    lead: int = _USUAL_LEAD,
) -> Response:
    runtime, content = asking.runtime, str(table)
    if table == "comparison":
        past = SitePast(runtime, site, days)
        if pollutant not in POLLUTANTS or lead not in past.leads:
            raise Invalid(say("choose a pollutant and how far ahead on the site's page"))
        rows = with_site_names(runtime.settings.name, past.comparison(pollutant, lead))
        schema, tables, content = rows.schema, iter([rows]), f"{pollutant}-measured-and-forecast-{lead // 60}h"
    else:
        schema, tables = export(runtime, table, [site], days.start, days.end)
        schema = pa.schema(field for field in schema if field.name not in _NOT_FOR_SPREADSHEETS)
    name = file_stem(runtime.settings.name(site), content, *dict.fromkeys((days.first, days.last)))
    chunks = spreadsheet_chunks(tables, schema, days.timezone)
    return StreamingResponse(chunks, media_type=MEDIA_TYPES["csv"], headers=attachment(name, "csv"))
