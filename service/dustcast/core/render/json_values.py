"""Arrays as JSON values."""

import numpy as np
import pyarrow as pa

from dustcast_models.data.readings import from_floats


def json_numbers(values: np.ndarray) -> list[float | None]:
    """Null for NaN, and the shortest decimal for each float32: 21.3, not 21.299999237060547."""
    numbers: list[float | None] = from_floats(values).cast(pa.string()).cast(pa.float64()).to_pylist()
    return numbers


def json_times(seconds: np.ndarray) -> list[str]:
    return np.datetime_as_string(seconds.astype("datetime64[s]"), timezone="UTC").tolist()  # type: ignore[no-any-return]
