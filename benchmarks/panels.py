"""Fills a benchmark's stores from a panel."""

import numpy as np
import pyarrow as pa

from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import from_seconds
from dustcast_models.data.smoothing import bucket_table


def buckets_of(panel: Panel) -> pa.Table:
    """The buckets that hold a reading."""
    rows, columns = np.nonzero((panel.channel("air_count") > 0) | (panel.channel("traffic_count") > 0))
    keys = {"site": pa.array(panel.sites, pa.string()).take(rows), "end": from_seconds(panel.ends[columns])}
    return bucket_table(pa.table(keys), {name: panel.channel(name)[rows, columns] for name in panel.values})
