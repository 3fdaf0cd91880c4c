import re

import httpx
import pytest
from typer.testing import CliRunner

from dustcast.cli import build_app
from dustcast.store.keys import digest_of


@pytest.fixture
def keys(service):
    def run(*arguments):
        command = ["keys", *arguments, "--data-dir", str(service.runtime.settings.data_dir)]
        return CliRunner().invoke(build_app(), command, catch_exceptions=False).stdout.strip()

    return run


def status(service, key, method, path, **options):
    return httpx.request(method, service.url + path, headers={"Authorization": f"Bearer {key}"}, **options).status_code


def test_every_route_but_the_probes_needs_a_key(service):
    with httpx.Client(base_url=service.url) as stranger:
        for path, methods in stranger.get("/openapi.json").json()["paths"].items():
            for method in methods:
                reply = stranger.request(method, re.sub(r"\{.*?\}", "x", path))
                assert reply.status_code == (200 if path in ("/healthz", "/readyz") else 401), (method, path)


def test_each_role_does_only_its_own_work(service, keys):
    service.start_worker()
    calls = [("POST", "/v1/readings/air"), ("GET", "/v1/sites"), ("POST", "/v1/cycles")]
    expected = {"gateway": [200, 403, 403], "read": [403, 200, 403], "operator": [403, 200, 200]}
    for role, statuses in expected.items():
        key = keys("create", "--role", role, *(["--any-site"] if role == "gateway" else []))
        assert [status(service, key, *call, json={"site": "a"}) for call in calls] == statuses


def test_a_gateway_key_is_limited_to_its_sites(service, keys):
    key = keys("create", "--role", "gateway", "--site", "a")
    service.post({"site": "b", "pm25": 1})
    assert status(service, key, "POST", "/v1/readings/air", json={"site": "b", "pm25": 99}) == 403
    assert status(service, key, "POST", "/v1/readings/air", json=[{"site": "a"}, {"site": "b", "pm25": 99}]) == 200
    assert service.buckets("b")[0]["pm25"] == 1


@pytest.mark.parametrize("shared_storage", [False, True])
def test_a_seldom_used_key_is_confirmed_at_once_only_on_the_services_own_disk(
    make_runtime, tmp_path, monkeypatch, shared_storage
):
    monkeypatch.setattr("dustcast.store.keys.CACHE_SECONDS", 0)
    keys = make_runtime(storage_url=str(tmp_path) if shared_storage else None).keys
    key, access = keys.create("g", "gateway", None, 0)
    assert keys.check(digest := digest_of(key)) == access
    assert keys.remembered(digest) == (None if shared_storage else access)
    keys.revoke(access.id)
    assert (keys.remembered(digest), keys.check(digest)) == (None, None)


def test_a_key_is_stored_as_a_hash_and_stops_working_when_revoked(service, keys):
    key = keys("create", "--role", "read", "--name", "grafana")
    files = [path for path in service.runtime.settings.data_dir.rglob("*") if path.is_file()]
    assert files
    assert not any(key in f"{path}{path.read_text()}" for path in files)
    assert status(service, key, "GET", "/v1/sites") == 200
    keys("revoke", re.search(r"([0-9a-f]{12}).*grafana", keys("list"))[1])
    assert status(service, key, "GET", "/v1/sites") == 401
