"""The roster and the windows as the settings make them: without retired sites, and with corrected values."""

from collections.abc import Callable, Collection, Iterable

from dustcast.buckets.corrections import correct_panel
from dustcast.settings.load import Settings
from dustcast.store.db import SHARDS, Database
from dustcast.store.roster import Latest, Roster
from dustcast.store.windows import Windows
from dustcast_models.data.panel import Panel
from dustcast_models.data.smoothing import BUCKET_COLUMNS


class ActiveRoster(Roster):
    def __init__(self, db: Database, settings: Callable[[], Settings]) -> None:
        super().__init__(db)
        self._settings = settings

    def all(self, shards: Iterable[int] = range(SHARDS), *, retired: bool = False) -> Latest:
        found, own = super().all(shards), self._settings().sites
        if not retired:
            for site in found.keys() & own.keys():
                if own[site].retired:
                    del found[site]
        return found


class CorrectedWindows(Windows):
    def __init__(self, db: Database, settings: Callable[[], Settings]) -> None:
        super().__init__(db)
        self._settings = settings

    def read(self, shard: int, now: float, *, long: bool = True, only: Collection[str] = BUCKET_COLUMNS) -> list[Panel]:
        settings, panels = self._settings(), []
        for panel in super().read(shard, now, long=long, only=only):
            rows = [row for row, site in enumerate(panel.sites) if not settings.site(site).retired]
            if rows:
                panels.append(correct_panel(settings, panel if len(rows) == len(panel.sites) else panel.take(rows)))
        return panels
