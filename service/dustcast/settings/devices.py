"""How devices' own formats become readings, and how their values are corrected."""

from collections import Counter
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from dustcast.core.identity import site_id
from dustcast.core.times import parse_moment
from dustcast.core.units import conversion
from dustcast.settings.hj212 import Hj212Device
from dustcast.settings.section import Section
from dustcast_models.data.channels import CHANNELS, Kind
from dustcast_models.errors import DustcastError

DeviceFormat = Literal["sensor-community", "purpleair", "airgradient", "the-things-stack", "chirpstack"]

IDENTITY_FIELDS = ("site", "time", "lane")
COUNTS = tuple(name for name, channel in CHANNELS.items() if channel.averaging == "sum")


def _channel(name: str) -> str:
    if name not in CHANNELS:
        raise ValueError(f"{name!r} is not a channel; they are {', '.join(CHANNELS)}")
    return name


SiteId = Annotated[str, AfterValidator(site_id)]
ChannelName = Annotated[str, AfterValidator(_channel)]
Moment = Annotated[datetime, BeforeValidator(parse_moment)]


@cache
def epoch_of(moment: datetime, timezone: str) -> float:
    """A date, or a time with no offset, is local."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))).timestamp()


class Calibration(Section):
    """Each entry corrects a channel to `value * scale + offset`, until that channel's next entry starts."""

    channel: ChannelName
    """The channel to correct, such as `pm25`."""
    scale: float = Field(default=1, gt=0)
    """What the value is multiplied by. Wind direction cannot be scaled."""
    offset: float = 0
    """What is then added. A vehicle count cannot have an offset."""
    start: Moment | None = Field(default=None, alias="from")
    """The correction applies to buckets that start at or after this, or by default to all. Without an offset, it is in
    the site's time zone."""

    @model_validator(mode="after")
    def _suits_channel(self) -> Self:
        if self.offset and self.channel in COUNTS:
            raise ValueError(f"{self.channel} is a count, which can have a `scale` but no `offset`")
        if self.scale != 1 and CHANNELS[self.channel].averaging == "direction":
            raise ValueError("a direction can have an `offset` but no `scale`")
        return self


class Exclusion(Section):
    """An exclusion blanks channels in every bucket that overlaps the period from `from` until just before `to`."""

    channels: tuple[ChannelName, ...] = Field(default=tuple(CHANNELS), min_length=1)
    """The channels to blank. By default, all of them are."""
    start: Moment = Field(alias="from")
    """When the period starts. Without an offset, it is in the site's time zone."""
    end: Moment | None = Field(default=None, alias="to")
    """When the period ends. By default it has no end."""
    reason: str = Field(default="", max_length=200)
    """A note of why the values are excluded."""

    def span(self, timezone: str) -> tuple[float, float]:
        return epoch_of(self.start, timezone), epoch_of(self.end, timezone) if self.end else float("inf")

    def check_order(self, timezone: str) -> None:
        start, end = self.span(timezone)
        if start >= end:
            raise ValueError("an exclusion's `from` must be before its `to`")


