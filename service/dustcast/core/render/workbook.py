"""Tables as one Excel workbook. Numbers and dates are real ones, and text is never anything but text."""

import io
import math
import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import xlsxwriter
from rich.cells import cell_len

from dustcast.core.render.tables import Table, cell_text

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

# A sheet has the title, the note and then the header.
_HEADER_ROW = 2
_MOST_ROWS, _ROWS_IN_VIEW = 1_000_000, 20
_NOTE_WIDTH, _DEFAULT_WIDTH = 100, 9  # in characters
_STYLES: dict[str, dict[str, object]] = {
    "title": {"bold": True, "font_size": 13},
    "note": {"font_color": "#61717e", "text_wrap": True, "valign": "top"},
    "header": {"bold": True, "text_wrap": True, "bg_color": "#e7f5f7", "bottom": 1},
    "number_header": {"bold": True, "text_wrap": True, "bg_color": "#e7f5f7", "bottom": 1, "align": "right"},
    "text": {"num_format": "@"},
    "whole": {"num_format": "#,##0"},
    "decimal": {"num_format": "#,##0.0"},
    "date": {"num_format": "yyyy-mm-dd"},
    "time": {"num_format": "yyyy-mm-dd hh:mm", "align": "left"},
}


def workbook_of(tables: Sequence[Table]) -> bytes:
    """A sheet for each, named after its title. One that is too long for a sheet goes on in the next."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "remove_timezone": True}) as book:
        styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        for table in tables:
            for first in range(0, len(table.rows) or 1, _MOST_ROWS):
                name = re.sub(r"[\[\]:*?/\\']", "", f"{len(book.worksheets()) + 1} {table.title}")[:31]
                _fill(book.add_worksheet(name), styles, table, table.rows[first : first + _MOST_ROWS])
    return file.getvalue()


def _fill(sheet: Any, styles: dict[str, Any], table: Table, rows: Sequence[Sequence[object]]) -> None:
    widths = [
        min(max(13, cell_len(header) // 2 + 6, *(cell_len(cell_text(row[column])) + 3 for row in rows[:200])), 60)
        for column, header in enumerate(table.columns)
    ]
    _write(sheet, styles, 0, 0, table.title, "title")
    # A note runs on past a narrow table.
    spare = max(_NOTE_WIDTH - sum(widths), 0) // _DEFAULT_WIDTH
    sheet.merge_range(1, 0, 1, len(widths) + spare - 1, "", styles["note"])
    _write(sheet, styles, 1, 0, table.note, "note")
    lines = sum(1 + cell_len(line) // (sum(widths) + spare * _DEFAULT_WIDTH) for line in table.note.split("\n"))
    sheet.set_row(1, 16 * (lines + 1))
    sheet.set_row(_HEADER_ROW, 32)
    for column, header in enumerate(table.columns):
        sheet.set_column(column, column, widths[column])
        _write(sheet, styles, _HEADER_ROW, column, header, "number_header" if table.is_numeric(column) else "header")
    for number, row in enumerate(rows, _HEADER_ROW + 1):
        for column, cell in enumerate(row):
            _write(sheet, styles, number, column, cell)
    if len(rows) > _ROWS_IN_VIEW:
        sheet.freeze_panes(_HEADER_ROW + 1, 1)
    sheet.set_paper(9)  # A4
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(_HEADER_ROW)


def _write(sheet: Any, styles: dict[str, Any], row: int, column: int, cell: object, text_style: str = "text") -> None:
    if isinstance(cell, int | float):
        if math.isfinite(cell):
            sheet.write_number(row, column, cell, styles["whole" if isinstance(cell, int) else "decimal"])
    elif isinstance(cell, date):
        sheet.write_datetime(row, column, cell, styles["time" if isinstance(cell, datetime) else "date"])
    elif isinstance(cell, str) and cell.startswith("<r>") and cell.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup, and would not escape it.
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], styles[text_style])
    elif cell:
        sheet.write_string(row, column, str(cell), styles[text_style])
