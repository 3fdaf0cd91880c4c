"""Add, change or remove a truck, or add a depot. These are stored with the edits of sites."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from dustcast.core.errors import Conflict, Invalid, NotFound
from dustcast.core.words import say
from dustcast.operations.routes import NO_SUCH_TRUCK, plan_again
from dustcast.operations.runtime import Runtime
from dustcast.operations.sites.edits import check_unedited, editing, store_edits
from dustcast.operations.truck_keys import revoke_unless_in_fleet
from dustcast.settings.edits import EditKind
from dustcast.settings.fleet import WaterPoint
from dustcast.settings.fleet_edits import EditedFleet, FleetEdits


def edited_fleet(runtime: Runtime) -> EditedFleet:
    return runtime.site_edits.current().fleet.over(runtime.current.configured)


def configure_truck(runtime: Runtime, truck: str, changes: Mapping[str, Any], by: str, seen: int | None = None) -> None:
    """The changes are written as in the truck's table of the configuration file. A new name adds a truck."""
    with _editing(runtime, "truck_changed", truck, by, seen) as edits:
        revoke_unless_in_fleet(runtime, truck)
        edits.trucks[truck] = (edits.trucks.get(truck) or {}) | dict(changes)


def remove_truck(runtime: Runtime, truck: str, by: str, seen: int | None = None) -> None:
    """Its passes go to other trucks, those that it has made stay on record, and its keys and links are revoked."""
    with _editing(runtime, "truck_removed", truck, by, seen) as edits:
        configured = runtime.current.configured.fleet
        if configured and truck in configured.trucks:
            edits.trucks[truck] = None
        elif edits.trucks.pop(truck, None) is None:
            raise NotFound(say(NO_SUCH_TRUCK))
    revoke_unless_in_fleet(runtime, truck)


def place_depot(runtime: Runtime, depot: str, point: WaterPoint, by: str, seen: int | None = None) -> None:
    """A new name adds a depot."""
    with _editing(runtime, "depot_changed", depot, by, seen) as edits:
        if (fleet := runtime.settings.fleet) and depot in fleet.refills:
            raise Conflict(say("a refill point has that name"))
        edits.depots[depot] = point


@contextmanager
def _editing(runtime: Runtime, change: EditKind, name: str, by: str, seen: int | None) -> Iterator[FleetEdits]:
    with editing(runtime, by) as edits:
        check_unedited(
            edits, name, (change,) if change == "depot_changed" else ("truck_changed", "truck_removed"), seen
        )
        before = edits.fleet.over(runtime.current.configured)
        yield edits.fleet
        after = edits.fleet.over(runtime.current.configured)
        for truck, cause in after.refused.items():
            if truck == name or truck not in before.refused:
                raise Invalid(cause)
        if after == before:
            return
        edits.note(runtime.clock(), by, change, name)
        store_edits(runtime, edits)
    plan_again(runtime)
