"""The table of weather providers. A new one is a module with an ADAPTER, listed here and in ProviderName."""

from dustcast.settings.weather import ProviderName, WeatherSettings
from dustcast.weather.providers import met_norway, open_meteo, qweather
from dustcast.weather.providers.adapter import Adapter

PROVIDERS: dict[ProviderName, Adapter] = {
    "open-meteo": open_meteo.ADAPTER,
    "met-norway": met_norway.ADAPTER,
    "qweather": qweather.ADAPTER,
}


def credited(settings: WeatherSettings | None) -> list[Adapter]:
    """Those whose terms ask for a mention wherever their data is shown."""
    names = [settings.provider, *(["open-meteo"] if settings.fills_past else [])] if settings else []
    return [adapter for name, adapter in PROVIDERS.items() if name in names]
