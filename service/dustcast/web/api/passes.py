"""The passes, and what drivers and dispatchers can do with them."""

from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, Field

from dustcast.operations import passes
from dustcast.planning.passes import Pass, PassState
from dustcast.planning.requests import Completion, Failure, LoggedPass, Note, TruckChoice
from dustcast.store.pass_archive import PassFilter, place_of
from dustcast.web.api.context import After, Driver, Instant, KnownPlace, Operator, Viewer, bounds, following
from dustcast.web.api.sites import NO_SITE
from dustcast.web.context import Running
from dustcast.web.errors import problems

router = APIRouter(prefix="/v1", tags=["passes"])

_NO_PASS = problems({404: "There is no such pass."})
_REFUSED = _NO_PASS | problems({409: "The pass has changed since `version`, or its state does not allow this."})
_NO_NOTE, _AS_PLANNED = Note(), Completion()


class PassPage(BaseModel):
    passes: list[Pass]
    next: str | None = Field(description="Pass this as `next` to get the following page.")


@router.get("/passes", summary="List passes, in order of planned time")
def list_passes(
    access: Viewer,
    runtime: Running,
    after: After,
    site: str | None = None,
    truck: str | None = None,
    state: PassState | None = None,
    alert: str | None = None,
    start: Annotated[Instant | None, Query(alias="from", description="Planned for this time or later.")] = None,
    end: Annotated[Instant | None, Query(alias="to", description="Planned for before this time.")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> PassPage:
    """A truck's key lists that truck's."""
    period = bounds(runtime, start, end, site)
    wanted = PassFilter(None if site is None else [site], access.limited_to(truck), state, alert, *period)
    found = runtime.passes.page(wanted, limit + 1, after)
    return PassPage(passes=found[:limit], next=following(found, limit, place_of))


@router.get("/passes/{pass_id}", summary="One pass", responses=_NO_PASS)
def get_pass(access: Viewer, runtime: Running, pass_id: str) -> Pass:
    return passes.find(runtime, pass_id, access)


@router.post("/passes/{pass_id}/accept", summary="Accept a pass, as its driver", responses=_REFUSED)
def accept(access: Driver, runtime: Running, pass_id: str, order: Annotated[Note, Body()] = _NO_NOTE) -> Pass:
    """It then keeps its truck and its time."""
    return passes.accept(runtime, pass_id, order, access)


@router.post("/passes/{pass_id}/complete", summary="Record that a pass is done", responses=_REFUSED)
def complete(
    access: Driver, runtime: Running, pass_id: str, order: Annotated[Completion, Body()] = _AS_PLANNED
) -> Pass:
    """A repeat changes nothing."""
    return passes.complete(runtime, pass_id, order, access)


@router.post("/passes/{pass_id}/miss", summary="Record that a pass could not be made", responses=_REFUSED)
def miss(access: Driver, runtime: Running, pass_id: str, order: Failure) -> Pass:
    return passes.fail(runtime, pass_id, order, access)


@router.post("/passes/{pass_id}/undo", summary="Take back `done` or `missed`", responses=_REFUSED)
def undo(access: Driver, runtime: Running, pass_id: str, order: Annotated[Note, Body()] = _NO_NOTE) -> Pass:
    """The pass is planned again, or is `unconfirmed` if its time has gone by."""
    return passes.undo(runtime, pass_id, order, access)


@router.post("/passes/{pass_id}/assign", summary="Give a pass to a truck", responses=_REFUSED)
def assign(access: Operator, runtime: Running, pass_id: str, order: TruckChoice) -> Pass:
    return passes.assign(runtime, pass_id, order, access)


@router.post("/sites/{site:path}/passes", summary="Log a pass after the fact", status_code=201, responses=NO_SITE)
def log_pass(access: Operator, runtime: Running, site: KnownPlace, order: LoggedPass) -> Pass:
    """The same site, time and truck are one pass, however often they are sent."""
    return passes.log_past(runtime, site, order, access.name)
