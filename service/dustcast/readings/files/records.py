"""Reads a table that is not readings, such as a list of sites, given the columns that are wanted."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.core.identity import site_id
from dustcast.core.units import conversion
from dustcast.readings.files.headers import bare, compact, measure_of, stated_unit
from dustcast.readings.files.identities import Identities, leave_out_bad_ids
from dustcast.readings.files.layout import Layout
from dustcast.readings.files.numbers import NumberReader
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.reader import check_options, naming
from dustcast.readings.files.report import TableReport
from dustcast.readings.files.roles import NotReadingsError, named_columns
from dustcast.readings.files.rows import Rows
from dustcast.readings.files.sheet import Chunk, Sheet, as_text, distinct
from dustcast.readings.files.sources import open_sheets
from dustcast.readings.files.time_columns import find_time
from dustcast.readings.files.timeline import Timeline, zone_hours
from dustcast.readings.files.vocabulary import ROLES
from dustcast.settings.load import Settings
from dustcast_models.data.arrays import Bools, Doubles
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.readings import TIME
from dustcast_models.errors import DustcastError

MOST_RECORDS = 20_000_000
_TYPES = {"text": pa.string(), "number": pa.float64(), "time": TIME}


@dataclass(frozen=True)
class Column:
    """A wanted column. It is found by its own name, or by the earliest of `headings`, written as in `vocabulary`.

    A `required` one must be there, and filled in every row. With `channel`, numbers are put in that channel's unit;
    totals of rain are taken to be over the row's `period_minutes`, or else an hour.
    """

    kind: Literal["text", "number", "time"]
    headings: str = ""
    required: bool = False
    channel: str | None = None


SITE_COLUMN = Column("text", ROLES["site"], required=True)
TIME_COLUMN = Column("time", "datetime timestamp date hour 时间 日期 日期时间 时刻", required=True)


class Records(NamedTuple):
    """`table` has every wanted column, null where the file gives nothing, and `row`, the row's number in the file.

    `headers` has the file's header for each column that it holds.
    """

    table: pa.Table
    headers: dict[str, str]
    titles: str
    unused: list[str]


def read_records(path: Path, wanted: Mapping[str, Column], options: ReadOptions, settings: Settings) -> Records:
    """All of the rows or, if a cell cannot be read, an error that names it. Local times are in their site's zone."""
    check_options(options, wanted)
    headings = [word for name, column in wanted.items() for word in (name, *column.headings.split())]
    hints = replace(options, columns={word: word for word in headings} | dict(options.columns))
    with naming(path):
        found, others = [], []
        for sheet in open_sheets(path, hints):
            try:
                found.append((sheet, _find_columns(sheet, wanted, options)))
            except NotReadingsError as error:
                others.append(error)
        if not found:
            raise next(iter(others), DustcastError("it holds no table"))
        sheet, places = found[0]
        headers = {name: " + ".join(sheet.headers[column] for column in columns) for name, columns in places.items()}
        if any(other.headers != sheet.headers for other, _ in found):
            listed = " and ".join(f"({other.name})" for other, _ in found[:6])
            raise DustcastError(f"{listed} have different columns; choose one with --sheet")
        schema = pa.schema([("row", pa.int64()), *((name, _TYPES[column.kind]) for name, column in wanted.items())])
        parts = (part for each, _ in found for part in _Reader(each, places, wanted, options, settings).read())
        table = pa.concat_tables([schema.empty_table(), *parts], promote_options="default")
    used = {column for columns in places.values() for column in columns}
    unused = [header for column, header in enumerate(sheet.headers) if header and column not in used]
    return Records(table, headers, sheet.titles, unused)


def _find_columns(sheet: Sheet, wanted: Mapping[str, Column], options: ReadOptions) -> dict[str, list[int]]:
    """A column serves the first field that claims it. A time may take several, such as a date and a clock."""
    places = {name: named_columns(sheet, name, options) for name in wanted if name in options.columns}
    for name, column in wanted.items():
        if name in places:
            continue
        taken = {place for columns in places.values() for place in columns}
        free = {place: header for place, header in enumerate(sheet.headers) if place not in taken}
        ranks = [
            [place for place, header in free.items() if heading in (compact(header), bare(header))]
            for heading in (compact(name), *column.headings.split())
        ]
        if name in CHANNELS:
            ranks.append([place for place, text in free.items() if (of := measure_of(text)) and of.channel == name])
        places[name] = sorted(set().union(*ranks)) if column.kind == "time" else next(filter(None, ranks), [])
        if column.kind != "time" and len(places[name]) > 1:
            listed = " and ".join(sheet.label([place]) for place in places[name][:6])
            raise DustcastError(f"{listed} could each be {name}; choose one: --column '{name}=#{places[name][0] + 1}'")
    for name, column in wanted.items():
        if column.required and not places[name] and not (name == "site" and options.site):
            found = ", ".join(map(repr, sheet.headers[:12]))
            raise NotReadingsError(f"no column is {name} (found {found}); name one with --column {name}=HEADER")
    return {name: columns for name, columns in places.items() if columns}


