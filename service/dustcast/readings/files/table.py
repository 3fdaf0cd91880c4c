"""Reads one sheet, chunk by chunk, into the product's schemas."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dustcast.core.identity import lane_id, site_id
from dustcast.readings.files.durations import Durations
from dustcast.readings.files.headers import compact
from dustcast.readings.files.identities import Identities, leave_out_bad_ids
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.quantities import Quantities
from dustcast.readings.files.report import TableReport
from dustcast.readings.files.rows import Rows
from dustcast.readings.files.sheet import Chunk, Coded, distinct
from dustcast.readings.files.time_cells import TimeColumns
from dustcast.readings.files.time_text import SECOND
from dustcast.readings.files.timeline import Timeline
from dustcast.settings.load import Settings
from dustcast_models.data.arrays import Doubles
from dustcast_models.data.channels import FIELDS, KINDS, POLLUTANTS, Kind
from dustcast_models.data.readings import SCHEMAS, TIME, from_floats, merge_repeats
from dustcast_models.errors import DustcastError

_FEWEST_CLASHES = 10


class TableReader:
    def __init__(
        self, identities: Identities, time: TimeColumns, options: ReadOptions, settings: Settings, report: TableReport
    ) -> None:
        self._identities, self._layout, self._time = identities, identities.layout, time
        self._options, self._report = options, report
        self._timeline = Timeline(time, identities, options, settings, report)
        self._quantities = Quantities(self._layout, options, settings, report)
        self._durations = Durations(identities, time.columns, options)
        self._columns = sorted({*self._layout.columns, *time.needed, *self._durations.columns})

    def read(self, now: float) -> Iterator[tuple[Kind, pa.Table, float]]:
        """Chunks of readings, each with the share of the sheet read so far."""
        sheet, layout, report = self._layout.sheet, self._layout, self._report
        places = {"site": layout.site, "lane": layout.lane, "time": self._time.columns, "parameter": layout.parameter}
        report.columns |= {name: sheet.label(columns) for name, columns in places.items()}
        report.unused = [name for column, name in enumerate(sheet.headers) if name and column not in self._columns]
        report.notes += sheet.notes
        for chunk in sheet.chunks(self._columns):
            for kind, table in self._read_chunk(chunk, now):
                yield kind, table, chunk.share
        report.columns |= {
            s.channel: f"{s.name!r}, with no values" for s in layout.sources if s.channel not in report.columns
        }
        # An export of a weather mast has empty columns for pollutants.
        if report.readings and not layout.native:
            found = (source.channel for source in layout.sources)
            report.lost_pollutants = [name for name in found if name in POLLUTANTS and name not in report.pollutants]

    def _read_chunk(self, chunk: Chunk, now: float) -> Iterator[tuple[Kind, pa.Table]]:
        layout, rows = self._layout, Rows(chunk, self._report)
        numbers = self._quantities.read(chunk)
        empty = np.ones(chunk.size, dtype=bool)
        for written in numbers.values():
            empty &= np.isnan(written.values)
        rows.skip_empty(empty)
        self._check_repeated_header(rows, np.any([np.isinf(written.values) for written in numbers.values()], axis=0))
        if layout.parameter:
            wanted = {name for source in layout.sources for name in source.parameters}
            rows.leave_out(
                ~distinct(chunk.cells[layout.parameter[0]]).among(wanted), "of other parameters", layout.parameter
            )
        longer = self._durations.longer(chunk)
        rows.leave_out(longer, "that cover a longer period than the others", self._durations.columns)
        rows.leave_out(empty, "with no values", self._time.columns)
        sites, lanes = self._identities.sites(chunk), self._identities.lanes(chunk)
        rows.leave_out(sites.among({""}), "with no site")
        leave_out_bad_ids(rows, sites, site_id, layout.site)
        leave_out_bad_ids(rows, lanes, lane_id, layout.lane)
        times = self._timeline.instants(rows, sites, now)
        periods = self._timeline.periods(sites)
        values = {
            source.channel: self._quantities.convert(source, numbers[source.channel], rows, sites, periods)
            for source in layout.sources
            if source.channel in numbers
        }
        self._report.pollutants |= {name for name in values if name in POLLUTANTS and not np.isnan(values[name]).all()}
        for kind in KINDS:
            own = {name: values[name] for name in FIELDS[kind] if name in values}
            places = np.flatnonzero(rows.kept & np.any([~np.isnan(column) for column in own.values()], axis=0))
            if len(places):
                yield kind, self._table(kind, places, sites, lanes, times, own)

    def _table(
        self, kind: Kind, places: np.ndarray, sites: Coded, lanes: Coded, times: Doubles, values: dict[str, Doubles]
    ) -> pa.Table:
        columns = {name: from_floats(column[places]) for name, column in values.items()}
        columns["site"] = pa.array(sites.texts, pa.string()).take(sites.rows[places])
        columns["lane"] = pa.array(lanes.texts, pa.string()).take(lanes.rows[places])
        columns["time"] = pa.array(times[places].astype(np.int64), TIME)
        absent = pa.nulls(len(places), pa.float32())
        table = pa.table([columns.get(name, absent) for name in SCHEMAS[kind].names], schema=SCHEMAS[kind])
        # In the product's own columns, as over HTTP, a repeat is a correction, and the store merges those.
        if not (self._layout.native and self._layout.site and (kind == "air" or self._layout.lane)):
            table = self._merge(kind, table)
        self._report.readings[kind] += len(table)
        self._report.sites.update(sites.texts[place] for place in np.flatnonzero(np.bincount(sites.rows[places])))
        self._report.cover(times[places].min() / SECOND, times[places].max() / SECOND)
        return table

    def _merge(self, kind: Kind, table: pa.Table) -> pa.Table:
        """Merges rows of one identity. Many that disagree mean that a column which tells them apart was missed."""
        merged = merge_repeats(table, kind)
        if len(merged) == len(table):
            return table
        identity = [name for name in table.column_names if name not in FIELDS[kind]]
        filled = [name for name in FIELDS[kind] if table[name].null_count < len(table)]
        spans = table.group_by(identity, use_threads=False).aggregate([(name, "count_distinct") for name in filled])
        clashes = int((np.max([spans[f"{name}_count_distinct"].to_numpy() for name in filled], axis=0) - 1).sum())
        # Even in a short file, it is no correction when most rows are replaced.
        many = clashes >= max(_FEWEST_CLASHES, len(merged) / 3) or clashes > max(2, len(merged))
        if many and not {"site", "lane"} & set(self._options.columns):
            field = "lane" if kind == "traffic" else "site"
            as_now = "+".join(self._layout.sheet.headers[column] for column in getattr(self._layout, field))
            raise DustcastError(
                f"{clashes:,} rows repeat the {', '.join(identity)} of another row but not its values; name what tells "
                f"them apart with --column {field}=HEADER (or HEADER+HEADER) or --column time=DATE+CLOCK, "
                f"or pass --column '{field}={as_now}' to keep the last of each"
            )
        self._report.leave_out(f"rows replaced by a later row with the same {', '.join(identity)}", clashes)
        return merged

    def _check_repeated_header(self, rows: Rows, suspects: np.ndarray) -> None:
        """Files joined end to end repeat their header, and must not change it."""
        headers = self._layout.sheet.headers
        places = np.flatnonzero(suspects & rows.kept)
        cells = {column: distinct(rows.chunk.cells[column].take(places)) for column in self._columns}
        names = {compact(headers[column]) for column in self._time.columns} - {""}
        heading = np.any(
            [texts.among({text for text in texts.texts if compact(text) in names}) for texts in cells.values()], axis=0
        )
        for at in np.flatnonzero(heading):
            if not all(
                compact(headers[column]).startswith(compact(texts.texts[texts.rows[at]]))
                for column, texts in cells.items()
            ):
                raise DustcastError(
                    f"row {rows.chunk.row(places[at])} starts a table with other columns; put it in a file of its own"
                )
            rows.kept[places[at]] = False
