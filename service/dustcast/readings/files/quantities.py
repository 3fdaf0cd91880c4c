"""Reads each channel's values, settles their units, and applies the channel's range."""

import re

import numpy as np
import pyarrow.compute as pc

from dustcast.core.units import unit_name, units_of
from dustcast.readings.files.flags import Flag
from dustcast.readings.files.headers import role_of
from dustcast.readings.files.layout import Layout, Source
from dustcast.readings.files.numbers import NumberReader, Numbers
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.report import TableReport
from dustcast.readings.files.rows import Rows
from dustcast.readings.files.sheet import Chunk, Coded, distinct
from dustcast.readings.files.time_text import SECOND
from dustcast.readings.files.vocabulary import MISSING, TELLTALE_UNITS
from dustcast.settings.load import Settings
from dustcast_models.data.arrays import Bools, Doubles
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.counters import WRAP
from dustcast_models.errors import DustcastError

# Surface pressure in these units cannot be confused. Between 600 and 820 it may be mmHg, or hPa on a mountain.
_PRESSURES = (("inHg", 20, 33), ("kPa", 40, 115), ("hPa", 820, 1150), ("Pa", 40_000, 115_000))
_NO_VALUE_CODES = (9999, 9999.9, 99_999, 999_999)
_ERROR_VALUES = (985, 995, 999, 999.9, 999.99, 1985, 1999.9, 6553.5, 9985, 32_767, 65_535, *_NO_VALUE_CODES)
_SENTINELS = (999, 999.9, *_NO_VALUE_CODES)
_FEWEST_TO_JUDGE = 3
_A_SEASON = 2000
_FAHRENHEIT_ZONES = r"US/|America/(New_York|Chicago|Denver|Los_Angeles|Phoenix|Detroit|Anchorage|Boise|Indiana)"


