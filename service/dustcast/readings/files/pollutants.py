"""Stops a table whose pollutants would be lost or misread: those under unknown names, and those given as an index."""

import re
from collections.abc import Collection, Mapping

from dustcast.core.units import unit_name
from dustcast.readings.files.headers import measure_of, role_of, stated_unit, take_unit, words
from dustcast.readings.files.options import ReadOptions
from dustcast.readings.files.sheet import Sheet
from dustcast.readings.files.vocabulary import DUST, INDEX, INDEX_SCALE, NAMES, TRAFFIC
from dustcast_models.data.channels import FIELDS, POLLUTANTS
from dustcast_models.errors import DustcastError

_PARTICLES = {"pm25", "pm10", "tsp"}
_MASS_UNITS = ("µg/m³", "mg/m³")


def check_pollutants(sheet: Sheet, stated: Mapping[str, bool], unused: Collection[str], options: ReadOptions) -> None:
    """`stated` says of each channel that was found whether it has a unit. `unused` are headers and parameters."""
    found, indices = stated.keys() & POLLUTANTS, [name for name in unused if _is_index(name)]
    unstated = [name for name in POLLUTANTS if name in found and not stated[name] and name not in options.units]
    if unstated and (evidence := _index_evidence(sheet, indices)):
        raise DustcastError(
            f"{evidence}, and an air quality index (AQI) is not a concentration; export concentrations or, if these "
            f"are concentrations after all, pass {' '.join(f'--unit {name}=UNIT' for name in unstated)}"
        )
    if _PARTICLES & {*found, *options.columns} or (stated and stated.keys() <= set(FIELDS["traffic"])):
        return
    dust = [name for name in unused if re.search(DUST, name) and name not in indices and role_of(name) in ("", "value")]
    if not found and not dust:
        dust = [name for name in unused if unit_name(take_unit(name)[1] or "") in _MASS_UNITS]
    if dust and not (indices and all(map(measure_of, dust))):
        raise DustcastError(
            f"no column is known to be PM2.5, PM10 or TSP, but {' or '.join(map(repr, dust[:8]))} may be; say which, "
            f"as in --column 'pm25={dust[0]}' (or pm10=, tsp=), or pass --column pm25= to go on without"
        )
    if indices and (not found or any(re.search(DUST, name) for name in indices)):
        raise DustcastError(
            f"{indices[0]!r} is an air quality index (AQI), which is not a concentration; export concentrations, "
            "or pass --column pm25= to go on without"
        )


def _is_index(name: str) -> bool:
    """Heat and UV have indices too."""
    found = words(name)
    return "aqi" in found or bool(
        re.search(r"(?i)ind(ex|ices)|指数|지수", name) and re.search(f"{DUST}|quality|质量", name)
    )


def _index_evidence(sheet: Sheet, indices: Collection[str]) -> str:
    if sheet.publisher.gives_index:
        return f"{sheet.publisher.name} give index values"
    # A title may speak of an index that has a column of its own, beside concentrations.
    if re.search(INDEX_SCALE, sheet.titles) and not any(re.search(DUST, name) for name in indices):
        return "its title says that the values are an index"
    in_units = any(unit_name(take_unit(line)[1] or "") in _MASS_UNITS for line in sheet.titles.splitlines())
    return "its title speaks of an index" if re.search(INDEX, sheet.titles) and not (indices or in_units) else ""


def titled_measure(sheet: Sheet) -> str | None:
    """A header for the one thing that the titles say is measured."""
    lines = sheet.titles.splitlines()
    named = {name for name in NAMES for line in lines if set(words(line)) & set(NAMES[name].split())}
    if (
        not named
        and re.search(TRAFFIC, sheet.titles)
        and re.search(r"(?i)volume|count|flow|流量|交通量|교통량", sheet.titles)
    ):
        named = {"volume"}
    if len(named) != 1:
        return None
    (channel,) = named
    units = (take_unit(line)[1] or (channel == "volume" and stated_unit(line, channel)) for line in lines)
    unit = next(
        (unit for unit in units if unit and (found := measure_of(f"{channel} ({unit})")) and found.unit_fits), ""
    )
    return f"{channel} ({unit})" if unit else channel.title()
