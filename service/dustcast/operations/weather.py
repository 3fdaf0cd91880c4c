"""Storing weather forecasts, and reading the one that serves a site."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field

from dustcast.core.clock import utc
from dustcast.core.render.json_values import json_numbers
from dustcast.forecasting.surroundings import stored_weather
from dustcast.forecasting.weather.rows import posted_rows
from dustcast.operations.runtime import Runtime
from dustcast.readings.faults import Receipt

_SHOWN_HOURS = 24


class WeatherHour(BaseModel):
    time: datetime = Field(description="The start of the hour.")
    temperature: float | None
    humidity: float | None
    pressure: float | None
    wind_speed: float | None
    wind_direction: float | None
    rainfall: float | None = Field(description="In mm/min.")
    cloud_cover: float | None
    boundary_layer_height: float | None


class SiteWeather(BaseModel):
    site: str
    hours: list[WeatherHour] = Field(description="Those of the next day for which there is a forecast.")


def weather_of(runtime: Runtime, site: str) -> SiteWeather:
    """By the newest rows that serve the site, as holds would read them now."""
    now = int(runtime.clock())
    starts = now // 3600 * 3600 + 3600 * np.arange(_SHOWN_HOURS)
    weather = stored_weather(runtime.weather, runtime.settings, [site], now, now, _SHOWN_HOURS * 3600)
    found = weather.at([site], np.array([0]), np.array([now]), starts[None] + 1800)
    fields = {name: json_numbers(values[0]) for name, values in found.items()}
    hours = [
        WeatherHour.model_validate({"time": utc(start)} | dict(zip(fields, values, strict=True)))
        for start, *values in zip(starts.tolist(), *fields.values(), strict=True)
        if any(value is not None for value in values)
    ]
    return SiteWeather(site=site, hours=hours)


def add_forecasts(runtime: Runtime, rows: Sequence[object], allowed: frozenset[str] | None = None) -> Receipt:
    """Returns once the usable rows are durable. `allowed` is the sites that the key may write, or None for all."""
    now = runtime.clock()
    table, faults = posted_rows(rows, runtime.settings, allowed, now)
    if not len(table):
        raise faults.refusal("row")
    runtime.weather.add(table, now)
    return faults.receipt(len(table))
