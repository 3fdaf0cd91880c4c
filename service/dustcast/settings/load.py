"""The whole configuration, and how it is read."""

import tomllib
from collections.abc import Callable, Hashable, Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, Field, HttpUrl, SecretStr, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from dustcast.settings.alike import Alike, Likenesses
from dustcast.settings.devices import MqttSettings, SiteId
from dustcast.settings.fleet import FleetSettings
from dustcast.settings.hj212 import Hj212Settings
from dustcast.settings.model import ModelSettings
from dustcast.settings.report import ReportSettings
from dustcast.settings.section import Section
from dustcast.settings.site import SiteSettings
from dustcast.settings.store import Limits, Retention
from dustcast.settings.tables import Table, anchored, keys_in, merge
from dustcast.settings.tiles import MapSettings
from dustcast.settings.weather import WeatherSettings
from dustcast.settings.webhooks import Webhooks
from dustcast_models.data.arrays import Floats
from dustcast_models.data.grid import Grid
from dustcast_models.errors import DustcastError

_SHORTEST_ADMIN_KEY = 12


def check_admin_key(key: SecretStr) -> SecretStr:
    if len(key.get_secret_value().strip()) < _SHORTEST_ADMIN_KEY:
        raise ValueError(
            f"it must have at least {_SHORTEST_ADMIN_KEY} characters; make one with `openssl rand -hex 32`"
        )
    return key


# The settings of earlier releases, with their upgrade steps.
_REMOVED = {
    "ahead_minutes": "this setting has been removed, so delete it. Each pass is timed by the dust that it would cover"
}

T = TypeVar("T", bound=Hashable)


class TlsSettings(Section):
    """With this table, the service speaks HTTPS itself. Renewed files are taken up at the next connection."""

    certificate: Path
    """The PEM file of the certificate, followed by its chain."""
    key: Path
    """The PEM file of the private key."""


