"""What `dustcast sites` and the API have changed, laid over the configuration."""

from typing import Literal

from pydantic import BaseModel

from dustcast.settings.devices import Exclusion
from dustcast.settings.load import Settings
from dustcast.settings.site import FEEDS, SiteSettings


class SiteEdit(BaseModel):
    maintenance: bool | None = None
    retired: bool = False
    exclusions: dict[int, Exclusion] = {}


class Edits(BaseModel):
    """`renamed` leads from each old name straight to the present one, oldest first."""

    version: Literal[1] = 1
    revision: int = 0
    sites: dict[str, SiteEdit] = {}
    renamed: dict[str, str] = {}
    deleting: set[str] = set()

    def of(self, site: str) -> SiteEdit:
        return self.sites.setdefault(site, SiteEdit())

    def over(self, settings: Settings) -> Settings:
        sites = dict(settings.sites)

        def change(site: str, **changes: object) -> None:
            sites[site] = sites.get(site, settings.defaults).model_copy(update=changes)

        for old, new in reversed(self.renamed.items()):
            # The site keeps its table until the file is brought up to date.
            if new not in sites and old in sites:
                sites[new] = sites[old]
        for old, new in self.renamed.items():
            names = (*sites.get(new, settings.defaults).aliases, old, *settings.site(old).aliases)
            change(new, aliases=tuple(dict.fromkeys(name for name in names if name != new)))
            change(old, aliases=(), retired=True)
        for site, edit in self.sites.items():
            own = sites.get(site, settings.defaults)
            maintenance = own.maintenance if edit.maintenance is None else edit.maintenance
            exclusions = (*own.exclusions, *edit.exclusions.values())
            change(site, maintenance=maintenance, retired=edit.retired, exclusions=exclusions)
        for site in self.deleting:
            change(site, retired=True)
        if self.renamed:
            sites = {site: self._fed_by_new_names(own) for site, own in sites.items()}
        return settings.model_copy(update={"sites": sites, "defaults": self._fed_by_new_names(settings.defaults)})

    def _fed_by_new_names(self, own: SiteSettings) -> SiteSettings:
        feeds = {feed: names for feed in FEEDS if (names := getattr(own, feed)) and self.renamed.keys() & names}
        changes = {feed: tuple(self.renamed.get(name, name) for name in names) for feed, names in feeds.items()}
        return own.model_copy(update=changes) if changes else own
