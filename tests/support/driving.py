"""A small fleet with jobs, and its driver's page used without a browser."""

import html
import re
import uuid

import httpx

from dustcast.core.clock import iso
from dustcast.operations.drivers.links import console_link

TRUCK = "粤B<1>"
SITES = {
    "bay": {"latitude": 22.51, "longitude": 114.01, "name": "Moon Bay, <west>"},
    "quarry": {"latitude": 22.52, "longitude": 114.02},
}
FLEET = {
    "depots": {"yard": {"latitude": 22.5, "longitude": 114}},
    "refills": {"hydrant": {"latitude": 22.515, "longitude": 114.015}},
    "trucks": {
        TRUCK: {"depot": "yard", "tank_litres": 4000},
        "spare": {"depot": "yard", "tank_litres": 4000},
    },
    "solve_seconds": 0,
}


class Driver:
    def __init__(self, service, truck=TRUCK):
        self.service, self.truck = service, truck
        self.link = console_link(service.runtime, truck, service.url, make=True)
        self.headers = {"Authorization": f"Bearer {self.link.partition('#')[2]}", "Accept": "application/json"}

    def order(self, site, minutes=0, reason="spilt soil", litres=3000):
        """Makes a job for this truck, and gives the id of its pass."""
        http, order = self.service.http, {"reason": reason, "water_litres": litres}
        order |= {"at": iso(self.service.clock() + 60 * minutes)} if minutes else {}
        if not self.service.alerts():
            self.service.post([{"site": name, "pm25": 5} for name in SITES])
        self.service.start_worker()
        stop = http.post(f"/v1/sites/{site}/jobs", json=order).raise_for_status().json()["id"]
        [own] = http.get("/v1/passes", params={"alert": stop}).json()["passes"]
        self.give(own["id"], self.truck)
        return own["id"]

    def give(self, stop, truck):
        self.service.http.post(f"/v1/passes/{stop}/assign", json={"truck": truck}).raise_for_status()

    def call_off(self, stop):
        self.service.http.post(f"/v1/alerts/{self.record(stop)['alert']}/dismiss").raise_for_status()

    def record(self, stop):
        return self.service.http.get(f"/v1/passes/{stop}").raise_for_status().json()

    def get(self) -> httpx.Response:
        return self.service.http.get("/drive/sheet", headers=self.headers)

    def text(self):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", self.get().raise_for_status().json()["html"])).split())

    def notices(self):
        return re.findall(r'data-notice="(\w+)"', self.get().json()["html"])

    def tap(self, action, *stops, **fields):
        stops = [{"id": stop} if isinstance(stop, str) else stop for stop in stops]
        tap = {"id": uuid.uuid4().hex, "action": action, "stops": stops} | fields
        return self.service.http.post("/drive/taps", json=tap, headers=self.headers)
