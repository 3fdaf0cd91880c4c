"""Uplinks from The Things Stack and ChirpStack. Their other events, such as joins, give None."""

from typing import Any

import msgspec

from dustcast.readings.devices.message import Message, shaped


class _EndDevice(msgspec.Struct):
    device_id: str


class _Uplink(msgspec.Struct):
    f_port: int = 0
    received_at: str | None = None
    decoded_payload: dict[str, Any] | None = None


class _StackEvent(msgspec.Struct):
    end_device_ids: _EndDevice
    received_at: str | None = None
    uplink_message: _Uplink | None = None


class _DeviceInfo(msgspec.Struct, rename="camel"):
    dev_eui: str


class _ChirpEvent(msgspec.Struct, rename="camel"):
    device_info: _DeviceInfo
    time: str | None = None
    f_port: int = 0
    object: dict[str, Any] | None = None


def the_things_stack(payload: object, _name: str | None) -> Message | None:
    event = shaped(payload, _StackEvent, "a message from The Things Stack")
    uplink = event.uplink_message
    # Port 0 carries only the network's own commands.
    if uplink is None or not (uplink.f_port or uplink.decoded_payload):
        return None
    time = uplink.received_at or event.received_at
    return Message(event.end_device_ids.device_id, time, uplink.decoded_payload or {})


def chirpstack(payload: object, _name: str | None) -> Message | None:
    event = shaped(payload, _ChirpEvent, "an event from ChirpStack 4")
    if not (event.f_port or event.object):
        return None
    return Message(event.device_info.dev_eui, event.time, event.object or {})
