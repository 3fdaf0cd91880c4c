"""Trucks' positions as devices send them: in our own form, by the OsmAnd protocol, and forwarded by Traccar."""

import math
from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo

from dustcast.core.errors import Invalid, TooLarge
from dustcast.core.identity import BadValue
from dustcast.core.times import reading_time
from dustcast.planning.fleet.positions import TruckPosition

Report = Mapping[str, object]
"""`latitude` and `longitude`, and perhaps `time`, `accuracy` in metres and `valid`. Nothing is checked yet."""

_MOST_REPORTS = 10_000


def own_reports(payload: Any) -> list[Report]:
    reports = payload if isinstance(payload, list) else [payload]
    if len(reports) > _MOST_REPORTS:
        raise TooLarge(f"a request may have {_MOST_REPORTS:,} positions at most")
    return [report if isinstance(report, dict) else {} for report in reports]


def from_osmand(fields: Mapping[str, str]) -> tuple[str | None, Report]:
    """The device's id, and its report. A time with no offset is in UTC."""
    latitude, _, longitude = fields.get("location", "").partition(",")
    time = fields.get("timestamp") or None
    report = {
        "latitude": fields.get("lat", latitude),
        "longitude": fields.get("lon", longitude),
        # An unescaped + in a query arrives as a space.
        "time": time and time[:19] + time[19:].replace(" ", "+"),
        "accuracy": fields.get("accuracy"),
        "valid": fields.get("valid") not in ("false", "0"),
        "zone": ZoneInfo("UTC"),
    }
    return fields.get("id") or fields.get("deviceid"), report


def from_traccar_client(payload: Any) -> tuple[str | None, Report]:
    location = _part(payload, "location")
    coords = location.get("coords") if isinstance(location.get("coords"), dict) else {}
    report = {name: coords.get(name) for name in ("latitude", "longitude", "accuracy")}
    return _device(payload.get("device_id")), report | {"time": location.get("timestamp")}


def from_traccar(payload: Any) -> tuple[str | None, Report]:
    position = _part(payload, "position")
    report = {name: position.get(name) for name in ("latitude", "longitude", "accuracy", "valid")}
    return _device(_part(payload, "device").get("uniqueId")), report | {"time": position.get("fixTime")}


def read_position(report: Report, now: float, oldest: float, worst_metres: float) -> TruckPosition:
    """Raises BadValue, with the field at fault as its cause."""
    latitude, longitude = _degrees(report, "latitude", 90), _degrees(report, "longitude", 180)
    if report.get("valid") is False or latitude == longitude == 0:
        raise BadValue("latitude", "the device had no satellite fix")
    if _number(report.get("accuracy")) > worst_metres:
        raise BadValue("accuracy", f"the position may be over {worst_metres:g} m out")
    given, zone = report.get("time"), report.get("zone")
    try:
        time = now if given is None else reading_time(given, zone if isinstance(zone, ZoneInfo) else None, now) / 1e6
    except BadValue as refusal:
        raise BadValue("time", str(refusal).replace(", and no timezone is configured for the site", "")) from None
    if time < oldest:
        raise BadValue("time", "the position is older than positions are kept")
    return TruckPosition(time, latitude, longitude)


def _degrees(report: Report, name: str, limit: int) -> float:
    if not -limit <= (value := _number(report.get(name))) <= limit:
        raise BadValue(name, f"{name} must be a number from -{limit} to {limit}")
    return value


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _part(payload: Any, name: str) -> Any:
    if not isinstance(payload, dict) or not isinstance(payload.get(name), dict):
        raise Invalid(f"the body has no `{name}` object, so it is not what this endpoint takes")
    return payload[name]


def _device(value: object) -> str | None:
    return None if value is None else str(value)
