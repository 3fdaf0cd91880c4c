"""The table of weather providers. A new one is a module with an ADAPTER, listed here and in ProviderName."""

from dustcast.forecasting.weather.providers import met_norway, open_meteo, qweather
from dustcast.forecasting.weather.providers.adapter import Adapter
from dustcast.settings.weather import ProviderName, WeatherSettings

PROVIDERS: dict[ProviderName, Adapter] = {
    "open-meteo": open_meteo.ADAPTER,
    "met-norway": met_norway.ADAPTER,
    "qweather": qweather.ADAPTER,
}


def credited(settings: WeatherSettings | None) -> list[Adapter]:
    """Those whose terms ask for a mention wherever their data is shown."""
    names = [settings.provider, *(["open-meteo"] if settings.fills_past else [])] if settings else []
    return [adapter for name, adapter in PROVIDERS.items() if name in names]
