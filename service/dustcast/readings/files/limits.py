"""How large a file may be. The rest of a file's size costs time, but no memory."""

from dustcast_models.errors import DustcastError

LONGEST_LINE = 2**20
MOST_COLUMNS = 5000
# Of one chunk of rows.
MOST_CELLS = 8_000_000
MOST_CHUNK_BYTES = 256 * 2**20
MOST_TABLES = 2000
LARGEST_JSON = 64 * 2**20

_FREELY_UNPACKED = 64 * 2**20
_MOST_PACKED = 200


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise DustcastError(f"it has over {MOST_COLUMNS:,} columns, which is the limit")


def check_unpacked(unpacked: int, packed: int) -> None:
    """Tables of readings unpack to 5 to 50 times their size."""
    if unpacked > max(_FREELY_UNPACKED, _MOST_PACKED * packed):
        raise DustcastError(f"it unpacks to over {_MOST_PACKED} times its size, which is the limit; unpack it first")
