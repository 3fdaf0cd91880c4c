"""The fleet's part of a cycle: plans the routes, and gives every pass its truck and time."""

import logging
from contextlib import AbstractContextManager
from dataclasses import dataclass

from dustcast.alerts.changes import SiteChanges
from dustcast.alerts.road_times import RoadTimes
from dustcast.core.clock import CYCLE_SECONDS, Clock
from dustcast.core.words import translatable
from dustcast.planning.editor import AlertEditor
from dustcast.planning.fleet.current import still_wanted
from dustcast.planning.fleet.plan import RoutePlan
from dustcast.planning.fleet.routing import Fleet, plan_routes
from dustcast.planning.passes import OPEN
from dustcast.planning.placing import Places
from dustcast.planning.step import conclude, prepare
from dustcast.settings.current import CurrentSettings
from dustcast.store.db import REDIS_ERRORS, by_shard
from dustcast.store.leases import Leases
from dustcast.store.passes import PassStore
from dustcast.store.routes import RouteStore
from dustcast.store.trucks import TruckStore
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

_TRACK_SECONDS = 2 * CYCLE_SECONDS


@dataclass(frozen=True)
class Routes:
    store: RouteStore
    passes: PassStore
    trucks: TruckStore
    changes: SiteChanges
    leases: Leases
    settings: CurrentSettings
    clock: Clock
    roads: RoadTimes

    def unchanging(self) -> AbstractContextManager[None]:
        """Held to plan, and to do what a plan that is under way must not overlook."""
        return self.leases.hold("the routes")

    def plan(self) -> None:
        """If that fails, the old routes stay, marked with the error, and the alerts are announced all the same."""
        if (rules := self.settings().fleet) is None:
            return
        states = self.changes.store
        with self.unchanging():
            now, previous = self.clock(), self.store.load()
            out_of_service = self.trucks.out_of_service()
            in_service = rules.trucks.keys() - out_of_service
            editors = [
                self.changes.editor(site, state, now) for site, state in states.read(self.passes.sites()).items()
            ]
            busy = [editor.site for editor in editors if editor.state.open_passes]
            try:
                for editor in editors:
                    prepare(editor, in_service)
                roads = self.roads.of(rules)
                tracks = self.trucks.tracks(in_service, now - _TRACK_SECONDS)
                fleet = Fleet(self.settings(), previous, roads, tracks, out_of_service)
                plan = plan_routes([own for editor in editors for own in editor.state.passes], fleet, now)
            except REDIS_ERRORS:
                raise
            except Exception as error:
                known = isinstance(error, DustcastError)
                log.error("routes were not planned: %s", error, exc_info=not known)
                plan = previous.model_copy(
                    update={"error": str(error) if known else translatable("see the worker's log")}
                )
            # Each pass keeps its own reason for having no truck.
            self.store.save(plan.model_copy(update={"unrouted": ()}))
            self.changes.stats.set({"routes_failed": float(plan.error is not None)})
            places = Places(plan)

            def place(editor: AlertEditor) -> bool:
                prepare(editor, in_service)
                conclude(editor, places)
                return True

            for shard, sites in by_shard(busy).items():
                self.changes.on_many(shard, states.held(shard, sites), now, place)

    def current(self, *, unrouted: bool = True) -> RoutePlan | None:
        """None when no fleet is configured. The passes with no truck can be many, so `unrouted` can leave them out."""
        settings, now = self.settings(), self.clock()
        if settings.fleet is None:
            return None
        plan = self.store.load()
        planned_at = plan.planned_at.timestamp() if plan.planned_at else now
        stale = bool(plan.error) or now - planned_at > 2 * CYCLE_SECONDS
        in_service = settings.fleet.trucks.keys() - self.trucks.out_of_service()
        routes = tuple(route for route in plan.routes if route.truck in in_service)
        horizon = planned_at + 3600 * settings.fleet.horizon_hours
        plan = plan.model_copy(update={"stale": stale, "routes": routes})
        passes = self.passes.recent(lambda line: line.state in OPEN and (unrouted or line.trouble != "no_truck"))
        still_open = [own for own in passes if own.is_open]
        return still_wanted(plan, still_open, settings, horizon, now, self.passes.lately_done())
