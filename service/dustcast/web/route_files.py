"""Routes as a download, for the API and the console."""

from typing import Literal

import msgspec
from fastapi import Response

from dustcast.core.render.table_files import MEDIA_TYPES, csv_bytes
from dustcast.planning.fleet.export import as_geojson, as_table
from dustcast.planning.fleet.plan import RoutePlan

ExportFormat = Literal["json", "geojson", "csv"]


_MEDIA_TYPES = {"json": "application/json", "geojson": "application/geo+json", "csv": MEDIA_TYPES["csv"]}


def route_file(plan: RoutePlan, format: ExportFormat) -> Response:
    if format == "json":
        return Response(plan.model_dump_json(), media_type=_MEDIA_TYPES[format])
    body = csv_bytes(as_table(plan)) if format == "csv" else msgspec.json.encode(as_geojson(plan))
    headers = {"Content-Disposition": f'attachment; filename="routes.{format}"'}
    return Response(body, headers=headers, media_type=_MEDIA_TYPES[format])
