"""Which sites lie near each other, and in which direction."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dustcast_models.data.arrays import Floats, Ints

Positions = Mapping[str, tuple[float, float]]
"""Each site's latitude and longitude."""

# About as far as a light wind carries air in two hours, and in eight.
SCALES_KM = (15, 60)
_NEAREST, _REACH_KM = 8, 100
_CELLS, _CELLS_IN_SCALE = 12, 2
_EARTH_KM = 6371


class Geometry:
    """Sites are numbered by their place in `positions`, where one with no position has NaN. -1 stands for no site."""

    def __init__(self, positions: Sequence[tuple[float, float]]) -> None:
        latitude, longitude = np.radians(positions).T
        up = np.stack([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)], 1)
        east = np.stack([-np.sin(longitude), np.cos(longitude), np.zeros_like(longitude)], axis=1)
        # In three dimensions, so that neither the poles nor the date line is special.
        self.points = _EARTH_KM * up
        self.compass = np.stack([east, np.cross(up, east)], axis=1)
        self.placed = ~np.isnan(up).any(axis=1)

    def nearest(self, sites: Ints) -> Ints:
        """[sites, few]: the nearest others within reach, for sites that have a position."""
        if not len(sites):
            return np.empty((0, _NEAREST), dtype=np.int64)
        distinct, places = np.unique(sites, return_inverse=True)
        _, found = self._tree.query(self.points[distinct], _NEAREST + 1, distance_upper_bound=_REACH_KM)
        found = np.append(np.flatnonzero(self.placed), -1)[found]
        return np.where(found == distinct[:, None], -1, found)[places]

    @cached_property
    def cells(self) -> list["Cells"]:
        return [Cells(self, scale) for scale in SCALES_KM]

    @cached_property
    def _tree(self) -> Any:
        return _tree_of(self.points[self.placed])


class Cells:
    """Sites pooled by area, so that a fixed number of cells reaches as far in a dense network as in a sparse one."""

    def __init__(self, geometry: Geometry, scale_km: float) -> None:
        self._geometry, self._scale = geometry, scale_km
        sites = np.flatnonzero(geometry.placed)
        boxes = np.floor(geometry.points[sites] * _CELLS_IN_SCALE / scale_km).astype(np.int64)
        keys = boxes @ [1 << 40, 1 << 20, 1]
        self._members = sites[np.argsort(keys, kind="stable")]
        _, self._starts, counts = np.unique(np.sort(keys), return_index=True, return_counts=True)
        self._centres = np.add.reduceat(geometry.points[self._members], self._starts) / counts[:, None]
        self._trust = np.sqrt(counts, dtype=np.float32)
        self._tree = _tree_of(self._centres)

    def means(self, values: Floats) -> Floats:
        """From [times, sites, signals], each cell's mean of the known values, as [times, cells, signals]."""
        values = values[:, self._members]
        known = ~np.isnan(values)
        sums = np.add.reduceat(np.where(known, values, np.float32(0)), self._starts, axis=1)
        counts = np.add.reduceat(known, self._starts, axis=1, dtype=np.float32)
        return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)

    def around(self, sites: Ints) -> tuple[Ints, Floats]:
        """The nearest cells, and their weights as [sites, 3, cells]: plain, then towards the east and the north."""
        distinct, places = np.unique(sites, return_inverse=True)
        points = self._geometry.points[distinct]
        distances, cells = self._tree.query(points, range(1, min(_CELLS, len(self._centres)) + 1))
        reach = (distances / self._scale).astype(np.float32)[:, None] + np.float32(1e-6)
        offsets = self._geometry.compass[distinct] @ (self._centres[cells] - points[:, None]).transpose(0, 2, 1)
        # A cell right beside the site lies in no direction worth telling.
        directions = offsets.astype(np.float32) * (np.tanh(2 * reach) / (reach * self._scale))
        weights = np.exp(-reach) * self._trust[cells][:, None]
        return cells[places], np.concatenate([weights, weights * directions], axis=1)[places]


def _tree_of(points: np.ndarray) -> Any:
    # Imported late, since it takes a while and most commands never ask for a neighbour.
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False)
