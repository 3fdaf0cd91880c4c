"""dustcast backtest"""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Config
from dustcast.cli.read_options import Files, reads_files
from dustcast.cli.sources import SitesFile, WeatherFiles, read_panels, with_sites
from dustcast.readings.files.options import ReadOptions
from dustcast_models.errors import DustcastError

app = typer.Typer()


@app.command()
@reads_files
def backtest(
    reading: ReadOptions,
    files: Files,
    test_from: Annotated[str, typer.Option(metavar="TIME", help="Fit before this time, and forecast after it.")],
    out: Annotated[Path, typer.Option(help="The forecasts, as .parquet or .csv.")],
    traffic: Annotated[list[Path] | None, typer.Option(help="A file of traffic readings. Repeatable.")] = None,
    sites: SitesFile = None,
    weather: WeatherFiles = None,
    model: Annotated[str | None, typer.Option(help="The kind of model. [default: model.name, e-tsmixer]")] = None,
    step: Annotated[int | None, typer.Option(help="15, 60 or 1440 minutes. [default: the sites' own, 15]")] = None,
    leads: Annotated[
        str | None, typer.Option(help="Minutes ahead, or 'all'. [default: 360,600; 1440 for daily steps]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="For the model's random choices.")] = 0,
    config: Config = None,
) -> None:
    """Write what a model would have forecast in the past.

    It is fitted on the time before --test-from, and forecasts from every origin after it.
    """
    from collections import Counter
    from collections.abc import Iterator

    import pyarrow as pa

    from dustcast.analysis.backtest import backtest_tables, parse_leads, parse_test_from
    from dustcast.buckets.history_panels import on_grid
    from dustcast.core.progress import show_progress
    from dustcast.core.render.table_files import format_of, write_tables
    from dustcast.store.service_settings import command_settings
    from dustcast_models.evaluation.backtest import FORECASTS
    from dustcast_models.forecasters import forecaster_class

    settings = on_grid(with_sites(command_settings(config)[0], sites), step, reading.timezone)
    sources = [*files, *(traffic or ())]
    name, start = model or settings.model.name, parse_test_from(test_from, settings, reading.site)
    # Mistakes in the options are reported before the slow part.
    format_of(out)
    parse_leads(leads, min(site.step_minutes for site in (settings.defaults, *settings.sites.values())))
    forecaster_class(name)
    if out.resolve() in {source.resolve() for source in (*sources, sites, *(weather or ())) if source}:
        raise DustcastError(f"--out would overwrite the readings in {out}; choose another name")
    panels = read_panels(settings, sources, reading, weather)
    served = Counter[str]()

    def counted(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for table in tables:
            served.update({row["values"]: row["counts"] for row in table["model"].value_counts().to_pylist()})
            yield table

    with show_progress() as progress:
        tables = backtest_tables(settings, panels, name, start, leads, seed, progress)
        rows = write_tables(out, counted(tables), FORECASTS)
    shares = ", ".join(f"{count:,} by {source}" for source, count in served.most_common())
    typer.echo(f"Wrote {rows:,} forecasts to {out}: {shares}.")
