"""The recent buckets that a cycle needs, packed in Redis. They can always be rebuilt from the archive.

A shard is one hash. For each grid and bucket it has float32 blocks [columns, sites]. The `long` one has the forecast
targets, for a fortnight. The other columns that the shard's sites measure are kept for two days: the air and the wind
in a `wide` block, which is all that most readers need, and the `rest` apart. A cycle rewrites only the newest.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ValidationError

from dustcast.core.errors import Unavailable
from dustcast.settings.load import Settings
from dustcast.store.damage import note_damaged_record
from dustcast.store.db import Database, shard_key
from dustcast.store.leases import require_leases
from dustcast_models.data.arrays import Floats
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import LOOKBACK, Panel
from dustcast_models.data.readings import floats, seconds
from dustcast_models.data.smoothing import BUCKET_COLUMNS

AIR_COLUMNS = (*POLLUTANTS, "marks", "air_count", "wind_speed", "wind_direction")
# A site's origin may lag the present by up to six hours.
_LAG_STEPS = 26
# Redis answers nobody else during a read, and a small one is turned round within the processor's cache.
_VALUES_A_READ, _FEWEST_BLOCKS = 2**18, 16
# Those of a layout that names none, as release 0.1 wrote them.
_FIRST_COLUMNS = (
    *("pm25", "pm10", "no2", "so2", "o3", "co", "temperature", "humidity", "pressure", "wind_speed", "wind_direction"),
    *("illumination", "radiation", "rainfall", "speed", "volume", "buses", "cars", "trucks", "motorcycles", "bicycles"),
    *("occupancy", "headway_distance", "headway_time", "fleet_length", "air_count", "traffic_count", "lanes", "marks"),
)


class DamagedWindowsError(Unavailable):
    """They have been dropped, so the next update rebuilds them."""


class Layout(BaseModel):
    """`sites` gives, for each grid, the order of sites in its blocks. A block may stop short of the newer ones.

    `wide` and `rest` are the columns of those blocks. Release 0.1 had all of `columns` in the wide one.
    """

    generation: int = 0
    written_at: float = 0
    targets: tuple[str, ...] = ()
    columns: tuple[str, ...] = _FIRST_COLUMNS
    wide: tuple[str, ...] | None = None
    rest: tuple[str, ...] = ()
    sites: dict[str, list[str]] = {}

    @classmethod
    def for_buckets(cls, buckets: pa.Table, settings: Settings) -> "Layout":
        columns = _filled_columns(buckets)
        targets = settings.model.targets_for(columns)
        wide = tuple(name for name in columns if name in AIR_COLUMNS and name not in (*targets, "marks"))
        rest = tuple(name for name in columns if name not in AIR_COLUMNS and name not in targets)
        return cls(targets=targets, columns=columns, wide=wide, rest=rest)

    def grids(self) -> dict[Grid, list[str]]:
        return {Grid(int(name.split()[0]), name.split()[1]): sites for name, sites in self.sites.items()}

    def parts(self, grid: Grid, *, long: bool = True) -> Iterator[tuple[str, Sequence[str], int]]:
        """Each kind of block, with its columns and the steps kept. Sensor health looks a day further than models."""
        lookback, margin = LOOKBACK[grid.step_minutes], grid.steps_per_day + _LAG_STEPS
        for part, columns in (("wide", self.columns if self.wide is None else self.wide), ("rest", self.rest)):
            if columns:
                yield part, columns, lookback.covariates + margin
        yield "long", (*self.targets, "marks"), (lookback.targets if long else lookback.covariates) + margin

    def suits(self, settings: Settings, generation: int, now: float) -> bool:
        """False if Redis went back to an older state, the clock stepped back, or the settings have changed."""
        same_grids = all(settings.site(site).grid == grid for grid, sites in self.grids().items() for site in sites)
        current = self.generation >= generation and now > self.written_at - 3600
        return current and same_grids and self.targets == settings.model.targets_for(self.columns)

    def has_room_for(self, buckets: pa.Table) -> bool:
        """False once a site sends a channel that is new to its shard."""
        return set(_filled_columns(buckets)) <= set(self.columns)


def window_start(grid: Grid, now: float) -> int:
    """The time from which a window on this grid holds buckets."""
    return int(grid.start(grid.last_closed(now) - max(steps for _, _, steps in Layout().parts(grid)) + 1))


class Windows:
    def __init__(self, db: Database) -> None:
        self._db = db

    def exist(self, shard: int) -> bool:
        return bool(self._db.client.hexists(_key(shard), "whole"))

    def layout(self, shard: int) -> Layout | None:
        stored, whole = self._db.client.hmget(_key(shard), ["layout", "whole"])
        try:
            return None if whole is None else Layout.model_validate_json(stored or b"")
        except ValidationError:
            self._drop_damaged(shard)
            return None

    def read(self, shard: int, now: float, *, long: bool = True, only: Collection[str] = BUCKET_COLUMNS) -> list[Panel]:
        """A panel for each grid, ending with its latest closed bucket. Without `long`, it covers two days."""
        layout = self.layout(shard) or Layout()
        while True:
            panels = [self._panel(shard, layout, grid, now, long, only) for grid in layout.grids()]
            # A rebuild in between, as after an import, may have put other sites in these rows.
            used, layout = layout, self.layout(shard) or Layout()
            if all(getattr(used, name) == getattr(layout, name) for name in ("sites", "targets", "columns", "wide")):
                return panels

    def _panel(self, shard: int, layout: Layout, grid: Grid, now: float, long: bool, only: Collection[str]) -> Panel:
        sites, stop, length = layout.sites[_grid_name(grid)], grid.last_closed(now) + 1, 0
        values: dict[str, Floats] = {}
        for part, columns, steps in layout.parts(grid, long=long):
            length = max(length, steps)
            wanted = {at: np.empty((len(sites), steps), np.float32) for at, name in enumerate(columns) if name in only}
            fields = _fields(grid, part, range(stop - steps, stop)) if wanted else []
            strip = max(_VALUES_A_READ // (len(columns) * max(len(sites), 1)), _FEWEST_BLOCKS)
            for first in range(0, len(fields), strip):
                blocks = self._blocks(shard, fields[first : first + strip], len(columns), len(sites))
                for at, held in wanted.items():
                    held[:, first : first + strip] = blocks[:, at].T
            values |= {columns[at]: held for at, held in wanted.items() if _has_values(held)}
        return Panel(tuple(sites), grid, stop - length, length, values)

    def write(
        self, shard: int, base: Layout | None, buckets: pa.Table, settings: Settings, generation: int, now: float
    ) -> None:
        """Lays buckets over the windows that `base` describes. With no base, the buckets are all there is."""
        slots = {name: list(sites) for name, sites in base.sites.items()} if base else {}
        shape = base or Layout.for_buckets(buckets, settings)
        layout = shape.model_copy(update={"generation": generation, "written_at": now, "sites": slots})
        changed: dict[str, bytes] = {}
        for grid, table in split_by_grid(buckets, settings):
            sites = layout.sites.setdefault(_grid_name(grid), [])
            sites += sorted(set(pc.unique(table["site"]).to_pylist()).difference(sites))
            rows = pc.index_in(table["site"], pa.array(sites, pa.string())).to_numpy()
            indices = grid.index(seconds(table["end"]) - 1)
            for part, columns, steps in layout.parts(grid):
                kept = np.flatnonzero(indices > grid.last_closed(now) - steps)
                distinct, positions = np.unique(indices[kept], return_inverse=True)
                fields = _fields(grid, part, distinct.tolist())
                blocks = self._blocks(shard, fields, len(columns), len(sites), stored=base is not None)
                cells = positions * blocks[:1].size + rows[kept]
                for at, name in enumerate(columns):
                    blocks.ravel()[cells + at * len(sites)] = floats(table[name])[kept]
                changed |= {field: block.tobytes() for field, block in zip(fields, blocks, strict=True)}
        expired = self._expired(shard, layout, now) if base else []
        require_leases()
        transaction = self._db.client.pipeline(transaction=True)
        if base is None:
            transaction.delete(_key(shard))
        elif expired:
            transaction.hdel(_key(shard), *expired)
        # If Redis was emptied meanwhile, the marker of a whole write is gone and the next pass rebuilds.
        whole = {} if base else {"whole": b""}
        transaction.hset(_key(shard), mapping=changed | whole | {"layout": layout.model_dump_json()})
        transaction.execute()

    def next_generation(self, shard: int, generation: int) -> int:
        """A checkpoint with this generation is ahead of the windows, and so has them rebuilt."""
        return max(generation, (self.layout(shard) or Layout()).generation) + 1

    def _blocks(self, shard: int, fields: list[str], columns: int, sites: int, *, stored: bool = True) -> Floats:
        blocks = np.empty((len(fields), columns, sites), dtype=np.float32)
        found = self._db.client.hmget(_key(shard), fields) if stored and fields else [None] * len(fields)
        for block, packed in zip(blocks, found, strict=True):
            if packed and len(packed) % (4 * columns):
                self._drop_damaged(shard)
                raise DamagedWindowsError("recent buckets were damaged, and are being rebuilt; try again shortly")
            if packed and len(packed) == block.nbytes:
                block.data.cast("B")[:] = packed
                continue
            block.fill(np.nan)
            if packed:
                held = np.frombuffer(packed, np.float32).reshape(columns, -1)[:, :sites]
                block[:, : held.shape[1]] = held
        return blocks

    def _drop_damaged(self, shard: int) -> None:
        note_damaged_record(self._db, f"the windows of shard {shard}")
        self._db.client.delete(_key(shard))

    def _expired(self, shard: int, layout: Layout, now: float) -> list[bytes]:
        floors = {
            f"{_grid_name(grid)} {part}".encode(): grid.last_closed(now) - steps
            for grid in layout.grids()
            for part, _, steps in layout.parts(grid)
        }
        fields = (field.rpartition(b" ") for field in self._db.client.hkeys(_key(shard)))
        return [part + gap + index for part, gap, index in fields if part in floors and int(index) <= floors[part]]


def _has_values(held: Floats) -> bool:
    # Most often the first site settles it.
    return not (np.isnan(held[:1]).all() and np.isnan(held).all())


def _filled_columns(buckets: pa.Table) -> tuple[str, ...]:
    return tuple(name for name in BUCKET_COLUMNS if buckets[name].null_count < len(buckets))


def _key(shard: int) -> str:
    return shard_key(shard, "windows")


def _grid_name(grid: Grid) -> str:
    return f"{grid.step_minutes} {grid.timezone}"


def _fields(grid: Grid, part: str, indices: Sequence[int]) -> list[str]:
    prefix = f"{_grid_name(grid)} {part}"
    return [f"{prefix} {index}" for index in indices]


def split_by_grid(table: pa.Table, settings: Settings) -> Iterator[tuple[Grid, pa.Table]]:
    groups = settings.by_grid(pc.unique(table["site"]).to_pylist())
    for grid, sites in groups.items():
        yield grid, table if len(groups) == 1 else table.filter(pc.field("site").isin(sites))
