"""The recent buckets that a cycle needs, packed in Redis. They can always be rebuilt from the archive.

A shard is one hash. Its fields are blocks: float32 [sites, steps] of one grid and column, compressed without loss.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from dustcast.core.errors import Unavailable
from dustcast.settings.load import Settings
from dustcast.store.damage import note_damaged_record
from dustcast.store.db import Database, shard_key
from dustcast.store.leases import require_leases
from dustcast.store.packing import pack, unpack
from dustcast.store.window_layout import BLOCK_STEPS, Layout, blocks_of, grid_name, kept_span, long_columns
from dustcast_models.data.arrays import Floats
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import floats, seconds
from dustcast_models.data.smoothing import BUCKET_COLUMNS

# Only a write of all the windows sets this field. Those of release 0.1 lack it, and so are rebuilt.
_COMPLETE = "complete"
# Redis answers nobody else during a read, and a small one is turned round within the processor's cache.
_VALUES_A_READ = 2**18
# A site's part of a block. Copying it as one item is several times quicker than as numbers.
_ROW = np.dtype((np.void, 4 * BLOCK_STEPS))
_EMPTY_ROW = np.full(BLOCK_STEPS, np.nan, np.float32).view(_ROW)


class DamagedWindowsError(Unavailable):
    """They have been dropped, so the next update rebuilds them."""


class Windows:
    def __init__(self, db: Database) -> None:
        self._db = db

    def exist(self, shard: int) -> bool:
        return bool(self._db.client.hexists(_key(shard), _COMPLETE))

    def layout(self, shard: int) -> Layout | None:
        stored, complete = self._db.client.hmget(_key(shard), ["layout", _COMPLETE])
        try:
            return None if complete is None else Layout.model_validate_json(stored or b"")
        except ValidationError:
            self._drop_damaged(shard)
            return None

    def read(self, shard: int, now: float, *, long: bool = True, only: Collection[str] = BUCKET_COLUMNS) -> list[Panel]:
        """A panel for each grid, ending with its latest closed bucket. Without `long`, it covers two days."""
        layout = self.layout(shard)
        while layout:
            panels = [self._panel(shard, layout, grid, now, long, only) for grid in layout.grids()]
            # A rebuild in between, as after an import, may have put other sites in these rows.
            used, layout = layout, self.layout(shard)
            if layout and (used.sites, used.columns) == (layout.sites, layout.columns):
                return panels
        return []

    def write(
        self,
        shard: int,
        base: Layout | None,
        parts: Iterable[pa.Table],
        settings: Settings,
        generation: int,
        now: float,
    ) -> None:
        """Lays buckets over the windows that `base` describes. With no base, the buckets are all there is.

        No two of the parts may share a block.
        """
        layout = Layout(generation=generation, written_at=now, long=long_columns(settings))
        if base:
            layout.columns, layout.sites = base.columns, {name: list(sites) for name, sites in base.sites.items()}
        changed: dict[str, bytes] = {}
        for part in parts:
            filled = (name for name in part.column_names[2:] if part[name].null_count < len(part))
            layout.columns = tuple(dict.fromkeys((*layout.columns, *filled)))
            for grid, buckets in split_by_grid(part, settings):
                changed |= self._laid_over(shard, layout, grid, buckets, stored=base is not None)
        expired = self._expired(shard, layout) if base else []
        require_leases()
        transaction = self._db.client.pipeline(transaction=True)
        if base is None:
            transaction.delete(_key(shard))
        elif expired:
            transaction.hdel(_key(shard), *expired)
        # If Redis was emptied meanwhile, the marker is gone and the next pass rebuilds.
        marker = {} if base else {_COMPLETE: b""}
        transaction.hset(_key(shard), mapping=changed | marker | {"layout": layout.model_dump_json()})
        transaction.execute()

    def next_generation(self, shard: int, generation: int) -> int:
        """A checkpoint with this generation is ahead of the windows, and so has them rebuilt."""
        layout = self.layout(shard)
        return max(generation, layout.generation if layout else 0) + 1

    def _panel(self, shard: int, layout: Layout, grid: Grid, now: float, long: bool, only: Collection[str]) -> Panel:
        sites, whole = layout.sites[grid_name(grid)], kept_span(grid, now, long=long)
        names = (name for name in layout.columns if name in only)
        spans = {name: layout.span_to_forecast(name, grid, now) if long else whole for name in names}
        fields = [field for name, span in spans.items() for field in _fields(grid, name, blocks_of(span))]
        stored, values = self._fetch(shard, fields, len(sites)), {}
        for name, span in spans.items():
            held, skipped = np.empty((len(sites), len(blocks_of(span))), _ROW), span.start % BLOCK_STEPS
            for block, packed in zip(held.T, stored, strict=False):
                self._unpack(shard, packed, block)
            if _has_values(kept := held.view(np.float32)[:, skipped : skipped + len(span)]):
                values[name] = kept
        return Panel(tuple(sites), grid, whole.start, len(whole), values)

    def _laid_over(self, shard: int, layout: Layout, grid: Grid, buckets: pa.Table, stored: bool) -> dict[str, bytes]:
        """The blocks that change. New sites are added to the layout."""
        sites = layout.sites.setdefault(grid_name(grid), [])
        sites += sorted(set(pc.unique(buckets["site"]).to_pylist()).difference(sites))
        rows = pc.index_in(buckets["site"], pa.array(sites, pa.string())).to_numpy().astype(np.int64)
        numbers, steps = np.divmod(grid.index(seconds(buckets["end"]) - 1), BLOCK_STEPS)
        changed: dict[str, bytes] = {}
        for long in (True, False):
            names = [name for name in layout.columns if name in buckets.schema.names and (name in layout.long) == long]
            kept = np.flatnonzero(numbers >= blocks_of(kept_span(grid, layout.written_at, long=long)).start)
            touched, places = np.unique(numbers[kept], return_inverse=True)
            cells = (places * len(sites) + rows[kept]) * BLOCK_STEPS + steps[kept]
            fields = [_fields(grid, name, touched.tolist()) for name in names]
            found = self._fetch(shard, [field for own in fields for field in own], len(sites))
            for name, own in zip(names, fields, strict=True):
                blocks = np.empty((len(own), len(sites)), _ROW)
                before = [next(found) if stored else None for _ in own]
                for block, packed in zip(blocks, before, strict=True):
                    self._unpack(shard, packed, block)
                blocks.view(np.float32).ravel()[cells] = floats(buckets[name])[kept]
                after = (pack(block.view(np.uint8).data) for block in blocks)
                changed |= {field: new for field, old, new in zip(own, before, after, strict=True) if new != old}
        return changed

    def _fetch(self, shard: int, fields: Sequence[str], sites: int) -> Iterator[bytes | None]:
        count = max(_VALUES_A_READ // (BLOCK_STEPS * max(sites, 1)), 1)
        for first in range(0, len(fields), count):
            yield from self._db.client.hmget(_key(shard), fields[first : first + count])

    def _unpack(self, shard: int, packed: bytes | None, block: np.ndarray) -> None:
        try:
            rows = np.frombuffer(b"" if packed is None else unpack(packed), _ROW)[: len(block)]
        except ValueError:
            self._drop_damaged(shard)
            raise DamagedWindowsError("recent buckets were damaged, and are being rebuilt; try again shortly") from None
        block[: len(rows)] = rows
        if len(rows) < len(block):
            block[len(rows) :] = _EMPTY_ROW

    def _drop_damaged(self, shard: int) -> None:
        note_damaged_record(self._db, f"the windows of shard {shard}")
        self._db.client.delete(_key(shard))

    def _expired(self, shard: int, layout: Layout) -> list[bytes]:
        firsts = {}
        for grid in layout.grids():
            whole, recent = (blocks_of(kept_span(grid, layout.written_at, long=long)).start for long in (True, False))
            for name in layout.columns:
                firsts[f"{grid_name(grid)} {name}".encode()] = whole if name in layout.long else recent
        fields = (field.rpartition(b" ") for field in self._db.client.hkeys(_key(shard)))
        return [name + gap + number for name, gap, number in fields if name in firsts and int(number) < firsts[name]]


def split_by_grid(table: pa.Table, settings: Settings) -> Iterator[tuple[Grid, pa.Table]]:
    groups = settings.by_grid(pc.unique(table["site"]).to_pylist())
    for grid, sites in groups.items():
        yield grid, table if len(groups) == 1 else table.filter(pc.field("site").isin(sites))


def _has_values(held: Floats) -> bool:
    # Most often the first site settles it.
    return not (np.isnan(held[:1]).all() and np.isnan(held).all())


def _key(shard: int) -> str:
    return shard_key(shard, "windows")


def _fields(grid: Grid, column: str, numbers: Iterable[int]) -> list[str]:
    prefix = f"{grid_name(grid)} {column}"
    return [f"{prefix} {number}" for number in numbers]
