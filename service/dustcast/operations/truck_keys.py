"""A truck's keys and links end with it, so that they never work for a later truck of the same name."""

from contextlib import suppress

from dustcast.operations.runtime import Runtime
from dustcast_models.errors import DustcastError


def revoke_unless_in_fleet(runtime: Runtime, truck: str | None = None) -> None:
    """Those of one truck, or of every truck that is gone."""
    # Listed first, so that none can be of a truck that was added after the fleet was read.
    keys = [key for key in runtime.keys.all() if key.truck and truck in (None, key.truck)]
    runtime.current.reload()
    edited = runtime.site_edits.load().fleet.over(runtime.current.configured)
    # A truck whose edit is refused only waits for that to be put right.
    trucks = {*(edited.fleet.trucks if edited.fleet else ()), *edited.refused}
    if gone := [key.id for key in keys if key.truck not in trucks]:
        # Another process may have come first.
        with suppress(DustcastError):
            runtime.keys.revoke(*gone)


class FleetWatcher:
    """Sees to the trucks that are taken out of the configuration file."""

    def __init__(self, runtime: Runtime) -> None:
        # So a start with no fleet at all revokes nothing: it may only have lacked its --config.
        self._runtime, self._seen = runtime, set[str]()

    def __call__(self) -> None:
        fleet = self._runtime.settings.fleet
        if (trucks := set(fleet.trucks if fleet else ())) != self._seen:
            revoke_unless_in_fleet(self._runtime)
            self._seen = trucks
