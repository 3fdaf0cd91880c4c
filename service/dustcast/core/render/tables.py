"""One table, shown in a terminal or on a page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from numbers import Integral, Real
from types import NoneType

import typer
from rich.cells import cell_len

from dustcast.core.identity import printable
from dustcast.core.words import formats, say


@dataclass(frozen=True)
class Ranged:
    """A cell's value with its interval. Pages show both; terminals show the value."""

    value: float
    low: float
    high: float

    @property
    def range_text(self) -> str:
        return (
            "" if math.isnan(self.low) else say("{low} to {high}", low=cell_text(self.low), high=cell_text(self.high))
        )


@dataclass(frozen=True)
class Table:
    """A cell is text, a number, a date, a local time, Ranged or None. `highlight` is the number of a row to stress.

    A terminal shows only the first `most_printed` rows. Without `decimals`, fractions have about four digits.
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""
    note: str = ""
    highlight: int | None = None
    most_printed: int | None = None
    decimals: int | None = None

    def is_numeric(self, column: int) -> bool:
        """One that has nothing but gaps is taken to be."""
        kinds = {type(row[column]) for row in self.rows} - {NoneType}
        return not kinds or any(issubclass(kind, Real | Ranged) for kind in kinds)


def cell_text(cell: object, decimals: int | None = None) -> str:
    # The usual kinds come first, since a test for an abstract one is slow.
    if cell is None or isinstance(cell, str):
        return "–" if cell is None else cell
    if isinstance(cell, float):
        return formats.number(cell, sum(abs(cell) < size for size in (1, 100, 1000)) if decimals is None else decimals)
    if isinstance(cell, date):
        return f"{cell:%Y-%m-%d %H:%M}" if isinstance(cell, datetime) else cell.isoformat()
    if isinstance(cell, Ranged):
        return cell_text(cell.value, decimals)
    if isinstance(cell, Integral):
        return formats.number(int(cell), 0)
    return cell_text(float(cell), decimals) if isinstance(cell, Real) else str(cell)


def print_table(table: Table) -> None:
    """Prints to standard output, wider than the terminal if need be: a number is never cut short."""
    # Laid out here because rich's own tables take seconds for thousands of rows.
    cells = [
        [printable(cell_text(cell, table.decimals)) for cell in row]
        for row in (table.columns, *table.rows[: table.most_printed])
    ]
    columns = [_aligned(column, table.is_numeric(number)) for number, column in enumerate(zip(*cells, strict=True))]
    header, *lines = ("  ".join(row) for row in zip(*columns, strict=True))
    bold = partial(typer.style, bold=True)
    body = [bold(line) if number == table.highlight else line for number, line in enumerate(lines)]
    if len(lines) < len(table.rows):
        body.append(say("… and {count} more, which the HTML report has", count=cell_text(len(table.rows) - len(lines))))
    title = [bold(printable(table.title))] if table.title else []
    note = [typer.style(printable(line), dim=True) for line in table.note.splitlines()]
    typer.echo("\n".join([*title, bold(header), "─" * cell_len(header), *body, *note, ""]))


def _aligned(column: Sequence[str], numeric: bool) -> list[str]:
    lengths = [cell_len(text) for text in column]
    widest = max(lengths)
    gaps = (" " * (widest - length) for length in lengths)
    return [gap + text if numeric else text + gap for text, gap in zip(column, gaps, strict=True)]
