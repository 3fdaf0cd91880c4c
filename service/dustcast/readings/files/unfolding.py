"""Tables that put hours, lanes or sites side by side, as tables with a row for each."""

import itertools
import re
from collections import defaultdict
from dataclasses import replace

from dustcast.readings.files.flags import find_flags
from dustcast.readings.files.headers import (
    NO_READING,
    Measure,
    best_of,
    measure_of,
    role_of,
    senses,
    take_unit,
    words,
)
from dustcast.readings.files.heading import hour_columns
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.roles import find_role, unit_column_of
from dustcast.readings.files.sheet import Sheet, melted
from dustcast.readings.files.vocabulary import LANE_IN_HEADER, VARIANTS
from dustcast_models.data.channels import CHANNELS, FIELDS, POLLUTANTS

_MOST_TOKENS = 16


def by_hour(sheet: Sheet) -> Sheet | None:
    """Each hour may be followed by its flag. Columns for the whole day are left out."""
    hours = hour_columns(sheet.headers)
    if not hours:
        return None
    flagged = all(column + 1 < len(sheet.headers) and column + 1 not in hours for column in hours)
    groups = {clock: range(column, column + 1 + flagged) for column, clock in hours.items()}
    name = re.sub(r"[\W\d_]+", " ", sheet.headers[min(hours) + 1]).strip()
    flag = "validity" if name.lower() == "v" else name if senses(name) & NO_READING else "flag"
    sheet = replace(sheet, headers=["" if measure_of(header) else header for header in sheet.headers])
    return melted(sheet, groups, "hour", ["value", flag][: 1 + flagged])


def by_station(sheet: Sheet, options: ReadOptions) -> Sheet | None:
    """For a table whose headers, or a row beside them, name the station of each column."""
    measures = {column: measure for column, header in enumerate(sheet.headers) if (measure := measure_of(header))}
    polluting = [measure.channel for measure in measures.values() if measure.channel in POLLUTANTS]
    chosen = any(options.columns.get(name) for name in CHANNELS) or find_role(sheet, "site", options)
    if chosen or not (sheet.stations or len(set(polluting)) < len(polluting)):
        return None
    stations: dict[str, dict[str, dict[int, Measure]]] = defaultdict(lambda: defaultdict(dict))
    for column, measure in measures.items():
        if name := sheet.stations[column] if sheet.stations else _station_in(sheet.headers[column], measure.channel):
            stations[name][measure.channel][column] = measure
        elif measure.channel in POLLUTANTS:
            return None
    if len(stations) < 2 or any(set(words(name)) & set(VARIANTS.split()) for name in stations if not sheet.stations):
        return None
    spread = {column for own in stations.values() for rivals in own.values() for column in rivals}
    flags = find_flags(sheet, sorted(spread), options)
    groups: dict[str, list[int | str]] = {name: [] for name in stations}
    headers = []
    for channel in dict.fromkeys(measures[column].channel for column in sorted(spread)):
        columns = {
            name: best_of(channel, own[channel], sheet.headers) for name, own in stations.items() if own[channel]
        }
        marks = [sheet.headers[flags[column][0]] for column in columns.values() if flags[column]]
        kind = "validity" if marks and "validity" in senses(marks[0]) else "flag"
        in_status = any(role_of(sheet.headers[unit_column_of(sheet, at) or at]) == "status" for at in columns.values())
        headers += [CHANNELS[channel].label, "status" if in_status else "unit", f"{CHANNELS[channel].label} {kind}"]
        for name, group in groups.items():
            if (column := columns.get(name, -1)) < 0:
                group += ["", "", ""]
            else:
                unit = take_unit(sheet.headers[column])[1] or measures[column].unit
                stated = unit if unit and unit != name else unit_column_of(sheet, column) or ""
                group += [column, stated, flags[column][0] if flags[column] else ""]
    used = {column for group in groups.values() for column in group}
    sheet = replace(sheet, headers=["" if at in spread - used else header for at, header in enumerate(sheet.headers)])
    return melted(sheet, groups, "site", headers)


def _station_in(header: str, channel: str) -> str:
    """What is left of a header without the longest run of words that only say what is measured."""
    text = take_unit(header)[0]
    tokens = list(re.finditer(r"[A-Za-z\d]+(?:\.\d+)?|[^\W_A-Za-z\d]+", text))[:_MOST_TOKENS]
    spans = [(first.start(), last.end()) for first, last in itertools.combinations_with_replacement(tokens, 2)]
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        found = measure_of(text[start:end])
        if (
            found
            and found.channel == channel
            and not (found.unknown or found.words & {"station", "high", "low", "a", "b"})
        ):
            name = re.sub(r"^[\W_]*(?:at\b)?[\W_]*|[\W_]+$", "", " ".join(f"{text[:start]} {text[end:]}".split()))
            named = (senses(name) & {"unknown", "elsewhere"} and len(name) > 1) or "station" in words(name)
            return name + ")" * (name.count("(") > name.count(")")) if named or re.fullmatch(r"\d{3,}", name) else ""
    return ""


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


def by_site(sheet: Sheet, holding: str = "value") -> Sheet | None:
    """For a table with no column of values, whose rows or titles say what is measured."""
    sites = {
        header: [column]
        for column, header in enumerate(sheet.headers)
        if header and not role_of(header) and not senses(header) & {"time", *NO_READING}
    }
    days = sites.keys() >= set(map(str, range(1, 29)))
    return melted(sheet, sites, "site", [holding]) if sites and not days else None


def _traffic_channel(header: str) -> str | None:
    measure = measure_of(header)
    return measure.channel if measure and measure.channel in FIELDS["traffic"] else None
