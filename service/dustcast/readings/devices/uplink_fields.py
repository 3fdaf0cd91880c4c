"""The channels and units of a LoRaWAN uplink, whose fields are whatever its decoder chose."""

import re
from collections.abc import Mapping
from typing import Any

from dustcast.core.identity import BadValue
from dustcast.core.units import conversion
from dustcast.readings.dialect import Translated
from dustcast.readings.parsing import measurement, stated_unit
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.gases import GRAMS_PER_MOLE

_SYNONYMS = {
    "airtemperature": "temperature",
    "airhumidity": "humidity",
    "relativehumidity": "humidity",
    "airpressure": "pressure",
    "barometricpressure": "pressure",
    "lightintensity": "illumination",
    "winddirectionsensor": "wind_direction",
}
_FOLDED = {name.replace("_", ""): name for name in CHANNELS} | _SYNONYMS
# Decoders disagree on the units of these.
_IN_DOUBT = (*GRAMS_PER_MOLE, "pressure", "wind_speed", "rainfall")


def by_channel(translated: Mapping[str, Any]) -> dict[str, Any]:
    """Renames the fields whose names match a channel's, ignoring case and punctuation. Exact names come first."""
    spelled: dict[str, Any] = {}
    for name, value in translated.items():
        folded = re.sub(r"[\W_]", "", name.lower().removeprefix("messages."))
        spelled.setdefault(_FOLDED.get(folded, name), value)
    return spelled | {name: value for name, value in translated.items() if name in CHANNELS}


def assume_units(reading: Translated) -> dict[str, str]:
    """Settles the units that neither the value nor the site states, and returns those that were in doubt."""
    assumed = {}
    for name in _IN_DOUBT:
        value = reading.get(name)
        if value is None or name in reading.units or stated_unit(value):
            continue
        if name == "pressure":
            # The air's pressure can be told from its size: no two of these overlap.
            if unit := next((unit for unit in ("kPa", "hPa", "Pa") if _number(name, value, unit) is not None), None):
                assumed[name], reading.units = unit, {**reading.units, name: conversion(name, unit)}
        elif (number := _number(name, value, CHANNELS[name].unit)) is None:
            continue
        elif name in ("no2", "so2", "o3") and 0 < number < 1:
            advice = f'if it is in ppm or mg/m³, say so in the site\'s units, as {{ {name} = "ppm" }}'
            reading[name] = BadValue("likely_unit", f"a likely unit mistake: {number:g} states no unit; {advice}")
        else:
            assumed[name] = CHANNELS[name].unit
    return assumed


def _number(channel: str, value: object, unit: str) -> float | None:
    try:
        return measurement(CHANNELS[channel], value, conversion(channel, unit))
    except BadValue:
        return None
