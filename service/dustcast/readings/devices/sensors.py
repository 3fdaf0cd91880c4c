"""sensor.community, PurpleAir and AirGradient."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from dustcast.core.identity import BadValue
from dustcast.readings.devices.message import Message, shaped
from dustcast.readings.paths import flatten
from dustcast_models.data.channels import CHANNELS

# The first that a station has is taken.
_PM_SENSORS = ("SPS30_", "SEN5X_", "NPM_", "IPS_", "SDS_", "PMS_", "HPM_", "")
_CLIMATE_SENSORS = ("SHT3X_", "BME280_", "HTU21D_", "", "SEN5X_", "SCD30_", "DS18B20_", "BMP280_", "BMP_")
_COMMUNITY = {
    "pm25": [f"{sensor}P2" for sensor in _PM_SENSORS],
    "pm10": [f"{sensor}P1" for sensor in _PM_SENSORS],
    **{name: [sensor + name for sensor in _CLIMATE_SENSORS] for name in ("temperature", "humidity", "pressure")},
}
_PURPLEAIR_CLIMATE = {"temperature": "current_temp_f", "humidity": "current_humidity", "pressure": "pressure"}
_AIRGRADIENT = {"pm25": "pm02", "pm10": "pm10", "temperature": "atmp", "humidity": "rhum"}

# Two counters of one sensor that are further apart than both of these cannot both be right.
_APART, _APART_FACTOR = 25, 3
_HIGHEST = CHANNELS["pm10"].high


class _Value(msgspec.Struct):
    value_type: str
    value: Any = None


class _Push(msgspec.Struct):
    sensordatavalues: list[_Value]
    esp8266id: str | int | None = None


def sensor_community(payload: object, name: str | None) -> Message:
    """`name` is the X-Sensor header, such as esp8266-1234567."""
    push = shaped(payload, _Push, "a sensor.community message")
    sent = {each.value_type: each.value for each in push.sensordatavalues}
    device = name or (None if push.esp8266id is None else f"esp8266-{push.esp8266id}")
    measured = {channel: _first(sent, names) for channel, names in _COMMUNITY.items()}
    for channel, name in (("pm25", "P2"), ("pm10", "P1")):
        if sent.keys() & {f"dur{name}", f"ratio{name}"} and name in sent:
            counted = BadValue("likely_unit", f"{name} is a PPD42NS's count of particles, and not a mass in µg/m³")
            measured[channel] = _first(sent | {name: counted}, _COMMUNITY[channel])
    return Message(device, None, sent, measured, {"pressure": "Pa"})


def purpleair(payload: object, _name: str | None) -> Message:
    sent = shaped(payload, dict[str, Any], "a PurpleAir message")
    measured = {channel: _first(sent, [name, f"{name}_680"]) for channel, name in _PURPLEAIR_CLIMATE.items()}
    for channel, name in (("pm25", "pm2_5_atm"), ("pm10", "pm10_0_atm")):
        measured[channel] = _of_two_counters(name, sent.get(name), sent.get(f"{name}_b"))
    time = sent.get("DateTime")
    time = time.replace("/", "-") if isinstance(time, str) else time
    return Message(sent.get("SensorId"), time, sent, measured, {"temperature": "°F", "pressure": "hPa"})


def airgradient(payload: object, serial: str | None) -> Message:
    sent = flatten(shaped(payload, dict[str, Any], "an AirGradient message"))
    # The firmware marks a missing temperature with -1000, and anything else with -1.
    missing = {channel: (-1000, -1001) if channel == "temperature" else (-1,) for channel in _AIRGRADIENT}
    measured = {
        channel: _first(sent, [name, f"channels.1.{name}", f"channels.2.{name}"], missing[channel])
        for channel, name in _AIRGRADIENT.items()
    }
    # Only the outdoor models have two channels. Their thermometer is inside the particle sensor, and reads warm.
    outdoor = str(sent.get("model", "")).startswith("O-") or any(name.startswith("channels.2.") for name in sent)
    for channel, correct in (("temperature", _outdoor_temperature), ("humidity", _outdoor_humidity)):
        name, raw = f"{_AIRGRADIENT[channel]}Compensated", measured[channel]
        compensated = _first(sent, [name, f"channels.1.{name}", f"channels.2.{name}"], missing[channel])
        if compensated is not None:
            measured[channel] = compensated
        elif outdoor and type(raw) in (int, float) and CHANNELS[channel].low <= raw <= CHANNELS[channel].high:
            measured[channel] = correct(raw)
    return Message(serial or sent.get("serialno"), None, sent, measured)


def _outdoor_temperature(raw: float) -> float:
    """The firmware's own correction, which it leaves out of what it posts."""
    return 1.327 * raw - 6.738 if raw < 10 else 1.181 * raw - 5.113


def _outdoor_humidity(raw: float) -> float:
    return min(100, 1.259 * raw + 7.34)


def _first(sent: Mapping[str, Any], names: Iterable[str], missing: tuple[int, ...] = ()) -> Any:
    return next((sent[name] for name in names if sent.get(name) not in (None, "", "nan", *missing)), None)


def _of_two_counters(name: str, first: Any, second: Any) -> Any:
    """Their mean. If they disagree, nothing tells an insect in one from a dead fan in the other."""
    sound = sorted(each for each in (first, second) if type(each) in (int, float) and 0 <= each <= _HIGHEST)
    if not sound:
        return first
    low, high = sound[0], sound[-1]
    if high > low + _APART and high > low * _APART_FACTOR:
        advice = f"clean the sensor, or name {name} or {name}_b in the site's `fields`"
        return BadValue("disagreement", f"the two counters give {first:g} and {second:g}; {advice}")
    return (low + high) / 2
