"""dustcast compare"""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import LanguageOption, Opened, with_runtime
from dustcast.cli.read_options import reads_files
from dustcast.cli.sources import SitesFile, WeatherFiles, load_panels, with_sites
from dustcast.core.words import ENGLISH, say, speaking
from dustcast.readings.files.options import ReadOptions
from dustcast_models.errors import DustcastError

app = typer.Typer()


@app.command()
@with_runtime
@reads_files
def compare(
    runtime: Opened,
    reading: ReadOptions,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE...]", help="By default, stored history.")] = None,
    traffic: Annotated[list[Path] | None, typer.Option(help="A file of traffic readings. Repeatable.")] = None,
    sites: SitesFile = None,
    weather: WeatherFiles = None,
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
    step: Annotated[int | None, typer.Option(help="15, 60 or 1440 minutes. [default: the sites' own, 15]")] = None,
    max_origins: Annotated[int, typer.Option(min=1, help="Beyond this many, origins are thinned evenly.")] = 20_000,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="For the models' random choices.")] = 0,
    language: LanguageOption = ENGLISH,
) -> None:
    """Rank models on the same origins, beside persistence.

    It writes an HTML report, and CSV files of the pooled figures and of each site's.
    """
    from dustcast.analysis.compare.report import build_report
    from dustcast.analysis.compare.request import Request, output_paths
    from dustcast.analysis.compare.sites import score_sites, site_rows
    from dustcast.analysis.compare.tables import score_rows
    from dustcast.buckets.history_panels import on_grid
    from dustcast.core.progress import show_progress
    from dustcast.core.render.table_files import write_tables

    sources = [*(files or ()), *(traffic or ())]
    page, *sheets = output_paths(out, [*sources, *(weather or ()), *filter(None, [sites])])
    runtime.settings = on_grid(with_sites(runtime.settings, sites), step, reading.timezone)
    request = Request.checked(runtime.settings, models or (), targets, test_from, leads)
    panels = load_panels(runtime, sources, reading, weather)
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
