"""Reads files of weather forecast rows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dustcast.buckets.history import by_own_names
from dustcast.core.clock import iso
from dustcast.forecasting.weather.rows import FARTHEST_DAYS, FORECAST_CHANNELS, LONGEST_PERIOD_MINUTES
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.records import Column, read_records
from dustcast.readings.files.vocabulary import ROLES
from dustcast.settings.load import Settings
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.grid import DAY
from dustcast_models.data.readings import floats, from_floats, seconds
from dustcast_models.data.weather import WEATHER_FIELDS, WEATHER_ROWS
from dustcast_models.errors import DustcastError

_COLUMNS = {
    "site": Column("text", ROLES["site"]),
    "issued_at": Column("time", "issued issuetime 发布时间 起报时间", required=True),
    "time": Column("time", "validat validtime forecasttime datetime 预报时间 时间", required=True),
    "period_minutes": Column("number"),
    **{name: Column("number", channel=name if name in CHANNELS else None) for name in WEATHER_FIELDS},
}


def read_weather_files(paths: Sequence[Path], reading: ReadOptions, settings: Settings) -> tuple[pa.Table, list[str]]:
    """The rows as WEATHER_ROWS, and lines on how they were read. Of `reading`, only the spelling of times applies."""
    options = ReadOptions(timezone=reading.timezone, date_order=reading.date_order, repeated_hour=reading.repeated_hour)
    tables, notes = [WEATHER_ROWS.empty_table()], []
    for path in paths:
        records = read_records(path, _COLUMNS, options, settings)
        if not (fields := [name for name in WEATHER_FIELDS if name in records.headers]):
            raise DustcastError(f"{path}: it has none of the columns {', '.join(WEATHER_FIELDS)}")
        _check_times(path, records.table)
        table, impossible = _possible(records.table)
        tables.append(by_own_names(table, settings.aliases()))
        notes.append(f"{path}: {len(table):,} rows of weather forecasts, with {', '.join(fields)}")
        notes += [f"  left out: {count:,} {name} values outside its range" for name, count in impossible.items()]
        notes += [f"  not used: {', '.join(records.unused)}"] if records.unused else []
    return pa.concat_tables(tables), notes


def _check_times(path: Path, table: pa.Table) -> None:
    periods, times = floats(table["period_minutes"]), seconds(table["time"])
    too_far = np.abs(times - seconds(table["issued_at"])) > FARTHEST_DAYS * DAY
    for wrong, rule in (
        ((periods < 1) | (periods > LONGEST_PERIOD_MINUTES), f"period_minutes must be 1 to {LONGEST_PERIOD_MINUTES}"),
        (too_far, f"time must be within {FARTHEST_DAYS} days of issued_at"),
    ):
        if wrong.any():
            first = int(wrong.argmax())
            raise DustcastError(f"{path}, row {table['row'][first]} ({iso(int(times[first]))}): {rule}")


def _possible(table: pa.Table) -> tuple[pa.Table, dict[str, int]]:
    """Without the values that cannot be weather, such as -999, and then without the rows that say nothing."""
    columns = {name: table[name] for name in ("site", "issued_at", "time")}
    columns["period_minutes"] = pc.round(table["period_minutes"]).cast(pa.int32())
    impossible, filled = {}, np.zeros(len(table), dtype=bool)
    for name, channel in FORECAST_CHANNELS.items():
        values = floats(table[name])
        if (outside := (values < channel.low) | (values > channel.high)).any():
            impossible[name], values = int(outside.sum()), np.where(outside, np.nan, values)
        columns[name] = from_floats(values)
        filled |= ~np.isnan(values)
    return pa.table(columns, schema=WEATHER_ROWS).filter(filled), impossible
