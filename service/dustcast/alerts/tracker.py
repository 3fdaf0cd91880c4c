"""Takes in trucks' positions, and confirms the passes that they show."""

from bisect import bisect_left
from collections.abc import Sequence

from dustcast.alerts.changes import SiteChanges
from dustcast.planning.fleet.positions import METRES_A_DEGREE, TruckPosition
from dustcast.planning.tracking import REACH_SECONDS, confirm_by_dwell
from dustcast.settings.load import Settings
from dustcast.store.trucks import TruckStore


class Tracker:
    def __init__(self, trucks: TruckStore, changes: SiteChanges) -> None:
        self._trucks, self._changes = trucks, changes
        self._by_latitude: tuple[Settings | None, list[tuple[float, float, str]]] = None, []

    def report(self, truck: str, positions: Sequence[TruckPosition]) -> None:
        """They may come late, and in any order."""
        changes, settings, now = self._changes, self._changes.settings(), self._changes.clock()
        self._trucks.add_positions(truck, positions, now, 3600 * settings.retention.position_hours)
        times = [position.time for position in positions]
        for site, state in changes.store.read(self._sites_at(settings, positions)).items():
            if any(own.truck == truck and own.state != "done" for own in state.passes):
                track = self._trucks.tracks([truck], min(times) - REACH_SECONDS, max(times) + REACH_SECONDS)[truck]
                # Most positions confirm nothing, which is found out on a copy and costs no write.
                if confirm_by_dwell(changes.editor(site, state, now), truck, track):
                    changes.on_site(site, confirm_by_dwell, truck, track)

    def _sites_at(self, settings: Settings, positions: Sequence[TruckPosition]) -> set[str]:
        mapped, sites = self._by_latitude
        if mapped is not settings:
            placed = ((own.latitude, own.longitude, site) for site, own in settings.sites.items())
            sites = sorted(
                (north, east, site) for north, east, site in placed if north is not None and east is not None
            )
            self._by_latitude = settings, sites
        metres = settings.fleet.dwell_metres if settings.fleet else 0
        found = set()
        for position in positions:
            south, north = (
                bisect_left(sites, (position.latitude + way * metres / METRES_A_DEGREE,)) for way in (-1, 1)
            )
            found |= {site for *place, site in sites[south:north] if position.metres_to(*place) <= metres}
        return found
