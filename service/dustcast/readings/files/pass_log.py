"""Reads a watering log: a table of passes that were made."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.records import SITE_COLUMN, TIME_COLUMN, Column, read_records
from dustcast.settings.load import Settings
from dustcast_models.data.readings import seconds
from dustcast_models.errors import DustcastError

_COLUMNS = {
    "site": SITE_COLUMN,
    "time": Column("time", f"{TIME_COLUMN.headings} 洒水时间 作业时间", required=True),
    "truck": Column("text", "vehicle plate 车辆 车牌 车牌号 洒水车"),
    "litres": Column("number", "liters waterlitres water waterm3 用水量 洒水量 水量"),
    "state": Column("text"),
}
# As an export of passes has them. Any other `state` column is about something else.
_NOT_KNOWN_MADE = ("planned", "under_way", "unconfirmed", "missed", "cancelled")
_IN_THOUSANDS = re.compile(r"吨|立方|方\b|m3|\b(t|tons?|tonnes?|kl)\b")


def read_pass_log(path: Path, options: ReadOptions, settings: Settings) -> pa.Table:
    """`row`, `site`, `time`, `truck` and `litres`; the last two are null where the file gives none."""
    table, headers, *_ = read_records(path, _COLUMNS, options, settings)
    table = table.filter(~pc.field("state").isin(_NOT_KNOWN_MADE)).drop_columns("state")
    if _IN_THOUSANDS.search(unicodedata.normalize("NFKC", headers.get("litres", "")).casefold().replace("_", " ")):
        table = table.set_column(table.column_names.index("litres"), "litres", pc.multiply(table["litres"], 1000))
    for wrong in table.filter(pc.field("litres") < 0)[:1].to_pylist():
        raise DustcastError(f"{path}: a pass at {wrong['site']!r} has {wrong['litres']:g} litres")
    return table


def beside_readings(reading: ReadOptions) -> ReadOptions:
    """Of the options given for a file of readings, those that also hold for a log that comes with it."""
    return ReadOptions(reading.site, reading.timezone, date_order=reading.date_order)


def times_by_site(log: pa.Table) -> dict[str, list[float]]:
    times = defaultdict(list)
    for site, time in zip(log["site"].to_pylist(), seconds(log["time"]).tolist(), strict=True):
        times[site].append(time)
    return dict(times)
