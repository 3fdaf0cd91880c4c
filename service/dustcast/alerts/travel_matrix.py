"""Reads the user's table of driving times."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from dustcast.planning.fleet.travel import Matrix
from dustcast_models.errors import DustcastError

_MOST_BYTES = 256 * 2**20
_LIMITS = {"minutes": 1440, "km": 2000}


def read_matrix(path: Path) -> Matrix:
    """A CSV with the columns from, to, minutes and, if wanted, km. It is read again only when it has changed."""
    try:
        status = path.stat()
        if status.st_size > _MOST_BYTES:
            raise ValueError(f"it is over {_MOST_BYTES // 2**20} MiB; leave out the pairs that are far apart")
        return _read(path, status.st_mtime_ns, status.st_size)
    except UnicodeError:
        raise DustcastError(f"cannot use the travel matrix {path.name}: save it as UTF-8") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).strip()
        raise DustcastError(f"cannot use the travel matrix {path.name}: {cause}") from None


@lru_cache(maxsize=1)
def _read(path: Path, _modified: int, _size: int) -> Matrix:
    table = pd.read_csv(path, dtype=str, keep_default_na=False, skipinitialspace=True, index_col=False)
    table.columns = table.columns.str.strip().str.lower()
    if not {"from", "to", "minutes"} <= set(table.columns) <= {"from", "to", *_LIMITS}:
        raise ValueError(
            f"its header must be from,to,minutes or from,to,minutes,km, not {','.join(table.columns)[:80]}"
        )
    table = table.reindex(columns=["from", "to", *_LIMITS], fill_value="")
    table = table[(table != "").any(axis=1)]
    numbers = {}
    for name, limit in _LIMITS.items():
        values = pd.to_numeric(table[name], errors="coerce")
        wrong = ~values.between(0, limit) & ((table[name] != "") | (name == "minutes"))
        if wrong.any():
            row = table[wrong].iloc[0]
            raise ValueError(f"{name} from {row['from']!r} to {row['to']!r} is {row[name]!r}; give 0 to {limit}")
        numbers[name] = values.to_numpy(np.float64)
    codes, names = pd.factorize(pd.concat([table["from"], table["to"]]))
    return Matrix(list(names), codes[: len(table)], codes[len(table) :], numbers["minutes"], numbers["km"])
