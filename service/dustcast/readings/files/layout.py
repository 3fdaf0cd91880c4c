"""Decides which column, or which rows of a long table, hold each field."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dustcast.readings.files.flags import find_flags, is_fault_column
from dustcast.readings.files.headers import (
    Measure,
    best_of,
    compact,
    measure_of,
    role_of,
    senses,
    stated_unit,
    take_unit,
)
from dustcast.readings.files.numbers import NumberReader
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.pollutants import check_pollutants, titled_measure
from dustcast.readings.files.publishers import recognise
from dustcast.readings.files.roles import NotReadingsError, find_role, named_columns, unit_column_of
from dustcast.readings.files.sheet import Sheet, distinct
from dustcast.readings.files.unfolding import by_hour, by_lane, by_site, by_station
from dustcast.readings.files.vocabulary import PARAMETER_CODES, TRAFFIC
from dustcast_models.data.channels import CHANNELS, FIELDS, POLLUTANTS
from dustcast_models.errors import DustcastError

_MOST_PARAMETERS = 5000


@dataclass(frozen=True)
class Source:
    """Where one channel's values are. In a long table, only rows with one of `parameters` count."""

    channel: str
    column: int
    name: str
    unit: str | None = None
    unit_column: int | None = None
    parameters: frozenset[str] = frozenset()
    flags: tuple[int, ...] = ()


@dataclass(frozen=True)
class Layout:
    sheet: Sheet
    sources: Sequence[Source] = ()
    site: Sequence[int] = ()
    lane: Sequence[int] = ()
    parameter: Sequence[int] = ()

    @property
    def columns(self) -> list[int]:
        values = [column for source in self.sources for column in (source.column, source.unit_column, *source.flags)]
        found = (*self.site, *self.lane, *self.parameter, *values)
        return sorted({column for column in found if column is not None})

    @property
    def native(self) -> bool:
        """Whether the columns have the product's own names, which imply its own units."""
        if self.parameter or "time" not in map(str.lower, self.sheet.headers):
            return False
        return all(re.sub(r"[ -]", "_", source.name.lower()) == source.channel for source in self.sources)


def find_layout(sheet: Sheet, options: ReadOptions) -> Layout:
    sheet.publisher = recognise(sheet.opening)
    sheet = by_hour(sheet) or by_station(sheet, options) or sheet
    if not options.columns.keys() & {"lane", *FIELDS["traffic"]} and not find_role(sheet, "lane", options):
        sheet = by_lane(sheet) or sheet
    sheet, sources = _find_sources(sheet, options)
    parameter = find_role(sheet, "parameter", options)
    unused = {*sheet.headers, *(name for column in parameter for name in distinct(sheet.sample[column]).texts)}
    unused -= {name for source in sources for name in (sheet.headers[source.column], *source.parameters)}
    stated = {source.channel: bool(source.unit) or _has_units(sheet, source) for source in sources}
    if sheet.publisher.gives_index and not sources:
        stated = {"pm25": False}
    check_pollutants(sheet, stated, sorted(name[:100] for name in unused), options)
    if not sources:
        found = ", ".join(map(repr, sheet.headers[:12]))
        raise NotReadingsError(
            f"no column is a known reading (found {found}); name one, as in --column pm25=HEADER, or, if each row "
            "has one parameter, pass --column parameter=HEADER --column value=HEADER --column pm25=PARAMETER"
        )
    flags = find_flags(sheet, sorted({source.column for source in sources}), options)
    sources = [replace(source, flags=flags[source.column]) for source in sources]
    site = find_role(sheet, "site", options)
    lane = _lane(sheet, site, options) if any(source.channel in FIELDS["traffic"] for source in sources) else []
    return Layout(sheet, sources, site, lane, parameter if sources[0].parameters else [])


def _find_sources(sheet: Sheet, options: ReadOptions) -> tuple[Sheet, list[Source]]:
    """What the values are is said by a column of parameters, by the headers or, failing those, by the titles."""
    parameter, value = find_role(sheet, "parameter", options), find_role(sheet, "value", options)
    if parameter and value and (sources := _long_sources(sheet, parameter[0], value[0], options)):
        return sheet, sources
    sources, titled = _wide_sources(sheet, options), None if parameter else titled_measure(sheet)
    if titled and not value:
        value = [column for column, header in enumerate(sheet.headers) if senses(header) == {"plain"}]
    if (
        titled
        and len(value) == 1
        and all(source.channel not in POLLUTANTS and source.column != value[0] for source in sources)
    ):
        header, measure = sheet.headers[value[0]], measure_of(titled)
        if measure and measure.channel not in (*options.columns, *(source.channel for source in sources)):
            sheet.notes.append(f"the title says that {header!r} is {measure.channel}")
            unit = take_unit(header)[1] or measure.unit
            sources = [each for each in sources if each.channel in FIELDS["air"] or re.search(TRAFFIC, each.name)]
            sources.append(Source(measure.channel, value[0], header, unit, unit_column_of(sheet, value[0])))
    spread = (parameter or titled) and not (value or sources or find_role(sheet, "site", options))
    if spread and (long := by_site(sheet, titled or "value")):
        return _find_sources(long, options)
    return sheet, sources