class DeviceRules(Section):
    """These say how a site's readings are understood and corrected. They go in `[defaults]` or `[sites.ID]`."""

    aliases: tuple[SiteId, ...] = ()
    """Other ids under which the site's readings arrive. This cannot be in `[defaults]`."""
    trust_serial: bool = False
    """Whether an AirGradient monitor's serial number may stand for a key. Anyone who knows the serial can then write
    this site. This cannot be in `[defaults]`."""
    hj212: Hj212Device | None = None
    """The HJ 212 monitor that may write this site, such as `{ mn = "...", password = "..." }`. This cannot be in
    `[defaults]`."""
    fields: dict[str, Annotated[str, Field(min_length=1)]] = Field(default={})
    """The name that the device gives to each of dustcast's fields, such as `{ pm25 = "PM2_5" }`. A dot reaches into an
    object or a list. `site` can be named only in `[defaults]`. It applies to new readings, and not to files."""
    ignore_fields: tuple[str, ...] = ()
    """Fields to drop from new readings without listing them as rejected."""
    units: dict[ChannelName, str] = Field(default={})
    """The unit in which each channel is sent, such as `{ pressure = "hPa" }`. It applies to new readings, and not to
    files."""
    cumulative: tuple[str, ...] = ()
    """The vehicle counts that are sent as running totals. It applies to all history, and to files."""
    calibration: tuple[Calibration, ...] = ()
    """Corrections to the site's values. They apply to all history, and leave the stored readings unchanged."""
    exclusions: tuple[Exclusion, ...] = ()
    """Periods whose values are not to be used. The stored readings are kept."""

    @field_validator("fields")
    @classmethod
    def _check_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        known = (*IDENTITY_FIELDS, *CHANNELS)
        for ours, theirs in fields.items():
            if ours not in known:
                turned = f'write it the other way round, {theirs} = "{ours}"'
                advice = turned if theirs in known else f"they are {', '.join(known)}"
                raise ValueError(f"{ours!r} is not one of dustcast's fields; {advice}")
        for theirs, count in Counter(fields.values()).items():
            if count > 1:
                raise ValueError(f"{theirs!r} is given to {count} fields")
        return fields

    @field_validator("units")
    @classmethod
    def _check_units(cls, units: dict[str, str]) -> dict[str, str]:
        try:
            for channel, unit in units.items():
                conversion(channel, unit)
        except DustcastError as error:
            raise ValueError(str(error)) from None
        return units

    @field_validator("cumulative")
    @classmethod
    def _check_counters(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if others := set(names).difference(COUNTS):
            raise ValueError(f"{min(others)!r} is not a count; they are {', '.join(COUNTS)}")
        return tuple(sorted(set(names)))

    @field_validator("calibration")
    @classmethod
    def _check_starts(cls, lines: tuple[Calibration, ...]) -> tuple[Calibration, ...]:
        for (channel, _), count in Counter((line.channel, line.start) for line in lines).items():
            if count > 1:
                raise ValueError(f"{channel} has {count} calibrations with the same `from`")
        return lines


def _topic(text: str) -> str:
    levels = text.split("/")
    last = len(levels) - 1
    for place, level in enumerate(levels):
        if level not in ("+", "{site}") and (level, place) != ("#", last) and set(level) & set("+#{}"):
            raise ValueError("+ and {site} must each be a whole level of the topic, and # the last")
    if not text or text.startswith("$share/"):
        raise ValueError("a topic cannot be empty or shared; the service's processes take turns by themselves")
    return text


class MqttSettings(Section):
    """With this table, the service also takes readings from an MQTT broker."""

    url: str
    """The broker's address, as `mqtt://host:1883`, or `mqtts://host:8883` for TLS."""
    username: str | None = None
    """The user name to log in with."""
    password: SecretStr | None = None
    """The password to log in with."""
    ca_file: Path | None = None
    """The certificate of a private authority that signed the broker's. It needs an `mqtts://` address."""
    client_id: str = Field(default="dustcast", min_length=1)
    """The id under which the broker keeps the session, and so the messages that come while the service is stopped."""
    topics: dict[Annotated[str, AfterValidator(_topic)], Literal[Kind, DeviceFormat]] = Field(
        default={"dustcast/air": "air", "dustcast/traffic": "traffic"}, min_length=1
    )
    """The topics to subscribe to, each with the format of its messages. A topic may use `+` and `#`. `{site}` matches
    one level, and names the site."""

    @property
    def secure(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or (8883 if self.secure else 1883)

    @model_validator(mode="after")
    def _check_url(self) -> Self:
        parts = urlsplit(self.url)
        if "@" in self.url:
            raise ValueError("give the login as `username` and `password`, not in the url")
        if parts.scheme not in ("mqtt", "mqtts") or not self.address[0]:
            raise ValueError("the url must look like mqtt://host:1883 or mqtts://host:8883")
        if self.ca_file and not self.secure:
            raise ValueError("`ca_file` needs a url that starts with mqtts://")
        return self
