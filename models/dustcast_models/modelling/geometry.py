"""Which sites lie near each other, and in which direction."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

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
    """Sites are numbered by their place in `positions`, and -1 stands for no site.

    `nearest` is [sites, few]: the closest others within reach.
    """

    def __init__(self, positions: Sequence[tuple[float, float] | None]) -> None:
        self.placed = np.array([position is not None for position in positions])
        sites = np.flatnonzero(self.placed)
        self.nearest = np.full((len(positions), _NEAREST + 1), -1)
        self.cells: list[Cells] = []
        if not len(sites):
            return
        latitude, longitude = np.radians([position for position in positions if position is not None]).T
        # In three dimensions, so that neither the poles nor the date line is special.
        up = np.stack([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)], 1)
        east = np.stack([-np.sin(longitude), np.cos(longitude), np.zeros_like(longitude)], axis=1)
        points, compass = _EARTH_KM * up, np.stack([east, np.cross(up, east)], axis=1)
        found = np.append(sites, -1)[_search(points, points, _NEAREST + 1, _REACH_KM)[1]]
        self.nearest[sites] = np.where(found == sites[:, None], -1, found)
        self.cells = [Cells(sites, points, compass, scale) for scale in SCALES_KM]


@lru_cache(maxsize=4)
def geometry_of(positions: tuple[tuple[float, float] | None, ...]) -> Geometry:
    """Sites seldom move, so one cycle's geometry serves the next."""
    return Geometry(positions)


class Cells:
    """Sites pooled by area, so that a fixed number of cells reaches as far in a dense network as in a sparse one."""

    def __init__(self, sites: Ints, points: np.ndarray, compass: np.ndarray, scale_km: float) -> None:
        keys = np.floor(points * _CELLS_IN_SCALE / scale_km).astype(np.int64) @ [1 << 40, 1 << 20, 1]
        order = np.argsort(keys, kind="stable")
        _, self._starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        self._sites, self._members, self.count = sites, sites[order], len(counts)
        centres = np.add.reduceat(points[order], self._starts) / counts[:, None]
        distances, self._cells = _search(centres, points, min(_CELLS, len(centres)))
        reach = distances[:, None] / scale_km + 1e-6
        offsets = compass @ (centres[self._cells] - points[:, None]).swapaxes(1, 2) / scale_km
        # A cell right beside the site lies in no direction worth telling.
        directions = offsets / reach * np.tanh(2 * reach)
        weights = np.exp(-reach) * np.sqrt(counts)[self._cells][:, None]
        self._weights = np.concatenate([weights, weights * directions], axis=1, dtype=np.float32)

    def means(self, values: Floats) -> Floats:
        """From [times, sites, signals], each cell's mean of the known values, as [times, cells, signals]."""
        values = values[:, self._members]
        known = ~np.isnan(values)
        sums = np.add.reduceat(np.where(known, values, np.float32(0)), self._starts, axis=1)
        counts = np.add.reduceat(known, self._starts, axis=1, dtype=np.float32)
        return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)

    def around(self, sites: Ints) -> tuple[Ints, Floats]:
        """The nearest cells, and their weights as [sites, 3, cells]: plain, then towards the east and the north."""
        places = np.searchsorted(self._sites, sites)
        return self._cells[places], self._weights[places]


def _search(among: np.ndarray, points: np.ndarray, count: int, reach: float = np.inf) -> tuple[np.ndarray, Ints]:
    """The distances to each point's nearest few, and their numbers; `len(among)` where too few are within reach."""
    # Imported late, since it takes a while and most commands never ask for a neighbour.
    from scipy.spatial import KDTree

    distances, numbers = KDTree(among).query(points, range(1, count + 1), distance_upper_bound=reach)
    return distances, numbers
