"""`dustcast import`."""

from pathlib import Path
from typing import Annotated

import typer

from dustcast.cli.options import Opened, with_runtime
from dustcast.cli.read_options import reads_files
from dustcast.cli.sources import WeatherFiles, read_weather
from dustcast.readings.files.options import ReadOptions

app = typer.Typer()


@app.command("import")
@with_runtime
@reads_files
def import_files(
    runtime: Opened,
    reading: ReadOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="CSV, TSV, Excel, Parquet or JSON Lines.")
    ] = None,
    weather: WeatherFiles = None,
) -> None:
    """Load history from files.

    All of it is added, or none, whether or not the service is running.
    """
    from dustcast.core.progress import show_progress
    from dustcast.readings.files.reader import read_files
    from dustcast.readings.files.report import Report

    if not files and not weather:
        raise typer.BadParameter("give a file of readings, or --weather-forecasts", param_hint="FILE...")
    report, forecasts = Report(), read_weather(runtime.settings, weather, reading)
    with show_progress() as progress:
        chunks = (
            read_files(files, reading, runtime.settings, progress, report=report, clock=runtime.clock) if files else ()
        )
        runtime.import_readings(chunks, forecasts)
    imported = [f"{sum(table.readings.total() for table in report.tables):,} readings"] if files else []
    imported += [f"{len(forecasts):,} rows of weather forecasts"] if weather else []
    typer.echo(f"{report}\nImported {' and '.join(imported)} into {runtime.settings.data_dir}".lstrip("\n"))
