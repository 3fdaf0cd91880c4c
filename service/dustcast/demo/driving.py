"""Simulated trucks, which follow their routes in straight lines and report their positions as a tracker would."""

import logging
from urllib.parse import quote

import httpx

from dustcast.core.clock import utc
from dustcast.operations.trucks import TruckStatus, Whereabouts
from dustcast.planning.fleet.plan import Place, Route, RoutePlan

log = logging.getLogger(__name__)


def drive_trucks(service: httpx.Client, now: float) -> None:
    """Moves each truck on from its last position, so as to reach its next place on time."""
    try:
        plan = RoutePlan.model_validate_json(service.get("/v1/routes").raise_for_status().content)
        for truck in service.get("/v1/trucks").raise_for_status().json()["trucks"]:
            if route := plan.route(truck["id"]):
                status = TruckStatus.model_validate(truck)
                latitude, longitude = _position(route, status.position, now)
                report = {"time": now, "latitude": latitude, "longitude": longitude}
                service.post(f"/v1/trucks/{quote(route.truck, safe='')}/positions", json=report).raise_for_status()
    except httpx.HTTPError as error:
        log.warning("the trucks did not move: %s", error)


def _position(route: Route, last: Whereabouts | None, now: float) -> tuple[float, float]:
    here = (last.latitude, last.longitude) if last else _degrees(route.origin)
    # A pass leaves the route once it is confirmed, and the truck then waits until it must leave for the next place.
    visit = next(iter(route.visits), None)
    if last is None or visit is None or utc(now) <= visit.leave_at:
        return here
    since = max(last.time, visit.leave_at).timestamp()
    share = min((now - since) / max(visit.arrive_at.timestamp() - since, 1), 1)
    there = _degrees(visit.place)
    return here[0] + share * (there[0] - here[0]), here[1] + share * (there[1] - here[1])


def _degrees(place: Place) -> tuple[float, float]:
    return place.latitude or 0, place.longitude or 0
