"""The list of alerts, and what a dispatcher can do with them."""

from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, Field

from dustcast.operations import alerts
from dustcast.planning.alert import Action, Alert, AlertKind, State
from dustcast.planning.requests import Assignment, Dismissal, Hush, Job, Note, Override
from dustcast.planning.state import Silence
from dustcast.store.alert_archive import AlertFilter, place_of
from dustcast.web.api.context import After, Instant, KnownPlace, Operator, Reader, bounds, following
from dustcast.web.api.sites import NO_SITE
from dustcast.web.context import Running
from dustcast.web.errors import problems

router = APIRouter(prefix="/v1", tags=["alerts"])

_NO_ALERT = problems({404: "There is no such alert."})
_REFUSED = _NO_ALERT | problems(
    {409: "The alert is resolved, has changed since `version`, or its state does not allow this."}
)
_NO_NOTE, _NO_REASON = Note(), Dismissal()


class AlertPage(BaseModel):
    alerts: list[Alert]
    next: str | None = Field(description="Pass this as `next` to get the following page.")


class Silences(BaseModel):
    silences: list[Silence]


@router.get("/alerts", summary="List alerts, newest first")
def list_alerts(
    _access: Reader,
    runtime: Running,
    after: After,
    site: str | None = None,
    state: State | None = None,
    kind: AlertKind | None = None,
    action: Action | None = None,
    start: Annotated[Instant | None, Query(alias="from", description="Opened at or after this time.")] = None,
    end: Annotated[Instant | None, Query(alias="to", description="Opened before this time.")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> AlertPage:
    wanted = AlertFilter(site, state, kind, action, *bounds(runtime, start, end, site))
    found = runtime.alerts.page(wanted, limit + 1, after)
    return AlertPage(alerts=found[:limit], next=following(found, limit, place_of))


@router.get("/alerts/{alert_id}", summary="One alert", responses=_NO_ALERT)
def get_alert(_access: Reader, runtime: Running, alert_id: str) -> Alert:
    return alerts.find(runtime, alert_id)


@router.post("/alerts/{alert_id}/acknowledge", summary="Take an alert up", responses=_REFUSED)
def acknowledge(access: Operator, runtime: Running, alert_id: str, order: Annotated[Note, Body()] = _NO_NOTE) -> Alert:
    """Stops it from being escalated. Doing so again changes nothing."""
    return alerts.acknowledge(runtime, alert_id, order, access.name)


@router.post("/alerts/{alert_id}/assign", summary="Give an alert to a truck or crew", responses=_REFUSED)
def assign(access: Operator, runtime: Running, alert_id: str, order: Assignment) -> Alert:
    """This also acknowledges it. With a fleet, the assignee must be one of its trucks."""
    return alerts.assign(runtime, alert_id, order, access.name)


@router.post("/alerts/{alert_id}/complete", summary="Record that a pass, or a repair, is done", responses=_REFUSED)
def complete(access: Operator, runtime: Running, alert_id: str, order: Annotated[Note, Body()] = _NO_NOTE) -> Alert:
    """An episode stays open until the air is clean. A job made by hand is resolved by its last pass."""
    return alerts.complete(runtime, alert_id, order, access.name)


@router.post("/alerts/{alert_id}/dismiss", summary="Resolve an alert without acting on it", responses=_REFUSED)
def dismiss(
    access: Operator, runtime: Running, alert_id: str, order: Annotated[Dismissal, Body()] = _NO_REASON
) -> Alert:
    """Any truck is recalled. An episode gives a new alert only if it grows more urgent or lasts another day."""
    return alerts.dismiss(runtime, alert_id, order, access.name)


@router.post("/alerts/{alert_id}/restore", summary="Undo a dismissal", responses=_REFUSED)
def restore(access: Operator, runtime: Running, alert_id: str, order: Annotated[Note, Body()] = _NO_NOTE) -> Alert:
    """The alert opens again under its id, and its passes are planned again."""
    return alerts.restore(runtime, alert_id, order, access.name)


@router.post("/alerts/{alert_id}/override", summary="Send a truck in spite of a hold", responses=_REFUSED)
def override(access: Operator, runtime: Running, alert_id: str, order: Override) -> Alert:
    """The override lasts for one pass."""
    return alerts.override(runtime, alert_id, order, access.name)


@router.post(
    "/sites/{site:path}/jobs",
    summary="Make a job by hand",
    status_code=201,
    responses=NO_SITE | problems({409: "The site has too many jobs, or is under maintenance."}),
)
def make_job(access: Operator, runtime: Running, site: KnownPlace, order: Job) -> Alert:
    """No weather or no-spray hours hold it."""
    return alerts.make_job(runtime, site, order, access.name)


@router.put("/sites/{site:path}/silence", summary="Send no messages about a site for a time", responses=NO_SITE)
def silence(access: Operator, runtime: Running, site: KnownPlace, order: Hush) -> Silence:
    """Alerts are still kept and listed. Recalls still go out, and what is still open is sent when the silence ends."""
    return alerts.silence(runtime, site, order, access.name)


@router.delete("/sites/{site:path}/silence", summary="End a silence early", status_code=204, responses=NO_SITE)
def end_silence(access: Operator, runtime: Running, site: KnownPlace) -> None:
    alerts.end_silence(runtime, site, access.name)


@router.get("/silences", summary="List the silences in force")
def list_silences(_access: Reader, runtime: Running) -> Silences:
    return Silences(silences=runtime.alerts.silences(runtime.clock()))
