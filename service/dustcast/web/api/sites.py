"""The list of sites, and a site's buckets."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, create_model

from dustcast.core.clock import utc
from dustcast.operations.sites.diagnostics import Standing, standing_of
from dustcast.operations.sites.series import MAX_BUCKETS, series_of
from dustcast.web.api.context import Instant, KnownSite, Reader, bounds
from dustcast.web.context import Running
from dustcast.web.errors import problems
from dustcast_models.data.channels import CHANNELS

router = APIRouter(prefix="/v1", tags=["sites"])

NO_SITE = problems({404: "There is no such site."})


class Site(BaseModel):
    id: str
    name: str = Field(description="The display name, or else the id.")
    status: Standing
    last_reading_at: datetime


class SitePage(BaseModel):
    sites: list[Site]
    next: str | None = Field(description="Pass this as `next` to get the following page.")


_measured: dict[str, Any] = {
    name: (float | None, Field(description=f"{channel.label}, {channel.unit}")) for name, channel in CHANNELS.items()
}
Bucket = create_model("Bucket", end=datetime, air_count=int, traffic_count=int, flags=list[str], **_measured)


class Series(BaseModel):
    site: str
    site_name: str
    step_minutes: int
    buckets: list[Bucket]
    next: datetime | None = Field(description=f"After {MAX_BUCKETS:,} buckets: pass this as `from` to get the rest.")


@router.get("/sites", summary="List sites, in order of id")
def list_sites(
    _access: Reader,
    runtime: Running,
    limit: Annotated[int, Query(ge=1, le=20_000)] = 1000,
    after: Annotated[str, Query(alias="next", description="From the page before.", pattern="^[0-9a-f]*$")] = "",
    retired: Annotated[bool, Query(description="Include retired sites.")] = False,
) -> SitePage:
    roster = runtime.roster.all(retired=retired)
    # In hexadecimal, a cursor needs no escaping and sorts as its id does.
    ids = sorted(site for site in roster if site.encode().hex() > after)
    sites = [
        Site(
            id=site,
            name=runtime.settings.name(site),
            status=standing_of(runtime, site, roster),
            last_reading_at=utc(max(roster[site].values())),
        )
        for site in ids[:limit]
    ]
    return SitePage(sites=sites, next=sites[-1].id.encode().hex() if len(ids) > limit else None)


@router.get("/sites/{site:path}/series", summary="A site's measured buckets", response_model=Series, responses=NO_SITE)
def series(
    site: KnownSite,
    runtime: Running,
    start: Annotated[Instant | None, Query(alias="from", description="By default, 96 steps before `to`.")] = None,
    end: Annotated[Instant | None, Query(alias="to", description="By default, now.")] = None,
) -> Response:
    """The buckets that overlap [from, to), from the first with a reading to the last. Those between that have none
    are null. Values are measured, never imputed, and include every acknowledged reading."""
    body = series_of(runtime, site, *bounds(runtime, start, end, site))
    return Response(msgspec.json.encode(body), media_type="application/json")
