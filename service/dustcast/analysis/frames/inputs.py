"""Takes DataFrames and paths in. Both go through the file reader, so they are understood and checked alike."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict, Unpack

import pandas as pd
import pyarrow as pa

from dustcast.buckets.history_panels import on_grid, panels_from_readings
from dustcast.core.identity import printable
from dustcast.forecasting.surroundings import surround
from dustcast.forecasting.weather.files import read_weather_files
from dustcast.readings.files.convert import convert_files
from dustcast.readings.files.options import DateOrder, Decimal, ReadOptions, RepeatedHour, Stamps
from dustcast.readings.files.reader import read_files
from dustcast.readings.files.report import Report
from dustcast.readings.files.site_table import read_site_table
from dustcast.settings.edits import with_steps
from dustcast.settings.load import Settings
from dustcast.store.service_settings import command_settings
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError

File = str | os.PathLike[str]
Data = pd.DataFrame | File


class Reading(TypedDict, total=False):
    """The options of `dustcast convert`."""

    site: str
    timezone: str
    columns: Mapping[str, str]
    units: Mapping[str, str]
    date_order: DateOrder
    decimal: Decimal
    stamps: Stamps
    repeated_hour: RepeatedHour
    sheet: str
    encoding: str
    valid: str


class Beside(TypedDict, total=False):
    """What may come with the air readings."""

    traffic: Data | None
    sites: Data | None
    weather_forecasts: Data | None


def read(path: File | Sequence[File], *, config: File | None = None, **options: Unpack[Reading]) -> pd.DataFrame:
    """The readings in one file or several, in dustcast's own columns and units, as `dustcast convert` writes them.

    `attrs["report"]` says how they were understood. Whatever was left out gives a warning.
    """
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [Path(each) for each in path]
    with TemporaryDirectory() as folder:
        out = Path(folder, "readings.parquet")
        report = convert_files(paths, out, ReadOptions(**options), settings_from(config))
        frame = pd.read_parquet(out)
    _warn_of_losses(report)
    frame.attrs["report"] = str(report)
    return frame


def settings_from(config: File | None, step_minutes: int | None = None, timezone: str | None = None) -> Settings:
    return on_grid(command_settings(Path(config) if config else None)[0], step_minutes, timezone)


def load_panels(settings: Settings, air: Data, beside: Beside) -> tuple[Settings, list[Panel]]:
    """Also gives the settings with the sites' positions and steps."""
    if unknown := beside.keys() - Beside.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    reading, report = ReadOptions(), Report()
    with as_files(air=air, **beside) as files:
        if "sites" in files:
            settings = read_site_table(files["sites"], reading, settings).over(settings)
        forecasts = [files["weather_forecasts"]] if "weather_forecasts" in files else []
        weather, _ = read_weather_files(forecasts, reading, settings)
        measured = [files[name] for name in ("air", "traffic") if name in files]
        panels = panels_from_readings(settings, read_files(measured, reading, settings, report=report))
    _warn_of_losses(report)
    steps = {site: panel.grid.step_minutes for panel in panels for site in panel.sites}
    return with_steps(settings, steps), surround(settings, panels, weather)


@contextmanager
def as_files(**given: Data | None) -> Iterator[dict[str, Path]]:
    """A DataFrame's file is named for its argument, and errors leave its folder out."""
    with TemporaryDirectory() as folder:
        try:
            yield {name: _file_of(data, Path(folder, name)) for name, data in given.items() if data is not None}
        except DustcastError as error:
            raise DustcastError(str(error).replace(f"{folder}{os.sep}", "")) from None


def _file_of(data: Data, spare: Path) -> Path:
    if not isinstance(data, pd.DataFrame):
        return Path(data)
    if isinstance(data.index, pd.DatetimeIndex) and data.index.name is None:
        data = data.rename_axis("time")
    named = [name for name in data.index.names if name is not None and name not in data.columns]
    try:
        (data.reset_index(named) if named else data).rename(columns=str).to_parquet(spare, index=False)
    except (pa.ArrowException, ValueError) as error:
        raise DustcastError(f"{spare.name}: each column needs a name of its own and one type ({error})") from None
    return spare


def _warn_of_losses(report: Report) -> None:
    for table in report.tables:
        if losses := table.losses():
            warnings.warn(printable(f"{table.name}: left out {'; '.join(losses)}"), stacklevel=4)
