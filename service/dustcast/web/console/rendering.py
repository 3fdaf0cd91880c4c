"""The console's templates, and what they can use."""

from functools import partial
from typing import get_args
from urllib.parse import quote

from fastapi.responses import HTMLResponse
from jinja2 import pass_context
from jinja2.runtime import Context

from dustcast.core.render.environment import environment
from dustcast.core.words.formats import Moment, clock, relative, zone_name
from dustcast.planning.passes import Obstacle
from dustcast.web.console.assets import asset_address, map_style_id
from dustcast.web.console.code_words import FILTERS
from dustcast.web.console.languages import other_languages, script_messages
from dustcast.web.console.pass_marks import is_early, mark_of
from dustcast_models.aqi import STANDARDS
from dustcast_models.data.channels import CHANNELS


def render(template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status)


def _address(kind: str, name: str, action: str = "") -> str:
    # In a query, because an id may hold slashes and dots, which proxies rewrite in a path.
    return f"/console/{kind}{action and '/'}{action}?id={quote(name, safe='')}"


site_address, truck_address = partial(_address, "site"), partial(_address, "truck")


@pass_context
def _clock(context: Context, moment: Moment, timezone: str | None = None) -> str:
    """With the day unless it is today, and with the zone unless it is the page's own."""
    zone = timezone or context["timezone"]
    text = clock(moment, zone, context["now"])
    return text if zone == context["timezone"] else f"{text} {zone_name(moment, zone)}"


_templates = environment("dustcast.web.console", FILTERS)
_templates.globals |= {
    "channels": CHANNELS,
    "standards": STANDARDS,
    "obstacles": get_args(Obstacle),
    "is_early": is_early,
    "asset": asset_address,
    "map_style_id": map_style_id,
    "other_languages": other_languages,
    "script_messages": script_messages,
}
_templates.filters |= {
    "clock": _clock,
    "relative": pass_context(lambda context, moment: relative(moment, context["now"])),
    "site_address": site_address,
    "truck_address": truck_address,
    "pass_mark": mark_of,
    "words": lambda name: name.replace("_", " "),
}
