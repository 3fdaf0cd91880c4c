"""The service in this process, over a real Redis and a real socket, with a clock that the test sets."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import quote

import httpx

from dustcast.operations.runtime import Runtime
from dustcast.server.app import create_app
from dustcast.server.serve import listening
from dustcast.settings.load import Settings

ADMIN_KEY = "test-admin-key"
NOON = 1_772_366_400  # 2026-03-01T12:00:00Z


class FakeClock:
    def __init__(self, now=NOON + 30):
        self.now = now

    def __call__(self):
        return self.now


class Service:
    def __init__(self, runtime, url, http):
        self.runtime, self.clock, self.url, self.http = runtime, runtime.clock, url, http
        self._worker = None

    def start_worker(self):
        """It takes jobs and delivers, but runs nothing on a schedule."""
        if self._worker is None:
            from dustcast.server.worker import Worker

            self._worker = Worker(self.runtime, "cpu")
            self._worker.start(scheduled=False)

    def stop_worker(self):
        if self._worker:
            self._worker.stop()

    def post(self, readings, kind="air"):
        return self.http.post(f"/v1/readings/{kind}", json=readings)

    def cycle(self):
        self.start_worker()
        return self.http.post("/v1/cycles").raise_for_status().json()

    def site(self, site, what, **params):
        return self.http.get(f"/v1/sites/{quote(site, safe='')}/{what}", params=params)

    def buckets(self, site, **params):
        return self.site(site, "series", **params).raise_for_status().json()["buckets"]

    def alerts(self, **params):
        return self.http.get("/v1/alerts", params=params).raise_for_status().json()["alerts"]


@contextmanager
def serving(runtime):
    with (
        ThreadPoolExecutor(1) as aside,
        listening(create_app(runtime), "127.0.0.1", 0, limits=runtime.settings.limits) as url,
        httpx.Client(base_url=url, headers={"Authorization": f"Bearer {ADMIN_KEY}"}, timeout=60) as http,
    ):
        service = Service(runtime, url, http)
        try:
            yield service
        finally:
            # The API and the worker each take a moment to stop, so they do it together.
            stopped = aside.submit(service.stop_worker)
    stopped.result()


def runtime_for(data_dir, redis_url, clock=None, **settings):
    given = {"data_dir": data_dir, "redis_url": redis_url, "admin_key": ADMIN_KEY} | settings
    return Runtime(Settings(**given), clock or FakeClock())


def eventually(check, seconds=30):
    """Polls until `check` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition was never met"
        time.sleep(0.05)
    return result
