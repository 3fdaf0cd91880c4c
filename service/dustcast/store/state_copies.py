"""A copy of each site's alerts and passes in the archive's storage, from which an emptied Redis gets them back."""

from collections.abc import Callable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from dustcast.core.clock import utc
from dustcast.store.archive import Archive, despite_compaction, latest_rows
from dustcast.store.blobs import Blobs
from dustcast_models.data.readings import TIME

_SCHEMA = pa.schema([("site", pa.string()), ("state", pa.binary()), ("time", TIME)])
_MOST_SEGMENTS = 16


class StateCopies:
    """Each write to a shard has a serial number, and a site's latest row counts. An empty state means none."""

    def __init__(self, blobs: Blobs) -> None:
        self._archive = Archive(blobs, "site-states", _SCHEMA, "time", follows_site=False)

    def add(self, shard: int, serial: int, states: Mapping[str, bytes]) -> None:
        if states:
            columns = {"site": list(states), "state": list(states.values()), "time": [utc(0)] * len(states)}
            self._archive.append(shard, pa.table(columns, schema=_SCHEMA), serial)

    def read(self, shard: int, sites: list[str] | None = None) -> tuple[int, dict[str, bytes]]:
        """The last serial number, and the states."""
        rows = self._archive.read(shard, sites)
        latest = latest_rows(rows, ["site"]).to_pydict()
        states = {site: state for site, state in zip(latest["site"], latest["state"], strict=True) if state}
        return max(latest["sequence"], default=0), states

    def forget(self, shard: int, site: str) -> None:
        despite_compaction(lambda: self._archive.remove(shard, pc.field("site") == site))

    def renew(self, shard: int, whole: Callable[[], tuple[int, dict[str, bytes]]], most: int = _MOST_SEGMENTS) -> None:
        """Once there are more than `most` segments, puts one with the whole shard in their place."""
        if len(old := self._archive.segments(shard)) > most:
            self.add(shard, *whole())
            for segment in old:
                self._archive.delete(shard, segment)
