"""Checks forecast rows one value at a time, as they come from the API or from a provider."""

from collections.abc import Callable, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from dustcast.core.identity import BadValue, site_id
from dustcast.core.times import EARLIEST, parse_time, reading_time
from dustcast.readings.faults import Faults
from dustcast.readings.parsing import MAX_FIELDS, measurement
from dustcast.settings.load import Settings
from dustcast_models.data.channels import CHANNELS, Channel
from dustcast_models.data.grid import DAY
from dustcast_models.data.weather import WEATHER_FIELDS, WEATHER_ROWS

_ONLY_FORECAST = {
    "cloud_cover": Channel("cloud_cover", "Cloud cover", "weather", "%", 0, 100),
    "boundary_layer_height": Channel("boundary_layer_height", "Boundary layer height", "weather", "m", 0, 10_000),
}
FORECAST_CHANNELS = {name: (CHANNELS | _ONLY_FORECAST)[name] for name in WEATHER_FIELDS}
_KNOWN = frozenset(WEATHER_ROWS.names)
LONGEST_PERIOD_MINUTES = 1440
FARTHEST_DAYS = 46

Place = tuple[str | None, ZoneInfo | None]
"""The name that a row is stored under, and the zone of its times that have no offset."""


def posted_rows(
    rows: Sequence[object], settings: Settings, allowed: frozenset[str] | None, now: float
) -> tuple[pa.Table, Faults]:
    """The usable rows, and what was dropped.

    `allowed` is the sites that the key may write, or None for all.
    """
    aliases = settings.aliases()

    def place(given: object) -> Place:
        site = None if given is None else aliases.get(name := site_id(given), name)
        own = settings.site(site or "")
        if allowed is not None and site not in allowed and allowed.isdisjoint(own.aliases):
            raise BadValue("forbidden_site", f"this key may not write to {'that site' if site else 'every site'}")
        if own.retired:
            raise BadValue("retired_site", "the site is retired; `dustcast sites restore` brings it back")
        return site, ZoneInfo(own.timezone) if own.timezone else None

    return _checked(rows, place, now)


def provider_rows(rows: Sequence[object], cell: str, now: float) -> pa.Table:
    """What cannot be weather is left out."""
    return _checked(rows, lambda _site: (cell, None), now)[0]


def _checked(rows: Sequence[Any], place: Callable[[object], Place], now: float) -> tuple[pa.Table, Faults]:
    kept, faults = [], Faults()
    for index, row in enumerate(rows):
        field = None
        try:
            if not isinstance(row, dict) or len(row) > MAX_FIELDS:
                raise BadValue("not_a_reading", f"a row must be a JSON object with at most {MAX_FIELDS} fields")
            site, zone = place(row.get(field := "site"))
            issued_at = reading_time(_required(row, field := "issued_at"), zone, now)
            time = _described_time(_required(row, field := "time"), zone, issued_at / 1e6)
            period = _period(row.get(field := "period_minutes"))
            values, bad = _values(row)
            for name, refusal in bad.items():
                faults.add(index, None, (name,), refusal)
            if unknown := tuple(name for name in row if name not in _KNOWN):
                faults.add(index, None, unknown, BadValue("unknown_field", "weather forecasts have no such field"))
            if values:
                kept.append(values | {"site": site, "issued_at": issued_at, "time": time, "period_minutes": period})
            elif not bad and not unknown:
                field = None
                raise BadValue("not_a_reading", f"the row has none of {', '.join(WEATHER_FIELDS)}")
        except BadValue as refusal:
            faults.add(index, None, (field,), refusal)
    return pa.Table.from_pylist(kept, WEATHER_ROWS), faults


def _required(row: dict[str, object], field: str) -> object:
    if row.get(field) is None:
        raise BadValue("bad_time", f"a forecast row needs {field}")
    return row[field]


def _described_time(value: object, zone: ZoneInfo | None, issued_at: float) -> int:
    time = parse_time(value, zone)
    if time < EARLIEST or abs(time - issued_at) > FARTHEST_DAYS * DAY:
        raise BadValue("bad_time", f"the time must be within {FARTHEST_DAYS} days of issued_at, and not before 2000")
    return round(time * 1e6)


def _period(value: object) -> int | None:
    """None stays, so that a row which is sent again without its period keeps it."""
    if value is None:
        return None
    minutes = measurement(Channel("period_minutes", "Period", "weather", "minutes", 1, LONGEST_PERIOD_MINUTES), value)
    return round(minutes)


def _values(row: dict[str, object]) -> tuple[dict[str, object], dict[str, BadValue]]:
    values, bad = dict[str, object](), {}
    for name, value in row.items():
        try:
            if name in FORECAST_CHANNELS and value is not None and value != "":
                values[name] = measurement(FORECAST_CHANNELS[name], value)
        except BadValue as refusal:
            bad[name] = refusal
    return values, bad
