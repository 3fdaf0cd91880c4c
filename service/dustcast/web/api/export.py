"""Downloads of stored data."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from dustcast.core.render.table_files import MEDIA_TYPES, Format, encode
from dustcast.operations.export import export
from dustcast.operations.sites.lookup import require_site
from dustcast.readings.files.options import Exportable
from dustcast.web.api.context import Instant, Reader, bounds
from dustcast.web.context import Running
from dustcast.web.downloads import attachment
from dustcast.web.errors import problems

router = APIRouter(prefix="/v1", tags=["export"])

_FILE = {"description": "The table, streamed.", "content": {media_type: {} for media_type in MEDIA_TYPES.values()}}


@router.get(
    "/export/{table}",
    summary="Download readings, buckets, forecasts, alerts or passes",
    response_class=StreamingResponse,
    responses={200: _FILE, **problems({404: "There is no such site."})},
)
def download(
    _access: Reader,
    runtime: Running,
    table: Exportable,
    format: Format = "csv",
    site: Annotated[list[str] | None, Query(description="Repeat it for several. By default, every site.")] = None,
    start: Annotated[Instant | None, Query(alias="from", description="By default, the beginning.")] = None,
    end: Annotated[Instant | None, Query(alias="to", description="By default, no end.")] = None,
) -> StreamingResponse:
    """`air` and `traffic` are raw readings, in the columns that `dustcast import` reads. In a CSV, text that a
    spreadsheet would run as a formula has an apostrophe put before it."""
    # Passes are also made where nothing is measured.
    sites = (site or []) if table == "passes" else [require_site(runtime, each) for each in site or ()]
    schema, tables = export(runtime, table, sites, *bounds(runtime, start, end, *sites))
    headers = attachment(f"dustcast-{table}", format)
    return StreamingResponse(encode(tables, schema, format), media_type=MEDIA_TYPES[format], headers=headers)
