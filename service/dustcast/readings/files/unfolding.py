"""Tables that put hours, lanes or sites side by side, as tables with a row for each."""

import re
from collections import defaultdict
from dataclasses import replace

from dustcast.readings.files.headers import measure_of, role_of, senses
from dustcast.readings.files.heading import hour_columns
from dustcast.readings.files.sheet import Sheet, melted
from dustcast.readings.files.vocabulary import LANE_IN_HEADER
from dustcast_models.data.channels import FIELDS


def by_hour(sheet: Sheet) -> Sheet | None:
    hours = {re.findall(r"\d+", sheet.headers[column])[0]: [column] for column in hour_columns(sheet.headers)}
    return melted(sheet, hours, "hour") if hours else None


def by_lane(sheet: Sheet) -> Sheet | None:
    """Columns for the whole road, beside those of its lanes, are left out: they would count each vehicle twice."""
    lanes: dict[str, dict[str, int]] = defaultdict(dict)
    for column, header in enumerate(sheet.headers):
        if match := re.search(LANE_IN_HEADER, header):
            rest = header.replace(match[0], " ").strip(" _-:")
            if _traffic_channel(rest):
                lanes[match[1] or match[2]][rest] = column
    shared = [header for header in next(iter(lanes.values()), ()) if all(header in lane for lane in lanes.values())]
    if len(lanes) < 2 or any(len(lane) != len(shared) for lane in lanes.values()):
        return None
    channels = set(map(_traffic_channel, shared))
    whole = [header for header in sheet.headers if _traffic_channel(header) and not re.search(LANE_IN_HEADER, header)]
    if not channels.issuperset(map(_traffic_channel, whole)):
        return None
    notes = [*sheet.notes, *(f"{header!r} is for the whole road, so the lanes' own are used" for header in whole)]
    sheet = replace(sheet, headers=["" if header in whole else header for header in sheet.headers], notes=notes)
    return melted(sheet, {name: [lane[header] for header in shared] for name, lane in lanes.items()}, "lane", shared)


def by_site(sheet: Sheet) -> Sheet | None:
    """For a table with parameters in rows and no column of values."""
    sites = {
        header: [column]
        for column, header in enumerate(sheet.headers)
        if header and not role_of(header) and "time" not in senses(header)
    }
    return melted(sheet, sites, "site") if sites else None


def _traffic_channel(header: str) -> str | None:
    measure = measure_of(header)
    return measure.channel if measure and measure.channel in FIELDS["traffic"] else None
