"""The units in which a monitor sends concentrations. Packets state none, and makers differ by factors of a thousand."""

from collections.abc import Mapping
from math import log

import msgspec

from dustcast.core.identity import BadValue
from dustcast.core.units import conversion, unit_name
from dustcast.readings.hj212.records import DUST
from dustcast_models.data.channels import CHANNELS

STANDARD_UNITS = dict.fromkeys(DUST, "ng/m³") | dict.fromkeys(("no2", "so2", "o3", "co"), "mg/m³")

# What outdoor air nearly always holds, in the channel's own unit.
_USUAL = {
    "pm25": (1, 1000),
    "pm10": (1, 3000),
    "tsp": (2, 5000),
    **dict.fromkeys(("no2", "so2", "o3"), (0.5, 1000)),
    "co": (0.02, 50),
}
_MASS_UNITS = ("µg/m³", "mg/m³", "ng/m³")
# An unusual value is believed within this factor of the monitor's last usual one.
_REACH = 200
# Once a unit is in doubt, values within this factor of either end of the usual range do not clear it.
_MARGIN = 3


class Level(msgspec.Struct, array_like=True):
    """A channel's last usual value under `unit`, or None if it has had only doubtful ones."""

    unit: str
    value: float | None


def likely_units(sent: Mapping[str, float]) -> dict[str, str]:
    """Those that the size of the values suggests, where that is not the standard's."""
    found = {name: _likely_unit(name, value) for name, value in sent.items() if name in _USUAL and value > 0}
    return {name: unit for name, unit in found.items() if unit != STANDARD_UNITS[name]}


def unit_mistakes(sent: Mapping[str, float], units: Mapping[str, str], levels: dict[str, Level]) -> dict[str, BadValue]:
    """The values of one record that look a thousand times off. It updates `levels`, the monitor's memory."""
    values = {name: sent[name] * conversion(name, units[name]).scale for name in _USUAL if sent.get(name, 0) > 0}
    known = {name: levels[name] for name in values if name in levels and levels[name].unit == units[name]}
    unsettled = [name for name, value in values.items() if not _within_reach(value, known.get(name))]
    # One instrument measures all sizes of dust, so a doubt about one is a doubt about the others.
    dust_in_doubt = any(not _is_usual(name, values[name], 1) for name in unsettled if name in DUST)
    mistakes = {}
    for name, value in values.items():
        in_doubt = name in known or (name in DUST and dust_in_doubt)
        if name in unsettled and not _is_usual(name, value, _MARGIN if in_doubt else 1):
            mistakes[name] = _mistake(name, sent[name], value, units[name])
            levels[name] = known.get(name) or Level(units[name], None)
        elif _is_usual(name, value, 1):
            levels[name] = Level(units[name], value)
    return mistakes


def _likely_unit(channel: str, sent: float) -> str:
    """The one that puts the value nearest to the middle of what is usual."""
    off = log(sent) - sum(map(log, _USUAL[channel])) / 2
    return min(_MASS_UNITS, key=lambda unit: abs(off + log(conversion(channel, unit).scale)))


def _within_reach(value: float, level: Level | None) -> bool:
    return bool(level and level.value and level.value / _REACH <= value <= level.value * _REACH)


def _is_usual(channel: str, value: float, margin: float) -> bool:
    low, high = _USUAL[channel]
    return low * margin <= value <= high / margin


def _mistake(channel: str, sent: float, value: float, unit: str) -> BadValue:
    likely, read_as = _likely_unit(channel, sent), unit_name(unit)
    advice = f'; if it is in {likely}, set the site\'s units = {{ {channel} = "{likely}" }}' * (likely != read_as)
    found = f"{sent:g} {read_as} would be {value:g} {CHANNELS[channel].unit}"
    return BadValue("likely_unit", f"a likely unit mistake: {found}{advice}")
