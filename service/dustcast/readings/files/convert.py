"""Writes users' files again in the product's columns."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from dustcast.core.render.table_files import format_of, write_tables
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.reader import read_files
from dustcast.readings.files.report import Report
from dustcast.settings.load import Settings
from dustcast_models.data.channels import FIELDS
from dustcast_models.data.readings import SCHEMAS
from dustcast_models.errors import DustcastError

_BOTH_KINDS = pa.schema([*SCHEMAS["traffic"], *(SCHEMAS["air"].field(name) for name in FIELDS["air"])])


class _BothKindsError(Exception):
    """The files turned out to hold air and traffic readings, so the output needs the columns of both."""


def convert_files(
    paths: Sequence[Path],
    out: Path,
    options: ReadOptions,
    settings: Settings,
    progress: Callable[[str, float], None] | None = None,
) -> Report:
    format_of(out)
    if out.exists() and any(path.exists() and out.samefile(path) for path in paths):
        raise DustcastError(f"--out {out} would overwrite the file being read; choose another name")
    report = Report()
    chunks = read_files(paths, options, settings, progress, report=report)
    first = next(chunks, None)
    if first is None:
        raise DustcastError("the files hold no readings")

    def one_kind() -> Iterator[pa.Table]:
        yield first[1]
        for kind, table in chunks:
            if kind != first[0]:
                raise _BothKindsError
            yield table

    try:
        write_tables(out, one_kind(), SCHEMAS[first[0]])
    except _BothKindsError:
        report, blank = Report(), _BOTH_KINDS.empty_table()
        again = read_files(paths, options, settings, progress, report=report)
        write_tables(
            out, (pa.concat_tables([blank, table], promote_options="default") for _, table in again), _BOTH_KINDS
        )
    return report
