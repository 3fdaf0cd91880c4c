"""Decides which column, or which rows of a long table, hold each field."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dustcast.core.units import unit_name
from dustcast.readings.files.headers import Measure, compact, measure_of, ranked_role, role_of, stated_unit
from dustcast.readings.files.numbers import NumberReader
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.sheet import Sheet, as_text, distinct
from dustcast.readings.files.unfolding import by_hour, by_lane, by_site
from dustcast.readings.files.vocabulary import PARAMETER_CODES, ROW_NUMBER, SEQUELS, SITE_PARTS
from dustcast_models.data.channels import CHANNELS, FIELDS
from dustcast_models.errors import DustcastError

_MOST_PARAMETERS = 5000


class NotReadingsError(DustcastError):
    """The sheet is not a table of readings. In a workbook, others may be."""


@dataclass(frozen=True)
class Source:
    """Where one channel's values are. In a long table, only rows with one of `parameters` count."""

    channel: str
    column: int
    name: str
    unit: str | None = None
    unit_column: int | None = None
    parameters: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Layout:
    sheet: Sheet
    sources: Sequence[Source] = ()
    site: Sequence[int] = ()
    lane: Sequence[int] = ()
    parameter: Sequence[int] = ()
    validity: Sequence[int] = ()

    @property
    def columns(self) -> list[int]:
        values = [column for source in self.sources for column in (source.column, source.unit_column)]
        found = (*self.site, *self.lane, *self.parameter, *self.validity, *values)
        return sorted({column for column in found if column is not None})

    @property
    def native(self) -> bool:
        """Whether the columns have the product's own names, which imply its own units."""
        if self.parameter or "time" not in map(str.lower, self.sheet.headers):
            return False
        return all(re.sub(r"[ -]", "_", source.name.lower()) == source.channel for source in self.sources)


def find_layout(sheet: Sheet, options: ReadOptions) -> Layout:
    sheet = by_hour(sheet) or sheet
    if not options.columns.keys() & {"lane", *FIELDS["traffic"]} and not find_role(sheet, "lane", options):
        sheet = by_lane(sheet) or sheet
    parameter, value = find_role(sheet, "parameter", options), find_role(sheet, "value", options)
    sources = _long_sources(sheet, parameter[0], value[0], options) if parameter and value else []
    if not sources:
        sources = _wide_sources(sheet, options)
        spread = parameter and not (value or sources or find_role(sheet, "site", options))
        if spread and (long := by_site(sheet)):
            return find_layout(long, options)
        parameter = []
    traffic = [source for source in sources if source.channel in FIELDS["traffic"]]
    # Alone beside air readings, these are more often the wind's speed, a sample count or a pump's flow.
    vague = len(traffic) == 1 < len(sources) and re.match("speed|count|flow|流量", compact(traffic[0].name))
    own = {"site", "time", "speed"} <= set(sheet.headers)
    if vague and not find_role(sheet, "lane", options) and not own and traffic[0].channel not in options.columns:
        sheet.notes.append(f"{traffic[0].name!r} could be several things; to use it, pass --column FIELD=HEADER")
        sources.remove(traffic.pop())
    if not sources:
        found = ", ".join(map(repr, sheet.headers[:12]))
        raise NotReadingsError(
            f"no column is a known reading (found {found}); name one, as in --column pm25=HEADER, or, if each row "
            "has one parameter, pass --column parameter=HEADER --column value=HEADER --column pm25=PARAMETER"
        )
    site, validity = find_role(sheet, "site", options), find_role(sheet, "validity", options)
    # Beside several columns of values, a mark of validity may be about any of them.
    validity = validity if parameter or len(sources) == 1 or "validity" in options.columns else []
    return Layout(sheet, sources, site, _lane(sheet, site, options) if traffic else [], parameter, validity)


def _lane(sheet: Sheet, site: list[int], options: ReadOptions) -> list[int]:
    """The direction is part of a lane's id where each direction numbers its lanes afresh."""
    lane, direction = find_role(sheet, "lane", options), find_role(sheet, "direction", options)
    if "lane" in options.columns or not direction:
        return lane

    def different(columns: list[int]) -> int:
        return len(set(zip(*(sheet.sample[column].to_pylist() for column in columns), strict=True)))

    return direction + lane if not lane or different(site + direction + lane) > different(site + lane) else lane


def find_role(sheet: Sheet, role: str, options: ReadOptions) -> list[int]:
    if role in options.columns:
        return named_columns(sheet, role, options)
    names = [compact(header) for header in sheet.headers]
    for parts in SITE_PARTS if role == "site" else ():
        if all(part in names for part in parts):
            return [names.index(part) for part in parts]
    ranked = sorted(range(len(names)), key=lambda column: ranked_role(sheet.headers[column]))
    ranked = [
        column for column in ranked if role_of(sheet.headers[column]) == role and not _numbers_rows(sheet, column)
    ]
    filled = [column for column in ranked if len(ranked) == 1 or any(distinct(sheet.sample[column]).texts)]
    if not ranked and role in SEQUELS:
        before, spellings = SEQUELS[role]
        following = [column + 1 for column in find_role(sheet, before, options) if column + 1 < len(names)]
        return [column for column in following if names[column] in spellings.split()]
    return (filled or ranked)[:1]


