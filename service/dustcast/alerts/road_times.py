"""Driving times from the user's matrix and from an OSRM server, for which no plan waits more than a moment."""

import asyncio
import itertools
import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import httpx
import msgspec
import numpy as np
from numpy.typing import NDArray

from dustcast.alerts.travel_matrix import read_matrix
from dustcast.core.clock import Clock
from dustcast.core.outgoing import name_cause, open_client
from dustcast.planning.fleet.plan import Place
from dustcast.planning.fleet.travel import Roads
from dustcast.settings.fleet import FleetSettings
from dustcast.store.stats import Stats
from dustcast_models.data.grid import DAY
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

# Sources, and as many destinations, in one request. By default a server takes tables of 100 places.
_BLOCK = 50
_MOST_PLACES = 2_000
_KEPT_SECONDS = 7 * DAY
_WAIT_SECONDS, _TIMEOUT_SECONDS, _RETRY_SECONDS = 0.5, 10, 300
# OSRM moves a place to the nearest road on its map, however far off that is.
_FURTHEST_SNAP_METRES = 1_000

Point = tuple[float, float]


class _Waypoint(msgspec.Struct):
    distance: float = 0


class _Reply(msgspec.Struct):
    """Seconds and metres; null where there is no route."""

    durations: list[list[float | None]]
    distances: list[list[float | None]]
    sources: list[_Waypoint]
    destinations: list[_Waypoint]


@dataclass(frozen=True)
class _Table:
    """`values` is [minutes, km][points, points], and NaN where the server has no route or was not yet `asked`."""

    url: str
    made_at: float
    index: dict[Point, int]
    values: NDArray[np.float32]
    asked: NDArray[np.bool_]

    def holding(self, points: Sequence[Point]) -> "_Table":
        """A table with these points, and as many of the newest others as there is room for."""
        if self.index.keys() >= set(points):
            return self
        wanted = set(points)
        others = [point for point in reversed(self.index) if point not in wanted][: max(_MOST_PLACES - len(wanted), 0)]
        staying = wanted.union(others)
        kept = [point for point in self.index if point in staying]
        table = _empty(self.url, self.made_at, list(dict.fromkeys([*kept, *points])))
        rows = np.array([self.index[point] for point in kept], dtype=np.int64)
        table.values[:, : len(kept), : len(kept)] = self.values[:, rows[:, None], rows]
        table.asked[: len(kept), : len(kept)] = self.asked[rows[:, None], rows]
        return table


def _empty(url: str, now: float, points: Sequence[Point] = ()) -> _Table:
    shape, index = (len(points), len(points)), {point: number for number, point in enumerate(points)}
    return _Table(url, now, index, np.full((2, *shape), np.nan, dtype=np.float32), np.zeros(shape, dtype=bool))


class RoadTimes:
    """Keeps the server's answers in memory. A thread asks for those that a plan lacked, so the next plan has them."""

    def __init__(self, stats: Stats | None = None, clock: Clock = time.time) -> None:
        self._stats, self._clock = stats, clock
        self._table = _empty("", 0)
        self._asking = threading.Lock()
        self._failed_at: float | None = None

    def of(self, fleet: FleetSettings) -> Roads:
        matrix = read_matrix(fleet.travel_matrix) if fleet.travel_matrix else None
        return Roads(matrix, partial(self._look_up, str(fleet.osrm_url)) if fleet.osrm_url else None)

    def _look_up(self, url: str, places: Sequence[Place]) -> NDArray[np.float32]:
        # To about ten metres, so that a parked truck stays one place.
        located = {
            number: (round(place.coordinates[0], 4), round(place.coordinates[1], 4))
            for number, place in enumerate(places)
            if place.coordinates
        }
        failed_at = self._failed_at
        resting = failed_at is not None and 0 <= self._clock() - failed_at < _RETRY_SECONDS
        if not resting and self._asking.acquire(blocking=False):
            thread = threading.Thread(target=self._refresh, args=(url, list(located.values())), daemon=True)
            thread.start()
            thread.join(_WAIT_SECONDS)
        table, found = self._table, np.full((2, len(places), len(places)), np.nan, dtype=np.float32)
        known = [(number, table.index[point]) for number, point in located.items() if point in table.index]
        numbers, rows = np.array(known, dtype=np.int64).reshape(-1, 2).T
        found[:, numbers[:, None], numbers] = table.values[:, rows[:, None], rows]
        return found

    def _refresh(self, url: str, points: Sequence[Point]) -> None:
        try:
            now, table = self._clock(), self._table
            if table.url != url or now - table.made_at > _KEPT_SECONDS:
                table = _empty(url, now)
            self._table = table = table.holding(points)
            asyncio.run(_fill(table, points))
            self._failed_at = None
        except (httpx.HTTPError, TimeoutError, DustcastError) as error:
            self._failed_at = self._clock()
            cause = error if isinstance(error, DustcastError) else name_cause(error, "server")
            log.warning("driving times are estimated, since the OSRM server failed: %s", cause)
        except Exception:
            self._failed_at = self._clock()
            log.exception("driving times are estimated, since asking the OSRM server failed")
        finally:
            self._asking.release()
        if self._stats:
            self._stats.set({"osrm_failing": int(self._failed_at is not None)})


async def _fill(table: _Table, points: Sequence[Point]) -> None:
    """Asks for the pairs that are lacking. Points are in the order of their age, so new ones share few blocks."""
    rows, every = np.unique([table.index[point] for point in points]), list(table.index)
    blocks = [rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK)]
    lacking = [pair for pair in itertools.product(blocks, repeat=2) if not table.asked[np.ix_(*pair)].all()]
    if not lacking:
        return
    async with open_client({"user-agent": "dustcast"}) as client:
        client.base_url = httpx.URL(table.url)
        for sources, destinations in lacking:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                values = await _ask(client, [every[row] for row in sources], [every[row] for row in destinations])
            table.values[:, sources[:, None], destinations] = values
            table.asked[sources[:, None], destinations] = True


async def _ask(
    client: httpx.AsyncClient, sources: Sequence[Point], destinations: Sequence[Point]
) -> NDArray[np.float32]:
    coordinates = ";".join(f"{longitude:.4f},{latitude:.4f}" for longitude, latitude in (*sources, *destinations))
    numbers = [str(number) for number in range(len(sources) + len(destinations))]
    options = f"sources={';'.join(numbers[: len(sources)])}&destinations={';'.join(numbers[len(sources) :])}"
    response = await client.get(f"table/v1/driving/{coordinates}?{options}&annotations=duration,distance")
    try:
        reply = msgspec.json.decode(response.content, type=_Reply)
        values = np.array([reply.durations, reply.distances], dtype=np.float32)
        if not values.shape[1:] == (len(sources), len(destinations)) == (len(reply.sources), len(reply.destinations)):
            raise ValueError
    except (ValueError, msgspec.DecodeError):
        raise DustcastError(f"it answered {response.status_code}, with no table of the places asked for") from None
    starts_off, ends_off = (
        np.array([end.distance > _FURTHEST_SNAP_METRES for end in ends]) for ends in (reply.sources, reply.destinations)
    )
    values[:, starts_off[:, None] | ends_off | ~(np.isfinite(values) & (values >= 0)).all(axis=0)] = np.nan
    return values / np.array([60, 1000], dtype=np.float32)[:, None, None]
