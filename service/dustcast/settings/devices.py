"""How devices' own formats become readings, and how their values are corrected."""

from collections import Counter
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from dustcast.core.identity import site_id
from dustcast.core.units import converter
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


def _moment(value: object) -> datetime:
    # pydantic would read 20260301 as seconds since 1970.
    try:
        if not isinstance(value, str | date) or (text := str(value))[4:5] != "-":
            raise ValueError
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("write a date like 2026-03-01, or a time like 2026-03-01T08:00") from None
    if not 1970 <= moment.year <= 2200:
        raise ValueError("the time must be between 1970 and 2200")
    return moment


SiteId = Annotated[str, AfterValidator(site_id)]
ChannelName = Annotated[str, AfterValidator(_channel)]
Moment = Annotated[datetime, BeforeValidator(_moment)]


@cache
def epoch_of(moment: datetime, timezone: str) -> float:
    """A date, or a time with no offset, is local."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))).timestamp()


class Calibration(Section):
    """`value * scale + offset`, until the channel's next calibration starts."""

    channel: ChannelName
    scale: float = Field(default=1, gt=0)
    offset: float = 0
    start: Moment | None = Field(default=None, alias="from")

    @model_validator(mode="after")
    def _suits_channel(self) -> Self:
        if self.offset and self.channel in COUNTS:
            raise ValueError(f"{self.channel} is a count, which can have a `scale` but no `offset`")
        if self.scale != 1 and CHANNELS[self.channel].averaging == "direction":
            raise ValueError("a direction can have an `offset` but no `scale`")
        return self


class Exclusion(Section):
    """Blanks the channels in every bucket that overlaps [from, to)."""

    channels: tuple[ChannelName, ...] = Field(default=tuple(CHANNELS), min_length=1)
    start: Moment = Field(alias="from")
    end: Moment | None = Field(default=None, alias="to", description="By default it has no end.")
    reason: str = Field(default="", max_length=200)

    def span(self, timezone: str) -> tuple[float, float]:
        return epoch_of(self.start, timezone), epoch_of(self.end, timezone) if self.end else float("inf")

    def check_order(self, timezone: str) -> None:
        start, end = self.span(timezone)
        if start >= end:
            raise ValueError("an exclusion's `from` must be before its `to`")


class DeviceRules(Section):
    aliases: tuple[SiteId, ...] = ()
    trust_serial: bool = False
    fields: dict[str, Annotated[str, Field(min_length=1)]] = Field(default={})
    ignore_fields: tuple[str, ...] = ()
    units: dict[ChannelName, str] = Field(default={})
    cumulative: tuple[str, ...] = ()
    calibration: tuple[Calibration, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()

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
                converter(channel, unit)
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
    """The broker to subscribe to, and the format of each topic's messages."""

    url: str
    username: str | None = None
    password: SecretStr | None = None
    ca_file: Path | None = None
    client_id: str = Field(default="dustcast", min_length=1)
    topics: dict[Annotated[str, AfterValidator(_topic)], Literal[Kind, DeviceFormat]] = Field(
        default={"dustcast/air": "air", "dustcast/traffic": "traffic"}, min_length=1
    )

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
