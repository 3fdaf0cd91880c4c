"""Plans the fleet's routes from the open alerts, and reads them back."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dustcast.alerts.changes import AlertChanges
from dustcast.alerts.road_times import RoadTimes
from dustcast.core.clock import CYCLE_SECONDS, Clock, utc
from dustcast.planning.actions import note_dropped
from dustcast.planning.alert import Alert
from dustcast.planning.fleet.current import still_wanted
from dustcast.planning.fleet.duties import refills_of
from dustcast.planning.fleet.plan import Route, RoutePlan, Standing
from dustcast.planning.fleet.planner import make_plan
from dustcast.planning.fleet.progress import hold_to_truck, progress_of
from dustcast.planning.fleet.stops import stops_of
from dustcast.settings.current import CurrentSettings
from dustcast.settings.fleet import FleetSettings
from dustcast.store.alerts import AlertStore
from dustcast.store.leases import Leases
from dustcast.store.routes import RouteStore
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Routes:
    store: RouteStore
    alerts: AlertStore
    changes: AlertChanges
    leases: Leases
    settings: CurrentSettings
    clock: Clock
    roads: RoadTimes

    def plan(self) -> None:
        """An unreadable travel matrix leaves the old routes, marked with the error; it does not fail the cycle."""
        if (fleet := self.settings().fleet) is None:
            return
        with self.leases.hold("the routes"):
            previous = self.store.load()
            try:
                plan = self._plan(fleet, previous)
            except DustcastError as error:
                log.error("routes were not planned: %s", error)
                plan = previous.model_copy(update={"error": str(error)})
            self.store.save(plan)
            self._announce_dropped(plan)

    def current(self) -> RoutePlan | None:
        """None when no fleet is configured."""
        settings, now = self.settings(), self.clock()
        if settings.fleet is None:
            return None
        plan = self.store.load()
        planned_at = plan.planned_at.timestamp() if plan.planned_at else now
        stale = bool(plan.error) or now - planned_at > 2 * CYCLE_SECONDS
        routes = tuple(route for route in plan.routes if route.truck in settings.fleet.trucks)
        alerts = self.alerts.open_alerts()
        stops = stops_of(alerts, settings, now, planned_at + 3600 * settings.fleet.horizon_hours)
        return still_wanted(plan.model_copy(update={"stale": stale, "routes": routes}), stops, now)

    def _plan(self, fleet: FleetSettings, previous: RoutePlan) -> RoutePlan:
        settings, store = self.settings(), self.alerts
        folder = self.settings.config.parent if self.settings.config else Path()
        roads = self.roads.of(fleet, folder)
        timezone = fleet.timezone or settings.defaults.timezone or "UTC"

        def attempt(alerts: Sequence[Alert]) -> RoutePlan:
            now = self.clock()
            stops = stops_of(alerts, settings, now, now + 3600 * fleet.horizon_hours)
            completed = _completed(store, alerts, previous)
            waiting, progress = {stop.job.key: stop for stop in stops}, {}
            for name, truck in fleet.trucks.items():
                home, old = refills_of(fleet)[truck.depot].place, previous.route(name)
                if old is None or old.depot != home:
                    at_home = Standing(place=home, free_at=utc(0), water_litres=truck.tank_litres)
                    old = Route(truck=name, depot=home, origin=home, standing=at_home)
                progress[name] = progress_of(old, waiting, completed, now)
                for visit in progress[name].begun:
                    if visit.job:
                        del waiting[visit.job.key]
                hold_to_truck(name, progress[name].ahead, waiting)
            return make_plan(list(waiting.values()), fleet, now, progress, timezone=timezone, roads=roads)

        before = store.open_alerts()
        plan = attempt(before)
        # A crew that accepted during the search accepted the old route.
        after = store.open_alerts()
        return attempt(after) if _accepted(after) - _accepted(before) else plan

    def _announce_dropped(self, plan: RoutePlan) -> None:
        """A pass stays dropped until it is given a truck, though as its window closes it is merely out of reach."""
        routed = {visit.job.key for route in plan.routes for visit in route.visits if visit.job}
        crowded_out = {
            entry.job.key for entry in plan.unrouted if entry.reason in ("short_of_trucks", "too_many_stops")
        }
        alerts, dropped = self.alerts.open_alerts(), {}
        for alert in alerts:
            key = (alert.id, alert.plan.passes[0]) if alert.plan else None
            if key and (key in crowded_out or (alert.dropped and key not in routed)):
                dropped[alert.id] = key[1].timestamp()
        for site in {alert.site for alert in alerts if alert.dropped != (alert.id in dropped)}:
            self.changes.on_site(site, note_dropped, dropped)


def _accepted(alerts: Sequence[Alert]) -> set[str]:
    return {alert.id for alert in alerts if alert.state == "acknowledged"}


def _completed(store: AlertStore, alerts: Sequence[Alert], previous: RoutePlan) -> set[str]:
    """The alerts with a pass reported done since the last plan. A job made by hand is resolved by its last one."""
    if (since := previous.planned_at) is None:
        return set()
    known = {alert.id: alert for alert in alerts}
    done = set()
    for route in previous.routes:
        for job in (visit.job for visit in route.visits if visit.job):
            alert = known.get(job.alert) or store.get(job.alert)
            if alert and any(entry.change == "completed" and entry.at >= since for entry in alert.history):
                done.add(job.alert)
            elif job.alert not in known:
                break
    return done
