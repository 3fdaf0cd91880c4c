"""Looking back along [sites, steps] arrays."""

import numpy as np
from numpy.typing import NDArray

from dustcast_models.data.arrays import Bools, Floats

_NEVER = 1 << 30


def shifted(values: Floats, steps: int = 1) -> Floats:
    """Each bucket's value `steps` earlier."""
    earlier = np.full_like(values, np.nan)
    earlier[:, steps:] = values[:, : max(values.shape[1] - steps, 0)]
    return earlier


def highest_before(values: Floats, steps: int) -> Floats:
    """The maximum of the `steps` buckets before each, skipping gaps."""
    highest, covered = shifted(values), 1
    while covered < steps:
        reach = min(covered, steps - covered)
        highest = np.fmax(highest, shifted(highest, reach))
        covered += reach
    return highest


def age(events: Bools) -> NDArray[np.int32]:
    """Steps since the latest event: 0 at an event, and huge before the first."""
    columns = np.arange(events.shape[1], dtype=np.int32)
    return columns - np.maximum.accumulate(np.where(events, columns, np.int32(-_NEVER)), axis=1)


def value_at_latest(values: Floats, events: Bools, within: int) -> Floats:
    """The value at the latest event, or NaN if that was over `within` steps ago."""
    since = age(events)
    found = np.take_along_axis(values, np.maximum(np.arange(values.shape[1]) - since, 0), axis=1)
    return np.where(since <= within, found, np.float32(np.nan))


def row_maximum(values: Floats) -> Floats:
    highest: Floats = np.fmax.reduce(values, axis=1, initial=-np.inf)
    return highest
