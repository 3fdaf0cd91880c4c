"""What the overview needs of every site. It changes with each cycle, so the pages of one minute share one reading."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np

from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.air_quality import highest_aqi, sound_pollutants
from dustcast.store.db import SHARDS
from dustcast_models.data.channels import POLLUTANTS
from dustcast_models.data.panel import Panel

_READ = (*POLLUTANTS, "marks", "air_count")


@dataclass(frozen=True)
class Window:
    """Cleaned pollutants; and for each site its last column with one (or -1), and the sound levels in that column."""

    panel: Panel
    columns: list[int]
    levels: list[dict[str, float]]
    has_air: list[bool]


class Snapshot:
    def __init__(self, runtime: Runtime) -> None:
        now = runtime.clock()
        self.highest_aqi = cache(partial(highest_aqi, runtime))
        self.forecasts = runtime.forecasts.all_latest()
        read = partial(runtime.windows.read, now=now, long=False, only=_READ)
        self.windows = [_window(panel) for shard in range(SHARDS) for panel in read(shard)]


def snapshot_at(runtime: Runtime, now: float) -> Snapshot:
    return _shared(runtime, int(now // 60), runtime.stats.get(("cycles", "ok")))


@lru_cache(maxsize=1)
def _shared(runtime: Runtime, _minute: int, _cycles: float | None) -> Snapshot:
    return Snapshot(runtime)


def _window(whole: Panel) -> Window:
    names, rows = [name for name in POLLUTANTS if name in whole.values], np.arange(len(whole.sites))
    panel = sound_pollutants(whole)
    columns = whole.last_measured(names)
    latest = {name: panel.channel(name)[rows, columns].tolist() for name in names}
    levels = [{name: own[row] for name, own in latest.items() if not math.isnan(own[row])} for row in range(len(rows))]
    return Window(panel, columns.tolist(), levels, (np.nansum(whole.channel("air_count"), axis=1) > 0).tolist())
