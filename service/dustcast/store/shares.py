"""What each shard's sites told their neighbours in the latest cycle, since those may be in any other shard."""

from collections.abc import Sequence

import msgspec
import numpy as np

from dustcast.store.db import SHARDS, Database, shard_key
from dustcast_models.data.grid import Grid
from dustcast_models.data.panel import Panel


class _Packed(msgspec.Struct, array_like=True):
    sites: tuple[str, ...]
    grid: Grid
    first: int
    length: int
    values: dict[str, bytes]


class Shares:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, shard: int, shares: Sequence[Panel]) -> None:
        packed = [
            _Packed(own.sites, own.grid, own.first, own.length, {n: own.channel(n).tobytes() for n in own.values})
            for own in shares
            if own.sites and own.values
        ]
        if packed:
            self._db.client.set(_key(shard), msgspec.msgpack.encode(packed))
        else:
            self._db.client.delete(_key(shard))

    def all(self) -> list[Panel]:
        stored = (self._db.client.get(_key(shard)) for shard in range(SHARDS))
        return [_panel(own) for each in stored if each for own in msgspec.msgpack.decode(each, type=list[_Packed])]


def _panel(packed: _Packed) -> Panel:
    values = {name: np.frombuffer(held, np.float32).reshape(-1, packed.length) for name, held in packed.values.items()}
    return Panel(packed.sites, packed.grid, packed.first, packed.length, values)


def _key(shard: int) -> str:
    return shard_key(shard, "shares")
