"""A site's dispatch rules."""

import math
import re
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from dustcast.core.words import Language
from dustcast.settings.section import Section
from dustcast_models.data.channels import Pollutant

Rule = Literal["fixed", "dynamic"]
Equipment = Literal["water_truck", "mist_cannon"]

WeatherHold = Literal["frost", "rain", "fog", "wind"]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)

_FLOOR_SHARE = 5 / 8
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


Hours = Annotated[str, AfterValidator(_checked_hours)]


class Round(Section):
    """Each `[[sites.ID.rounds]]` table is one routine pass a day."""

    hours: Hours
    """The local times between which the pass must begin, such as `"09:00-11:00"`."""
    days: tuple[Weekday, ...] = Field(default=WEEKDAYS, min_length=1)
    """The days on which those hours begin."""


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
    dynamic_floor: float | None = Field(default=None, ge=0)
    """The PM2.5 level, in µg/m³, below which the dynamic rule never fires. By default it is five eighths of the site's
    fixed threshold for PM2.5: 25 at 40."""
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
    no_spray_hours: tuple[Hours, ...] = ()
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
    """How long a truck needs to reach the site. No pass is planned sooner than this from now. With a fleet,
    the routes say instead."""
    spacing_minutes: int = Field(default=180, ge=15, le=1440)
    """The time between the passes of a job made by hand."""
    rounds: tuple[Round, ...] = Field(default=(), max_length=24)
    """The passes that the site is owed whatever its air is like."""
    equipment: tuple[Equipment, ...] = Field(default=("water_truck",), min_length=1)
    """What may be sent to the site, in order of choice. In wind, a `water_truck` replaces a `mist_cannon` if it is
    listed."""
    water_litres: PositiveInt = 2000
    """The water that one pass uses. This is your own figure, and dustcast does not estimate it."""
    work_minutes: int = Field(default=15, ge=1, le=480)
    """How long one pass takes."""

    remind: bool = True
    """Whether to send `alert.reminder` when a truck must leave. If false, that message is an `alert.updated`."""
    escalate_after_minutes: NonNegativeInt = 30
    """How long an alert may go unacknowledged, once its truck has been called, before `alert.escalated` is sent. 0
    switches this off."""
    language: Language = "en"
    """The language of an alert's `message`."""

    def threshold(self, pollutant: str) -> float:
        """The fixed one, or infinity if there is none."""
        return self.fixed_threshold.get(pollutant, math.inf)  # type: ignore[call-overload, no-any-return]

    @property
    def dynamic_level(self) -> float:
        """The floor of the dynamic rule, as set or as it follows from the fixed threshold."""
        if self.dynamic_floor is not None:
            return self.dynamic_floor
        return _FLOOR_SHARE * self.threshold("pm25")