class _Reader:
    def __init__(
        self,
        sheet: Sheet,
        places: Mapping[str, list[int]],
        wanted: Mapping[str, Column],
        options: ReadOptions,
        settings: Settings,
    ) -> None:
        self._sheet, self._places, self._wanted, self._options = sheet, places, wanted, options
        self._report, layout = TableReport(sheet.name), Layout(sheet, site=places.get("site", []))
        self._identities = Identities(layout, options.site, renames=not layout.site)
        numeric = [columns[0] for name, columns in places.items() if wanted[name].kind == "number"]
        self._numbers = {column: NumberReader(sheet, column, numeric, options.decimal) for column in numeric}
        self._timelines, self._needed = {}, {column for columns in places.values() for column in columns}
        for name in (name for name in places if wanted[name].kind == "time"):
            chosen = {"time": "+".join(f"#{column + 1}" for column in places[name])}
            own = replace(options, columns=chosen, stamps="start")
            time = find_time(layout, own, zone_hours(own, settings))
            self._needed |= set(time.needed)
            self._timelines[name] = Timeline(time, self._identities, own, settings, self._report)

    def read(self) -> Iterator[pa.Table]:
        for chunk in self._sheet.chunks(sorted(self._needed)):
            if chunk.first_row + chunk.size > MOST_RECORDS:
                raise DustcastError(f"it has over {MOST_RECORDS:,} rows")
            rows = Rows(chunk, self._report)
            rows.kept &= ~self._clutter(chunk)
            columns = {"row": pa.array(np.arange(chunk.size) + chunk.first_row)}
            for name in sorted(self._places, key=lambda name: name != "period_minutes"):
                columns[name] = self._read_column(name, rows, columns.get("period_minutes"))
            if "site" in self._wanted and "site" not in columns and self._options.site:
                columns["site"] = pa.repeat(self._options.site, chunk.size)
            if losses := self._report.losses():
                raise DustcastError(f"nothing was read, because it has {'; '.join(losses)}")
            yield pa.table(columns).filter(rows.kept)

    def _clutter(self, chunk: Chunk) -> Bools:
        """Empty rows, repeated headers, and the notes below the last row, which fill only their first cell."""
        filled = {column: _filled(cells) for column, cells in chunk.cells.items()}
        counts = np.sum(list(filled.values()), axis=0)
        beyond_first = np.flatnonzero(counts > filled.get(0, 0))
        notes = np.arange(chunk.size) > (beyond_first[-1] if len(beyond_first) else chunk.size)
        headers = [distinct(cells).among({self._sheet.headers[column]}) for column, cells in chunk.cells.items()]
        return np.asarray((counts == 0) | notes | np.all(headers, axis=0))

    def _read_column(self, name: str, rows: Rows, period_minutes: pa.Array | None) -> pa.Array:
        column, places, chunk = self._wanted[name], self._places[name], rows.chunk
        filled = np.any([_filled(chunk.cells[place]) for place in places], axis=0)
        if column.kind == "time":
            kept, rows.kept = rows.kept, rows.kept & filled
            times = self._timelines[name].instants(rows, self._identities.sites(chunk), now=math.inf)
            values, rows.kept = pa.array(times, mask=~rows.kept).cast(pa.int64()).cast(TIME), kept
        elif column.kind == "number":
            minutes = np.full(chunk.size, 60.0) if period_minutes is None else period_minutes.fill_null(60).to_numpy()
            values = pa.array(self._read_numbers(name, rows, minutes), from_pandas=True)
        else:
            texts = self._identities.labels(chunk, places)
            if name == "site":
                leave_out_bad_ids(rows, texts.renamed([text or "-" for text in texts.texts]), site_id, places)
            values = pa.array([text or None for text in texts.texts], pa.string()).take(texts.rows)
        if column.required:
            rows.count(~filled if column.kind == "time" else values.is_null().to_numpy(False), f"rows with no {name}")
        return values

    def _read_numbers(self, name: str, rows: Rows, minutes: Doubles) -> Doubles:
        place, channel = self._places[name][0], self._wanted[name].channel
        written, units = self._numbers[place].read(rows.chunk.cells[place], compass=channel == "wind_direction")
        rows.count(np.isinf(written), f"{name} values that are not numbers", [place])
        values = written.copy()
        if not channel:
            return values
        stated = self._options.units.get(name) or stated_unit(self._sheet.headers[place], channel)
        everywhere = [(stated, rows.kept)] if stated else []
        for unit, members in [*everywhere, *units.items()]:
            for period in np.unique(minutes[members & rows.kept]):
                scale, offset = conversion(channel, unit, period_seconds=60 * period)
                values = np.where(members & (minutes == period), written * scale + offset, values)
        return values


def _filled(cells: pa.Array) -> Bools:
    return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(as_text(cells)), "").to_numpy(False))
