"""Templates, and how times and numbers are worded in them."""

import math
from datetime import datetime
from functools import partial
from urllib.parse import quote
from zoneinfo import ZoneInfo

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from dustcast.core.clock import utc
from dustcast.planning.messages import describe_hold
from dustcast.web.console.assets import asset_address, map_style_id
from dustcast_models.aqi import STANDARDS
from dustcast_models.data.channels import CHANNELS


def render(template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status)


def _address(kind: str, name: str, action: str = "") -> str:
    # In a query, because an id may hold slashes and dots, which proxies rewrite in a path.
    return f"/console/{kind}{action and '/'}{action}?id={quote(name, safe='')}"


site_address, truck_address = partial(_address, "site"), partial(_address, "truck")


def duration(seconds: float) -> str:
    minutes = round(abs(seconds) / 60)
    if minutes >= 2 * 1440:
        return f"{minutes // 1440} days"
    if minutes < 60:
        return f"{minutes} min"
    return f"{minutes // 60} h {minutes % 60} min" if minutes < 180 and minutes % 60 else f"{round(minutes / 60)} h"


@pass_context
def _clock(context: Context, moment: datetime | float, timezone: str | None = None) -> str:
    """With the day unless it is today, and with the zone unless it is the page's own."""
    zone = ZoneInfo(timezone or context["timezone"])
    local, today = _moment(moment).astimezone(zone), utc(context["now"]).astimezone(zone)
    days = abs((local.date() - today.date()).days)
    day = "" if not days else f"{local:%a} " if days < 4 else f"{local.day} {local:%b} "
    return f"{day}{local:%H:%M}" + ("" if zone.key == context["timezone"] else f" {local:%Z}")


@pass_context
def _relative(context: Context, moment: datetime | float) -> str:
    ahead = _moment(moment).timestamp() - context["now"]
    return "just now" if abs(ahead) < 60 else f"in {duration(ahead)}" if ahead > 0 else f"{duration(ahead)} ago"


def _moment(moment: datetime | float) -> datetime:
    return moment if isinstance(moment, datetime) else utc(float(moment))


def _number(value: float | None, decimals: int | None = None) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:,.{int(abs(value) < 10) if decimals is None else decimals}f}"


_templates = Environment(
    loader=PackageLoader("dustcast.web.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {
    "channels": CHANNELS,
    "standards": STANDARDS,
    "asset": asset_address,
    "map_style_id": map_style_id,
}
_templates.filters |= {
    "clock": _clock,
    "relative": _relative,
    "duration": duration,
    "number": _number,
    "hold": describe_hold,
    "site_address": site_address,
    "truck_address": truck_address,
    "without_site": lambda message, site: message.removeprefix(site).lstrip(":： "),
    "words": lambda name: name.replace("_", " "),
    "sentence": lambda text: text[:1].upper() + text[1:].rstrip(".") + ".",
}
