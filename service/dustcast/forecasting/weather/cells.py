"""Which forecasts serve a site, and the cells of the map that nearby sites share a request for."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dustcast.settings.load import Settings
from dustcast.store.weather import CELL_MARK


class Cell(NamedTuple):
    """Its centre, which is all that a provider learns of a position."""

    latitude: float
    longitude: float

    @property
    def name(self) -> str:
        return f"{CELL_MARK}{self.latitude} {self.longitude}"


def cell_of(settings: Settings, site: str) -> Cell | None:
    """That of the site, or else of a site that gives it weather. None with no provider."""
    if settings.weather:
        size = settings.weather.cell_degrees
        for own in map(settings.site, (site, *(settings.site(site).weather_from or ()))):
            if own.latitude is not None and own.longitude is not None:
                return Cell(_rounded(own.latitude, size, 90), _rounded(own.longitude, size, 180))
    return None


def cells_of(settings: Settings, sites: Iterable[str]) -> list[Cell]:
    return sorted({cell for site in sites if (cell := cell_of(settings, site))})


def feeds_of(settings: Settings, sites: Sequence[str]) -> dict[str, list[str]]:
    """The names whose rows serve a site where it has none of its own, best first. A site with none is left out."""
    named = settings.where_set(sites, lambda own: own.weather_from or None)
    feeds = {site: list(names) for site, names in named.items()}
    for site in sites if settings.weather else ():
        if cell := cell_of(settings, site):
            feeds.setdefault(site, []).append(cell.name)
    return feeds


def _rounded(degrees: float, size: float, limit: float) -> float:
    # Two decimals are the most that QWeather takes. Adding 0 turns -0.0 into 0.0.
    return min(max(round(round(degrees / size) * size, 2), -limit), limit) + 0.0
