"""One site as it stands: its chart, alerts, traffic, health, index and model."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from fastapi import APIRouter, Depends, Query, Response

from dustcast.buckets.panels import site_panel
from dustcast.core.words import say, say_count
from dustcast.forecasting.skill import site_skill
from dustcast.operations.forecasts import explanation_of, forecast_of
from dustcast.operations.models import site_model
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.air_quality import site_aqi
from dustcast.operations.sites.diagnostics import diagnose
from dustcast.operations.sites.lookup import require_place
from dustcast.operations.sites.past import Days
from dustcast.operations.weather import weather_of
from dustcast.planning.freshness import heard_at, is_usable, status_of
from dustcast.store.alert_archive import AlertFilter
from dustcast.web.console.frame import chosen_standard, page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import SignedIn
from dustcast.web.console.rendering import render, site_address
from dustcast.web.console.site_charts import PollutantChart
from dustcast.web.console.tasks import tasks_of
from dustcast.web.console.timeline import Timeline
from dustcast_models import health
from dustcast_models.data.channels import POLLUTANTS, WEATHER
from dustcast_models.data.panel import Panel

router = APIRouter(route_class=ConsoleRoute)

_SHOWN_STEPS = {15: 96, 60: 48, 1440: 28}
_WEATHER_HOURS = 14


def _known(asking: SignedIn, site: Annotated[str, Query(alias="id")]) -> str:
    return require_place(asking.runtime, site)


Site = Annotated[str, Depends(_known)]


@router.get("/console/site")
def site_page(
    asking: SignedIn, site: Site, pollutant: str = "", first: str = "", last: str = "", lead: int | None = None
) -> Response:
    runtime, now = asking.runtime, asking.now
    settings, latest = runtime.settings.site(site), runtime.roster.of(site)
    grid, status = settings.grid, "retired" if settings.retired else status_of(settings, latest, now)
    days = Days.chosen(first, last, grid.timezone, now) if first or last else None
    stop, steps = grid.last_closed(now) + 1, _SHOWN_STEPS[grid.step_minutes]
    panel = site_panel(runtime.history, site, range(stop - steps - 2 * grid.steps_per_day, stop))
    timeline = Timeline(panel, health.clean(panel), range(stop - steps, stop))
    forecast = runtime.forecasts.latest(site)
    if forecast and not is_usable(settings, forecast.origin, forecast.step_minutes, now):
        forecast = None

    state = runtime.states.of(site)
    ended = runtime.alerts.page(AlertFilter(site=site, state="resolved"), 10)
    tasks = tasks_of([state], runtime.settings)
    pollutants = [name for name in POLLUTANTS if name in panel.values]
    alerted = [name for task in tasks for name in pollutants if name in task.alert.pollutants]
    shown = pollutant if pollutant in pollutants else next(iter(alerted or pollutants), None)
    chart = None
    if shown and not days:
        passes = passes_at(runtime, site, int(grid.start(stop - steps)), None)
        chart = PollutantChart(shown, timeline, settings, [*state.alerts, *ended], passes).live(forecast, now)
    heard = heard_at(latest) if latest else None
    return page(
        asking,
        "site.html",
        site=site,
        settings=settings,
        timezone=grid.timezone,
        status=status if latest or settings.retired else "unheard",
        latest=latest,
        heard=heard,
        last_week=_days_to(heard, 7, grid.timezone) if heard else None,
        forecast=forecast,
        pollutants=pollutants,
        shown=shown,
        days=days,
        periods=_usual_periods(now, grid.timezone),
        period_address=partial(period_address, site, pollutant=pollutant or shown, lead=lead),
        lead=lead,
        chart=chart,
        traffic=None if days else timeline.traffic(),
        weather=None if days else timeline.weather(),
        levels=dict(_levels(panel, timeline.cleaned, now - settings.stale_after_seconds)),
        shown_seconds=steps * grid.step_seconds,
        completeness=float((panel.recent("air_count" if "air" in latest else "traffic_count", steps) > 0).mean()),
        flags=list(_flags(panel, steps)),
        tasks=tasks,
        ended=ended,
        state=state,
        aqi=site_aqi(runtime, site, chosen_standard(asking)) if shown else None,
        model=site_model(runtime, site) if pollutants or forecast else None,
        skill=[line for line in site_skill(runtime.skill, runtime.clock(), site) if line.target == shown],
    )


@router.get("/console/site/explanation")
def explanation(asking: SignedIn, site: Site, pollutant: str = "") -> Response:
    """For the moment at which the pollutant's cautious forecast is highest, since that is what an alert names."""
    explained, issued = explanation_of(asking.runtime, site), forecast_of(asking.runtime, site)
    reasons = {
        (each.target, explained.origin + timedelta(minutes=each.lead_minutes)): each for each in explained.points
    }
    points = [point for point in issued.points if (point.target, point.valid_at) in reasons]
    own = [point for point in points if point.target == pollutant] or points
    peak = max(own, key=lambda point: point.cautious, default=None)
    timezone = asking.runtime.settings.site(site).grid.timezone
    return render(
        "explanation.html", explained=explained, peak=peak, reasons=reasons, now=asking.now, timezone=timezone
    )