def _has_units(sheet: Sheet, source: Source) -> bool:
    return source.unit_column is not None and any(distinct(sheet.sample[source.unit_column]).texts)


def _lane(sheet: Sheet, site: list[int], options: ReadOptions) -> list[int]:
    """The direction is part of a lane's id where each direction numbers its lanes afresh."""
    lane, direction = find_role(sheet, "lane", options), find_role(sheet, "direction", options)
    if "lane" in options.columns or not direction:
        return lane

    def different(columns: list[int]) -> int:
        return len(set(zip(*(sheet.sample[column].to_pylist() for column in columns), strict=True)))

    return direction + lane if not lane or different(site + direction + lane) > different(site + lane) else lane


def _wide_sources(sheet: Sheet, options: ReadOptions) -> list[Source]:
    given = {field: named_columns(sheet, field, options) for field in options.columns}
    taken = {column for columns in given.values() for column in columns}
    candidates: dict[str, dict[int, Measure]] = defaultdict(dict)
    for column, header in enumerate(sheet.publisher.headers.get(header, header) for header in sheet.headers):
        measure = None if column in taken or role_of(header) or is_fault_column(sheet, column) else measure_of(header)
        if measure and measure.channel not in given:
            candidates[measure.channel][column] = measure
    traffic = {column: sheet.headers[column] for name in FIELDS["traffic"] for column in candidates.get(name, ())}
    certain = given.keys() & set(FIELDS["traffic"]) or {"site", "time", "speed"} <= set(sheet.headers)
    beside_air = {*candidates, *(name for name in given if given[name])} & set(FIELDS["air"])
    # Beside air readings, these are more often the wind's speed, a sample count or a pump's flow.
    if beside_air and not (
        certain or find_role(sheet, "lane", options) or re.search(TRAFFIC, "\n".join(traffic.values()))
    ):
        sheet.notes += [
            f"{name!r} could be several things; to use it, pass --column FIELD=HEADER" for name in traffic.values()
        ]
        candidates = defaultdict(dict, {name: own for name, own in candidates.items() if name in FIELDS["air"]})
    sources = []
    for channel in CHANNELS:
        if len(given.get(channel, ())) > 1:
            raise DustcastError(f"--column {channel}= takes one column")
        for column in given.get(channel, ()):
            sources.append(Source(channel, column, sheet.headers[column], stated_unit(sheet.headers[column], channel)))
        rivals = candidates[channel]
        if len(rivals) > 1:
            filled = [column for column in rivals if _has_numbers(sheet, column)] or [min(rivals)]
            rivals = {column: rivals[column] for column in filled}
        if rivals:
            column = best_of(channel, rivals, sheet.headers)
            sources.append(Source(channel, column, sheet.headers[column], rivals[column].unit))
    only_unit = next(iter(find_role(sheet, "unit", options)), None) if len(sources) == 1 else None
    return [replace(source, unit_column=unit_column_of(sheet, source.column) or only_unit) for source in sources]


def _has_numbers(sheet: Sheet, column: int) -> bool:
    numbers = NumberReader(sheet, column, [], "point")
    if np.isfinite(numbers.read(sheet.sample[column], compass=True).values).any():
        return True
    return any(np.isfinite(numbers.read(chunk.cells[column]).values).any() for chunk in sheet.chunks([column]))


def _long_sources(sheet: Sheet, parameter: int, value: int, options: ReadOptions) -> list[Source]:
    seen: dict[str, None] = {}
    for chunk in sheet.chunks([parameter]):
        seen |= dict.fromkeys(distinct(chunk.cells[parameter]).texts)
        if len(seen) > _MOST_PARAMETERS:
            return []
    names = list(seen)
    codes = PARAMETER_CODES.get(compact(sheet.headers[parameter]), {})
    measures = {
        place: measure_of(codes.get(name.strip().lstrip("0").removesuffix(".0"), name))
        for place, name in enumerate(names)
    }
    unit_column = next(iter(find_role(sheet, "unit", options)), None)
    sources = []
    for channel in CHANNELS:
        if channel in options.columns:
            wanted = compact(options.columns[channel])
            chosen = [name for name in names if wanted and compact(name) == wanted]
            if wanted and not chosen:
                raise DustcastError(f"--column {channel}=: no parameter is called {options.columns[channel]!r}")
        else:
            rivals = {place: found for place, found in measures.items() if found and found.channel == channel}
            # Spellings that differ only in case or punctuation are one parameter.
            spellings = {measure: place for place, measure in rivals.items()}
            best = best_of(channel, {place: measure for measure, place in spellings.items()}, names) if rivals else None
            chosen = [names[place] for place in rivals if best is not None and rivals[place] == rivals[best]]
        if chosen:
            unit = stated_unit(chosen[0], channel) or stated_unit(sheet.headers[value], channel)
            sources.append(Source(channel, value, chosen[0], unit, unit_column, frozenset(chosen)))
    return sources
