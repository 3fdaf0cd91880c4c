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
    rules: tuple[Rule, ...] = Field(default=("fixed", "dynamic"), min_length=1)
    fixed_threshold: dict[Pollutant, PositiveFloat] = Field(default={"pm25": 40.0, "pm10": 120.0})
    dynamic_n: int = Field(default=8, ge=1, le=96)
    dynamic_k: float = Field(default=0.1, ge=0, le=0.8)
    dynamic_min: float = Field(default=0.4, ge=0)
    dynamic_floor: float = Field(default=25.0, ge=0)
    clear_ratio: float = Field(default=0.9, gt=0, le=1)
    clear_after_minutes: int = Field(default=120, ge=15, le=1440)
    data_lost_after_minutes: NonNegativeInt = 120

    weather_holds: tuple[WeatherHold, ...] = ("frost", "rain", "fog", "wind")
    frost_celsius: float = 4.0
    drying_minutes: int = Field(default=120, ge=0, le=720)
    rain_mm: PositiveFloat = 0.2
    rain_hold_minutes: int = Field(default=360, ge=0, le=1440)
    wind_limit: PositiveFloat = 8.0
    no_spray_hours: tuple[Annotated[str, AfterValidator(_checked_hours)], ...] = ()
    min_interval_minutes: int = Field(default=120, ge=15, le=1440)
    daily_limit: int = Field(default=4, ge=1, le=24)

    travel_minutes: int = Field(default=30, ge=0, le=600)
    ahead_minutes: int = Field(default=60, ge=0, le=600)
    spacing_minutes: int = Field(default=180, ge=15, le=1440)
    equipment: tuple[Equipment, ...] = Field(default=("water_truck",), min_length=1)
    water_litres: PositiveInt = 2000
    work_minutes: int = Field(default=15, ge=1, le=480)

    remind: bool = True
    escalate_after_minutes: NonNegativeInt = 30
    language: Language = "en"
