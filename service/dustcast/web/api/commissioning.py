"""A site's diagnostics, and the edits that undo mistakes."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field
from starlette.routing import Match
from starlette.types import Scope

from dustcast.operations.sites import edits
from dustcast.operations.sites.diagnostics import Diagnostics, RecentRejection, diagnose, recent_rejections
from dustcast.settings.devices import Exclusion
from dustcast.web.api.context import Admin, Operator, Reader, SiteInPath
from dustcast.web.api.sites import NO_SITE
from dustcast.web.context import Running
from dustcast.web.errors import problems

router = APIRouter(prefix="/v1", tags=["commissioning"])

_SITE = "/sites/{site:path}"
_OR_CONFLICT = NO_SITE | problems({409: "It clashes with another site, the limit on sites, or the configuration."})


class Renaming(BaseModel, extra="forbid"):
    to: str
    merge: bool = Field(default=False, description="Allows `to` to be an existing site. A merge cannot be undone.")


class Switch(BaseModel, extra="forbid"):
    on: bool


class Excluded(BaseModel):
    number: int


class RejectionList(BaseModel):
    rejections: list[RecentRejection]


@router.get("/rejections", summary="What was lately refused, at any site or at none")
def list_rejections(
    _access: Reader, runtime: Running, limit: Annotated[int, Query(ge=1, le=10_000)] = 100
) -> RejectionList:
    return RejectionList(rejections=recent_rejections(runtime, limit))


@router.get(f"{_SITE}/diagnostics", summary="How a site's readings are arriving", responses=NO_SITE)
def diagnostics(_access: Reader, runtime: Running, site: SiteInPath) -> Diagnostics:
    """It also answers for an alias, and for a site whose every reading was refused."""
    return diagnose(runtime, site)


@router.put(f"{_SITE}/maintenance", summary="Start or end maintenance", status_code=204, responses=NO_SITE)
def set_maintenance(access: Operator, runtime: Running, site: SiteInPath, switch: Switch) -> None:
    """A site under maintenance gets no truck, and one that was called is recalled."""
    edits.set_maintenance(runtime, site, switch.on, access.name)


@router.put(f"{_SITE}/retired", summary="Retire a site, or restore it", status_code=204, responses=_OR_CONFLICT)
def set_retired(access: Admin, runtime: Running, site: SiteInPath, switch: Switch) -> None:
    """A retired site keeps its history, but takes no readings and has no forecasts or alerts."""
    edits.set_retired(runtime, site, switch.on, access.name)


@router.post(f"{_SITE}/rename", summary="Give a site another id", status_code=204, responses=_OR_CONFLICT)
def rename(access: Admin, runtime: Running, site: SiteInPath, renaming: Renaming) -> None:
    """Its history and alerts move with it, and so do readings that are still sent under the old id."""
    edits.rename(runtime, site, renaming.to, access.name, merge=renaming.merge)


@router.post(f"{_SITE}/release", summary="Free a renamed site's old id", status_code=204, responses=_OR_CONFLICT)
def release(access: Admin, runtime: Running, site: SiteInPath) -> None:
    edits.release(runtime, site, access.name)


@router.post(f"{_SITE}/exclusions", summary="Exclude channels for a period", status_code=201, responses=NO_SITE)
def exclude(access: Operator, runtime: Running, site: SiteInPath, exclusion: Exclusion) -> Excluded:
    """Their buckets become null for every reader; raw readings stay. A time with no offset is the site's."""
    return Excluded(number=edits.exclude(runtime, site, exclusion, access.name))


@router.delete(f"{_SITE}/exclusions/{{number}}", summary="Undo an exclusion", status_code=204, responses=NO_SITE)
def include(access: Operator, runtime: Running, site: SiteInPath, number: int) -> None:
    edits.include(runtime, site, number, access.name)


def delete(access: Admin, runtime: Running, site: SiteInPath) -> None:
    """This cannot be undone. A device that goes on sending creates the site anew."""
    edits.delete(runtime, site, access.name)


class _OwnMethodOnly(APIRoute):
    """Keeps a mistyped path under /sites a 404, and not a 405."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches(scope) if scope.get("method") == "DELETE" else (Match.NONE, {})


# Last, since an id may hold slashes and so this path matches all the others.
router.add_api_route(
    _SITE,
    delete,
    methods=["DELETE"],
    summary="Delete a site and all its records",
    status_code=204,
    responses=NO_SITE,
    route_class_override=_OwnMethodOnly,
)
