"""The choices in reading and exporting files. Light to import, because every command's `--help` needs it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]
Decimal = Literal["point", "comma"]
Stamps = Literal["start", "end"]
RepeatedHour = Literal["first", "second"]
Exportable = Literal["air", "traffic", "buckets", "forecasts", "alerts", "passes"]


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name. None leaves the matter to what the file shows."""

    site: str | None = None
    timezone: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None
    decimal: Decimal | None = None
    stamps: Stamps | None = None
    repeated_hour: RepeatedHour | None = None
    sheet: str | None = None
    encoding: str | None = None
    valid: str | None = None
