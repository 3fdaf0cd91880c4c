"""One site: its chart, alerts, traffic, health, index and model."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, Query, Response

from dustcast.buckets.panels import site_panel
from dustcast.forecasting.skill import site_skill
from dustcast.operations.forecasts import explanation_of
from dustcast.operations.models import site_model
from dustcast.operations.sites.air_quality import site_aqi
from dustcast.operations.sites.diagnostics import diagnose
from dustcast.operations.sites.lookup import require_site
from dustcast.planning.freshness import is_usable, status_of
from dustcast.store.alert_archive import AlertFilter
from dustcast.web.console.frame import chosen_standard, page
from dustcast.web.console.guard import ConsoleRoute
from dustcast.web.console.page_request import SignedIn
from dustcast.web.console.rendering import render
from dustcast.web.console.site_charts import SHOWN_STEPS, SiteCharts
from dustcast.web.console.tasks import tasks_of
from dustcast_models import health
from dustcast_models.data.channels import POLLUTANTS, WEATHER
from dustcast_models.data.panel import Panel

router = APIRouter(route_class=ConsoleRoute)


def _known(asking: SignedIn, site: Annotated[str, Query(alias="id")]) -> str:
    return require_site(asking.runtime, site)


Site = Annotated[str, Depends(_known)]


@router.get("/console/site")
def site_page(asking: SignedIn, site: Site, pollutant: str = "") -> Response:
    runtime, now = asking.runtime, asking.now
    settings, latest = runtime.settings.site(site), runtime.roster.of(site)
    grid, status = settings.grid, "retired" if settings.retired else status_of(settings, latest, now)
    stop, steps = grid.last_closed(now) + 1, SHOWN_STEPS[grid.step_minutes]
    panel = site_panel(runtime.history, site, range(stop - steps - 2 * grid.steps_per_day, stop))
    forecast = runtime.forecasts.latest(site)
    if forecast and not is_usable(settings, forecast.origin, forecast.step_minutes, now):
        forecast = None

    state = runtime.states.of(site)
    ended = runtime.alerts.page(AlertFilter(site=site, state="resolved"), 10)
    tasks = tasks_of([state], runtime.settings)
    pollutants = [name for name in POLLUTANTS if name in panel.values]
    alerted = [name for task in tasks for name in pollutants if name in task.alert.pollutants]
    shown = pollutant if pollutant in pollutants else next(iter(alerted or pollutants), None)
    cleaned = health.clean(panel)
    charts = SiteCharts(panel, cleaned, settings, now)
    return page(
        asking,
        "site.html",
        site=site,
        settings=settings,
        timezone=grid.timezone,
        status=status,
        latest=latest,
        forecast=forecast,
        pollutants=pollutants,
        shown=shown,
        chart=charts.pollutant(shown, forecast, [*state.alerts, *ended]) if shown else None,
        traffic=charts.traffic(),
        levels=dict(_levels(panel, cleaned, now - settings.stale_after_seconds)),
        shown_seconds=steps * grid.step_seconds,
        completeness=float((panel.recent("air_count" if "air" in latest else "traffic_count", steps) > 0).mean()),
        flags=list(_flags(panel, steps)),
        tasks=tasks,
        ended=ended,
        state=state,
        aqi=site_aqi(runtime, site, chosen_standard(asking)),
        model=site_model(runtime, site) if pollutants or forecast else None,
        skill=[line for line in site_skill(runtime.skill, runtime.clock(), site) if line.target == shown],
    )


@router.get("/console/site/explanation")
def explanation(asking: SignedIn, site: Site, pollutant: str = "") -> Response:
    """For the highest point of the pollutant's forecast."""
    explained = explanation_of(asking.runtime, site)
    points = [point for point in explained.points if point.target == pollutant] or explained.points
    point = max(points, key=lambda point: point.expected, default=None)
    timezone = asking.runtime.settings.site(site).grid.timezone
    return render("explanation.html", explained=explained, point=point, now=asking.now, timezone=timezone)


@router.get("/console/site/arrivals")
def arrivals(asking: SignedIn, site: Site) -> Response:
    timezone = asking.runtime.settings.site(site).grid.timezone
    return render("arrivals.html", found=diagnose(asking.runtime, site), now=asking.now, timezone=timezone)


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
