"""The geometry of the plan view and of sparklines. Templates turn it into SVG, so neither needs a script or tiles."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dustcast.planning.fleet.plan import Place, Route
from dustcast.settings.load import Settings
from dustcast.web.console.board import Row
from dustcast.web.console.rendering import site_address

WIDTH, HEIGHT, _MARGIN = 560, 420, 42
_KM_PER_DEGREE = 111.2
_MOST_MARKS, _MOST_NAMES, _LONGEST_NAME = 2000, 24, 22


@dataclass
class Mark:
    """`tone` is a site's state, or `depot` or `refill`. `name_at` is given if there is room for the name."""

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


@dataclass(frozen=True)
class PlanView:
    """`marks` has the most important last, so that they are drawn on top."""

    marks: list[Mark]
    paths: list[tuple[str, str]]
    radius: float
    scale_km: float
    scale_length: float
    unplaced: int
    left_out: int


def site_marks(rows: Sequence[Row]) -> list[Mark]:
    return [
        Mark(
            Place(name=row.settings.name or row.site, latitude=row.settings.latitude, longitude=row.settings.longitude),
            row.tone,
            f"{row.settings.name or row.site}: {row.label}",
            site_address(row.site),
        )
        for row in rows
    ]


def water_marks(settings: Settings) -> list[Mark]:
    points = {"depot": settings.fleet.depots, "refill": settings.fleet.refills} if settings.fleet else {}
    return [
        Mark(Place(name=name, latitude=point.latitude, longitude=point.longitude), kind, f"{name}: {kind}")
        for kind, named in points.items()
        for name, point in named.items()
    ]


def plan_view(sites: Sequence[Mark], water: Sequence[Mark], routes: Sequence[Route]) -> PlanView | None:
    """`sites` has the most important first. None if no site has a position."""
    placed = [mark for mark in sites if mark.place.coordinates]
    if not placed:
        return None
    marks = placed[:_MOST_MARKS] + [mark for mark in water if mark.place.coordinates]
    drives = {route.truck: [route.origin, *(visit.place for visit in route.visits)] for route in routes if route.visits}
    lines = [[mark.place.coordinates for mark in marks]]
    lines += [[place.coordinates for place in places if place.coordinates] for places in drives.values()]
    points, per_km = _project(np.array([point for line in lines for point in line]))
    own, *driven = np.split(points, np.cumsum([len(line) for line in lines[:-1]]))
    for mark, (x, y) in zip(marks, own.tolist(), strict=True):
        mark.x, mark.y = x, y
    radius = round(min(8, max(2.5, 90 / math.sqrt(len(marks)))), 1)
    _name(marks if len(marks) <= _MOST_NAMES else marks[: _MOST_NAMES // 4], radius)
    paths = [
        (truck, " ".join(f"{x},{y}" for x, y in line.tolist())) for truck, line in zip(drives, driven, strict=True)
    ]
    km = max(step * 10.0**power for power in range(-3, 5) for step in (1, 2, 5) if step * 10.0**power * per_km <= 120)
    left_out = max(len(placed) - _MOST_MARKS, 0)
    return PlanView(marks[::-1], paths, radius, km, round(km * per_km), len(sites) - len(placed), left_out)


def _project(degrees: np.ndarray) -> tuple[np.ndarray, float]:
    """Longitudes and latitudes as points that fill the view, north up, and the view's units in a kilometre."""
    east = ((degrees[:, 0] - degrees[0, 0] + 180) % 360 - 180) * math.cos(math.radians(degrees[:, 1].mean()))
    km = np.stack([east, -degrees[:, 1]], axis=1) * _KM_PER_DEGREE
    size, (low, high) = np.array([WIDTH, HEIGHT]), (km.min(axis=0), km.max(axis=0))
    per_km = float(((size - 2 * _MARGIN) / np.maximum(high - low, 1)).min())
    return ((km - (low + high) / 2) * per_km + size / 2).round(1), per_km


def _name(marks: Sequence[Mark], radius: float) -> None:
    """Puts each name below or above its mark, unless it would cover a mark or a name that matters more."""
    taken = [(mark.x, mark.y, radius) for mark in marks]
    for mark in marks:
        half = sum(3.3 if letter.isascii() else 6 for letter in mark.name)
        x = min(max(mark.x, half + 4), WIDTH - half - 4)
        for y in (mark.y + radius + 11, mark.y - radius - 11):
            if all(abs(x - other_x) > half + width or abs(y - other_y) > 13 for other_x, other_y, width in taken):
                mark.name_at = round(x, 1), round(y + 4, 1)
                taken.append((x, y, half))
                break


@dataclass(frozen=True)
class Sparkline:
    """Paths in a box of 160 by 32, with the present in the middle."""

    pollutant: str
    measured: str
    forecast: str
    threshold: float | None


def sparkline(row: Row) -> Sparkline | None:
    if row.place is None:
        return None
    pollutant = row.leading()[1]
    ahead, limit = row.ahead(pollutant), row.limits.get(pollutant)
    steps = max(len(ahead), 10)
    past = row.past(pollutant, steps + 1)
    top = float(np.nanmax([*past, *ahead, limit or 1]))

    def path(values: np.ndarray, left: int) -> str:
        return "".join(_strokes(left + 80 * np.arange(len(values)) / steps, 30 - 28 * values.clip(0) / top))

    threshold = round(30 - 28 * limit / top, 1) if limit else None
    return Sparkline(pollutant, path(past, 0), path(np.concatenate([past[-1:], ahead]), 80), threshold)


def _strokes(xs: np.ndarray, ys: np.ndarray) -> Iterator[str]:
    joined = False
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if not math.isnan(y):
            yield f"L{x:.0f} {y:.1f}" if joined else f"M{x:.0f} {y:.1f}h0"
        joined = not math.isnan(y)
