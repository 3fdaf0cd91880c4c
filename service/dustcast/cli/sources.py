"""What an offline command works on: the files that it was given, or else a part of stored history."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dustcast.cli.options import Command, Opened, expand, with_runtime
from dustcast.cli.read_options import reads_files
from dustcast.readings.files.options import ReadOptions
from dustcast_models.errors import DustcastError

if TYPE_CHECKING:
    import pyarrow as pa

    from dustcast.settings.load import Settings
    from dustcast.store.weather import WeatherArchive
    from dustcast_models.data.panel import Panel

Sites = Annotated[
    list[str] | None,
    typer.Option("--site", help="A stored site to work on. Repeatable. With files, the id of their one site."),
]
SitesFile = Annotated[
    Path | None,
    typer.Option("--sites", help="A table of site, latitude and longitude, which places the neighbours."),
]
WeatherFiles = Annotated[
    list[Path] | None, typer.Option("--weather-forecasts", help="A table of weather forecasts as issued. Repeatable.")
]


@dataclass(frozen=True)
class Source:
    """The runtime's settings have the options laid over them. `sites`, `start` and `end` narrow stored history."""

    runtime: Opened
    reading: ReadOptions
    files: Sequence[Path]
    weather: Sequence[Path]
    site_table: Path | None
    step: int | None
    sites: Sequence[str]
    start: float | None
    end: float | None

    @property
    def settings(self) -> "Settings":
        return self.runtime.settings

    @property
    def paths(self) -> list[Path]:
        """Every file that is to be read."""
        return [*self.files, *self.weather, *filter(None, [self.site_table])]

    def time(self, option: str, text: str) -> float:
        return _time(option, text, self.settings, self.sites)

    def panels(self) -> "list[Panel]":
        """With their neighbours and weather forecasts."""
        from dustcast.buckets.history_panels import panels_from_history

        runtime, settings = self.runtime, self.settings
        weather = read_weather(settings, self.weather, self.reading) if self.files or self.weather else runtime.weather
        if self.files:
            return surrounded(settings, read_measured(settings, self.files, self.reading), weather)
        panels = panels_from_history(runtime.history, runtime.clock(), self.sites or None, self.start, self.end)
        if lacking := set(self.sites).difference(*(panel.sites for panel in panels)):
            raise DustcastError(f"--site {min(lacking)!r} is retired, or has no stored air readings to work on")
        return surrounded(settings, panels, weather)


def with_source(command: Command[None]) -> Command[None]:
    """Gives the command the options that choose files or stored history, and its parameter `source` from them."""
    return expand(command, "source", _source)


@with_runtime
@reads_files
def _source(
    runtime: Opened,
    reading: ReadOptions,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE...]", help="By default, stored history.")] = None,
    traffic: Annotated[list[Path] | None, typer.Option(help="A file of traffic readings. Repeatable.")] = None,
    site_table: SitesFile = None,
    weather: WeatherFiles = None,
    step: Annotated[int | None, typer.Option(help="15, 60 or 1440 minutes. [default: the sites' own]")] = None,
    start: Annotated[str | None, typer.Option("--from", help="The date or time of stored history to begin at.")] = None,
    end: Annotated[str | None, typer.Option("--to", help="The date or time of stored history to stop before.")] = None,
    site: Sites = None,
) -> Source:
    from dustcast.buckets.history_panels import on_grid

    if traffic and not files:
        raise DustcastError("--traffic goes with a FILE of air readings; stored history has its own")
    if files and (start or end):
        raise DustcastError("--from and --to go with stored history; a FILE is read whole")
    settings = runtime.settings = on_grid(with_sites(runtime.settings, site_table), step, reading.timezone)
    sites, paths = site or [], [*(files or ()), *(traffic or ())]
    since = _time("--from", start, settings, sites) if start else None
    until = _time("--to", end, settings, sites) if end else None
    return Source(runtime, of_site(reading, sites, paths), paths, weather or [], site_table, step, sites, since, until)


def _time(option: str, text: str, settings: "Settings", sites: Sequence[str]) -> float:
    """A date, or a time without an offset, is read in the zone of the sites, or else in the default one."""
    from dustcast.core.times import parse_option
    from dustcast.settings.zones import zone_of

    return parse_option(option, text, zone_of(settings, sites))


def of_site(reading: ReadOptions, sites: Sequence[str], files: Sequence[Path]) -> ReadOptions:
    """A single --site also names the site of a table that names none."""
    if files and len(sites) > 1:
        raise DustcastError("with a FILE, --site is the id of its one site; only stored history has several to choose")
    return replace(reading, site=sites[0]) if len(sites) == 1 else reading


def with_sites(settings: "Settings", table: Path | None) -> "Settings":
    from dustcast.readings.files.site_table import read_site_table

    return read_site_table(table, ReadOptions(), settings).over(settings) if table else settings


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
    from dustcast.core.identity import printable
    from dustcast.forecasting.weather.files import read_weather_files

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
