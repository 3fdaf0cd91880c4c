"""From a device's payload to stored readings."""

import re
from collections.abc import Callable
from typing import Any

from dustcast.core.errors import Invalid
from dustcast.core.identity import BadValue
from dustcast.readings.admission import SiteProfile
from dustcast.readings.devices import lorawan, sensors
from dustcast.readings.devices.message import Message
from dustcast.readings.dialect import Dialect, Translated, conversion
from dustcast.readings.intake import Intake, Receipt
from dustcast.settings.devices import IDENTITY_FIELDS, DeviceFormat
from dustcast_models.data.channels import CHANNELS, FIELDS, KINDS, Kind

_TRANSLATORS: dict[DeviceFormat, Callable[[object, str | None], Message | None]] = {
    "sensor-community": sensors.sensor_community,
    "purpleair": sensors.purpleair,
    "airgradient": sensors.airgradient,
    "the-things-stack": lorawan.the_things_stack,
    "chirpstack": lorawan.chirpstack,
}
_FOLDED = {name.replace("_", ""): name for name in CHANNELS}


async def submit_payload(
    intake: Intake,
    form: DeviceFormat,
    payload: object,
    *,
    device: str | None = None,
    site: str | None = None,
    allowed: frozenset[str] | None = None,
) -> Receipt:
    """The site is `site`, or else the device's id, which `device` gives when it travels outside the payload."""
    total: Receipt = {"accepted": 0, "rejected": []}
    if (message := _TRANSLATORS[form](payload, device)) is None:
        return total
    profile, uplink = None, message.measured is None
    try:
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
        try:
            receipt: Any = await intake.submit(kind, [reading], allowed)
        except Invalid as problem:
            # An uplink with only a battery level is ordinary, and errors would get the whole webhook switched off.
            if not uplink:
                raise
            receipt = problem.details
        total["accepted"] += receipt["accepted"]
        total["rejected"] += receipt["rejected"]
    return total


def _of_sensor(message: Message, profile: SiteProfile) -> dict[Kind, Translated]:
    """The site's units are for the fields that it picks: the others' are known."""
    fields = {name: value for name, value in (message.measured or {}).items() if value is not None}
    units = {name: conversion(name, unit) for name, unit in message.units.items()}
    if dialect := profile.dialect:
        picked = {name: value for name, value in dialect.named(message.sent).items() if name in FIELDS["air"]}
        fields = {name: value for name, value in fields.items() if name not in profile.settings.ignore_fields} | picked
        units |= {name: dialect.units[name] for name in picked.keys() & dialect.units.keys()}
    if not fields:
        raise BadValue("not_a_reading", "the message holds no measurement that dustcast uses")
    return {"air": Translated(fields, units)}


def _of_uplink(message: Message, profile: SiteProfile) -> dict[Kind, Translated]:
    if not message.sent:
        raise BadValue("not_a_reading", "the uplink was not decoded; give the device a payload formatter or codec")
    # A decoder's own `time` could be anything, such as an uptime.
    own_time = profile.settings.fields.get("time")
    sent = {name: value for name, value in message.sent.items() if name != "time" or name == own_time}
    translated = (profile.dialect or Dialect(profile.settings)).translate(sent)
    spelled = {_FOLDED.get(re.sub(r"[\W_]", "", name.lower()), name): value for name, value in translated.items()}
    fields = spelled | {name: value for name, value in translated.items() if name in CHANNELS}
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
