"""Adds history in one step, needing neither Redis nor the service: segments count once their marker exists."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from dustcast.buckets.checkpoints import latest_of
from dustcast.buckets.history import History
from dustcast.store.archive import IMPORTED_BIT, IMPORTS, Archive, sequence_at
from dustcast.store.blobs import Blobs
from dustcast.store.db import shard_of
from dustcast.store.roster import Latest, merge_latest
from dustcast.store.segments import Segment
from dustcast_models.data.channels import Kind

log = logging.getLogger(__name__)

_BUFFERED_ROWS = 1_000_000


def commit_import(
    blobs: Blobs,
    history: History,
    chunks: Iterable[tuple[Kind, pa.Table]],
    now: float,
    others: Iterable[tuple[Archive, int, pa.Table]] = (),
) -> Latest:
    """If `chunks` raises, nothing is added. A later row wins over an earlier one.

    `others` are rows that are not readings, each with its archive and shard, to be added in the same step.
    """
    import_id = f"i{secrets.token_hex(8)}"
    staged: list[tuple[Archive, int, Segment]] = []
    buffered: dict[tuple[Archive, int], list[pa.Table]] = defaultdict(list)
    latest: Latest = {}

    def stage() -> None:
        for (archive, shard), parts in buffered.items():
            sequence = sequence_at(now) + IMPORTED_BIT + len(staged)
            staged.append((archive, shard, archive.append(shard, pa.concat_tables(parts), sequence, import_id)))
        buffered.clear()

    try:
        rows = 0
        for kind, table in chunks:
            latest = merge_latest(latest, latest_of(kind, table))
            coded = table["site"].combine_chunks().dictionary_encode()
            shards = np.array([shard_of(site) for site in coded.dictionary.to_pylist()], dtype=np.uint8)
            row_shards = shards[coded.indices.to_numpy()]
            for shard in np.unique(shards):
                buffered[history.raw[kind], int(shard)].append(table.filter(row_shards == shard))
            rows += len(table)
            if rows >= _BUFFERED_ROWS:
                stage()
                rows = 0
        for archive, shard, table in others:
            buffered[archive, shard].append(table)
        stage()
        blobs.put(f"{IMPORTS}/{import_id}", b"")
    except BaseException:
        for archive, shard, segment in staged:
            archive.delete(shard, segment)
        raise
    for archive, shard in {(archive, shard) for archive, shard, _ in staged}:
        _drop_earlier_copies(archive, shard, import_id)
    raw = [(shard, segment) for archive, shard, segment in staged if archive in history.raw.values()]
    marks = {shard: history.checkpoint(shard).expired_before for shard in dict(raw)}
    if any(segment.earliest < marks[shard] for shard, segment in raw):
        log.warning(
            "some readings are from a period whose readings have expired (retention.raw_days): they add buckets and "
            "channels, but change a stored value only where they outnumber the readings that it was made from"
        )
    return latest


def _drop_earlier_copies(archive: Archive, shard: int, import_id: str) -> None:
    """The new copy is the one to keep, since it must win over different values that were stored in between."""

    def rows_of(segment: Segment) -> pa.Table:
        return archive.load(shard, [segment]).drop_columns("sequence")

    # The import stands without this. The worker may merge a segment away meanwhile.
    with suppress(OSError):
        alike: dict[tuple[int, int, int], list[Segment]] = defaultdict(list)
        for segment in archive.segments(shard):
            alike[segment.earliest, segment.latest, segment.rows].append(segment)
        for group in alike.values():
            *earlier, newest = sorted(group, key=lambda segment: segment.sequence)
            for old in earlier if newest.source == import_id else ():
                if old.source != import_id and rows_of(old).equals(rows_of(newest)):
                    archive.delete(shard, old)
