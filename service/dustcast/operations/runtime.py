"""Builds each store once, and the stages that work on them. Code below `operations` is handed only what it uses."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

import pyarrow as pa

from dustcast.alerts.changes import SiteChanges
from dustcast.alerts.road_times import RoadTimes
from dustcast.alerts.routes import Routes
from dustcast.alerts.tracker import Tracker
from dustcast.buckets.history import History, by_own_names
from dustcast.buckets.imports import commit_import
from dustcast.buckets.in_service import ActiveRoster, CorrectedWindows
from dustcast.buckets.updating import BucketUpdater
from dustcast.core.clock import Clock
from dustcast.core.supervision import Supervisor
from dustcast.delivery.chats import Digests
from dustcast.forecasting.live_surroundings import SurroundedPanels
from dustcast.forecasting.serving_models import ServingModels
from dustcast.forecasting.training import Trainer
from dustcast.forecasting.training_history import TrainingHistory
from dustcast.forecasting.weather.polling import Poller
from dustcast.readings.intake import Intake
from dustcast.settings.current import CurrentSettings
from dustcast.settings.load import Settings
from dustcast.store.alerts import AlertStore
from dustcast.store.announcements import Announcements
from dustcast.store.blobs import Blobs
from dustcast.store.db import REDIS_ERRORS, SHARDS, Database
from dustcast.store.drivers import DriverStore
from dustcast.store.forecasts import Forecasts
from dustcast.store.jobs import Jobs
from dustcast.store.keys import Keys
from dustcast.store.leases import Leases
from dustcast.store.log import Log, Tail
from dustcast.store.log_writer import LogWriter
from dustcast.store.monitors import Monitors
from dustcast.store.outbox import Outbox
from dustcast.store.passes import PassStore
from dustcast.store.private_redis import private_redis, private_url
from dustcast.store.registry import Registry
from dustcast.store.rejections import Rejections
from dustcast.store.reports import Reports
from dustcast.store.resends import Resends
from dustcast.store.routes import RouteStore
from dustcast.store.service_settings import command_settings
from dustcast.store.sessions import Sessions
from dustcast.store.shares import Shares
from dustcast.store.site_edits import LEASE, SiteEditStore
from dustcast.store.skill import SkillStore
from dustcast.store.states import StateStore
from dustcast.store.stats import Stats
from dustcast.store.trucks import TruckStore
from dustcast.store.weather import Polls, WeatherArchive
from dustcast_models.data.channels import Kind
from dustcast_models.errors import DustcastError


class Runtime:
    """Making one touches neither Redis nor the disk. Read `settings` each time, because a reload replaces it."""

    def __init__(self, settings: Settings, clock: Clock = time.time, config: Path | None = None) -> None:
        self.clock, self._private_redis_stopped, self._lacks_redis_url = clock, False, False
        url, storage = settings.redis_url, settings.storage_url
        self.db = db = Database(
            url.get_secret_value() if url else private_url(settings.data_dir), settings.redis_min_replicas
        )
        self.blobs = blobs = Blobs(storage.get_secret_value() if storage else settings.data_dir)
        self.announcements = announcements = Announcements(db)
        self.site_edits = SiteEditStore(blobs, announcements)
        self.current = current = CurrentSettings(settings, config, self.site_edits.current)

        # The stores, in the order of the data.
        self.log, self.rejections, self.roster = Log(db), Rejections(db), ActiveRoster(db, current)
        self.monitors = Monitors(db)
        self.history, self.windows = History(blobs, self._read_tail, current), CorrectedWindows(db, current)
        self.weather, self.polls, self.shares = WeatherArchive(blobs), Polls(db), Shares(db)
        self.registry, self.forecasts, self.skill = Registry(blobs), Forecasts(db, blobs), SkillStore(db)
        self.states, self.trucks, self.outbox = StateStore(db, blobs), TruckStore(db, blobs), Outbox(db)
        self.alerts, self.passes, self.drivers = AlertStore(self.states), PassStore(self.states), DriverStore(db)
        self.jobs, self.leases, self.stats, self.sessions = Jobs(db), Leases(db), Stats(db), Sessions(db)
        self.reports = Reports(db)

        self.bucket_updater = BucketUpdater(
            self.history, self.windows, self.roster, self.log, self.leases, announcements, self._keep_steps, clock
        )
        self.weather_poller = Poller(self.weather, self.polls, self.stats, self.leases, current, clock)
        self.training_history = TrainingHistory(self.history, self.weather, self.log, announcements, clock)
        self.trainer = Trainer(self.registry, current, clock)
        self.changes = SiteChanges(self.states, self.stats, current, clock)
        self.tracker = Tracker(self.trucks, self.changes)
        roads = RoadTimes(self.stats, clock)
        self.routes = Routes(
            RouteStore(db, blobs), self.passes, self.trucks, self.changes, self.leases, current, clock, roads
        )
        self.digests = Digests(self.outbox, self.alerts, self.roster, self.leases, current, clock)

    @property
    def settings(self) -> Settings:
        return self.current.settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self.current.settings = settings

    @classmethod
    def for_command(cls, config: Path | None, data_dir: Path | None) -> Self:
        """For commands that work whether or not the service is running."""
        settings, lacking = command_settings(config, data_dir)
        if "storage_url" in lacking:
            raise _lacks("storage_url")
        runtime = cls(settings)
        runtime._lacks_redis_url = "redis_url" in lacking
        runtime._private_redis_stopped = runtime.settings.redis_url is None and not runtime.db.reachable()
        runtime.current.reload()
        return runtime

    @contextmanager
    def redis_running(self) -> Iterator[None]:
        """For a command that needs what is in Redis: runs the private server for as long, if the service is stopped."""
        if self._lacks_redis_url:
            raise _lacks("redis_url")
        with ExitStack() as stack:
            if self._private_redis_stopped:
                if not self.settings.data_dir.is_dir():
                    raise DustcastError(
                        f"there is no data folder {self.settings.data_dir}; give the service's --data-dir"
                    )
                stack.enter_context(private_redis(self.settings.data_dir))
                self._private_redis_stopped = False
                stack.callback(setattr, self, "_private_redis_stopped", True)
            yield

    @property
    def admin_key_file(self) -> Path:
        return self.settings.data_dir / "admin.key"

    @property
    def unarchived_marker(self) -> Path:
        """Exists while the private Redis may hold readings that the archive lacks, as after a crash."""
        return self.settings.data_dir / "redis" / "unarchived"

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.blobs, self.admin_key(), on_own_disk=self.settings.storage_url is None)

    def admin_key(self) -> str | None:
        if self.settings.admin_key:
            return self.settings.admin_key.get_secret_value()
        return self.admin_key_file.read_text().strip() if os.access(self.admin_key_file, os.R_OK) else None

    def make_data_dir(self) -> None:
        try:
            self.settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise DustcastError(f"cannot use the data folder: {error}") from None

    def import_readings(self, chunks: Iterable[tuple[Kind, pa.Table]], weather: pa.Table | None = None) -> None:
        """Adds all of the readings, and of the rows of weather forecasts, to the archive, or none."""
        self.make_data_dir()
        aliases = self.settings.aliases()
        named = ((kind, by_own_names(table, aliases)) for kind, table in chunks)
        forecasts = [(self.weather.archive, *part) for part in self.weather.by_shard(weather)] if weather else []
        latest = commit_import(self.blobs, self.history, named, self.clock(), forecasts)
        self.announcements.announce("imports", "archive")
        # A worker would find the sites by itself, a little later.
        with suppress(*REDIS_ERRORS):
            self.roster.advance(latest)

    def new_supervisor(self) -> Supervisor:
        """What fails under it shows in every API process."""
        return Supervisor(self.stats.note_failing, REDIS_ERRORS)

    def new_intake(self) -> Intake:
        """Each event loop needs its own."""
        writer = LogWriter(self.db, self.settings.limits.backlog_bytes)
        return Intake(writer, self.roster, self.rejections, Resends(self.db), self.current, self.clock)

    def live_panels(self, now: float) -> SurroundedPanels:
        return SurroundedPanels(self.windows, self.shares, self.weather, self.stats, self.settings, now)

    def serving_models(self, device: str) -> ServingModels:
        return ServingModels(self.registry, self.stats, self.clock, device)

    def _keep_steps(self, steps: dict[str, int]) -> None:
        # An edit may be waiting for the caller's shard, so this gives way. The site's next reading brings it back.
        with suppress(DustcastError), self.leases.hold(LEASE, wait=2):
            edits = self.site_edits.load()
            edits.steps |= steps
            self.site_edits.save(edits)
        self.current.reload()

    def _read_tail(self, shard: int) -> Tail:
        return self._abandoned_tails[shard] if self._private_redis_stopped else self.log.tail(shard)

    @cached_property
    def _abandoned_tails(self) -> list[Tail]:
        if not (self._lacks_redis_url or self.unarchived_marker.exists()):
            return [Tail()] * SHARDS
        with self.redis_running():
            return [self.log.tail(shard) for shard in range(SHARDS)]


def _lacks(secret: str) -> DustcastError:
    variable = f"DUSTCAST_{secret.upper()}"
    return DustcastError(f"the service on this data folder has a {secret}; give this command the same {variable}")
