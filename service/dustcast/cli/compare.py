"""dustcast compare"""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import LanguageOption, Seed, check_output
from dustcast.cli.sources import Source, with_source
from dustcast.core.words import ENGLISH, say, speaking
from dustcast_models.errors import DustcastError

app = typer.Typer()


@app.command()
@with_source
def compare(
    source: Source,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--models", "--model", help="Names with commas, or 'all'. [default: model.name and recent-pattern]"
        ),
    ] = None,
    test_from: Annotated[
        str | None, typer.Option(metavar="TIME", help="Fit before this time. [default: 80% of the way through]")
    ] = None,
    out: Annotated[Path, typer.Option(help="The HTML report. The CSV files are written beside it.")] = Path(
        "compare.html"
    ),
    leads: Annotated[
        str | None, typer.Option(help="Minutes ahead to rank on, or 'all'. [default: 360,600; 1440 for daily steps]")
    ] = None,
    targets: Annotated[str | None, typer.Option(help="Pollutants, with commas. [default: model.targets]")] = None,
    max_origins: Annotated[int, typer.Option(min=1, help="Beyond this many, origins are thinned evenly.")] = 20_000,
    seed: Seed = 0,
    language: LanguageOption = ENGLISH,
) -> None:
    """Rank models on the same origins, beside persistence.

    It writes an HTML report, and CSV files of the pooled figures and of each site's.
    """
    from dustcast.analysis.compare.report import build_report
    from dustcast.analysis.compare.request import Request, output_paths
    from dustcast.analysis.compare.sites import score_sites, site_rows
    from dustcast.analysis.compare.tables import score_rows
    from dustcast.core.progress import show_progress
    from dustcast.core.render.table_files import write_tables

    page, *sheets = paths = output_paths(out)
    for path in paths:
        check_output("--out", path, source.paths)
    start = source.time("--test-from", test_from) if test_from else None
    request, panels = Request.checked(source.settings, models or (), targets, start, leads), source.panels()
    with show_progress() as progress:
        comparison, chosen = request.run(panels, max_origins, seed, progress)
    rankings = {target: comparison.ranking(target, chosen) for target in comparison.scored_targets(chosen)}
    if not rankings:
        raise DustcastError("nothing was measured that far after any origin; start the test period earlier")
    by_site = {target: score_sites(comparison, target, chosen) for target in rankings}
    with speaking(language):
        build_report(comparison, rankings, by_site, chosen, panels).publish(page)
        for sheet, rows in zip(sheets, (score_rows(comparison, rankings, chosen), site_rows(by_site)), strict=True):
            write_tables(sheet, [rows], rows.schema)
            typer.echo(say("Wrote {path}", path=sheet))
