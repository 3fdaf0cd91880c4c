"""The latest plan of routes: in Redis, and in a file from which an emptied Redis gets it back."""

import logging

from pydantic import ValidationError

from dustcast.planning.fleet.plan import RoutePlan
from dustcast.store.archive import ROOT
from dustcast.store.blobs import Blobs
from dustcast.store.db import Database, global_key
from dustcast.store.state_upgrade import planned_id

log = logging.getLogger(__name__)

_KEY, _FILE = global_key("routes"), f"{ROOT}/trucks/routes.json"


class RouteStore:
    def __init__(self, db: Database, blobs: Blobs) -> None:
        self._db, self._blobs = db, blobs

    def load(self) -> RoutePlan:
        try:
            plan = RoutePlan.model_validate_json(self._db.client.get(_KEY) or self._blobs.get(_FILE) or "{}")
        except ValidationError:
            log.error("the stored routes are damaged, and will be planned afresh")
            return RoutePlan()
        for job in (visit.job for route in plan.routes for visit in route.visits):
            if job and job.alert and not job.id:
                job.id = planned_id(job.alert, job.due_at)
        return plan

    def save(self, plan: RoutePlan) -> None:
        self._db.client.set(_KEY, text := plan.model_dump_json().encode())
        try:
            self._blobs.put(_FILE, text)
        except OSError as error:
            log.error("the routes are in Redis alone until the archive can be written: %s", error)
