"""Routes as a download, for the API and the console."""

from typing import Literal

import msgspec
from fastapi import Response

from dustcast.core.render.table_files import MEDIA_TYPES, csv_bytes, spreadsheet_chunks
from dustcast.planning.fleet.export import NameOf, as_geojson, as_table
from dustcast.planning.fleet.plan import RoutePlan
from dustcast.web.downloads import attachment

ExportFormat = Literal["json", "geojson", "csv"]


_MEDIA_TYPES = {"json": "application/json", "geojson": "application/geo+json", "csv": MEDIA_TYPES["csv"]}


def route_file(
    plan: RoutePlan, format: ExportFormat, name_of: NameOf, stem: str = "routes", timezone: str | None = None
) -> Response:
    """With a `timezone`, a CSV is for a spreadsheet."""
    if format == "json":
        return Response(plan.model_dump_json(), media_type=_MEDIA_TYPES[format])
    if format == "geojson":
        body = msgspec.json.encode(as_geojson(plan, name_of))
    else:
        table = as_table(plan, name_of)
        body = b"".join(spreadsheet_chunks([table], table.schema, timezone)) if timezone else csv_bytes(table)
    return Response(body, headers=attachment(stem, format), media_type=_MEDIA_TYPES[format])
