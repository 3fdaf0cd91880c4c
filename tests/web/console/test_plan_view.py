import math

import pytest
from pydantic import ValidationError

from dustcast.settings.load import Settings
from dustcast.web.console.plan_view import HEIGHT, WIDTH, plan_view
from tests.support.console import signed_in

SITES = {"gate": {"latitude": 39.915, "longitude": 116.404}, "far": {"latitude": 39.95, "longitude": 116.45}}
MAP = {"tiles": ["https://tiles.example.org:8443/{z}/{x}/{y}.png?key=a&b"], "credit": "© <Maps>"}


def view_of(**given):
    settings = Settings(sites=SITES, **given)
    return plan_view(settings, list(SITES), lambda site: ("ok", ""), [])


@pytest.mark.parametrize(("datum", "drawn_at"), [("wgs84", (39.915, 116.404)), ("gcj02", (39.916404, 116.410244))])
def test_a_site_lies_on_the_spot_of_the_tile_that_shows_it(datum, drawn_at):
    view = view_of(map=MAP | {"datum": datum, "tiles": ["https://t.example/{z}/{x}/{y}"]})
    gate = view.marks[-1]
    tile = next(tile for tile in view.tiles if 0 <= gate.x - tile.x < tile.size and 0 <= gate.y - tile.y < tile.size)
    zoom, column, row = map(int, tile.address.split("/")[-3:])
    x, y = column + (gate.x - tile.x) / tile.size, row + (gate.y - tile.y) / tile.size
    latitude = math.degrees(math.atan(math.sinh(math.pi * (1 - 2 * y / 2**zoom))))
    assert (latitude, 360 * x / 2**zoom - 180) == pytest.approx(drawn_at, abs=1e-4)
    first, last = view.tiles[0], view.tiles[-1]
    assert max(first.x, first.y) <= 0 and last.x + last.size >= WIDTH and last.y + last.size >= HEIGHT


def test_with_no_tiles_the_scale_is_true():
    view = view_of()
    far, gate = view.marks
    assert not view.tiles
    assert (gate.y - far.y) * view.scale_km / view.scale_length == pytest.approx(0.035 * 111.2, rel=0.01)


@pytest.mark.parametrize("address", ["https://t.example/{z}/{x}", "https://{s}.t.example/{z}/{x}/{y}", "//t/{z}{x}{y}"])
def test_an_address_that_cannot_work_is_refused(address):
    with pytest.raises(ValidationError, match="tiles"):
        Settings(map=MAP | {"tiles": [address]})


def test_only_a_page_with_a_map_may_load_its_tiles(make_service):
    with signed_in(make_service(sites=SITES, map=MAP).url) as console:
        overview, alerts = console.get("/"), console.get("/console/alerts")
    assert overview.headers["content-security-policy"].endswith("img-src 'self' https://tiles.example.org:8443")
    assert overview.headers["referrer-policy"] == "strict-origin-when-cross-origin"
    assert "© &lt;Maps&gt;" in overview.text and ".png?key=a&amp;b" in overview.text
    assert "example.org" not in alerts.headers["content-security-policy"]
