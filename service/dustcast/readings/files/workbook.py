"""Unpacks a workbook in a process of its own, whose memory and time are capped.

A few bytes can stand for a billion cells in any spreadsheet format, and the library that reads them would end the whole
process when memory ran out. That process runs this module, which is therefore light to import.
"""

import resource
import subprocess
import sys
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from python_calamine import CalamineWorkbook

from dustcast.readings.files.limits import MOST_CHUNK_BYTES, MOST_TABLES, check_columns
from dustcast_models.errors import DustcastError

MOST_WORKBOOK_CELLS = 20_000_000
_CAPS = {resource.RLIMIT_AS: 2 * 2**30, resource.RLIMIT_CPU: 300, resource.RLIMIT_CORE: 0}
_REFUSED = 3
_TOO_LARGE = (
    f"it is past the limit for a workbook, which is {MOST_WORKBOOK_CELLS:,} cells, counting the empty ones among them, "
    "or 2 GiB of memory; save it as CSV"
)

Sheets = dict[str, list[list[str]]]


def read_workbook(path: Path, sheet: str | None) -> Sheets:
    """The rows of each sheet, or of the one named, as text."""
    with path.open("rb") as file:
        command = [sys.executable, "-P", "-m", __name__, *([] if sheet is None else [sheet])]
        child = subprocess.run(command, stdin=file, capture_output=True, check=False)
    if child.returncode:
        raise DustcastError(child.stdout.decode() if child.returncode == _REFUSED else _TOO_LARGE)
    return msgspec.json.decode(child.stdout, type=Sheets)


def cell_text(value: object) -> str:
    """A workbook's or JSON record's value, as text that reads back to the same value."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        text = str(int(value)) if value.is_integer() else repr(value)
        # A fourth decimal keeps 1.234 from being taken for a thousand and more.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(value, datetime):
        # Workbooks hold times as fractions of a day, so 01:00 may come back as 00:59:59.999.
        nudged = value + timedelta(milliseconds=2)
        return (nudged.replace(microsecond=0) if nudged.microsecond <= 4000 else value).isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def _unpack(wanted: list[str]) -> bytes:
    book = CalamineWorkbook.from_filelike(sys.stdin.buffer)
    if not set(wanted) <= set(book.sheet_names):
        raise DustcastError(f"it has no sheet {wanted[0]!r}; --sheet can be {', '.join(book.sheet_names)}")
    if len(wanted or book.sheet_names) > MOST_TABLES:
        raise DustcastError(f"it has over {MOST_TABLES:,} sheets, which is the limit")
    sheets, cells = {}, 0
    for title in wanted or book.sheet_names:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        check_columns(sheet.width)
        if (cells := cells + sheet.width * sheet.height) > MOST_WORKBOOK_CELLS:
            raise DustcastError(_TOO_LARGE)
        sheets[title] = msgspec.Raw(b"[%b]" % b",".join(_encoded(row) for row in sheet.to_python()))
    if len(text := msgspec.json.encode(sheets)) > MOST_CHUNK_BYTES:
        raise DustcastError(_TOO_LARGE)
    return text


def _encoded(row: Iterable[object]) -> bytes:
    return msgspec.json.encode([cell_text(cell) for cell in row])


def _main() -> int:
    for kind, cap in _CAPS.items():
        held, _ = resource.getrlimit(kind)
        resource.setrlimit(kind, (cap if held == resource.RLIM_INFINITY else min(cap, held),) * 2)
    try:
        sys.stdout.buffer.write(_unpack(sys.argv[1:]))
        return 0
    except DustcastError as error:
        reason = str(error)
    except MemoryError:
        reason = _TOO_LARGE
    # The library's panics are not Exceptions.
    except BaseException as error:
        reason = _TOO_LARGE if "limit exceeded" in str(error) else f"it is damaged, or not a table ({error})"
    sys.stdout.buffer.write(reason.encode())
    return _REFUSED


if __name__ == "__main__":
    sys.exit(_main())
