"""Real processes that are fed like a city's, and what must hold of them after any faults."""

import threading
import time
from collections import defaultdict
from contextlib import suppress

import httpx

from tests.support.deployment import webhook_table
from tests.support.node import ShiftedClock, node
from tests.support.receiver import Receiver
from tests.support.servers import RedisServer
from tests.support.service import NOON, eventually, runtime_for

QUARTER = 900
EVER = {"from": "2000-01-01T00:00:00Z"}
# A small backlog makes the worker archive all the time, so that faults land there too.
CONFIG = """
limits = {backlog_bytes = 2_000_000, header_seconds = 3, body_seconds = 3, sites_per_key = 5}
model.options.max_steps = 50
defaults.calibration = [{channel = "pm25", scale = 1.25}]
"""


class World:
    """Each round is a quarter-hour: readings, a cycle and one fault, all at once. One more site turns dusty in each."""

    def __init__(self, folder, stack, chance):
        self.chance, self.clock = chance, ShiftedClock(folder / "offset")
        self.clock.set(NOON + 30)
        self.redis = stack.enter_context(RedisServer(folder / "redis"))
        self.receiver = stack.enter_context(Receiver())
        self.runtime = runtime_for(folder / "data", self.redis.url, self.clock)
        config = CONFIG + webhook_table(self.receiver)
        # With a short lease, what a killed process held is taken over sooner.
        nodes = (node(role, folder, config, self.clock, self.redis.url, lease_seconds=4) for role in ("api", "worker"))
        self.api, self.worker = map(stack.enter_context, nodes)
        self.fed_until, self.dusty, self.sent = NOON - 2 * QUARTER, [], defaultdict(int)
        self.folder, self._done = folder, 0
        self.api.ready()

    def play(self, fault):
        self.clock.set(max(self.fed_until + QUARTER, NOON) + 30)
        self.dusty.append(f"site {len(self.dusty)}")
        self._fault, self._work = fault.__name__, threading.Thread(target=self.work, daemon=True)
        self._work.start()
        time.sleep(self.chance.uniform(0, 1) ** 2)
        fault(self)
        self.await_round()

    def await_round(self):
        """Returns once the round's readings are taken and its cycle is done."""
        self._work.join(120)
        assert self._done == len(self.dusty), f"the service did not recover from {self._fault}"

    def await_deliveries(self):
        eventually(lambda: self.ids_received().keys() >= set(self.dusty), 90)

    def new_site(self, kind):
        """One for a fault's own use, which the final check leaves out."""
        return f"{kind} {len(self.dusty)}"

    def work(self):
        until = int(self.clock()) // QUARTER * QUARTER
        for start in range(self.fed_until, until, 300):
            times = range(start, start + 300, 60)
            air = [
                {"site": site, "time": at, "pm25": self.chance.uniform(80, 90)} for site in self.dusty for at in times
            ]
            traffic = [{"site": "radar", "lane": lane, "time": at, "volume": 1} for lane in range(100) for at in times]
            for kind, readings in (("air", air), ("traffic", traffic)):
                self.insist(f"/v1/readings/{kind}", readings)
                for reading in readings:
                    self.sent[reading["site"]] += 1
        self.fed_until = until
        self.insist("/v1/cycles")
        self._done += 1

    def insist(self, path, body=None):
        """As a gateway does: all of it again, until all of it is acknowledged."""

        def done():
            with suppress(httpx.TransportError):
                reply = self.api.http.post(path, json=body)
                assert reply.status_code in (200, 422, 503), reply.text
                return reply.is_success and not reply.json().get("rejected")

        eventually(done, 110)

    def ids_received(self):
        ids = defaultdict(set)
        for request in list(self.receiver.requests):
            alert = request.json["data"]
            if alert["kind"] == "exceedance" and alert["site"] in self.dusty:
                ids[alert["site"]].add(alert["id"])
        return ids

    def check(self):
        """No reading or alert is lost or doubled."""
        self.receiver.release()
        for site, count in self.sent.items():
            column = "volume" if site == "radar" else "air_count"
            assert sum(bucket[column] or 0 for bucket in self.api.buckets(site, **EVER)) == count, site
        alerts = [alert for alert in self.api.alerts(kind="exceedance", limit=500) if alert["site"] in self.dusty]
        assert sorted(alert["site"] for alert in alerts) == sorted(self.dusty)
        self.await_deliveries()
        assert self.ids_received() == {alert["site"]: {alert["id"]} for alert in alerts}
        assert not self.runtime.stats.get("model_failures")
