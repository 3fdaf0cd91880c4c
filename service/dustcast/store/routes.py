"""The latest plan of routes."""

from dustcast.planning.fleet.plan import RoutePlan
from dustcast.store.db import Database, global_key

_KEY = global_key("routes")


class RouteStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def load(self) -> RoutePlan:
        stored = self._db.client.get(_KEY)
        return RoutePlan.model_validate_json(stored) if stored else RoutePlan()

    def save(self, plan: RoutePlan) -> None:
        self._db.client.set(_KEY, plan.model_dump_json())
