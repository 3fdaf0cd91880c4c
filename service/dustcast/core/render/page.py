"""A report, in a terminal or as one HTML file that needs no network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import typer
from markupsafe import Markup, escape
from rich.cells import cell_len

from dustcast.core.render.environment import environment
from dustcast.core.render.figures import Figure, plotly_script
from dustcast.core.render.tables import Ranged, Table, cell_text, print_table
from dustcast.core.words import say
from dustcast_models.errors import DustcastError


@dataclass(frozen=True)
class Code:
    """Text to copy, such as settings to adopt."""

    text: str


@dataclass(frozen=True)
class Topics:
    """Short paragraphs, each beside its subject."""

    texts: Mapping[str, str]

    @property
    def text(self) -> str:
        return "\n\n".join(f"{subject}\n{text}" for subject, text in self.texts.items())


@dataclass(frozen=True)
class Part:
    """A headed part of a report. A string block is a paragraph. On paper, nothing follows one that is `alone`."""

    title: str
    blocks: Sequence[str | Table | Figure | Code | Topics]
    page_only: bool = False
    alone: bool = False


@dataclass(frozen=True)
class Report:
    """`facts` are the headline figures, by label."""

    title: str
    summary: str
    parts: Sequence[Part]
    facts: Mapping[str, object] = field(default_factory=dict)

    def print(self) -> None:
        """All but the figures, and the parts that are for the page only."""
        typer.echo(f"{typer.style(self.title, bold=True)}\n{self.summary}\n")
        if self.facts:
            typer.echo(
                "".join(
                    f"  {label}{' ' * (36 - cell_len(label))}{cell_text(value)}\n"
                    for label, value in self.facts.items()
                )
            )
        for block in (block for part in self.parts if not part.page_only for block in part.blocks):
            if isinstance(block, Table):
                print_table(block)
            elif not isinstance(block, Figure):
                typer.echo(f"{block if isinstance(block, str) else block.text}\n")

    def html(self) -> str:
        templates = environment("dustcast.core.render")
        templates.filters["cell"] = cell_text
        templates.filters["table"] = _table_html
        templates.filters["kind"] = lambda block: type(block).__name__
        has_figures = any(isinstance(block, Figure) for part in self.parts for block in part.blocks)
        script = plotly_script().read_text(encoding="utf-8") if has_figures else ""
        return templates.get_template("report.html").render(report=self, plotly=script)

    def publish(self, path: Path | None) -> None:
        self.print()
        if path:
            save(path, self.html().encode())


def save(path: Path, content: bytes) -> None:
    """For a command, so it says that it has."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise DustcastError(f"cannot write {path}: {error.strerror}") from None
    typer.echo(say("Wrote {path}", path=path))


def _table_html(table: Table) -> Markup:
    """Made here, a column at a time, because a template takes a second for the rows of ten thousand sites."""
    kinds = ["number" if table.is_numeric(column) else "text" for column in range(len(table.columns))]
    head = "".join(f'<th class="{kind}">{escape(name)}</th>' for name, kind in zip(table.columns, kinds, strict=True))
    # Most cells of a long table repeat an earlier one.
    columns = (
        map(lru_cache(None, typed=True)(partial(_cell_html, kind, table.decimals)), cells)
        for kind, cells in zip(kinds, zip(*table.rows, strict=True), strict=False)
    )
    body = "".join(
        ('<tr class="stressed">' if number == table.highlight else "<tr>") + "".join(row) + "</tr>\n"
        for number, row in enumerate(zip(*columns, strict=True))
    )
    return Markup(f"<thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody>")


def _cell_html(kind: str, decimals: int | None, cell: object) -> str:
    interval = Markup("<small>{}</small>").format(cell.range_text) if isinstance(cell, Ranged) else ""
    return f'<td class="{kind}">{escape(cell_text(cell, decimals))}{interval}</td>'


def check_page_path(path: Path) -> None:
    """Asked before the slow part of a command. It also keeps a page from replacing a file of readings."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise DustcastError(f"--out must name an .html file, not {path}")
