"""The weather provider that is polled for forecasts."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, HttpUrl, PositiveInt, SecretStr, model_validator

from dustcast.settings.section import Section

ProviderName = Literal["open-meteo", "met-norway", "qweather"]

_HEADER_TEXT = r"^[ -~]+$"


class WeatherSettings(Section):
    """With this table, the service asks a provider for forecasts. Without it, no position leaves the machine."""

    provider: ProviderName
    """Whom to ask. Open-Meteo is free for non-commercial use, MET Norway needs `contact`, and QWeather an account."""
    contact: str | None = Field(default=None, pattern=_HEADER_TEXT, max_length=200)
    """An e-mail address or web page at which the provider can reach you. It is sent in the User-Agent."""
    url: HttpUrl | None = None
    """The provider's address, without a path: your API Host for QWeather, or a server of your own."""
    api_key: SecretStr | None = None
    """The key of a paid Open-Meteo plan, or a QWeather API key. QWeather rations those, so prefer `private_key`."""
    private_key: Path | None = None
    """For QWeather, the PEM file of the Ed25519 key that signs requests. It needs `key_id` and `project_id`."""
    key_id: str | None = None
    """For QWeather, the credential's id."""
    project_id: str | None = None
    """For QWeather, the project's id."""
    cell_degrees: float = Field(default=0.1, ge=0.01, le=2)
    """Positions are rounded to this, and sites that round alike share one request. 0.1 is about 11 km."""
    poll_minutes: int = Field(default=60, ge=30, le=720)
    """How often each cell's forecast is fetched, unless `daily_requests` or the provider's caching allows less."""
    daily_requests: PositiveInt | None = None
    """The most that polling may ask in a day. The default is 1,500 for QWeather, which bills by the request, and 5,000
    for the others."""
    fill_past: bool | None = None
    """Whether training fetches the forecasts that its history lacks from Open-Meteo's archive of earlier runs. By
    default it does if Open-Meteo is the provider."""
    past_url: HttpUrl | None = None
    """The address of that archive, without a path. With Open-Meteo as the provider, it defaults to `url` if that is
    set."""
    timeout_seconds: float = Field(default=10, gt=0, le=60)
    """How long one request may take."""

    @property
    def fills_past(self) -> bool:
        return self.provider == "open-meteo" if self.fill_past is None else self.fill_past

    @model_validator(mode="after")
    def _check_account(self) -> Self:
        if self.provider == "met-norway" and not self.contact:
            raise ValueError("MET Norway's terms need a contact: add contact, an e-mail address or a web page")
        if self.provider == "qweather":
            if not self.url:
                raise ValueError("QWeather needs url, the API Host of your account: https://NAME.qweatherapi.com")
            if bool(self.api_key) == bool(self.private_key and self.key_id and self.project_id):
                raise ValueError("QWeather needs either private_key, key_id and project_id, or else api_key")
        return self
