"""The geometry of the plan view. A template turns it into SVG, so it needs no script, and tiles are optional."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from dustcast.core.positions import from_wgs84
from dustcast.core.words import say
from dustcast.planning.fleet.plan import Place
from dustcast.settings.load import Settings
from dustcast.settings.tiles import MapSettings
from dustcast.web.console.fleet_board import TruckLine, site_place, water_places
from dustcast.web.console.rendering import site_address, truck_address

WIDTH, HEIGHT, _MARGIN = 560, 420, 42
_EQUATOR_KM, _MERCATOR_LIMIT, _TILE = 40_075.017, 85.05, 256
_FURTHEST_TRUCK_KM = 50
_SCALE_BAR = 74, 400, 60  # its middle, and half its greatest length
_MOST_MARKS, _MOST_NAMES, _LONGEST_NAME = 2000, 24, 22


@dataclass
class Mark:
    """`tone` is a site's state, `depot`, `refill`, or for a truck `tracked` or `reckoned`.

    `name_at` is given if there is room for the name.
    """

    place: Place
    tone: str
    title: str
    link: str | None = None
    x: float = 0
    y: float = 0
    name_at: tuple[float, float] | None = None

    @property
    def name(self) -> str:
        name = self.place.name
        return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


class Tile(NamedTuple):
    address: str
    x: float
    y: float
    size: float


@dataclass(frozen=True)
class PlanView:
    """`marks` has the most important last, so that they are drawn on top."""

    marks: list[Mark]
    trucks: list[Mark]
    paths: list[tuple[str, str]]
    map: MapSettings | None
    tiles: list[Tile]
    radius: float
    scale_km: float
    scale_length: float
    unplaced: int
    left_out: int


def plan_view(
    settings: Settings, sites: Sequence[str], standing: Callable[[str], tuple[str, str]], fleet: Sequence[TruckLine]
) -> PlanView | None:
    """`sites` has the most important first, and `standing` gives a tone and a label. None if nothing has a position."""
    placed = [site for site in sites if None not in ((at := settings.site(site)).latitude, at.longitude)]
    marks = [_site_mark(settings, site, *standing(site)) for site in placed[:_MOST_MARKS]]
    marks += _water_marks(settings)
    if not marks:
        return None
    trucks, drives = list(_truck_marks(fleet)), dict(_drives(fleet))
    lines = [[mark.place for mark in (*marks, *trucks)], *drives.values()]
    degrees = np.array([place.coordinates for line in lines for place in line])
    world = _mercator(degrees, settings.map)
    # A tracker with a wild fix must not shrink the district to a dot.
    away = np.abs(world - world[0]).max(axis=1)
    framed = away <= away[: len(marks)].max() + _FURTHEST_TRUCK_KM / _EQUATOR_KM
    world_km = _EQUATOR_KM * math.cos(math.radians(min(abs(degrees[framed, 1].mean()), _MERCATOR_LIMIT)))
    size, low, high = np.array([WIDTH, HEIGHT]), world[framed].min(axis=0), world[framed].max(axis=0)
    scale = float(((size - 2 * _MARGIN) / np.maximum(high - low, 1 / world_km)).min())
    corner = (low + high) / 2 - size / 2 / scale
    own, *driven = np.split(((world - corner) * scale).round(1), np.cumsum([len(line) for line in lines[:-1]]))
    for mark, (x, y) in zip((*marks, *trucks), own.tolist(), strict=True):
        mark.x, mark.y = x, y
    radius = round(min(8, max(2.5, 90 / math.sqrt(len(marks)))), 1)
    _spread(trucks, marks)
    _name(marks if len(marks) <= _MOST_NAMES else marks[: _MOST_NAMES // 4], trucks, radius)
    paths = [
        (truck, " ".join(f"{x},{y}" for x, y in line.tolist())) for truck, line in zip(drives, driven, strict=True)
    ]
    per_km = scale / world_km
    km = max(step * 10.0**power for power in range(-3, 5) for step in (1, 2, 5) if step * 10.0**power * per_km <= 120)
    tiles = list(_tiles(settings.map, corner, scale)) if settings.map else []
    unplaced, left_out = len(sites) - len(placed), max(len(placed) - _MOST_MARKS, 0)
    return PlanView(marks[::-1], trucks, paths, settings.map, tiles, radius, km, round(km * per_km), unplaced, left_out)


def _site_mark(settings: Settings, site: str, tone: str, label: str) -> Mark:
    place = site_place(settings, site)
    return Mark(place, tone, f"{place.name} · {label}", site_address(site))


def _water_marks(settings: Settings) -> Iterator[Mark]:
    for place in water_places(settings):
        if place.coordinates and settings.fleet and place.name in settings.fleet.depots:
            yield Mark(place, "depot", say("Depot {name}", name=place.name))
        elif place.coordinates:
            yield Mark(place, "refill", say("Refill point {name}", name=place.name))


def _truck_marks(fleet: Sequence[TruckLine]) -> Iterator[Mark]:
    for line in fleet:
        if line.place and line.place.coordinates:
            place, tone = (
                line.place.model_copy(update={"name": line.id}),
                "tracked" if line.status.tracked else "reckoned",
            )
            yield Mark(place, tone, f"{line.id} · {line.where}", truck_address(line.id))


def _drives(fleet: Sequence[TruckLine]) -> Iterator[tuple[str, list[Place]]]:
    for line in fleet:
        if line.route and line.route.visits:
            places = line.place or line.route.origin, *(visit.place for visit in line.route.visits)
            yield line.id, [place for place in places if place.coordinates]


def _mercator(degrees: np.ndarray, tiles: MapSettings | None) -> np.ndarray:
    """Longitudes and latitudes as shares of the world's width, from its north-west corner, in the tiles' datum."""
    if tiles and tiles.datum != "wgs84":
        degrees = np.array([from_wgs84(north, east, tiles.datum)[::-1] for east, north in degrees.tolist()])
    east = degrees[0, 0] + (degrees[:, 0] - degrees[0, 0] + 180) % 360 - 180
    north = np.arcsinh(np.tan(np.radians(degrees[:, 1].clip(-_MERCATOR_LIMIT, _MERCATOR_LIMIT))))
    return np.stack([0.5 + east / 360, 0.5 - north / (2 * math.pi)], axis=1)


def _tiles(server: MapSettings, corner: np.ndarray, scale: float) -> Iterator[Tile]:
    zoom = min(max(round(math.log2(scale / _TILE)), 0), server.max_zoom)
    across, (left, top) = 2**zoom, corner.tolist()
    columns = range(math.floor(left * across), math.ceil((left + WIDTH / scale) * across))
    rows = range(max(math.floor(top * across), 0), min(math.ceil((top + HEIGHT / scale) * across), across))
    for layer, column, row in product(server.tiles, columns, rows):
        address = layer.replace("{z}", str(zoom)).replace("{x}", str(column % across)).replace("{y}", str(row))
        x, y = (column / across - left) * scale, (row / across - top) * scale
        # The slight overlap hides the seams that rounding would leave.
        yield Tile(address, round(x, 2), round(y, 2), round(scale / across + 0.3, 2))


def _spread(trucks: Sequence[Mark], marks: Sequence[Mark]) -> None:
    """A truck that stands on another mark is drawn beside it."""
    for number, truck in enumerate(trucks):
        for other in (*marks, *sorted(trucks[:number], key=lambda each: each.x)):
            if abs(truck.x - other.x) < 17 and abs(truck.y - other.y) < 10:
                truck.x = round(other.x + 19, 1)


def _name(marks: Sequence[Mark], trucks: Sequence[Mark], radius: float) -> None:
    """Puts each name below or above its mark, unless it would cover a mark or a name that matters more."""
    taken = [(mark.x, mark.y, radius) for mark in (*marks, *trucks)] + [_SCALE_BAR]
    for mark in marks:
        half = sum(3.3 if letter.isascii() else 6 for letter in mark.name)
        x = min(max(mark.x, half + 4), WIDTH - half - 4)
        for y in (mark.y + radius + 11, mark.y - radius - 11):
            if all(abs(x - other_x) > half + width or abs(y - other_y) > 13 for other_x, other_y, width in taken):
                mark.name_at = round(x, 1), round(y + 4, 1)
                taken.append((x, y, half))
                break
