"""Every site's present state, ranked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dustcast.core.words import say, translatable
from dustcast.operations.runtime import Runtime
from dustcast.planning.freshness import is_recent, is_stale, is_usable
from dustcast.planning.state import Silence, SiteState
from dustcast.settings.load import Settings
from dustcast.settings.site import SiteSettings
from dustcast.store.forecasts import StoredForecast
from dustcast.web.console.snapshot import Snapshot, Window
from dustcast.web.console.tasks import Task
from dustcast_models.aqi import StandardName
from dustcast_models.aqi.panels import measured_indices
from dustcast_models.data.arrays import Floats
from dustcast_models.data.panel import Origins, Panel
from dustcast_models.modelling.forecaster import FORECAST_FIELDS

_CAUTIOUS = FORECAST_FIELDS.index("cautious")
# A site without an alert, in the order of the list.
_STATES = {
    "above": translatable("Above threshold"),
    "stale": translatable("Stale"),
    "faulty": translatable("Faulty values"),
    "dismissed": translatable("Dismissed"),
    "ok": translatable("No alert"),
    "waiting": translatable("Awaiting a cycle"),
    "maintenance": translatable("Maintenance"),
    "feeder": translatable("No pollutant"),
    "unheard": translatable("No reading yet"),
}
_ORDER = {state: number for number, state in enumerate(_STATES)}


@dataclass(frozen=True)
class Top:
    """The highest cautious forecast of one pollutant, and its share of the threshold."""

    share: float
    pollutant: str
    value: float
    time: int


@dataclass
class Row:
    """`levels` and `forecast` are given only while they are fresh, so that nothing old can look current."""

    site: str
    settings: SiteSettings
    state: str
    last_reading_at: float | None
    task: Task | None
    dismissed: bool = False
    levels: dict[str, float] = field(default_factory=dict)
    forecast: StoredForecast | None = None
    top: Top | None = None
    place: tuple[Panel, int, int] | None = None

    @property
    def tone(self) -> str:
        return self.task.stage if self.task else self.state

    @property
    def label(self) -> str:
        return self.task.label if self.task else say(_STATES[self.state])

    @property
    def limits(self) -> Mapping[str, float]:
        return {str(name): limit for name, limit in self.settings.fixed_threshold.items()}

    def leading(self) -> tuple[float, str]:
        """The pollutant nearest to its threshold, measured or forecast, with its share of it."""
        limits = self.limits
        shares = [(level / limits.get(name, math.inf), name) for name, level in self.levels.items()]
        return max([*shares, (self.top.share, self.top.pollutant)] if self.top else shares, default=(0, ""))

    def past(self, pollutant: str, steps: int) -> Floats:
        assert self.place
        panel, row, column = self.place
        return panel.windows(pollutant, Origins(np.array([row]), np.array([column])), steps).ravel()

    def ahead(self, pollutant: str) -> Floats:
        if self.forecast is None or pollutant not in self.forecast.targets:
            return np.empty(0, dtype=np.float32)
        return np.asarray(self.forecast.values[self.forecast.targets.index(pollutant), _CAUTIOUS])


class Marked(NamedTuple):
    silences: dict[str, Silence]
    maintenance: list[str]


def marked_sites(settings: Settings, states: Mapping[str, SiteState], now: float) -> Marked:
    silences = {site: silence for site, state in sorted(states.items()) if (silence := state.silence_at(now))}
    return Marked(silences, sorted(site for site, own in settings.sites.items() if own.maintenance and not own.retired))


def ranked_sites(runtime: Runtime, snapshot: Snapshot, tasks: Sequence[Task], now: float) -> list[Row]:
    """Sites with tasks, in the order of `tasks`; then those over a threshold or unseen; then the rest, worst first."""
    settings, heard = runtime.settings, runtime.roster.all()
    first_task = {task.alert.site: task for task in reversed(tasks) if task.stage != "dismissed"}
    dismissed, rows = {task.alert.site for task in tasks if task.stage == "dismissed"}, {}
    for site in heard.keys() | {site for site, own in settings.sites.items() if not own.retired}:
        own, latest = settings.site(site), heard.get(site, {})
        state = (
            "unheard"
            if not latest
            else "stale"
            if is_stale(own, latest, now)
            else "waiting"
            if "air" in latest
            else "feeder"
        )
        rows[site] = Row(
            site, own, state, latest.get("air", latest.get("traffic")), first_task.get(site), site in dismissed
        )
    for window in snapshot.windows:
        for row in _measure(window, rows, now):
            _look_ahead(row, snapshot.forecasts.get(row.site), now)
    for row in rows.values():
        if row.settings.maintenance and row.state != "above":
            row.state = "maintenance"
        elif row.dismissed and row.state == "ok":
            row.state = "dismissed"
    return sorted(rows.values(), key=_rank)


def air_quality(rows: Sequence[Row], standard: StandardName) -> dict[str, tuple[float, float]]:
    """The index and the highest sub-index of each row that has fresh levels."""
    groups: dict[int, list[tuple[Panel, int, int]]] = {}
    for row in rows:
        if row.place:
            groups.setdefault(id(row.place[0]), []).append(row.place)
    found = {}
    for places in groups.values():
        panel = places[0][0].take([place[1] for place in places])
        indices = measured_indices(standard, panel, np.array([place[2] for place in places]))
        for site, index, highest in zip(panel.sites, indices.index[:, 0], indices.highest[:, 0], strict=True):
            found[site] = float(index), float(highest)
    return found


def _measure(window: Window, rows: Mapping[str, Row], now: float) -> Iterator[Row]:
    """Fills in the rows that are reporting, and gives those that have a sound, recent level."""
    for number, (site, column) in enumerate(zip(window.panel.sites, window.columns, strict=True)):
        if (row := rows.get(site)) is None or row.state != "waiting":
            continue
        if column < 0:
            row.state = "feeder" if window.has_air[number] else row.state
        elif not is_recent(row.settings, window.panel.ends[column], now):
            row.state = "stale"
        else:
            row.levels = window.levels[number]
            row.state = "faulty" if not row.levels else "above" if row.leading()[0] > 1 else "ok"
            if row.levels:
                row.place = window.panel, number, column
                yield row


def _look_ahead(row: Row, stored: StoredForecast | None, now: float) -> None:
    if stored is None or not is_usable(row.settings, stored.origin, stored.step_minutes, now):
        return
    row.forecast, limits, cautious = stored, row.limits, stored.values[:, _CAUTIOUS]
    tops = [
        Top(value / limits.get(target, math.inf), target, value, stored.origin + 60 * stored.step_minutes * (step + 1))
        for target, value, step in zip(
            stored.targets, cautious.max(axis=1).tolist(), cautious.argmax(axis=1).tolist(), strict=True
        )
        if target in row.levels and not math.isnan(value)
    ]
    row.top = max(tops, key=lambda top: top.share, default=None)


def _rank(row: Row) -> tuple[object, ...]:
    return (0, row.task.rank) if row.task else (1, _ORDER[row.state], -row.leading()[0], row.site)
