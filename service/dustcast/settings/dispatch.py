"""A site's dispatch rules."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from dustcast.settings.section import Section
from dustcast_models.data.channels import Pollutant

Rule = Literal["fixed", "dynamic"]
Equipment = Literal["water_truck", "mist_cannon"]
Language = Literal["en", "zh"]

WeatherHold = Literal["frost", "rain", "fog", "wind"]

_CLOCK = r"((?:[01]?\d|2[0-3]):[0-5]\d|24:00)"


def parse_hours(text: str) -> tuple[int, int]:
    """`22:00-06:00` as its start and its length, in seconds."""
    match = re.fullmatch(rf"{_CLOCK}\s*[-–]\s*{_CLOCK}", text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a range of local time; write it like 07:00-10:00")
    start, end = (int(clock[:-3]) * 3600 + int(clock[-2:]) * 60 for clock in match.groups())
    if start == end:
        raise ValueError(f"{text!r} starts when it ends; for the whole day write 00:00-24:00")
    return start, (end - start) % 86_400 or 86_400


def _checked_hours(text: str) -> str:
    parse_hours(text)
    return text


class DispatchRules(Section):
    """These say when a site gets an alert, and how its passes are planned. They go in `[defaults]` or `[sites.ID]`."""

    rules: tuple[Rule, ...] = Field(default=("fixed", "dynamic"), min_length=1)
    """Which thresholds can open an alert. `fixed` looks at the level, and `dynamic` at how fast PM2.5 grows."""
    fixed_threshold: dict[Pollutant, PositiveFloat] = Field(default={"pm25": 40.0, "pm10": 120.0})
    """The level above which each pollutant opens an alert, in the unit of its readings. It is merged with the defaults,
    pollutant by pollutant."""
    dynamic_n: int = Field(default=8, ge=1, le=96)
    """The n of the dynamic threshold: the number of buckets over which it averages the rate of growth."""
    dynamic_k: float = Field(default=0.1, ge=0, le=0.8)
    """The k of the dynamic threshold: the share of its last value that carries over to the next."""
    dynamic_min: float = Field(default=0.4, ge=0)
    """The constant of the dynamic threshold, and so the least growth that can fire it. 0.4 is a rise of 40%."""
    dynamic_floor: float = Field(default=25.0, ge=0)
    """The PM2.5 level, in µg/m³, below which the dynamic rule never fires."""
    clear_ratio: float = Field(default=0.9, gt=0, le=1)
    """The air counts as clean again below this share of the threshold."""
    clear_after_minutes: int = Field(default=120, ge=15, le=1440)
    """How long the air must stay clean before the alert is resolved. The forecast must stay clean for twice that
    time."""
    data_lost_after_minutes: NonNegativeInt = 120
    """How long after its sensor fails an alert is resolved as `data_lost`."""

    weather_holds: tuple[WeatherHold, ...] = ("frost", "rain", "fog", "wind")
    """The kinds of weather that hold a truck back. Leave one out to switch it off."""
    frost_celsius: float = 4.0
    """A pass is held if the temperature is likely to be at or below this before the road has dried."""
    drying_minutes: int = Field(default=120, ge=0, le=720)
    """How long the road stays wet after a pass, and so could freeze."""
    rain_mm: PositiveFloat = 0.2
    """How much rain must have fallen to hold a pass."""
    rain_hold_minutes: int = Field(default=360, ge=0, le=1440)
    """How long after the last rain a pass is still held."""
    wind_limit: PositiveFloat = 8.0
    """The wind speed, in m/s, from which a mist cannon is not used."""
    no_spray_hours: tuple[Annotated[str, AfterValidator(_checked_hours)], ...] = ()
    """The local times at which no pass may be made, such as `"07:00-10:00"`. A range may cross midnight."""
    min_interval_minutes: int = Field(default=120, ge=15, le=1440)
    """The least time between any two passes at the site."""
    daily_limit: int = Field(default=4, ge=1, le=24)
    """The most passes at the site in any 24 hours."""

    min_pass_value: float = Field(default=0.07, ge=0, le=100)
    """The one setting that trades trips against cover: the least that a pass must be expected to cover, in
    threshold-hours. Air at twice its threshold for an hour is 1. Raise it for fewer trips."""
    priority: float = Field(default=1, gt=0, le=100)
    """What the value of each pass at the site is multiplied by. Raise it for a school or a monitored station, which
    then gets passes for less dust, and comes first when trucks are scarce."""
    wet_minutes: int = Field(default=180, ge=15, le=1440)
    """How long a pass is taken to keep the dust down."""
    travel_minutes: int = Field(default=30, ge=0, le=600)
    """How long a truck needs to reach the site. No pass is planned sooner than this from now."""
    ahead_minutes: int = Field(default=60, ge=0, le=600)
    """How long before an episode its first pass is planned."""
    spacing_minutes: int = Field(default=180, ge=15, le=1440)
    """The time between passes while the forecast stays high."""
    equipment: tuple[Equipment, ...] = Field(default=("water_truck",), min_length=1)
    """What may be sent to the site, in order of choice. In wind, a `water_truck` replaces a `mist_cannon` if it is
    listed."""
    water_litres: PositiveInt = 2000
    """The water that one pass uses. This is your own figure, and dustcast does not estimate it."""
    work_minutes: int = Field(default=15, ge=1, le=480)
    """How long one pass takes."""

    remind: bool = True
    """Whether to send `alert.reminder` when a truck must leave. If false, each day's passes come in an update
    instead."""
    escalate_after_minutes: NonNegativeInt = 30
    """How long an alert with a pass within 3 hours may go unacknowledged before `alert.escalated` is sent. 0 switches
    this off."""
    language: Language = "en"
    """The language of an alert's `message`."""