class Quantities:
    def __init__(self, layout: Layout, options: ReadOptions, settings: Settings, report: TableReport) -> None:
        self._layout, self._options, self._settings, self._report = layout, options, settings, report
        columns = sorted({source.column for source in layout.sources})
        self._numbers = {column: NumberReader(layout.sheet, column, columns, options.decimal) for column in columns}
        self._flags = {
            source.channel: [
                Flag(layout.sheet, column, source.column, options, strict=CHANNELS[source.channel].kind == "air")
                for column in source.flags
            ]
            for source in layout.sources
        }
        self._zone = options.timezone or settings.defaults.timezone or ""
        self._implied: dict[str, str] = {}
        self._told: dict[str, dict[str, None]] = {}

    def read(self, chunk: Chunk) -> dict[str, Numbers]:
        """Each channel's numbers as written, with NaN in the rows that give none."""
        found = {}
        parameters = distinct(chunk.cells[self._layout.parameter[0]]) if self._layout.parameter else None
        for source in self._layout.sources:
            cells = chunk.cells[source.column]
            if parameters:
                cells = pc.if_else(parameters.among(source.parameters), cells, None)
            if cells.null_count < len(cells):
                found[source.channel] = self._numbers[source.column].read(
                    cells, compass=source.channel == "wind_direction"
                )
        return found

    def convert(self, source: Source, numbers: Numbers, rows: Rows, sites: Coded, periods: Doubles) -> Doubles:
        """The values in the channel's own unit, with NaN for those that cannot be measurements."""
        name, channel = source.channel, CHANNELS[source.channel]
        rows.count(np.isinf(numbers.values), f"{name} values that are not numbers", [source.column])
        values = np.where(np.isfinite(numbers.values) & rows.kept, numbers.values, np.nan)
        for flag in self._flags[name]:
            invalid = flag.invalid(rows.chunk, ~np.isnan(values))
            rows.count(invalid, f"{name} values that the file marks as invalid", [flag.column])
            values[invalid] = np.nan
        coded = channel.group == "pollutant" and not self._layout.native
        codes = np.isin(values, _NO_VALUE_CODES) & coded
        values[codes] = np.nan
        configured = {site: own for site in sites.texts if (own := self._settings.site(site)).units or own.cumulative}
        if counters := {site for site, own in configured.items() if name in own.cumulative}:
            totals = sites.among(counters) & (values >= 0)
            values[totals] %= WRAP
        waiting = ~np.isnan(values)
        for unit, members in self._stated(source, numbers, rows.chunk):
            if (members := members & waiting).any():
                self._apply(source, unit, unit, values, members, periods)
                waiting &= ~members
        if waiting.any():
            if name not in self._implied:
                self._implied[name] = channel.unit if counters else self._imply(source, values[waiting])
            unit = self._implied[name]
            # A year that starts in winter shows its scale only later.
            if name == "temperature" and unit == channel.unit and waiting.sum() > _A_SEASON:
                self._imply(source, values[waiting])
            for live in sorted({own.units[name] for own in configured.values() if name in own.units}):
                self._report.note(
                    f"`units` applies only to live readings; if the file is alike, pass --unit {name}={live}"
                )
            self._apply(source, unit, unit if self._layout.native else f"{unit} (not stated)", values, waiting, periods)
        if coded:
            codes |= self._error_values(values)
            rows.count(codes, f"{name} values that are codes for no value", [source.column])
            values[codes] = np.nan
        # Compared as stored, so that a value written from the archive is in range when it comes back.
        with np.errstate(over="ignore"):
            stored = values.astype(np.float32)
        outside = (stored < channel.low) | (stored > channel.high)
        if counters:
            outside &= ~totals
        rows.count(
            outside, f"{name} values outside {channel.low:g} to {channel.high:,g} {channel.unit}", [source.column]
        )
        values[outside] = np.nan
        return values

    def _error_values(self, values: Doubles) -> Bools:
        """A monitor's code for a fault may also be a measurement, but not with no other value anywhere near it."""
        rounded = np.round(values, 3)
        suspect = np.isin(rounded, _ERROR_VALUES)
        others = values[~suspect & ~np.isnan(values)]
        alone = suspect & (values > 2 * others.max()) if len(others) > 1 else False
        return np.asarray(np.isin(rounded, self._layout.sheet.publisher.error_values) | alone)

    def _stated(self, source: Source, numbers: Numbers, chunk: Chunk) -> list[tuple[str, Bools]]:
        """Units and their rows, the most binding first."""
        everywhere = np.ones(chunk.size, dtype=bool)
        if source.channel in self._options.units:
            return [(self._options.units[source.channel], everywhere)]
        stated = list(numbers.units.items())
        if source.unit_column is not None:
            cells = distinct(chunk.cells[source.unit_column])
            header = self._layout.sheet.headers[source.unit_column]
            only_units = "unit" in self._options.columns or role_of(header) == "unit"
            units = cells.renamed([_unit_in(text, source.channel, only_units) for text in cells.texts])
            stated += [(unit, units.rows == place) for place, unit in enumerate(units.texts) if unit]
        return stated + ([(source.unit, everywhere)] if source.unit else [])

    def _apply(self, source: Source, unit: str, told: str, values: Doubles, members: Bools, periods: Doubles) -> None:
        name, spelled = source.channel, unit_name(unit) or ""
        if spelled not in (known := units_of(name, period_seconds=60)):
            raise DustcastError(
                f"{source.name!r} is in {unit!r}, which is not a known unit of {name}; pass --unit {name}=UNIT "
                f"with one of {', '.join(known)}, or --column {name}= to leave it out"
            )
        if spelled in units_of(name):
            scale, offset = known[spelled]
            if (scale, offset) != (1, 0):
                values[members] = values[members] * scale + offset
        else:
            for period in np.unique(periods[members]):
                if np.isnan(period):
                    raise DustcastError(
                        f"{source.name!r} depends on the length of a row's period, which one row cannot show; "
                        f"pass --unit {name}=UNIT with one of {', '.join(units_of(name))}"
                    )
                values[members & (periods == period)] *= units_of(name, period / SECOND)[spelled].scale
            told += " over each row's period"
        self._told.setdefault(name, {})[told.replace(unit, spelled)] = None
        self._report.columns[name] = f"{source.name!r} in {' and '.join(self._told[name])}"

    def _imply(self, source: Source, values: Doubles) -> str:
        """The unit of a column that states none: the channel's own, unless the values rule that out."""
        name, channel = source.channel, CHANNELS[source.channel]
        publisher = self._layout.sheet.publisher
        if unit := publisher.units.get(name):
            self._report.note(f"{publisher.name} give {name} in {unit}; if this one does not, pass --unit")
            return unit
        values = values[(values > -90) & (values != 0) & ~np.isin(values, _SENTINELS)]
        middle = float(np.median(values)) if len(values) else np.nan
        if name == "pressure" and (fitting := [unit for unit, low, high in _PRESSURES if low <= middle <= high]):
            return fitting[0]
        if name == "rainfall" and not self._layout.native:
            return "mm"
        if len(values) and (telltales := self._units_about().intersection(TELLTALE_UNITS.get(name, ()))):
            raise _unsure(source, f"the file also uses {min(telltales)}")
        if (self._layout.native and (self._layout.site or name != "temperature")) or not len(values):
            return channel.unit
        if name == "speed" and re.match(f"{_FAHRENHEIT_ZONES}|Europe/London", self._zone):
            raise _unsure(source, f"roads in {self._zone} are signed in mph")
        if name == "temperature" and 220 < middle < 330:
            return "K"
        if name == "co" and middle > 50 and "µg/m³" in (self._implied.get(gas) for gas in ("no2", "so2", "o3")):
            return "µg/m³"
        doubts = {
            "co": middle > 50,
            "temperature": self._seems_fahrenheit(values),
            "humidity": values.max() <= 1 and middle < 1,
            **dict.fromkeys(("pm25", "pm10", "tsp", "no2", "o3"), np.quantile(values, 0.95) < 0.3),
            "so2": np.quantile(values, 0.95) < 0.05,
        }
        if len(values) >= _FEWEST_TO_JUDGE and (doubts.get(name) or not channel.low <= middle <= channel.high):
            raise _unsure(source, f"values of {values.min():g} to {values.max():g} are unlikely in {channel.unit}")
        return channel.unit

    def _seems_fahrenheit(self, values: Doubles) -> bool:
        """Whether they are too warm for °C, which takes less in the one country that uses °F."""
        american = re.match(_FAHRENHEIT_ZONES, self._zone)
        middle, high = np.quantile(values, (0.5, 0.9), method="lower")
        return bool(middle > (30 if american else 44) or high > 52 or np.mean((values > 57) & (values < 80)) > 0.04)

    def _units_about(self) -> set[str]:
        """The units in the titles and in the channels' headers."""
        titled = re.findall(r"°F|\w{3,}", self._layout.sheet.titles)
        return {unit_name(text) or "" for text in (*titled, *(source.unit or "" for source in self._layout.sources))}


def _unsure(source: Source, doubt: str) -> DustcastError:
    name = source.channel
    return DustcastError(
        f"{source.name!r} states no unit, and {doubt}; "
        f"pass --unit {name}=UNIT with one of {', '.join(units_of(name))}, or --column {name}= to leave it out"
    )


def _unit_in(cell: str, channel: str, only_units: bool) -> str:
    """The unit in a cell such as "P ugm-3 (FIDAS)". In a column of units, other text is an unknown unit."""
    bare = re.sub(r"\(.*\)", "", cell).strip()
    known = units_of(channel, period_seconds=60)
    pieces = [piece for piece in bare.split() if len(piece) > 1]
    found = [piece for piece in ([bare] if only_units else []) + pieces if unit_name(piece) in known]
    return found[0] if found else bare if only_units and bare.lower() not in MISSING else ""
