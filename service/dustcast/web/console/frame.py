"""What surrounds every page: who is signed in, the chosen index, and warnings that the page cannot be trusted."""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlencode

from fastapi import Response
from markupsafe import Markup

from dustcast.core.clock import CYCLE_SECONDS
from dustcast.core.words import say, say_count
from dustcast.core.words.formats import duration, series
from dustcast.delivery.records import statuses
from dustcast.forecasting.weather.providers import credited
from dustcast.forecasting.weather.standing import WeatherStanding
from dustcast.planning.passes import Pass
from dustcast.store.damage import damaged_files
from dustcast.web.console.guard import allow_images
from dustcast.web.console.page_request import SESSION_COOKIE, PageRequest, form_token, set_cookie
from dustcast.web.console.rendering import render
from dustcast_models.aqi import STANDARDS, StandardName
from dustcast_models.data.grid import DAY

_STANDARD_COOKIE = "dustcast_aqi"
_STANDARD_OF_ZONE: dict[str | None, StandardName] = {"Asia/Shanghai": "cn", "Asia/Urumqi": "cn", "Asia/Seoul": "kr"}
_LATE_SECONDS = CYCLE_SECONDS + 300


def page(asking: PageRequest, template: str, **values: object) -> Response:
    request, settings = asking.request, asking.runtime.settings
    cycled_at = asking.runtime.stats.get("cycle_succeeded_at")

    def address(**changes: object) -> str:
        query = {name: value for name, value in (dict(request.query_params) | changes).items() if value is not None}
        return f"{request.url.path}?{urlencode(query)}"

    trucks = settings.fleet.trucks if settings.fleet else {}
    stopped = asking.runtime.trucks.out_of_service() if trucks else set()

    def trucks_for(own: Pass | None) -> list[str]:
        """Those that could be given the pass."""
        return [
            name
            for name, truck in trucks.items()
            if name not in stopped
            and (own is None or (own.equipment in truck.equipment and own.litres <= truck.tank_litres))
        ]

    frame = {
        "access": asking.access,
        "may_act": asking.access.may("operator"),
        "token": form_token(request.cookies[SESSION_COOKIE]),
        "now": asking.now,
        "timezone": settings.defaults.timezone or "UTC",
        "banner": settings.banner,
        "name_of": settings.name,
        "zone_of": lambda site: settings.site(site).grid.timezone,
        "latest_of": asking.runtime.roster.of,
        "trucks": list(trucks),
        "off_road": [name for name in trucks if name in stopped],
        "trucks_for": trucks_for,
        "edits_seen": asking.runtime.current.revision,
        # A form that makes something sends this, so that sending it again makes no second one.
        "once": secrets.token_hex(8),
        "standard": chosen_standard(asking),
        "address": address,
        "cycled_at": cycled_at,
        "late": cycled_at is None or asking.now - cycled_at > _LATE_SECONDS,
        "warnings": list(_warnings(asking, cycled_at)),
        "notices": list(_notices(asking)),
        "credited": credited(settings.weather),
    }
    response = render(template, 200, **(frame | values))
    if settings.map and values.get("view"):
        allow_images(response, settings.map.origins)
    if "aqi" in request.query_params:
        set_cookie(request, response, _STANDARD_COOKIE, chosen_standard(asking), max_age=365 * DAY)
    return response


def chosen_standard(asking: PageRequest) -> StandardName:
    wanted = asking.request.query_params.get("aqi") or asking.request.cookies.get(_STANDARD_COOKIE)
    usual = _STANDARD_OF_ZONE.get(asking.runtime.settings.defaults.timezone, "us")
    return next((name for name in STANDARDS if name == wanted), usual)


def _notices(asking: PageRequest) -> Iterator[str]:
    runtime = asking.runtime
    yield from WeatherStanding.of(runtime.weather_poller, runtime.stats).notices()
    # Storage that cannot be reached is among the failing parts, and must not take every page with it.
    with suppress(OSError):
        if damaged := len(damaged_files(runtime.blobs)):
            yield say_count(
                "{count} stored file was found damaged, so history may have a gap. The operator can run {command}.",
                "{count} stored files were found damaged, so history may have gaps. The operator can run {command}.",
                damaged,
                command=Markup("<code>dustcast check</code>"),
            )


def _warnings(asking: PageRequest, cycled_at: float | None) -> Iterator[str]:
    runtime = asking.runtime
    if not runtime.stats.workers():
        yield say("No worker is running, so no forecast or alert is being made. What you see is stale.")
    elif cycled_at is None:
        yield say("No cycle has finished yet, so there are no forecasts or alerts to show.")
    elif asking.now - cycled_at > _LATE_SECONDS:
        yield say(
            "The last cycle finished {duration} ago. Forecasts and alerts are stale.",
            duration=duration(asking.now - cycled_at),
        )
    if failing := runtime.stats.failing():
        yield say(
            "Part of the service is failing: {parts}. Tell its operator; the log says why.", parts=series(failing)
        )
    for webhook in statuses(runtime.outbox, runtime.settings.webhooks):
        if webhook.gone or (webhook.last_error and (webhook.oldest_pending_seconds > 60 or not webhook.pending)):
            yield say("Messages are not reaching the webhook {name}. Crews may not have been told.", name=webhook.name)
    if runtime.current.error:
        yield say("The last edit of the configuration was refused, so the old settings still apply. The log says why.")