def _numbers_rows(sheet: Sheet, column: int) -> bool:
    """A serial number may be a device's, or just the row's."""
    if not re.fullmatch(ROW_NUMBER, compact(sheet.headers[column])):
        return False
    return as_text(sheet.sample[column][:3]).to_pylist() in (["1", "2", "3"], ["0", "1", "2"])


def named_columns(sheet: Sheet, field: str, options: ReadOptions) -> list[int]:
    """The columns of a --column option: a header, a position such as #3, or several of these joined by +."""
    text = options.columns[field]
    if not text:
        return []

    def matching(name: str) -> list[int]:
        if re.fullmatch(r"#\d+", name):
            return [column for column in range(len(sheet.headers)) if column + 1 == int(name[1:])]
        exact = [column for column, header in enumerate(sheet.headers) if header == name]
        return exact or [column for column, header in enumerate(sheet.headers) if compact(header) == compact(name)]

    matches = [matching(text)] if matching(text) else [matching(part.strip()) for part in text.split("+")]
    if not all(matches):
        raise NotReadingsError(f"--column {field}={text}: no such column among {', '.join(map(repr, sheet.headers))}")
    if repeated := next((columns for columns in matches if len(columns) > 1), None):
        raise DustcastError(
            f"several columns are called {text!r}; give a position: --column '{field}=#{repeated[0] + 1}'"
        )
    return [columns[0] for columns in matches]


def _wide_sources(sheet: Sheet, options: ReadOptions) -> list[Source]:
    given = {field: named_columns(sheet, field, options) for field in options.columns}
    taken = {column for columns in given.values() for column in columns}
    candidates: dict[str, dict[int, Measure]] = defaultdict(dict)
    for column, header in enumerate(sheet.headers):
        measure = None if column in taken or role_of(header) else measure_of(header)
        if measure and measure.channel not in given:
            candidates[measure.channel][column] = measure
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
            column = _best(channel, rivals, sheet.headers)
            sources.append(Source(channel, column, sheet.headers[column], rivals[column].unit))
    return [replace(source, unit_column=_unit_column(sheet, source, len(sources), options)) for source in sources]


def _has_numbers(sheet: Sheet, column: int) -> bool:
    numbers = NumberReader(sheet, column, [], "point")
    if np.isfinite(numbers.read(sheet.sample[column], compass=True).values).any():
        return True
    return any(np.isfinite(numbers.read(chunk.cells[column]).values).any() for chunk in sheet.chunks([column]))


def _unit_column(sheet: Sheet, source: Source, sources: int, options: ReadOptions) -> int | None:
    """A column of units, or of statuses that include them, belongs to the values just before it."""
    found = None
    for column in range(source.column + 1, min(source.column + 3, len(sheet.headers))):
        header = re.sub(r"[._]\d+$", "", sheet.headers[column])
        role = role_of(header) or role_of(compact(header).removeprefix(compact(source.name)))
        if role not in ("unit", "status"):
            break
        found = column if role == "unit" or found is None else found
    return next(iter(find_role(sheet, "unit", options)), None) if found is None and sources == 1 else found


def _long_sources(sheet: Sheet, parameter: int, value: int, options: ReadOptions) -> list[Source]:
    seen: dict[str, None] = {}
    for chunk in sheet.chunks([parameter]):
        seen |= dict.fromkeys(distinct(chunk.cells[parameter]).texts)
        if len(seen) > _MOST_PARAMETERS:
            return []
    names = list(seen)
    codes = PARAMETER_CODES.get(compact(sheet.headers[parameter]), {})
    measures = {place: measure_of(codes.get(name, name)) for place, name in enumerate(names)}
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
            best = _best(channel, {place: measure for measure, place in spellings.items()}, names) if rivals else None
            chosen = [names[place] for place in rivals if best is not None and rivals[place] == rivals[best]]
        if chosen:
            unit = stated_unit(chosen[0], channel) or stated_unit(sheet.headers[value], channel)
            sources.append(Source(channel, value, chosen[0], unit, unit_column, frozenset(chosen)))
    return sources


def _best(channel: str, rivals: dict[int, Measure], names: list[str]) -> int:
    def rank(measure: Measure) -> tuple[bool, int, bool]:
        # For a pollutant, an unknown word such as "corrected" may mark the better column, so it settles nothing.
        return measure.unit_fits, measure.preference, CHANNELS[channel].group == "pollutant" or not measure.unknown

    top = max(map(rank, rivals.values()))
    tied = [place for place, measure in rivals.items() if rank(measure) == top]
    units = {unit_name(rivals[place].unit or ""): place for place in tied}
    if len(units) == len(tied) and None not in units and len({rivals[place].words for place in tied}) == 1:
        return units.get(CHANNELS[channel].unit, tied[0])
    if len(tied) > 1:
        first = names[tied[0]] if names.count(names[tied[0]]) == 1 else f"#{tied[0] + 1}"
        listed = " and ".join(repr(names[place]) for place in tied[:6])
        raise DustcastError(f"{listed} could each be {channel}; choose one, as in --column '{channel}={first}'")
    return tied[0]