@router.get("/console/site/arrivals")
def arrivals(asking: SignedIn, site: Site) -> Response:
    runtime, settings = asking.runtime, asking.runtime.settings.site(site)
    values = {"now": asking.now, "timezone": settings.grid.timezone, "patience": settings.stale_after_seconds}
    return render("arrivals.html", found=diagnose(runtime, site), **values)


@router.get("/console/site/weather")
def weather(asking: SignedIn, site: Site) -> Response:
    hours, rules = weather_of(asking.runtime, site).hours[:_WEATHER_HOURS], asking.runtime.settings.site(site)
    return render("weather.html", hours=hours, rules=rules, now=asking.now, timezone=rules.grid.timezone)


def period_address(site: str, days: Days | None, action: str = "", **choices: object) -> str:
    """With no `days`, that of the site as it stands."""
    query = ({"first": days.first, "last": days.last} if days else {}) | choices
    return f"{site_address(site, action)}&{urlencode({name: each for name, each in query.items() if each})}".rstrip("&")


def passes_at(runtime: Runtime, site: str, start: float, end: float | None) -> pa.Table:
    return pa.concat_tables(runtime.passes.tables([site], start, end))


def _days_to(time: float, count: int, timezone: str) -> Days:
    last = datetime.fromtimestamp(time, ZoneInfo(timezone)).date()
    return Days(last - timedelta(days=count - 1), last, timezone)


def _usual_periods(now: float, timezone: str) -> dict[str, Days]:
    longer = {say_count("{count} day", "{count} days", count): count for count in (7, 30)} | {say("1 year"): 365}
    return {label: _days_to(now, count, timezone) for label, count in ({say("Today"): 1} | longer).items()}


def _levels(panel: Panel, cleaned: Panel, since: float) -> Iterator[tuple[str, float | None]]:
    """Each air channel's latest value, if it is recent; None if that value is faulty."""
    for name in (*POLLUTANTS, *WEATHER):
        known = np.flatnonzero(~np.isnan(panel.channel(name)[0]) & (panel.ends >= since))
        if len(known):
            value = float(cleaned.channel(name)[0, known[-1]])
            yield name, None if np.isnan(value) else value


def _flags(panel: Panel, steps: int) -> Iterator[tuple[str, bool, int, int]]:
    """Each flag raised lately, whether it is a fault, in how many buckets, and the end of the last."""
    for name, raised in health.flags(panel).items():
        if len(ends := panel.ends[-steps:][raised[0, -steps:]]):
            yield name, name in health.FAULTS, len(ends), int(ends[-1])
