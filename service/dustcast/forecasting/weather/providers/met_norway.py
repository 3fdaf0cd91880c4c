"""MET Norway's Locationforecast 2.0."""

from collections.abc import Iterator
from typing import Any

from dustcast.forecasting.weather.cells import Cell
from dustcast.forecasting.weather.providers.adapter import CC_BY, Adapter, Hour, Question, address, number
from dustcast.settings.weather import WeatherSettings

# Its pressure is left out, because it is reduced to sea level.
_INSTANT = {
    "temperature": "air_temperature",
    "humidity": "relative_humidity",
    "wind_speed": "wind_speed",
    "wind_direction": "wind_from_direction",
    "cloud_cover": "cloud_area_fraction",
}


def ask(settings: WeatherSettings, cell: Cell, _now: float) -> Question:
    url = address(settings.url, "https://api.met.no", "/weatherapi/locationforecast/2.0/compact")
    return Question(url, {"lat": cell.latitude, "lon": cell.longitude})


def read(reply: Any) -> Iterator[Hour]:
    for entry in reply["properties"]["timeseries"]:
        hour = {field: number(entry, f"data.instant.details.{name}") for field, name in _INSTANT.items()}
        rainfall = number(entry, "data.next_1_hours.details.precipitation_amount", 1 / 60)
        yield hour | {"time": entry["time"], "rainfall": rainfall}


ADAPTER = Adapter("MET Norway", "https://www.met.no/en", CC_BY, 5000, ask, read)
