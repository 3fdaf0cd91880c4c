"""The map under the console's plan view."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, HttpUrl, StringConstraints

from dustcast.settings.section import Section


def _check_template(address: str) -> str:
    if missing := [part for part in ("{z}", "{x}", "{y}") if part not in address]:
        raise ValueError(f"the address of the tiles lacks {', '.join(missing)}")
    return address


# The host goes into the pages' content security policy, so it may hold nothing else.
_ADDRESS = StringConstraints(pattern=r"^https?://[A-Za-z0-9.-]+(:\d+)?/\S*$")


class MapSettings(Section):
    """With this table, the plan view is drawn over map tiles, which each browser fetches from the tile server."""

    tiles: tuple[Annotated[str, _ADDRESS, AfterValidator(_check_template)], ...] = Field(min_length=1, max_length=3)
    """The address of each layer, lowest first, such as `"https://tiles.example.org/{z}/{x}/{y}.png"`. Tiles are squares
    in Web Mercator, counted from the north-west. Whoever can sign in can read a key in an address."""
    credit: str = Field(min_length=1, max_length=200)
    """The credit that the provider asks for. It is shown under the map."""
    credit_link: HttpUrl | None = None
    """The page that the credit links to."""
    datum: Literal["wgs84", "gcj02"] = "wgs84"
    """What the tiles are drawn in: `gcj02` for Amap and Tencent. Baidu's tiles have a projection of their own, and
    cannot be used."""
    max_zoom: int = Field(default=18, ge=0, le=22)
    """The highest zoom level that the server has."""

    @property
    def origins(self) -> list[str]:
        return sorted({f"{part.scheme}://{part.netloc}" for part in map(urlsplit, self.tiles)})
