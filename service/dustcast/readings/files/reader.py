"""The one reader of users' files."""

import csv
import itertools
import time
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from dustcast.core.clock import Clock
from dustcast.core.identity import printable, site_id
from dustcast.core.units import conversion
from dustcast.readings.files.identities import Identities
from dustcast.readings.files.layout import Layout, find_layout
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.report import Report, TableReport
from dustcast.readings.files.roles import NotReadingsError
from dustcast.readings.files.sources import open_sheets
from dustcast.readings.files.table import TableReader
from dustcast.readings.files.time_cells import TimeColumns
from dustcast.readings.files.time_columns import find_time
from dustcast.readings.files.timeline import zone_hours
from dustcast.readings.files.vocabulary import ROLES
from dustcast.settings.load import Settings
from dustcast.settings.site import check_timezone
from dustcast_models.data.channels import CHANNELS, Kind
from dustcast_models.errors import DustcastError

_DAMAGE = (
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    csv.Error,
    msgspec.MsgspecError,
    RecursionError,
    NotImplementedError,
)


def read_files(
    paths: Sequence[Path],
    options: ReadOptions,
    settings: Settings,
    progress: Callable[[str, float], None] | None = None,
    *,
    report: Report | None = None,
    clock: Clock = time.time,
) -> Iterator[tuple[Kind, pa.Table]]:
    """Streams the files' readings in bounded chunks, in file order, and fills `report` as it goes."""
    check_options(options, dict.fromkeys(["time", *ROLES, *CHANNELS]))
    report = report or Report()
    renames = options.site is not None and not _names_several_sites(paths, options, settings)
    stage = f"Reading {printable(paths[0].name)}" if len(paths) == 1 else f"Reading {len(paths):,} files"
    for number, path in enumerate(paths):
        with naming(path):
            tables, told = _tables(path, options, settings), []
            for place, (layout, time_columns) in enumerate(tables):
                if not layout.site and options.site is None:
                    raise DustcastError("no column names the site; pass --site ID, or --column site=HEADER")
                told.append(TableReport(layout.sheet.name))
                report.tables.append(told[-1])
                if options.site and layout.site and not renames:
                    told[-1].note("the files name several sites, which keep their own ids in spite of --site")
                identities = Identities(layout, options.site, renames or not layout.site)
                reader = TableReader(identities, time_columns, options, settings, told[-1])
                for kind, table, share in reader.read(clock()):
                    yield kind, table
                    if progress:
                        progress(stage, (number + (place + share) / len(tables)) / len(paths))
            _check_sheets_apart([each for each, (layout, _) in zip(told, tables, strict=True) if not layout.site])
            # Among many daily files, one without rows is ordinary.
            timeless = any("time" in reason for each in told for reason in each.left_out)
            if not any(each.readings for each in told) and (len(paths) == 1 or timeless):
                reasons = "; ".join(reason for each in told for reason in each.losses())
                raise DustcastError(f"it has no usable readings: {reasons or 'there are no rows below the header'}")
    lost = [name for each in report.tables for name in each.lost_pollutants]
    if lost and not any(each.pollutants for each in report.tables):
        reasons = "; ".join(reason for each in report.tables[:3] for reason in each.losses()) or "its cells are empty"
        raise DustcastError(
            printable(f"no pollutant has a usable value ({reasons}); --column {lost[0]}= goes on without")
        )
    if progress:
        progress(stage, 1)


def _tables(path: Path, options: ReadOptions, settings: Settings) -> list[tuple[Layout, TimeColumns]]:
    tables, others = [], {}
    for sheet in open_sheets(path, options):
        try:
            layout = find_layout(sheet, options)
            tables.append((layout, find_time(layout, options, zone_hours(options, settings))))
        except NotReadingsError as error:
            others[sheet.name] = error
    if not tables:
        raise next(iter(others.values()), DustcastError("it holds no table"))
    tables[0][0].sheet.notes += [f"skipped {name}: {error}" for name, error in others.items()]
    return tables


def _names_several_sites(paths: Sequence[Path], options: ReadOptions, settings: Settings) -> bool:
    """Whether giving every row one id would mix different sensors. One air sensor and one radar would not mix."""
    named: dict[Kind, set[str]] = defaultdict(set)
    for path in paths:
        with naming(path):
            for layout, time_columns in _tables(path, options, settings):
                for site in _sites_in(layout, time_columns, zone_hours(options, settings)):
                    for source in layout.sources:
                        named[CHANNELS[source.channel].kind].add(site)
                    if max(map(len, named.values())) > 1:
                        return True
    return False


def _sites_in(layout: Layout, time_columns: TimeColumns, zones: Mapping[str, float]) -> Iterator[str]:
    seen = {""}
    for chunk in layout.sheet.chunks(sorted({*layout.site, *time_columns.needed})) if layout.site else ():
        sites = Identities(layout).sites(chunk)
        if not seen.issuperset(sites.texts):
            # Footers and repeated headers put other text in the site's column, but have no date.
            dated = np.isfinite(time_columns.read(chunk.cells, zones).days).any(axis=0)
            found = {sites.texts[place] for place in np.unique(sites.rows[dated])}
            yield from found - seen
            seen |= found


def _check_sheets_apart(sheets: list[TableReport]) -> None:
    """Sheets that name no site may be months of one site, but not stations that would overwrite each other."""
    for one, other in itertools.combinations(sheets, 2):
        shared = one.columns.keys() & other.columns.keys() & CHANNELS.keys()
        starts, ends = zip(one.period or (0, 0), other.period or (0, 0), strict=True)
        if shared and max(starts) < min(ends):
            raise DustcastError(
                f"({one.name}) and ({other.name}) give {min(shared)} for the same period and name no site; "
                "read each apart, with --sheet and --site"
            )


def check_options(options: ReadOptions, fields: Collection[str]) -> None:
    try:
        if options.timezone is not None:
            check_timezone(options.timezone)
        if options.site is not None:
            site_id(options.site)
        if options.encoding is not None:
            "".encode(options.encoding)
    except (ValueError, LookupError) as error:
        raise DustcastError(str(error)) from None
    for name, unit in options.units.items():
        if name not in CHANNELS:
            raise DustcastError(f"--unit {name}=: the fields are {', '.join(CHANNELS)}")
        conversion(name, unit, period_seconds=60)
    if unknown := options.columns.keys() - set(fields):
        raise DustcastError(f"--column {min(unknown)}=: the fields are {', '.join(fields)}")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name on whatever goes wrong with it."""
    try:
        yield
    except DustcastError as error:
        raise DustcastError(printable(f"{path}: {error}")) from None
    except UnicodeError as error:
        raise DustcastError(f"{path}: its text is not all in one encoding ({error}); pass --encoding") from None
    except OSError as error:
        raise DustcastError(f"cannot read {path}: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise DustcastError(printable(f"{path}: it is damaged, or not a table ({error})")) from None
