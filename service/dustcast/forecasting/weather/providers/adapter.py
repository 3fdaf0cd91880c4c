"""What each provider's module gives, and the helpers for reading a reply."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from pydantic import HttpUrl

from dustcast.forecasting.weather.cells import Cell
from dustcast.settings.weather import WeatherSettings

# Enough for a daily site's forecast, and to last through a day without the provider.
HOURS_AHEAD = 36

Hour = dict[str, Any]
"""A row in the fields and units of POST /v1/weather, without `site` and `issued_at`."""


class Question(NamedTuple):
    url: str
    params: Mapping[str, str | float]
    headers: Mapping[str, str] = {}


class Licence(NamedTuple):
    name: str
    link: str


CC_BY = Licence("CC BY 4.0", "https://creativecommons.org/licenses/by/4.0/")


class Adapter(NamedTuple):
    """`read` takes the reply's JSON, and may raise anything if it is not as the provider documents it."""

    title: str
    link: str
    licence: Licence | None
    daily_requests: int
    ask: Callable[[WeatherSettings, Cell, float], Question]
    read: Callable[[Any], Iterable[Hour]]


def address(configured: HttpUrl | None, usual: str, path: str) -> str:
    return str(configured or usual).rstrip("/") + path


def number(reply: Any, path: str, scale: float = 1) -> float | None:
    """The number at a dotted path, scaled. Providers leave out what they do not forecast."""
    for key in path.split("."):
        reply = reply.get(key) if isinstance(reply, dict) else None
    return reply * scale if type(reply) in (int, float) else None
