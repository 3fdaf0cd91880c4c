"""What `dustcast sites`, the API and the console have changed, laid over the configuration."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ValidationError

from dustcast.core.clock import utc
from dustcast.core.positions import Datum
from dustcast.settings.devices import Calibration, Exclusion
from dustcast.settings.fleet_edits import FleetEdits
from dustcast.settings.load import Settings, explain
from dustcast.settings.site import FEEDS, SiteSettings
from dustcast_models.data.channels import CHANNELS
from dustcast_models.data.grid import Grid

# Each of these has an edit of its own, which does more than store it.
_NOT_PLAIN = ("maintenance", "retired", "exclusions", "aliases")
_KEPT_ENTRIES = 500

EditKind = Literal[
    "site_changed",
    "sites_changed",
    "maintenance_started",
    "maintenance_ended",
    "truck_changed",
    "truck_removed",
    "depot_changed",
]


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    """With the position in WGS-84."""
    if name := next((name for name in _NOT_PLAIN if name in settings), None):
        raise ValueError(f"{name} is changed by a command of its own")
    if ("latitude" in settings) != ("longitude" in settings):
        raise ValueError("a position needs both a latitude and a longitude")
    try:
        own = SiteSettings.model_validate(settings)
    except ValidationError as error:
        raise ValueError("; ".join(map(str.strip, explain(error).splitlines()))) from None
    position = {"latitude": own.latitude, "longitude": own.longitude}
    return {name: position.get(name, value) for name, value in settings.items() if name != "datum"}


def _with_tsp(exclusion: Exclusion) -> Exclusion:
    """Release 0.1 stored an exclusion of everything as a list of the channels that there then were."""
    everything = set(exclusion.channels) == CHANNELS.keys() - {"tsp"}
    return exclusion.model_copy(update={"channels": tuple(CHANNELS)}) if everything else exclusion


class SiteEdit(BaseModel):
    """`settings` are written as in the site's table of the configuration file, and win over that."""

    maintenance: bool | None = None
    retired: bool = False
    exclusions: dict[int, Annotated[Exclusion, AfterValidator(_with_tsp)]] = {}
    settings: Annotated[dict[str, Any], AfterValidator(_checked)] = {}

    def change(self, changes: Mapping[str, Any], datum: Datum = "wgs84") -> None:
        """None takes a setting away. A position is in `datum`, unless the changes name one. Raises ValueError."""
        merged = _merged(self.settings, changes)
        merged["datum"] = changes.get("datum", datum) if changes.keys() & {"latitude", "longitude"} else None
        self.settings = _checked({name: value for name, value in merged.items() if value is not None})

    def over(self, own: SiteSettings) -> dict[str, Any]:
        """The site's settings that differ from those in the configuration."""
        given = SiteSettings.model_validate(self.settings) if self.settings else own
        changes = _merged(vars(own), {name: getattr(given, name) for name in self.settings})
        maintenance = own.maintenance if self.maintenance is None else self.maintenance
        exclusions = (*own.exclusions, *self.exclusions.values())
        plain = {name: changes[name] for name in self.settings}
        return plain | {"maintenance": maintenance, "retired": self.retired or own.retired, "exclusions": exclusions}


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, so setting one pollutant's threshold keeps the other's."""
    tables = [name for name, value in changes.items() if isinstance(value, dict) and isinstance(base.get(name), dict)]
    return {**base, **changes, **{name: base[name] | changes[name] for name in tables}}


class Corrections(BaseModel, frozen=True):
    """A site's calibration and exclusions, and the grid that their times are read on."""

    calibration: tuple[Calibration, ...]
    exclusions: tuple[Exclusion, ...]
    grid: Grid


class EditEntry(BaseModel):
    """Who made an edit. One of many sites at once is `sites_changed`, and has no `name`."""

    at: datetime
    by: str
    change: EditKind
    name: str | None
    revision: int

    @property
    def site(self) -> str | None:
        return self.name if self.change in ("site_changed", "maintenance_started", "maintenance_ended") else None


class Edits(BaseModel):
    """`renamed` leads from each old name straight to the present one, oldest first.

    `merged` has those old names that joined a site which was there already, with the corrections of their readings.
    """

    version: Literal[1] = 1
    revision: int = 0
    sites: dict[str, SiteEdit] = {}
    renamed: dict[str, str] = {}
    merged: dict[str, Corrections] = {}
    deleting: set[str] = set()
    # Those that sites' readings have called for.
    steps: dict[str, int] = {}
    fleet: FleetEdits = FleetEdits()
    log: list[EditEntry] = []

    def of(self, site: str) -> SiteEdit:
        return self.sites.setdefault(site, SiteEdit())

    def note(self, now: float, by: str, change: EditKind, name: str | None) -> None:
        """For the edit that is about to be stored."""
        entry = EditEntry(at=utc(now), by=by, change=change, name=name, revision=self.revision + 1)
        self.log = [*self.log, entry][-_KEPT_ENTRIES:]

    def over(self, settings: Settings) -> Settings:
        sites = dict(settings.sites)

        def change(site: str, **changes: object) -> None:
            sites[site] = sites.get(site, settings.defaults).model_copy(update=changes)

        for old, new in reversed(self.renamed.items()):
            # The site keeps its table until the file is brought up to date.
            if new not in sites and old in sites and old not in self.merged:
                sites[new] = sites[old]
        for old, new in self.renamed.items():
            names = (*sites.get(new, settings.defaults).aliases, old, *settings.site(old).aliases)
            change(new, aliases=tuple(dict.fromkeys(name for name in names if name != new)))
            change(old, aliases=(), retired=True)
        for site, edit in self.sites.items():
            change(site, **edit.over(sites.get(site, settings.defaults)))
        for site in self.deleting:
            change(site, retired=True)
        if self.renamed:
            sites = {site: self._fed_by_new_names(own) for site, own in sites.items()}
        defaults, fleet = self._fed_by_new_names(settings.defaults), self.fleet.over(settings).fleet
        edited = settings.model_copy(update={"sites": sites, "defaults": defaults, "fleet": fleet})
        return with_steps(edited, self.steps)

    def _fed_by_new_names(self, own: SiteSettings) -> SiteSettings:
        feeds = {feed: names for feed in FEEDS if (names := getattr(own, feed)) and self.renamed.keys() & names}
        changes = {feed: tuple(self.renamed.get(name, name) for name in names) for feed, names in feeds.items()}
        return own.model_copy(update=changes) if changes else own


def with_steps(settings: Settings, steps: Mapping[str, int]) -> Settings:
    """A site whose step is set keeps it. The many sites that have no settings of their own share one copy."""
    plain, sites = {step: settings.defaults.following(step) for step in set(steps.values())}, dict(settings.sites)
    for site, step in steps.items():
        if (own := settings.site(site)).step_follows_data and step != own.step_minutes:
            sites[site] = plain[step] if own is settings.defaults else own.following(step)
    return settings.model_copy(update={"sites": sites})
