"""Routes as GeoJSON (RFC 7946) and as a table."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from pydantic_core import to_jsonable_python

from dustcast.planning.fleet.plan import Job, Place, RoutePlan
from dustcast_models.data.readings import TIME

NameOf = Callable[[str], str]

_COLUMNS = pa.schema(
    [
        ("truck", pa.string()),
        ("order", pa.int32()),
        ("kind", pa.string()),
        ("place", pa.string()),
        *((name, pa.float64()) for name in ("latitude", "longitude")),
        *((name, TIME) for name in ("leave_at", "arrive_at", "finish_at")),
        *((name, pa.float64()) for name in ("drive_minutes", "drive_km")),
        *((name, pa.int32()) for name in ("water_litres", "water_left_litres")),
        *((name, pa.string()) for name in ("alert", "urgency", "equipment")),
        *((name, TIME) for name in ("due_at", "earliest", "latest")),
        ("accepted", pa.bool_()),
        ("reason", pa.string()),
        ("id", pa.string()),
        ("purpose", pa.string()),
        ("tentative", pa.bool_()),
        ("site_name", pa.string()),
    ]
)


def as_table(plan: RoutePlan, name_of: NameOf) -> pa.Table:
    """A row for each visit, then one of kind `unrouted` for each pass that no truck will make."""
    return pa.Table.from_pylist([row for _, row in _rows(plan, name_of)], schema=_COLUMNS)


def as_geojson(plan: RoutePlan, name_of: NameOf) -> dict[str, Any]:
    """A line for each truck, straight from stop to stop, and a point for each row of the table."""
    features = []
    for route in plan.routes:
        places = [route.origin, *(visit.place for visit in route.visits)]
        line = [place.coordinates for place in places if place.coordinates]
        totals = {"kind": "route", **route.model_dump(include={"truck", "drive_km", "drive_minutes"})}
        if route.visits:
            features.append(_feature("LineString", line if len(line) > 1 else None, totals))
    features += [_feature("Point", place.coordinates, row) for place, row in _rows(plan, name_of)]
    return {"type": "FeatureCollection", "features": to_jsonable_python(features)}


def _feature(shape: str, coordinates: object, properties: dict[str, Any]) -> dict[str, Any]:
    geometry = {"type": shape, "coordinates": coordinates} if coordinates else None
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _rows(plan: RoutePlan, name_of: NameOf) -> Iterator[tuple[Place, dict[str, Any]]]:
    def common(place: Place, job: Job | None) -> dict[str, Any]:
        of_pass = job.model_dump() | {"site_name": name_of(place.name)} if job else {}
        return {"place": place.name, **place.model_dump(exclude={"name"}), **of_pass}

    for route in plan.routes:
        for order, visit in enumerate(route.visits, 1):
            own = {"truck": route.truck, "order": order, **visit.model_dump(exclude={"place", "job"})}
            yield visit.place, own | common(visit.place, visit.job)
    for entry in plan.unrouted:
        yield entry.place, {"kind": "unrouted", "reason": entry.reason} | common(entry.place, entry.job)
