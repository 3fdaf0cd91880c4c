"""Driving times and distances: from the user's matrix, else from a routing server, else from positions and a speed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dustcast.planning.fleet.plan import Place
from dustcast.settings.fleet import FleetSettings
from dustcast_models.data.arrays import Ints

NO_ROAD_SECONDS = 500_000
_EARTH_RADIUS_KM = 6371.0


@dataclass(frozen=True)
class Matrix:
    """A row for each pair. `origins` and `destinations` index `names`; `km` is NaN where it was not given."""

    names: list[str]
    origins: Ints
    destinations: Ints
    minutes: NDArray[np.float64]
    km: NDArray[np.float64]


@dataclass(frozen=True)
class Roads:
    """`routed` gives [minutes, km][places, places] from a routing server, with NaN for what it has not told."""

    matrix: Matrix | None = None
    routed: Callable[[Sequence[Place]], NDArray[np.float32]] | None = None


class Travel:
    def __init__(self, places: Iterable[Place], fleet: FleetSettings, roads: Roads) -> None:
        self.index = {place: number for number, place in enumerate(dict.fromkeys(places))}
        self.km = fleet.detour * _crow_km(list(self.index))
        minutes = 60 * self.km / fleet.speed_kmh
        sources: list[NDArray[np.floating]] = [roads.routed(list(self.index))] if roads.routed else []
        sources += [_look_up(roads.matrix, [place.name for place in self.index])] if roads.matrix else []
        for listed_minutes, listed_km in sources:
            listed = ~np.isnan(listed_minutes)
            minutes[listed] = listed_minutes[listed]
            self.km[listed] = np.where(np.isnan(listed_km), listed_minutes * fleet.speed_kmh / 60, listed_km)[listed]
        self.seconds = np.nan_to_num(np.ceil(60 * minutes), nan=NO_ROAD_SECONDS).astype(np.int64)
        np.fill_diagonal(self.seconds, 0)
        np.fill_diagonal(self.km, 0)

    def time(self, origin: Place, destination: Place) -> int:
        return self.seconds.item(self.index[origin], self.index[destination])

    def distance(self, origin: Place, destination: Place) -> float:
        return self.km.item(self.index[origin], self.index[destination])


def _crow_km(places: list[Place]) -> NDArray[np.float64]:
    longitude, latitude = np.radians([place.coordinates or (np.nan, np.nan) for place in places]).T
    north, east = (np.sin((angle[:, None] - angle) / 2) ** 2 for angle in (latitude, longitude))
    haversine = north + np.outer(np.cos(latitude), np.cos(latitude)) * east
    return np.asarray(2 * _EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine.clip(0, 1))))


def _look_up(matrix: Matrix, names: list[str]) -> NDArray[np.float64]:
    """[2, names, names]: minutes, then kilometres. A pair given one way only serves both ways."""
    slots = {name: slot for slot, name in enumerate(dict.fromkeys(names))}
    slot_of = np.array([slots.get(name, -1) for name in matrix.names], dtype=np.int64)
    origins, destinations = slot_of[matrix.origins], slot_of[matrix.destinations]
    used = (origins >= 0) & (destinations >= 0)
    table = np.full((2, len(slots), len(slots)), np.nan)
    for rows, columns in ((destinations, origins), (origins, destinations)):
        table[:, rows[used], columns[used]] = matrix.minutes[used], matrix.km[used]
    order = [slots[name] for name in names]
    return table[:, order][:, :, order]
