"""The service in this process, over a real Redis and a real socket, with a clock that the test sets."""

import time
from contextlib import ExitStack, contextmanager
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
    def __init__(self, runtime, url, http, stack):
        self.runtime, self.clock, self.url, self.http = runtime, runtime.clock, url, http
        self._stack, self._worker = stack, None

    def start_worker(self):
        """It takes jobs and delivers, but runs nothing on a schedule."""
        if self._worker is None:
            from dustcast.server.worker import Worker

            self._worker = Worker(self.runtime, "cpu")
            self._worker.start(scheduled=False)
            self._stack.callback(self._worker.stop)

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
    with ExitStack() as stack:
        url = stack.enter_context(listening(create_app(runtime), "127.0.0.1", 0))
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        yield Service(runtime, url, stack.enter_context(httpx.Client(base_url=url, headers=headers, timeout=60)), stack)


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