class Settings(BaseSettings):
    """These go at the top of the file, before any table."""

    model_config = SettingsConfigDict(
        env_prefix="DUSTCAST_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    data_dir: Path = Path("dustcast-data")
    """The folder for the archive, the models, the keys and the private Redis. Like every path in the file, a
    relative one is taken from the file's folder. The default is in the working folder."""
    host: str = "127.0.0.1"
    """The address to listen on. Set up HTTPS before you listen on a network."""
    port: int = Field(default=8000, ge=0, le=65535)
    """The port to listen on."""
    public_url: HttpUrl | None = None
    """The address at which drivers' phones reach the service, such as `https://dust.example.org`. Their links begin
    with it. A truck's chat needs it; without it, the console makes links from the address at which it was opened."""
    tls: TlsSettings | None = None
    """The certificate with which the service speaks HTTPS. Without it, the service speaks plain HTTP."""
    admin_key: Annotated[SecretStr, AfterValidator(check_admin_key)] | None = None
    """The key that may do anything, of at least 12 characters. Without it, the service writes one to `admin.key` in the
    data folder."""
    redis_url: SecretStr | None = None
    """The address of your own Redis. Without it, the service runs a private one in the data folder."""
    redis_min_replicas: int = Field(default=0, ge=0)
    """How many Redis replicas must have a write before it is acknowledged. With fewer online, the answer is 503. At 0,
    the service waits for one replica if any is online."""
    storage_url: SecretStr | None = None
    """A shared folder or `s3://bucket/prefix`, which then holds the archive, models, keys and edits to sites in place
    of the data folder."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where models run. `cuda` fails at start if there is no GPU, and is untested."""
    workers: int | None = Field(default=None, ge=1, le=16)
    """How many worker processes `serve` runs. By default it runs one, and without `--role` it adds one for every 2,500
    sites, up to the number of cores and four at most."""
    banner: str | None = Field(default=None, max_length=200)
    """A line to show at the top of every page of the console, such as `"Staging"`."""
    limits: Limits = Limits()
    """Limits on what gateways can send."""
    retention: Retention = Retention()
    """How long the archive keeps each kind of record."""
    model: ModelSettings = ModelSettings()
    """Which model is trained, and when."""
    webhooks: Webhooks = ()
    """The receivers of alerts."""
    fleet: FleetSettings | None = None
    """The trucks and their depots. Without it, alerts work as usual but no routes are planned."""
    map: MapSettings | None = None
    """The tile server for the console's plan view. Without it, the view has a plain ground."""
    report: ReportSettings = ReportSettings()
    """What the monthly report counts against."""
    weather: WeatherSettings | None = None
    """The provider to ask for weather forecasts. Without it, they come only from the API and from files."""
    hj212: Hj212Settings | None = None
    """The listener for dust monitors that speak HJ 212. Without it, there is none."""
    mqtt: MqttSettings | None = None
    """An MQTT broker to take readings from. It needs the `mqtt` extra."""
    defaults: SiteSettings = SiteSettings()
    """The settings that every site inherits, including new ones."""
    sites: dict[SiteId, SiteSettings] = Field(default_factory=dict)
    """Each site's own settings, by its id. They override `[defaults]`."""

    def site(self, site: str) -> SiteSettings:
        return self.sites.get(site, self.defaults)

    def name(self, site: str) -> str:
        """What to call the site before people."""
        return self.site(site).name or site

    def with_model(self, name: str | None) -> Self:
        """For a command that tries another kind of model. The configured options belong to the configured kind."""
        if name in (None, self.model.name):
            return self
        return self.model_copy(update={"model": self.model.model_copy(update={"name": name, "options": {}})})

    def aliases(self) -> dict[str, str]:
        """The site that each other name stands for."""
        return {alias: site for site, own in self.sites.items() for alias in own.aliases}

    def monitor_sites(self) -> dict[str, str]:
        """The site that each HJ 212 monitor writes. One in service comes before one that is retired or renamed."""
        monitors = sorted((not own.retired, own.hj212.mn, site) for site, own in self.sites.items() if own.hj212)
        return {device: site for _, device, site in monitors}

    def check_monitors(self) -> None:
        """Raises ValueError if two sites have the same one."""
        sites = self.monitor_sites()
        for site, own in self.sites.items():
            if own.hj212 and not own.retired and sites[own.hj212.mn] != site:
                raise ValueError(f"sites.{site}.hj212: {own.hj212.mn} is also the monitor of {sites[own.hj212.mn]!r}")

    def alike(self, sites: Sequence[str]) -> Alike:
        return self._likenesses.of(sites)

    def where_set(self, sites: Sequence[str], read: Callable[[SiteSettings], T | None]) -> dict[str, T]:
        """A setting by site, for the few that have one."""
        grouped = self.alike(sites).rows_by(read).items()
        return {sites[row]: value for value, rows in grouped if value is not None for row in rows.tolist()}

    def by_grid(self, sites: Iterable[str]) -> dict[Grid, list[str]]:
        listed = list(sites)
        grouped = self.alike(listed).rows_by(lambda own: own.grid)
        return {grid: [listed[row] for row in rows.tolist()] for grid, rows in grouped.items()}

    def thresholds(self, sites: Sequence[str], targets: Sequence[str]) -> Floats:
        """The fixed thresholds as [sites, targets]; infinite where a site has none."""
        limits = self.alike(sites).each(lambda own: [own.threshold(target) for target in targets], np.float32)
        return limits.reshape(len(sites), len(targets))

    @cached_property
    def sites_with_rounds(self) -> list[str]:
        return [site for site, own in self.sites.items() if own.rounds]

    @cached_property
    def _likenesses(self) -> Likenesses:
        return Likenesses(self.sites, self.defaults)

    def __copy__(self) -> Self:
        # A copy is made in order to be changed, so it must not keep what was worked out from this one.
        copy = super().__copy__()
        for name in vars(copy).keys() - type(self).model_fields.keys():
            del vars(copy)[name]
        return copy

    @model_validator(mode="before")
    @classmethod
    def _inherit_defaults(cls, data: dict[str, Any]) -> dict[str, Any]:
        defaults, sites = data.get("defaults", {}), data.get("sites", {})
        if not isinstance(defaults, dict) or not isinstance(sites, dict):
            return data
        # Tables merge key by key, so setting one pollutant's threshold keeps the other's.
        tables = {name: field.default for name, field in SiteSettings.model_fields.items()}
        defaults = merge({name: table for name, table in tables.items() if isinstance(table, dict)}, defaults)
        if "timezone" in defaults and isinstance(fleet := data.get("fleet"), dict):
            data = data | {"fleet": {"timezone": defaults["timezone"]} | fleet}
        if "datum" in defaults and isinstance(fleet := data.get("fleet"), dict):
            kinds = [kind for kind in ("depots", "refills") if isinstance(fleet.get(kind), dict)]
            inherited = {kind: {name: {"datum": defaults["datum"]} for name in fleet[kind]} for kind in kinds}
            data = data | {"fleet": merge(inherited, fleet)}
        return data | {"defaults": defaults, "sites": {site: merge(defaults, own) for site, own in sites.items()}}

    @model_validator(mode="after")
    def _check_public_url(self) -> Self:
        url = self.public_url
        if url is None and any(webhook.truck for webhook in self.webhooks):
            raise ValueError(
                "a webhook with a `truck` needs `public_url`, the address at which phones reach the service"
            )
        if url and (url.path not in (None, "/") or url.query or url.fragment or url.username):
            raise ValueError("public_url: give only the scheme, the host and perhaps a port")
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in ("name", "aliases", "trust_serial", "hj212"):
            if getattr(self.defaults, name):
                raise ValueError(f"defaults.{name}: this is for one site, in its own [sites.ID]")
        self.check_monitors()
        aliases = self.aliases()
        for site, own in self.sites.items():
            if own.fields.get("site") != self.defaults.fields.get("site"):
                raise ValueError(f"sites.{site}.fields.site: the field that names the site can only be in [defaults]")
            for alias in own.aliases:
                if alias in self.sites or aliases[alias] != site:
                    other = "has a table of its own" if alias in self.sites else f"is also one of {aliases[alias]!r}"
                    raise ValueError(f"sites.{site}.aliases: {alias!r} {other}")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(config: Path | None = None, **options: object) -> Settings:
    """Command-line `options` that are not None win over the environment, which wins over the file."""
    settings = settings_of(read_table(config), config, **options)
    if config:
        _check_data_is_not_left(config, settings)
    return settings


def read_table(config: Path | None, text: bytes | None = None) -> Table:
    """The file as it is written, but that its relative paths are taken from its own folder."""
    if config is None:
        return {}
    try:
        table = tomllib.loads((config.read_bytes() if text is None else text).decode("utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise DustcastError(f"cannot read the configuration {config}: {error}") from None
    return _with_paths_from(config.absolute().parent, table)


def read_variables() -> Table:
    return _with_paths_from(Path.cwd(), EnvSettingsSource(Settings)())


def settings_of(table: Table, config: Path | None, **options: object) -> Settings:
    """`config` is only for naming in errors."""
    try:
        settings = Settings(**table)
    except SettingsError as error:
        raise DustcastError(f"cannot read the configuration variables: {error}") from None
    except ValidationError as error:
        raise DustcastError(f"bad configuration in {config or 'DUSTCAST_* variables'}:\n{explain(error)}") from None
    return settings.model_copy(update={name: value for name, value in options.items() if value is not None})


def _with_paths_from(folder: Path, table: Table) -> Table:
    storage = table.get("storage_url")
    is_folder = isinstance(storage, str) and "://" not in storage
    return dict(anchored(table, Settings, folder)) | ({"storage_url": str(folder / str(storage))} if is_folder else {})


def _check_data_is_not_left(config: Path, settings: Settings) -> None:
    """Release 0.1 took these two from the working folder. Data that is there must not pass for an empty service."""
    folder, storage = config.absolute().parent, settings.storage_url
    for name, path in {"data_dir": settings.data_dir, "storage_url": storage and storage.get_secret_value()}.items():
        if path and Path(path).is_relative_to(folder) and not Path(path).exists():
            written = tomllib.loads(config.read_text(encoding="utf-8-sig")).get(name, "")
            if folder / written == Path(path) and Path(written, "archive").is_dir():
                raise DustcastError(
                    f"{name} in {config} is taken from that file's folder, and there is no {path}. "
                    f'For the data that is here, write {name} = "{Path(written).absolute()}"'
                )


def explain(error: ValidationError) -> str:
    lines, of_defaults = [], set()
    for problem in error.errors():
        place = [str(part) for part in problem["loc"] if part != "[key]"]
        cause = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            cause = _REMOVED.get(place[-1]) or f"unknown key{suggestion(place[-1], keys_in(Settings) - {place[-1]})}"
        if place[:1] == ["defaults"]:
            of_defaults.add((*place[1:], cause))
        # Every site inherits a mistake in the defaults.
        if place[:1] != ["sites"] or (*place[2:], cause) not in of_defaults:
            lines.append(f"  {'.'.join(place)}: {cause}" if place else f"  {cause}")
    return "\n".join([*lines[:20], *([f"  and {len(lines) - 20:,} more"] if len(lines) > 20 else [])])


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about a word that may be misspelt."""
    return "".join(f"; did you mean {close}?" for close in get_close_matches(word, list(known), 1, 0.75))
