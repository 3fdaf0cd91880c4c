"""How much history is stored, and a part of it that is small enough to train on."""

import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dustcast.buckets.checkpoints import cutoff_of
from dustcast.buckets.history import History
from dustcast.buckets.history_panels import NoReadingsError, panels_from_history
from dustcast.core.clock import Clock
from dustcast.forecasting.surroundings import surround
from dustcast.forecasting.weather.cells import cells_of
from dustcast.forecasting.weather.past import fill_past
from dustcast.settings.load import Settings
from dustcast.store.announcements import Announcements, Watched
from dustcast.store.db import REDIS_ERRORS, SHARDS, shard_of
from dustcast.store.log import Log
from dustcast.store.model_records import Extent
from dustcast.store.roster import Latest
from dustcast.store.weather import WeatherArchive
from dustcast_models.data.grid import DAY
from dustcast_models.data.panel import Panel
from dustcast_models.data.readings import seconds
from dustcast_models.modelling.forecaster import Progress, no_progress

# A site gives at most this many buckets: over a year of quarter-hours. All the sites together give at most the second.
_SITE_BUCKETS, _ALL_BUCKETS = 40_000, 1_500_000
_MOST_SITES = 500


def air_sites_by_step(settings: Settings, latest: Latest) -> dict[int, dict[str, float]]:
    """For each step in use, when each of its air sites last reported."""
    steps: dict[int, dict[str, float]] = {}
    for site, times in latest.items():
        if "air" in times:
            steps.setdefault(settings.site(site).step_minutes, {})[site] = times["air"]
    return dict(sorted(steps.items()))


@dataclass(frozen=True)
class TrainingHistory:
    history: History
    weather: WeatherArchive
    log: Log
    announcements: Announcements
    clock: Clock

    def panels(self, step: int, sites: Mapping[str, float]) -> list[Panel]:
        """`measured`, with their neighbours and the weather forecasts of the time."""
        panels = self.measured(step, sites)
        self.fill_weather(panels)
        return surround(self.history.settings, panels, self.weather)

    def fill_weather(self, panels: Sequence[Panel], progress: Progress = no_progress) -> None:
        """Fetches the earlier weather forecasts that the archive lacks for them, if the settings allow."""
        settings, now = self.history.settings, self.clock()
        if settings.weather and settings.weather.fills_past:
            kept_from = cutoff_of(settings.retention.weather_days, now)
            for panel in reversed(panels):
                span = max(panel.ends[0] - DAY, kept_from), panel.ends[-1] + DAY
                fill_past(self.weather, settings.weather, cells_of(settings, panel.sites), span, now, progress)

    def measured(self, step: int, sites: Mapping[str, float]) -> list[Panel]:
        """The latest history of `sites`, or of a sample of them that changes from day to day."""
        end = max(sites.values())
        start, extent = end - _SITE_BUCKETS * step * 60, self.extent()
        stored_seconds = end - max(start, extent.earliest if extent else start)
        count = min(_MOST_SITES, int(_ALL_BUCKETS * step * 60 / max(stored_seconds, 1)))
        day = int(end // DAY)

        def preference(site: str) -> tuple[bool, int, int]:
            # A shard is as good as a random sample, and reading few of them skips most of the archive.
            return sites[site] < end - 2 * DAY, (shard_of(site) + day) % SHARDS, zlib.crc32(f"{day} {site}".encode())

        chosen, panels, until = sorted(sites, key=preference)[:count], list[Panel](), None
        # History from years ago, imported beside a few days of live readings, lies before a long gap.
        while _filled_steps(panels) < _SITE_BUCKETS // 4:
            earliest = extent is None or start < extent.earliest
            try:
                found = panels_from_history(self.history, self.clock(), chosen, start, until)
                # Stray readings from a wrong clock teach nothing, and would each cost a year of empty buckets.
                panels = [panel for panel in found if not panels or _has_runs(panel)] + panels
            except NoReadingsError:
                if earliest and not panels:
                    raise
            if earliest:
                break
            start, until = start - _SITE_BUCKETS * step * 60, start
        return panels

    def extent(self) -> Extent | None:
        """From the names of the archive's files, and from the fullest shard of the log, where a backfill would show."""
        rows, span = self._archived()
        times: list[float] = [*span]
        backlog = []
        with suppress(*REDIS_ERRORS):
            backlog = self.log.backlog()
        if any(backlog) and (logged := self.log.tail(int(np.argmax(backlog))).readings.get("air")):
            times += np.quantile(seconds(logged["time"]), [0, 1]).tolist()
            rows += len(logged) * sum(backlog) // max(backlog)
        return Extent(earliest=min(times), latest=max(times), rows=rows) if times else None

    @cached_property
    def _archived(self) -> Watched[tuple[int, list[int]]]:
        """How many air readings there are, and the first and last time of any history."""

        def read() -> tuple[int, list[int]]:
            segments = [segment for shard in range(SHARDS) for segment in self.history.raw["air"].segments(shard)]
            rows = sum(segment.rows for segment in segments)
            segments += [segment for shard in range(SHARDS) for segment in self.history.smoothed.segments(shard)]
            times = [time for segment in segments for time in (segment.earliest, segment.latest)]
            return rows, [min(times), max(times)] if times else []

        return Watched(self.announcements, "archive", read, seconds=3600)


def _has_runs(panel: Panel) -> bool:
    filled = panel.channel("air_count") > 0
    return bool((filled[:, 2:] & filled[:, 1:-1] & filled[:, :-2]).any())


def _filled_steps(panels: list[Panel]) -> int:
    return sum(int((panel.channel("air_count") > 0).any(axis=0).sum()) for panel in panels)
