"""Every site's recent air and forecast. They change with each cycle, so a minute's requests share one reading."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self, TypeVar, TypeVarTuple

import numpy as np

from dustcast.operations.runtime import Runtime
from dustcast.planning.freshness import are_recent
from dustcast.settings.alike import Alike
from dustcast.settings.load import Settings
from dustcast.store.db import SHARDS
from dustcast.store.forecasts import StoredForecast
from dustcast_models import health
from dustcast_models.data.arrays import Bools, Floats, Ints
from dustcast_models.data.channels import INDEX_POLLUTANTS, POLLUTANTS
from dustcast_models.data.panel import Panel
from dustcast_models.modelling.forecaster import FORECAST_FIELDS

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_READ = (*POLLUTANTS, "marks", "air_count")


@dataclass(frozen=True)
class Latest:
    """Each site's last column with one of some pollutants, or -1, and whether that is recent."""

    columns: Ints
    fresh: Bools


@dataclass(frozen=True)
class SoundAir:
    """Some sites' pollutants, without their faulty values. `forecasts` has those that may be acted on, by row."""

    panel: Panel
    rules: Alike
    measured: Latest
    indexed: Latest
    has_air: Bools
    forecasts: dict[int, StoredForecast]

    @classmethod
    def of(cls, whole: Panel, forecasts: Mapping[str, StoredForecast], settings: Settings, now: float) -> Self:
        rules = settings.alike(whole.sites)

        def latest(pollutants: tuple[str, ...]) -> Latest:
            columns = whole.last_measured(pollutants)
            return Latest(columns, (columns >= 0) & are_recent(*rules, whole.ends[columns], now))

        stored = [forecasts.get(site) for site in whole.sites]
        origins = [own.origin if own and own.step_minutes == whole.grid.step_minutes else 0 for own in stored]
        recent = are_recent(*rules, np.array(origins), now).tolist()
        return cls(
            health.clean_pollutants(whole, POLLUTANTS),
            rules,
            latest(POLLUTANTS),
            latest(INDEX_POLLUTANTS),
            np.count_nonzero(whole.channel("air_count") > 0, axis=1) > 0,
            {row: own for row, own in enumerate(stored) if own and recent[row]},
        )


class Snapshot:
    def __init__(self, runtime: Runtime) -> None:
        self.settings, now, forecasts = runtime.settings, runtime.clock(), runtime.forecasts.all_latest()
        panels = (
            panel for shard in range(SHARDS) for panel in runtime.windows.read(shard, now, long=False, only=_READ)
        )
        self.parts = [SoundAir.of(panel, forecasts, self.settings, now) for panel in panels]
        self._worked_out: dict[Hashable, Any] = {}

    def once(self, work_out: "Callable[[Snapshot, *Arguments], T]", *arguments: *Arguments) -> T:
        """Shares a result with the other requests that have this snapshot."""
        if (work_out, arguments) not in self._worked_out:
            self._worked_out[work_out, arguments] = work_out(self, *arguments)
        result: T = self._worked_out[work_out, arguments]
        return result


class Stack(NamedTuple):
    """Forecasts of one shape. `values` is [rows, targets, leads]."""

    rows: Ints
    origins: Ints
    targets: tuple[str, ...]
    values: Floats


def stacked(forecasts: Mapping[int, StoredForecast], field: str) -> list[Stack]:
    shapes: dict[tuple[tuple[str, ...], int], list[int]] = {}
    for row, own in forecasts.items():
        shapes.setdefault((own.targets, len(own.packed)), []).append(row)
    stacks = []
    for (targets, _), rows in shapes.items():
        values = np.array([forecasts[row].values for row in rows])[:, :, FORECAST_FIELDS.index(field)]
        stacks.append(Stack(np.array(rows), np.array([forecasts[row].origin for row in rows]), targets, values))
    return stacks


def snapshot_of(runtime: Runtime) -> Snapshot:
    cycles = [runtime.stats.get(("cycles", outcome)) for outcome in ("ok", "failed")]
    return _shared(runtime, runtime.clock() // 60, id(runtime.settings), *cycles)


@lru_cache(maxsize=1)
def _shared(runtime: Runtime, *_while_unchanged: Hashable) -> Snapshot:
    return Snapshot(runtime)
