"""The panels that an offline command works on: from the files that it was given, or else from stored history."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dustcast.readings.files.options import ReadOptions

if TYPE_CHECKING:
    import pyarrow as pa

    from dustcast.operations.runtime import Runtime
    from dustcast.settings.load import Settings
    from dustcast.store.weather import WeatherArchive
    from dustcast_models.data.panel import Panel

SitesFile = Annotated[
    Path | None,
    typer.Option("--sites", help="A table of site, latitude and longitude, which places the neighbours."),
]
WeatherFiles = Annotated[
    list[Path] | None, typer.Option("--weather-forecasts", help="A table of weather forecasts as issued. Repeatable.")
]


def with_sites(settings: "Settings", table: Path | None) -> "Settings":
    from dustcast.readings.files.site_table import read_site_table

    return read_site_table(table, ReadOptions(), settings).over(settings) if table else settings


def load_panels(
    runtime: "Runtime", files: Sequence[Path], reading: ReadOptions, weather: Sequence[Path] | None = None
) -> "list[Panel]":
    """On the grids of `runtime.settings`. Without files, `--site` chooses one stored site."""
    from dustcast.buckets.history_panels import panels_from_history

    if files:
        return read_panels(runtime.settings, files, reading, weather)
    source = read_weather(runtime.settings, weather, reading) if weather else runtime.weather
    panels = panels_from_history(runtime.history, runtime.clock(), [reading.site] if reading.site else None)
    return surrounded(runtime.settings, panels, source)


def read_panels(
    settings: "Settings", files: Sequence[Path], reading: ReadOptions, weather: Sequence[Path] | None = None
) -> "list[Panel]":
    forecasts = read_weather(settings, weather, reading)
    return surrounded(settings, read_measured(settings, files, reading), forecasts)


def read_measured(settings: "Settings", files: Sequence[Path], reading: ReadOptions) -> "list[Panel]":
    """Shows its progress, and then how the files were read."""
    from dustcast.buckets.history_panels import panels_from_readings
    from dustcast.core.progress import show_progress
    from dustcast.readings.files.reader import read_files
    from dustcast.readings.files.report import Report

    report = Report()
    with show_progress() as progress:
        panels = panels_from_readings(settings, read_files(files, reading, settings, progress, report=report))
    typer.echo(report, err=True)
    return panels


def read_weather(settings: "Settings", files: Sequence[Path] | None, reading: ReadOptions) -> "pa.Table":
    from dustcast.forecasting.weather.files import read_weather_files
    from dustcast.readings.files.report import printable

    rows, notes = read_weather_files(files or (), reading, settings)
    for note in notes:
        typer.echo(printable(note), err=True)
    return rows


def surrounded(settings: "Settings", panels: "Sequence[Panel]", source: "WeatherArchive | pa.Table") -> "list[Panel]":
    """Says how far the positions and the weather reach, since ids or years that do not match would go unseen."""
    from dustcast.forecasting.surroundings import positions_of, surround, weather_share

    panels = surround(settings, panels, source)
    sites = {site for panel in panels for site in panel.sites}
    if positions_of(settings, settings.sites):
        typer.echo(f"{len(positions_of(settings, sites)):,} of {len(sites):,} sites have a position.", err=True)
    if any(panel.weather.sources for panel in panels):
        typer.echo(f"Weather forecasts cover {weather_share(panels):.0%} of the history.", err=True)
    return panels
