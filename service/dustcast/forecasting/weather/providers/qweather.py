"""QWeather's hourly forecast, version 1."""

from collections.abc import Iterator
from typing import Any

from dustcast.forecasting.weather.cells import Cell
from dustcast.forecasting.weather.providers.adapter import HOURS_AHEAD, Adapter, Hour, Question, address, number
from dustcast.settings.weather import WeatherSettings
from dustcast_models.errors import DustcastError

# Each field's place in an hour, and the scale to the field's unit.
_FIELDS = {
    "temperature": ("temperature.value", 1),
    "humidity": ("humidity", 100),
    "pressure": ("pressure.value", 0.1),
    "wind_speed": ("wind.speed.value", 1),
    "wind_direction": ("wind.direction.degree", 1),
    "rainfall": ("precipitation.amount.value", 1 / 60),
    "cloud_cover": ("cloudCover", 100),
}
_CLOCK_SKEW_SECONDS, _TOKEN_SECONDS = 30, 900


def ask(settings: WeatherSettings, cell: Cell, now: float) -> Question:
    """On the mainland it reads positions as GCJ-02, some 500 m from ours. That is lost in the rounding to a cell."""
    url = address(settings.url, "", f"/weather/v1/hourly/{cell.latitude}/{cell.longitude}")
    if settings.api_key:
        return Question(url, {"hours": HOURS_AHEAD}, {"X-QW-Api-Key": settings.api_key.get_secret_value()})
    return Question(url, {"hours": HOURS_AHEAD}, {"Authorization": f"Bearer {_token(settings, now)}"})


def read(reply: Any) -> Iterator[Hour]:
    for hour in reply["hours"]:
        yield {"time": hour["forecastTime"]} | {field: number(hour, *place) for field, place in _FIELDS.items()}


def _token(settings: WeatherSettings, now: float) -> str:
    # It loads OpenSSL's bindings, which no other part of the service needs.
    import jwt

    assert settings.private_key
    claims = {"sub": settings.project_id, "iat": int(now) - _CLOCK_SKEW_SECONDS, "exp": int(now) + _TOKEN_SECONDS}
    try:
        return jwt.encode(claims, settings.private_key.read_bytes(), "EdDSA", {"kid": settings.key_id})
    except (OSError, ValueError, TypeError, jwt.PyJWTError):
        raise DustcastError("weather.private_key is not a readable PEM file of an Ed25519 private key") from None


ADAPTER = Adapter("QWeather", "https://www.qweather.com", None, 1500, ask, read)
