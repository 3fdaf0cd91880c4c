"""Records that have left a site's state. They wait in a Redis stream until they are filed in Parquet."""

import logging
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pydantic import BaseModel, ValidationError

from dustcast.store.archive import Archive, despite_compaction, in_order, sequence_at
from dustcast.store.db import Database, shard_key
from dustcast_models.data.readings import TIME

log = logging.getLogger(__name__)

R = TypeVar("R", bound=BaseModel)


class Retired(Generic[R]):
    """Each row has the whole record as its `body`, and the fields to search by as further columns."""

    def __init__(self, db: Database, archive: Archive, record: type[R]) -> None:
        self._db, self.archive, self._record = db, archive, record

    def key(self, shard: int) -> str:
        return shard_key(shard, f"{self.archive.name}:retired")

    def file(self, shard: int) -> None:
        """Moves what waits in Redis to the archive. Two workers may both do so: readers drop the repeats."""
        if entries := self._db.client.xrange(self.key(shard)):
            self.append(shard, self._parsed(body for _, fields in entries for body in fields.values()))
            self._db.client.xdel(self.key(shard), *(entry for entry, _ in entries))

    def append(self, shard: int, records: Sequence[R]) -> None:
        if not records:
            return
        schema = self.archive.schema.remove(self.archive.schema.get_field_index("sequence"))
        columns = {name: [getattr(each, name) for each in records] for name in schema.names if name != "body"}
        table = pa.table(columns | {"body": [each.model_dump_json() for each in records]}, schema=schema)
        self.archive.append(shard, table, sequence_at(max(columns[self.archive.time]).timestamp()))

    def _waiting(self, shards: Iterable[int]) -> list[R]:
        pipeline = self._db.client.pipeline(transaction=False)
        for shard in shards:
            pipeline.xrange(self.key(shard))
        return self._parsed(body for entries in pipeline.execute() for _, fields in entries for body in fields.values())

    def _load(self, shards: Iterable[int], chosen: pc.Expression, since: float, until: float | None = None) -> pa.Table:
        def attempt() -> pa.Table:
            tables = [self.archive.schema.empty_table()]
            for shard in shards:
                listed = self.archive.segments(shard)
                if segments := [segment for segment in listed if segment.overlaps(since, until)]:
                    tables.append(self.archive.load(shard, segments, chosen))
            return pa.concat_tables(tables)

        return in_order(despite_compaction(attempt))

    def _records(self, table: pa.Table) -> list[R]:
        """A site's rows follow it when it is renamed, so the column knows the site better than the body does."""
        rows = zip(table["site"].to_pylist(), table["body"].to_pylist(), strict=True)
        return [each.model_copy(update={"site": site}) for site, body in rows for each in self._parsed([body])]

    def _parsed(self, bodies: Iterable[str | bytes]) -> list[R]:
        records = []
        for body in bodies:
            try:
                records.append(self._record.model_validate_json(body))
            except ValidationError:
                log.error("a record among the %s is damaged, and is left out: %.200r", self.archive.name, body)
        return records


def bodies_of(records: Sequence[BaseModel]) -> pa.Table:
    """The `site` and the `body` of each, as in the archive."""
    rows = [{"site": each.site, "body": each.model_dump_json()} for each in records]  # type: ignore[attr-defined]
    return pa.Table.from_pylist(rows, pa.schema([("site", pa.string()), ("body", pa.string())]))


def fields_of(rows: pa.Table, fields: pa.Schema) -> pa.Table:
    """`site`, and those fields of each row's body. Over a month of records, it is far quicker than making each."""
    table = fields.empty_table()
    if len(rows):
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows["body"].combine_chunks()), "\n")[0]
        options = pyarrow.json.ParseOptions(explicit_schema=fields, unexpected_field_behavior="ignore")
        table = pyarrow.json.read_json(pa.BufferReader(text.as_buffer()), parse_options=options)
    return table.add_column(0, "site", rows["site"])


def instant(seconds: float) -> pa.Scalar:
    return pa.scalar(round(seconds * 1e6), TIME)
