"""A request for every address of the API, the console and the driver's page, for benchmarks.interfaces to time.

Those that change something are in the order of a working day, so that each finds what it needs.
"""

import re
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from benchmarks.country import DISTRICT
from dustcast_models.data.grid import DAY
from tests.support.console import text_of, token_of
from tests.support.service import ADMIN_KEY, NOON

SITE, OTHER_SITE, TRUCK, MONITOR = "load-0", "load-49", "timed-truck", "0" * 24
NORTH, EAST = DISTRICT.positions[DISTRICT.sites[0]]
FORTNIGHT = "first=2026-02-15&last=2026-02-28"
QUERIES = {
    "/v1/export/{table}": f"site={SITE}",
    "/v1/sites/{site}/series": f"from={NOON - 14 * DAY}",
    "/v1/positions/osmand": f"id={TRUCK}&lat={NORTH}&lon={EAST}",
}
PAGES = (
    *("/", "/?find=load-4", "/drive", "/console/alerts?stage=resolved", "/console/routes?format=csv"),
    *(f"/console/{page}" for page in ("alerts", "trucks", "activity", "reports", "setup")),
    *(f"/console/{page}?id={TRUCK}" for page in ("truck", "truck/link", "setup/truck")),
    *(f"/console/{page}?id={SITE}" for page in ("site", "site/weather", "site/arrivals", "site/explanation")),
    f"/console/setup/site?id={SITE}",
    f"/console/site/past?id={SITE}&{FORTNIGHT}",
    f"/console/site/download?id={SITE}&{FORTNIGHT}&table=comparison&pollutant=pm25",
)


