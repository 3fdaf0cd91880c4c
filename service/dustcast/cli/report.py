"""dustcast report"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from dustcast.cli.options import LanguageOption, Opened, chosen_timezone, with_runtime
from dustcast_models.errors import DustcastError

app = typer.Typer()


@app.command()
@with_runtime
def report(
    runtime: Opened,
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="[default: the last with readings that has ended]")
    ] = None,
    site: Annotated[list[str] | None, typer.Option(help="A site to include. Repeatable. [default: all]")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="The zone whose month it is. [default: that of --site, or defaults.timezone]")
    ] = None,
    standard: Annotated[
        Literal["cn", "us", "kr", "site"] | None,
        typer.Option(help="Whose daily limits to count against. [default: report.standard, or else cn]"),
    ] = None,
    out: Annotated[
        list[Path] | None, typer.Option(help="An .html page, or an .xlsx workbook of the tables, to write. Repeatable.")
    ] = None,
    language: LanguageOption = "en",
) -> None:
    """Tell how a month went.

    It covers days and hours over the standard, each truck's work, responses, holds, skill and the effect of watering.
    """
    from dustcast.analysis.monthly.report import MonthRequest, as_report, as_workbook, find
    from dustcast.core.progress import show_progress
    from dustcast.core.render.page import save
    from dustcast.core.words import speaking

    for path in out or ():
        if path.suffix.lower() not in (".html", ".htm", ".xlsx") or path.is_dir():
            raise DustcastError(f"--out must name an .html or .xlsx file, not {path}")
    request = MonthRequest(month, site or (), timezone and chosen_timezone(timezone, runtime.settings), standard)
    with speaking(language):
        with show_progress() as progress:
            findings = find(runtime, request, progress)
        page = as_report(findings)
        page.print()
        for path in out or ():
            save(path, as_workbook(findings) if path.suffix.lower() == ".xlsx" else page.html().encode())
