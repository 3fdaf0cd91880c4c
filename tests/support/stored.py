"""Puts readings in the archive, and damages its files."""

import numpy as np
import pyarrow as pa

from dustcast.store.db import shard_of
from dustcast_models.data.readings import conform, from_seconds


def chunk(times, pm25=None, site="a", kind="air", **others):
    given = {name: values for name, values in ({"pm25": pm25} | others).items() if values is not None}
    columns = {"site": [site] * len(times), "time": from_seconds(np.array(times))}
    columns |= {name: np.broadcast_to(values, len(times)) for name, values in given.items()}
    return kind, conform(pa.table(columns), kind)


def archived(runtime, times, pm25=None, site="a", **others):
    """Imported and smoothed, a moment after whatever came before."""
    runtime.clock.now += 0.01
    runtime.import_readings([chunk(times, pm25, site, **others)])
    runtime.bucket_updater.update(shard_of(site), runtime.clock())


def values(runtime, name="pm25", site="a"):
    return runtime.history.buckets([site]).sort_by("end")[name].to_pylist()


def files(runtime, folder):
    """Oldest first."""
    return sorted(path for path in (runtime.settings.data_dir / folder).rglob("*") if path.is_file())


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path.name
