"""Open-Meteo's Forecast API, and its Previous Runs API for the past."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from pydantic import HttpUrl

from dustcast.core.clock import utc
from dustcast.forecasting.weather.cells import Cell
from dustcast.forecasting.weather.providers.adapter import CC_BY, HOURS_AHEAD, Adapter, Hour, Question, address, number
from dustcast.settings.weather import WeatherSettings

PAST_BEGINS = 1_704_067_200  # 2024-01-01
# A longer span counts as more than one request.
PAST_DAYS_A_REQUEST = 14
# An hour of the past comes from a run that began a day before it. This allows for the run to have been published.
PAST_KNOWN_SECONDS = 16 * 3600

_DAY_BEFORE = "_previous_day1"
# Each variable's field, and the scale to the field's unit.
_VARIABLES = {
    "temperature_2m": ("temperature", 1),
    "relative_humidity_2m": ("humidity", 1),
    "surface_pressure": ("pressure", 0.1),
    "wind_speed_10m": ("wind_speed", 1),
    "wind_direction_10m": ("wind_direction", 1),
    "precipitation": ("rainfall", 1 / 60),
    "cloud_cover": ("cloud_cover", 1),
    "boundary_layer_height": ("boundary_layer_height", 1),
}


def ask(settings: WeatherSettings, cell: Cell, _now: float) -> Question:
    return _question(settings, settings.url, "api", cell, _VARIABLES, forecast_hours=str(HOURS_AHEAD + 1))


def ask_past(settings: WeatherSettings, cell: Cell, first: float, last: float) -> Question:
    """The whole UTC days of those two times, and any between."""
    variables = [name + _DAY_BEFORE for name in _VARIABLES if name != "boundary_layer_height"]
    url = settings.past_url or (settings.url if settings.provider == "open-meteo" else None)
    days = {"start_date": f"{utc(first):%F}", "end_date": f"{utc(last):%F}"}
    return _question(settings, url, "previous-runs-api", cell, variables, **days)


def read(reply: Any) -> Iterator[Hour]:
    series = {name.removesuffix(_DAY_BEFORE): values for name, values in reply["hourly"].items()}
    hours = [dict(zip(series, values, strict=True)) for values in zip(*series.values(), strict=True)]
    for hour, following in pairwise(hours):
        # Precipitation is the sum of the hour before its time.
        hour["precipitation"] = following.get("precipitation")
        yield {"time": hour["time"]} | {field: number(hour, name, scale) for name, (field, scale) in _VARIABLES.items()}


def _question(
    settings: WeatherSettings, url: HttpUrl | None, host: str, cell: Cell, variables: Iterable[str], **span: str
) -> Question:
    params = cell._asdict() | span | {"hourly": ",".join(variables), "wind_speed_unit": "ms", "timeformat": "unixtime"}
    # Another provider's key must not come here with a request for the past.
    if settings.api_key and settings.provider == "open-meteo":
        host, params["apikey"] = f"customer-{host}", settings.api_key.get_secret_value()
    return Question(address(url, f"https://{host}.open-meteo.com", "/v1/forecast"), params)


# Half of the free plan's 10,000 a day, which leaves the rest for filling the past.
ADAPTER = Adapter("Open-Meteo.com", "https://open-meteo.com/", CC_BY, 5000, ask, read)
