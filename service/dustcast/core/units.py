"""Spellings of units, and the way from each to a channel's own unit."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.gases import GRAMS_PER_MOLE, LITRES_PER_MOLE
from dustcast_models.errors import DustcastError


class Conversion(NamedTuple):
    """The channel's value is `value * scale + offset`."""

    scale: float = 1.0
    offset: float = 0.0


# Case, spaces, dots, carets and superscripts do not matter: see `_fold`.
_SPELLINGS = {
    "µg/m³": "ug/m3 ugm-3 ugm3 ug_m3 mcg/m3 ug/cum ug/nm3 ug/m3lc micrograms/cubicmeter microgramspercubicmeter "
    "microgramspercubicmetre microgram/m3 micrograms/m3 ug/mg3 微克/立方米 微克每立方米 微克/m3 ug/立方米",
    "mg/m³": "mg/m3 mgm-3 mgm3 mg_m3 mg/nm3 milligrams/cubicmeter milligramspercubicmeter 毫克/立方米 毫克每立方米",
    "10µg/m³": "",
    "ng/m³": "ng/m3 ngm-3",
    "ppb": "ppbv partsperbillion nmol/mol",
    "pphm": "partsperhundredmillion",
    "ppm": "ppmv partspermillion umol/mol",
    "°C": "c gradc degc deg_c degreec degreesc celsius degreescelsius degreecelsius degreescentigrade 摄氏度 섭씨",
    "°F": "f degf deg_f degreef degreesf fahrenheit degreesfahrenheit 华氏度",
    "K": "kelvin",
    **dict.fromkeys(("0.1°C", "0.1hPa", "0.1m/s", "0.1mm"), ""),
    "%": "%rh rh% pct percent percentrelativehumidity",
    "fraction": "",
    "kPa": "千帕",
    "hPa": "mb mbar millibar millibars hectopascal hectopascals 百帕",
    "Pa": "pascal pascals 帕",
    "bar": "",
    "mmHg": "torr",
    "inHg": "",
    "psi": "",
    "m/s": "ms-1 mps ms m_s m/sec meters/second metres/second meterspersecond metrespersecond 米/秒",
    "km/h": "kmh kph kmph km/hr kmh-1 km_h kilometers/hour 公里/小时 千米/小时 千米/时 公里/时",
    "mph": "mi/h miles/hour milesperhour",
    "knots": "kn kt kts knot 节",
    "mm/s": "",
    "cm/s": "",
    "°": "deg degtn degree degrees degreescompass 16방위 度 도",
    "rad": "radians",
    "lux": "lx 勒克斯",
    "klux": "klx",
    "W/m²": "w/m2 wm-2 wm2 w_m2 w/mt2 watts/m2 瓦/平方米",
    "kW/m²": "kw/m2",
    "mm/min": "mmmin-1",
    "mm/h": "mm/hr mmh mmh-1 mm/hour",
    "mm/day": "mm/d",
    "in/h": "in/hr",
    "mm": "millimetres millimeters 毫米",
    "in": "inch inches",
    "m": "metres meters 米",
    "ft": "feet",
    "s": "sec secs seconds 秒 초",
    "milliseconds": "msec",
    "vehicles": "veh vehicle count counts 辆 대",
    "veh/h": "veh/hr vph vehicles/hour vehicles/h 辆/小时 辆/h 대/시",
}

# Each quantity's units, as multiples of one of them.
_QUANTITIES: tuple[dict[str, float], ...] = (
    {"µg/m³": 1, "mg/m³": 1e3, "ng/m³": 1e-3, "10µg/m³": 10},
    {"%": 1, "fraction": 100},
    {
        "kPa": 1,
        "hPa": 0.1,
        "0.1hPa": 0.01,
        "Pa": 1e-3,
        "bar": 100,
        "mmHg": 0.133322387,
        "inHg": 3.386389,
        "psi": 6.894757,
    },
    {"m/s": 1, "km/h": 1 / 3.6, "mph": 0.44704, "knots": 1852 / 3600, "mm/s": 1e-3, "cm/s": 1e-2, "0.1m/s": 0.1},
    {"°": 1, "rad": 57.29577951308232},
    {"lux": 1, "klux": 1e3},
    {"W/m²": 1, "kW/m²": 1e3},
    {"mm/min": 1, "mm/h": 1 / 60, "mm/day": 1 / 1440, "in/h": 25.4 / 60},
    {"m": 1, "ft": 0.3048},
    {"s": 1, "milliseconds": 1e-3},
    {"vehicles": 1},
)
_TEMPERATURES = {"°C": Conversion(), "°": Conversion(), "°F": Conversion(5 / 9, -160 / 9), "K": Conversion(1, -273.15)}
_TEMPERATURES["0.1°C"] = Conversion(0.1)
_PARTS_PER_BILLION = {"ppb": 1, "pphm": 10, "ppm": 1000}
_MILLIMETRES = {"mm": 1, "in": 25.4, "0.1mm": 0.1}
# Look-alikes, and what is left of a sign once a file has been opened and saved in the wrong encoding.
_DAMAGED_SIGNS = {"Â(?=[µ°º²³])": "", "º": "°", "Î¼|[?\ufffd]+(?=g/m)": "µ", "(?<=g/m)[?\ufffd]+": "3"}


def plain_signs(text: str) -> str:
    """The text with one form of each of the signs that units use."""
    for damaged, sign in _DAMAGED_SIGNS.items():
        text = re.sub(damaged, sign, text)
    return unicodedata.normalize("NFKC", text)


def _fold(text: str) -> str:
    text = plain_signs(text).casefold()
    return re.sub(r"[\s.^·*]", "", text).replace("μ", "u").replace("−", "-").replace("∕", "/")


_NAMES = {_fold(spelling): name for name, others in _SPELLINGS.items() for spelling in (name, *others.split())}


def unit_name(spelling: str) -> str | None:
    """The usual name of a unit, or None if the text is no known unit."""
    return _NAMES.get(_fold(spelling))


def units_of(channel: str, period_seconds: float | None = None) -> dict[str, Conversion]:
    """Every unit that the channel can be given in. Totals of rain and hourly flows need the readings' period."""
    own = CHANNELS[channel].unit
    if channel == "temperature":
        return _TEMPERATURES
    sizes = dict(next(quantity for quantity in _QUANTITIES if own in quantity))
    if grams := GRAMS_PER_MOLE.get(channel):
        sizes |= {name: parts * grams / LITRES_PER_MOLE for name, parts in _PARTS_PER_BILLION.items()}
    if period_seconds and channel == "rainfall":
        sizes |= {name: depth * 60 / period_seconds for name, depth in _MILLIMETRES.items()}
    if period_seconds and CHANNELS[channel].averaging == "sum":
        sizes["veh/h"] = period_seconds / 3600
    return {name: Conversion(size / sizes[own]) for name, size in sizes.items()}


@lru_cache(maxsize=1024)
def conversion(channel: str, unit: str, period_seconds: float | None = None) -> Conversion:
    """Raises DustcastError, listing the channel's units, if `unit` is not one of them."""
    known = units_of(channel, period_seconds)
    if (name := unit_name(unit)) not in known:
        raise DustcastError(f"{unit!r} is not a unit of {channel}; use one of {', '.join(known)}")
    return known[str(name)]
