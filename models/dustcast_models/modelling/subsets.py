"""Parts of a set of training samples."""

from dustcast_models.data.arrays import Ints
from dustcast_models.data.panel import Origins
from dustcast_models.modelling.samples import Samples


def subset(samples: Samples, numbers: Ints) -> Samples:
    """`numbers` are in rising order."""
    parts, start = [], 0
    for panel, origins in samples.parts:
        own = numbers[(numbers >= start) & (numbers < start + len(origins.rows))] - start
        start += len(origins.rows)
        if len(own):
            parts.append((panel, Origins(origins.rows[own], origins.columns[own])))
    return Samples(
        tuple(parts), samples.targets, samples.times[numbers], samples.truth[numbers], samples.horizon_seconds
    )


def last_label_time(samples: Samples, numbers: Ints) -> int:
    """When the latest bucket that these samples are judged on ends."""
    return int(samples.times[numbers].max()) + samples.horizon_seconds
