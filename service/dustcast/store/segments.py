"""One file of the archive: what its name says, and how it is written and verified."""

import re
import secrets
import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from dustcast_models.data.readings import seconds

PARQUET = ds.ParquetFileFormat(page_checksum_verification=True)
# What Arrow raises for bytes that are not sound Parquet.
UNREADABLE = (pa.ArrowException, OSError, ValueError)

_NAME = re.compile(r"(\d{19})_(-?\d+)_(-?\d+)_(\d+)_([a-z0-9]+)_([0-9a-f-]+)\.parquet")
_ROW_GROUP = 32_768


@dataclass(frozen=True)
class Segment:
    """Its name holds all this, so choosing segments opens none. `source` is "live", "merged" or an import's id.

    `token` is random. Unless release 0.1 wrote the file, its CRC-32 follows, and then that of its tail.
    """

    sequence: int
    earliest: int
    latest: int
    rows: int
    source: str
    token: str

    @classmethod
    def parse(cls, path: str) -> Self | None:
        """None for any other file."""
        found = _NAME.fullmatch(path.rpartition("/")[2])
        return cls(int(found[1]), int(found[2]), int(found[3]), int(found[4]), found[5], found[6]) if found else None

    @property
    def name(self) -> str:
        return f"{self.sequence:019}_{self.earliest}_{self.latest}_{self.rows}_{self.source}_{self.token}.parquet"

    @property
    def imported(self) -> bool:
        return self.source not in ("live", "merged")

    @property
    def small(self) -> bool:
        return self.rows <= _ROW_GROUP

    @property
    def checksum(self) -> str:
        return "".join(self.token.split("-")[1:2])

    @property
    def tail_bytes(self) -> int:
        return _tail_bytes(self.rows)

    def has_sound_footer(self, tail: bytes) -> bool:
        """From its last `tail_bytes`. If not, `fault` has the last word."""
        if checksum := self.token.split("-")[2:]:
            return checksum == [_checksum(tail)]
        try:
            footer = pq.read_metadata(pa.BufferReader(tail))
            rows = sum(footer.row_group(group).num_rows for group in range(footer.num_row_groups))
        except UNREADABLE:
            return False
        return bool(footer.num_rows == rows == self.rows)

    def overlaps(self, start: float | None, end: float | None) -> bool:
        return (start is None or self.latest + 1 > start) and (end is None or self.earliest < end)

    def fault(self, data: bytes, schema: pa.Schema | None = None, time: str = "sequence") -> str | None:
        """Why these are not the bytes that were written, if they are not.

        Without a checksum, its archive's `schema` and `time` column let more be found.
        """
        if self.checksum:
            return None if self.checksum == _checksum(data) else "its checksum is wrong"
        try:
            # First, because Arrow's scanner can hang on a file that its plain reader refuses.
            pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read(use_threads=False)
            file = PARQUET.make_fragment(pa.py_buffer(data))
            # The filter has the file's statistics read too.
            table = file.to_table(schema, filter=(pc.field("site") >= "") & pc.field(time).is_valid())
            table.validate(full=True)
            whole = len(table) == self.rows and not table["sequence"].null_count
        except (*UNREADABLE, KeyError):
            return "it is not whole Parquet"
        return None if whole else "it lacks rows or columns"


def pack(table: pa.Table, time: str, source: str) -> tuple[Segment, pa.Buffer]:
    """Of a table of one or more rows. `time` names its time column."""
    times, newest = seconds(table[time]), pc.max(table["sequence"]).as_py()
    if len(table) > _ROW_GROUP:
        # Sorted, so that a read of one site can skip row groups.
        table = table.take(_order_by_site(table["site"]))
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        row_group_size=_ROW_GROUP,
        compression="zstd",
        compression_level=1,
        use_dictionary=[field.name for field in table.schema if pa.types.is_string(field.type)],
        write_statistics=["site", *(field.name for field in table.schema if pa.types.is_timestamp(field.type))],
        write_page_checksum=True,
        store_schema=False,
    )
    data = sink.getvalue()
    token = f"{secrets.token_hex(4)}-{_checksum(data)}-{_checksum(data[-_tail_bytes(len(table)) :])}"
    return Segment(newest, int(times.min()), int(times.max()), len(table), source, token), data


def _tail_bytes(rows: int) -> int:
    """Enough to hold the footer, which grows with each row group. Stored checksums depend on this."""
    return 8192 * (rows // _ROW_GROUP + 2)


def _checksum(data: bytes | pa.Buffer) -> str:
    return f"{zlib.crc32(data):08x}"


def _order_by_site(sites: pa.ChunkedArray) -> np.ndarray:
    coded = sites.combine_chunks().dictionary_encode()
    ranks = pc.rank(coded.dictionary).to_numpy().astype(np.min_scalar_type(len(coded.dictionary)))
    return np.argsort(ranks[coded.indices.to_numpy()], kind="stable")
