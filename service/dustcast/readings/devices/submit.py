"""From a device's payload to stored readings."""

from collections.abc import Callable
from typing import Any

from dustcast.core.errors import Invalid
from dustcast.core.identity import BadValue
from dustcast.core.units import conversion
from dustcast.readings.admission import Sender, SiteProfile
from dustcast.readings.devices import lorawan, sensors
from dustcast.readings.devices.message import Message
from dustcast.readings.devices.uplink_fields import assume_units, by_channel
from dustcast.readings.dialect import Translated
from dustcast.readings.faults import Receipt
from dustcast.readings.intake import Attempt, Intake
from dustcast.settings.devices import IDENTITY_FIELDS, DeviceFormat
from dustcast_models.data.channels import CHANNELS, FIELDS, KINDS, Kind

_TRANSLATORS: dict[DeviceFormat, Callable[[object, str | None], Message | None]] = {
    "sensor-community": sensors.sensor_community,
    "purpleair": sensors.purpleair,
    "airgradient": sensors.airgradient,
    "the-things-stack": lorawan.the_things_stack,
    "chirpstack": lorawan.chirpstack,
}
_LORAWAN = ("the-things-stack", "chirpstack")


async def submit_payload(
    intake: Intake,
    form: DeviceFormat,
    payload: object,
    sender: Sender,
    *,
    device: str | None = None,
    site: str | None = None,
    attempt: Attempt | None = None,
) -> Receipt:
    """The site is `site`, or else the device's id, which `device` gives when it travels outside the payload."""
    total: Receipt = {"accepted": 0, "rejected": []}
    profile, uplink = None, form in _LORAWAN
    try:
        if (message := _TRANSLATORS[form](payload, device)) is None:
            return total
        profile = await intake.profile(message.device if site is None else site)
        readings = _of_uplink(message, profile) if uplink else _of_sensor(message, profile)
    except BadValue as refusal:
        intake.refuse("air", profile.site if profile else None, refusal)
        if not uplink:
            raise Invalid(f"no reading was usable: {refusal}") from None
        return {"accepted": 0, "rejected": [{"index": 0, "field": None, "reason": str(refusal)}]}
    for kind, reading in readings.items():
        reading["site"] = profile.site
        reading.setdefault("time", message.time)
        assumed = assume_units(reading) if uplink else {}
        try:
            receipt: Any = await intake.submit(kind, [reading], sender, attempt)
        except Invalid as problem:
            # An uplink with only a battery level is ordinary, and errors would get the whole webhook switched off.
            if not uplink:
                raise
            receipt = problem.details
        total["accepted"] += receipt["accepted"]
        total["rejected"] += receipt["rejected"]
        for channel, unit in assumed.items() if receipt["accepted"] else ():
            intake.assume(kind, profile.site, channel, unit)
            total.setdefault("assumed_units", {})[channel] = unit
    return total


def _of_sensor(message: Message, profile: SiteProfile) -> dict[Kind, Translated]:
    """The site's units are for the fields that it picks: the others' are known."""
    dialect, ignored = profile.dialect, profile.settings.ignore_fields
    fields = {name: value for name, value in message.measured.items() if value is not None and name not in ignored}
    picked = {name: value for name, value in dialect.named(message.sent).items() if name in FIELDS["air"]}
    units = {name: conversion(name, unit) for name, unit in message.units.items()}
    units |= {name: dialect.units[name] for name in picked.keys() & dialect.units.keys()}
    if not fields and not picked:
        raise BadValue("not_a_reading", "the message holds no measurement that dustcast uses")
    return {"air": Translated(fields | picked, units)}


def _of_uplink(message: Message, profile: SiteProfile) -> dict[Kind, Translated]:
    if not message.sent:
        raise BadValue("not_a_reading", "the uplink was not decoded; give the device a payload formatter or codec")
    # A decoder's own `time` could be anything, such as an uptime.
    own_time = profile.settings.fields.get("time")
    sent = {name: value for name, value in message.sent.items() if name != "time" or name == own_time}
    translated = profile.dialect.translate(sent)
    fields = by_channel(translated)
    readings: dict[Kind, Translated] = {}
    for kind in KINDS:
        if own := {name: value for name, value in fields.items() if name in FIELDS[kind] and value is not None}:
            identity = {name: fields[name] for name in IDENTITY_FIELDS if name in fields}
            readings[kind] = Translated(own | identity, translated.units)
    unknown = {name: value for name, value in fields.items() if name not in (*CHANNELS, *IDENTITY_FIELDS)}
    if readings:
        next(iter(readings.values())).update(unknown)
    elif unknown := {name: value for name, value in unknown.items() if value not in (None, "")}:
        readings["air"] = Translated(unknown, {})
    return readings