class Requests:
    """`timed(name, action, runs)` gives the action's result, or None if it is skipped."""

    def __init__(self, api, timed):
        self._api, self._timed = api, timed
        api.http.post("/console/sign-in", data={"key": ADMIN_KEY, "token": self._token()})
        self._signs = {"token": self._token()}

    def send_all(self):
        # Made first, so that the new truck is not called to other work before it.
        job = self._checked("POST", f"/v1/sites/{SITE}/jobs", json={"reason": "timing", "passes": 2}).json()
        self._set_up_a_truck()
        alert, own = self._work_a_job(job)
        self._read_everything(alert, own)
        self._drive(own)
        self._take_things_in()
        self._work_an_alert(alert)
        self._make_reports()
        self._edit_a_site()
        self._form("/console/truck/revoke-links", TRUCK)
        self._form("/console/setup/truck/remove", TRUCK)

    def _set_up_a_truck(self):
        self._form("/console/setup/depot", id="timed-depot", latitude=NORTH, longitude=EAST, datum="wgs84")
        self._form("/console/setup/truck", id=TRUCK, depot="timed-depot", tank_litres=10_000, water_truck="on")
        self._form("/console/truck/link", TRUCK)
        self._send("POST", "/v1/routes")

    def _work_a_job(self, job):
        own = {"pass_id": job["next_pass"]}
        self._send("POST", "/v1/passes/{pass_id}/assign", {"truck": TRUCK}, **own)
        self._send("POST", "/v1/passes/{pass_id}/accept", **own)
        self._send("POST", "/v1/routes/{truck}/accept")
        self._send("POST", "/v1/passes/{pass_id}/miss", {"reason": "other"}, **own)
        self._send("POST", "/v1/passes/{pass_id}/undo", **own)
        self._send("POST", "/v1/sites/{site}/jobs", {"reason": "another", "passes": 1})
        return job["id"], job["next_pass"]

    def _read_everything(self, alert, own):
        paths = self._api.http.get("/openapi.json").json()["paths"]
        for path in (path for path in paths if "get" in paths[path] and not path.startswith("/sensors")):
            query = dict(parse_qsl(QUERIES.get(path, "")))
            self._send("GET", path, query=query, alert_id=alert, pass_id=own, table="buckets")
        for table in ("passes", "alerts"):
            self._send("GET", f"/v1/export/{table}")
        for page in (*PAGES, "/console/alerts/{alert_id}/history"):
            self._send("GET", page, alert_id=alert)

    def _drive(self, own):
        link = re.search(r"/drive#(\w+)", self._api.http.get("/console/truck/link", params={"id": TRUCK}).text)
        headers = {"Authorization": f"Bearer {link[1]}"}
        self._send("GET", "/drive/sheet", headers=headers)
        self._send("POST", "/drive/taps", {"id": "1", "action": "accept", "stops": [{"id": own}]}, headers=headers)
        self._send("POST", "/v1/passes/{pass_id}/complete", pass_id=own)
        self._send("POST", "/v1/sites/{site}/passes", {"at": NOON - 600})
        self._send("PUT", "/v1/trucks/{truck}/service", {"in_service": False})
        self._form("/console/truck/service", TRUCK, in_service="true")

    def _take_things_in(self):
        position = {"latitude": NORTH, "longitude": EAST}
        self._send("POST", "/v1/trucks/{truck}/positions", position)
        self._send("POST", "/v1/positions/traccar", {"device": {"uniqueId": TRUCK}, "position": position})
        hours = [{"issued_at": NOON, "time": NOON + 3600 * hour, "temperature": 20} for hour in range(48)]
        self._send("POST", "/v1/weather", hours)
        self._send("PUT", "/v1/hj212/devices/{mn}", {"site": OTHER_SITE, "password": "123456"}, mn=MONITOR)
        self._send("DELETE", "/v1/hj212/devices/{mn}", mn=MONITOR)

    def _work_an_alert(self, alert):
        for action, body in (("acknowledge", None), ("assign", {"assignee": TRUCK}), ("dismiss", None)):
            self._send("POST", f"/v1/alerts/{{alert_id}}/{action}", body, alert_id=alert)
        self._send("POST", "/v1/alerts/{alert_id}/restore", alert_id=alert)
        self._send("PUT", "/v1/sites/{site}/silence", {"reason": "timing", "minutes": 5})
        self._send("DELETE", "/v1/sites/{site}/silence")

    def _make_reports(self):
        for kind, fields in (
            ("monthly", {"month": "2026-02-01"}),
            ("replay", {"first": "2026-02-27", "last": "2026-02-28", "place": SITE}),
        ):

            def make(kind=kind, fields=fields):
                self._checked("POST", f"/console/reports/{kind}", data=fields | self._signs)
                while "data-waiting" in (page := self._api.http.get("/console/reports").text):
                    time.sleep(0.2)
                return re.search(r'id="report-(\w+)"', page)[1]

            if report := self._timed(f"POST /console/reports/{kind}, until it is made", make, 1):
                self._send("GET", "/console/reports/file", query={"id": report}, label=f"({kind})")
                self._form("/console/reports/remove", report)

    def _edit_a_site(self):
        rules = {"water_litres": 2500, "priority": 2, "water_truck": "on", "latitude": NORTH, "longitude": EAST}
        self._form("/console/setup/site", OTHER_SITE, name="Another road", **rules)
        self._form("/console/site/maintenance", OTHER_SITE, on="on")

    def _send(self, method, path, body=None, query=None, headers=None, label="", **names):
        """A request that changes something is sent even if it is not to be timed, since later ones may need it."""
        url = path.format(site=SITE, truck=TRUCK, **names) + (f"?{urlencode(query)}" if query else "")

        def send():
            return self._checked(method, url, json=body, headers=headers)

        reply = self._timed(f"{method} {path} {label}".strip(), send, 3 if method == "GET" else 1)
        return reply or (None if method == "GET" else send())

    def _form(self, path, subject=None, /, **fields):
        def send():
            query = {"id": subject} if subject else None
            return self._checked("POST", path, params=query, data=fields | self._signs)

        return self._timed(f"POST {path}", send, 1) or send()

    def _checked(self, method, url, **options):
        """A refusal is quick, so its time would mislead."""
        reply = self._api.http.request(method, url, **options)
        signed_out = urlsplit(reply.headers.get("location", "")).path == "/console/sign-in"
        if reply.is_error or signed_out:
            print(f"REFUSED: {method} {url} was answered with {reply.status_code}: {text_of(reply.text)[-200:]}")
        return reply

    def _token(self):
        return token_of(self._api.http.get("/console/sign-in"))
