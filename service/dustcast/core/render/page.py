"""A report, in a terminal or as one HTML file that needs no network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import typer
from rich.cells import cell_len

from dustcast.core.render.environment import environment
from dustcast.core.render.figures import Figure, plotly_script
from dustcast.core.render.tables import Table, cell_text, print_table
from dustcast.core.words import say
from dustcast_models.errors import DustcastError


@dataclass(frozen=True)
class Code:
    """Text to copy, such as settings to adopt."""

    text: str


@dataclass(frozen=True)
class Part:
    """A headed part of a report. A string block is a paragraph."""

    title: str
    blocks: Sequence[str | Table | Figure | Code]
    page_only: bool = False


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
        templates.filters["kind"] = lambda block: type(block).__name__
        has_figures = any(isinstance(block, Figure) for part in self.parts for block in part.blocks)
        script = plotly_script().read_text(encoding="utf-8") if has_figures else ""
        return templates.get_template("report.html").render(report=self, plotly=script)

    def write(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(self.html(), encoding="utf-8", newline="")
        except OSError as error:
            raise DustcastError(f"cannot write {path}: {error.strerror}") from None

    def publish(self, path: Path | None) -> None:
        self.print()
        if path:
            self.write(path)
            typer.echo(say("Wrote {path}", path=path))


def check_page_path(path: Path) -> None:
    """Asked before the slow part of a command. It also keeps a page from replacing a file of readings."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise DustcastError(f"--out must name an .html file, not {path}")
