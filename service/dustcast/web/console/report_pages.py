"""The page on which monthly reports and replays are asked for, waited for and opened."""

import gzip
import re
from datetime import date, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query, Response

from dustcast.core.errors import Invalid, NotFound
from dustcast.core.render import workbook
from dustcast.core.words import say, spoken
from dustcast.operations import reports
from dustcast.operations.sites.past import Days
from dustcast.settings.zones import zone_of
from dustcast.store.reports import Ending, Order
from dustcast.web.console.forms import done
from dustcast.web.console.frame import page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import Fields, PageRequest, SignedIn
from dustcast.web.downloads import attachment, file_stem

router = APIRouter(prefix="/console/reports", route_class=ConsoleRoute)

ReportId = Annotated[str, Query(alias="id")]

_MEDIA_TYPES = {"html": "text/html", "xlsx": workbook.MEDIA_TYPE}
# A report carries its own script and style, so it is shown apart from the console's origin and can reach nothing.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-modals; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_QUARTER_HOUR = re.compile(r"([01]?\d|2[0-3]):(00|15|30|45)")
_MOST_MONTHS, _USUAL_REPLAY_DAYS = 120, 14


@router.get("")
def reports_page(asking: SignedIn) -> Response:
    runtime = asking.runtime
    zone, extent = ZoneInfo(zone_of(runtime.settings)), runtime.training_history.extent()
    span = (extent.earliest, extent.latest - 1) if extent else (asking.now, asking.now)
    first, last, today = (datetime.fromtimestamp(min(time, asking.now), zone).date() for time in (*span, asking.now))
    months = range(12 * last.year + last.month - 1, 12 * first.year + first.month - 2, -1)[:_MOST_MONTHS]
    # Most of a short history is left for fitting.
    replayed = min(_USUAL_REPLAY_DAYS - 1, (last - first).days * 2 // 5)
    return page(
        asking,
        "reports.html",
        listed=reports.listed(runtime),
        may_remove=reports.may_remove,
        has_history=extent is not None,
        months=[date(month // 12, month % 12 + 1, 1) for month in months],
        today=today,
        usual=(last - timedelta(days=replayed), last),
        groups=sorted({group for own in runtime.settings.sites.values() for group in own.groups}),
    )


@router.post("/monthly")
def ask_monthly(asking: SignedIn, fields: Fields) -> Response:
    place, sites, zone = _place(asking, fields)
    month = Days.chosen(fields.get("month", ""), "", zone, asking.now).first.replace(day=1)
    return _ask(asking, Order("monthly", month, month, zone, spoken(), place, sites))


@router.post("/replay")
def ask_replay(asking: SignedIn, fields: Fields) -> Response:
    place, sites, zone = _place(asking, fields)
    days = Days.chosen(fields.get("first", ""), fields.get("last", ""), zone, asking.now)
    hours = sorted(set(re.findall(r"[^,，、\s]+", fields.get("schedule", "").replace("：", ":"))))
    if not all(map(_QUARTER_HOUR.fullmatch, hours)):
        raise Invalid(say("Write the timetable as times on the quarter-hour, like 09:00, 15:30."))
    order = Order("replay", days.first, days.last, zone, spoken(), place, sites, ",".join(hours), "curves" in fields)
    return _ask(asking, order)


@router.post("/remove")
def remove(asking: SignedIn, _fields: Fields, report_id: ReportId) -> Response:
    reports.remove(asking.runtime, report_id, asking.access)
    return done(asking, say("The report is removed."))


@router.get("/file")
def file(asking: SignedIn, report_id: ReportId, save: Ending | None = None) -> Response:
    """With no `save`, the page is shown."""
    order, ending = reports.find(asking.runtime, report_id).order, save or "html"
    if (content := asking.runtime.reports.zipped_file(report_id, ending)) is None:
        raise NotFound(say("that report has no such file, or is not ready"))
    period = [f"{order.first:%Y-%m}"] if order.kind == "monthly" else [order.first, order.last]
    stem = file_stem("dust-report" if order.kind == "monthly" else "replay", order.place, *period)
    headers = {"Content-Security-Policy": _REPORT_POLICY} | (attachment(stem, ending) if save else {})
    if "gzip" in asking.request.headers.get("accept-encoding", ""):
        return Response(content, 200, headers | {"Content-Encoding": "gzip"}, _MEDIA_TYPES[ending])
    return Response(gzip.decompress(content), 200, headers, _MEDIA_TYPES[ending])


def _place(asking: PageRequest, fields: dict[str, str]) -> tuple[str, tuple[str, ...], str]:
    sites = reports.sites_named(asking.runtime, place := fields.get("place", ""))
    return place, sites, zone_of(asking.runtime.settings, sites)


def _ask(asking: PageRequest, order: Order) -> Response:
    reports.ask(asking.runtime, order, asking.access.name)
    return done(asking, say("Asked for. It can be opened from the list as soon as it is ready."))
