"""The roster and the windows as the settings make them: without retired sites, and with corrected values."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import compress
from typing import TypeVar

from dustcast.buckets.corrections import correct_panel
from dustcast.settings.load import Settings
from dustcast.store.db import SHARDS, Database
from dustcast.store.roster import Latest, Roster
from dustcast.store.windows import Windows
from dustcast_models.data.arrays import Bools
from dustcast_models.data.channels import Kind
from dustcast_models.data.panel import Panel
from dustcast_models.data.smoothing import BUCKET_COLUMNS

T = TypeVar("T")


class ActiveRoster(Roster):
    def __init__(self, db: Database, settings: Callable[[], Settings]) -> None:
        super().__init__(db)
        self._settings = settings

    def all(self, shards: Iterable[int] = range(SHARDS), *, retired: bool = False) -> Latest:
        found = super().all(shards)
        return found if retired else self._active(found)

    def times(self, kind: Kind) -> dict[str, float]:
        return self._active(super().times(kind))

    def _active(self, found: dict[str, T]) -> dict[str, T]:
        return dict(compress(found.items(), _in_service(self._settings(), list(found)).tolist()))


class CorrectedWindows(Windows):
    def __init__(self, db: Database, settings: Callable[[], Settings]) -> None:
        super().__init__(db)
        self._settings = settings

    def read(self, shard: int, now: float, *, long: bool = True, only: Collection[str] = BUCKET_COLUMNS) -> list[Panel]:
        settings, panels = self._settings(), []
        for panel in super().read(shard, now, long=long, only=only):
            if (kept := _in_service(settings, panel.sites)).any():
                panels.append(correct_panel(settings, panel.where(kept)))
        return panels


def _in_service(settings: Settings, sites: Sequence[str]) -> Bools:
    return settings.alike(sites).each(lambda own: not own.retired, bool)
