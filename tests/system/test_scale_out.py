"""Several processes over a real Redis Cluster, Sentinel and S3-compatible storage."""

import signal
import subprocess
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import yaml
from pyarrow import fs

from dustcast.settings.load import Settings
from tests.support.deployment import Served, webhook_table
from tests.support.receiver import Receiver
from tests.support.servers import Process, free_port, is_listening, program, redis_cluster, redis_sentinel
from tests.support.service import NOON, eventually, runtime_for, serving

EVER = {"from": "2000-01-01T00:00:00Z"}
SITES = [f"site-{number}" for number in range(24)]


@pytest.fixture
def s3_url(tmp_path, monkeypatch):
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    options = [f"-{name}.port={port}" for name, port in ports.items()]
    options += [f"-{name}.port.grpc={free_port()}" for name in ports]
    login = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_EC2_METADATA_DISABLED": "true"}
    for name, value in login.items():
        monkeypatch.setenv(name, value)
    command = [program("weed"), "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0"]
    command += ["-master.volumeSizeLimitMB=16", "-volume.max=50", "-master.raftHashicorp", "-master.telemetry=false"]
    url = f"s3://dust/city?endpoint_override=127.0.0.1:{ports['s3']}&scheme=http&region=us-east-1"

    def writable():
        with suppress(OSError):
            storage, _ = fs.FileSystem.from_uri(f"{url}&allow_bucket_creation=true")
            storage.create_dir("dust")
            storage.open_output_stream("dust/probe").close()
            return True

    with Process([*command, *options], tmp_path / "s3"):
        eventually(lambda: is_listening(ports["s3"]), 60)
        eventually(writable, 60)
        yield url


def results(service):
    forecasts = {site: service.site(site, "forecast").json() for site in SITES}
    return (
        {site: service.buckets(site, **EVER) for site in SITES},
        {site: (forecast["origin"], forecast["model"], forecast["points"]) for site, forecast in forecasts.items()},
        sorted((alert["site"], alert["rules"], alert["action"], alert["peak"]) for alert in service.alerts()),
    )


def test_two_apis_and_two_workers_on_a_cluster_with_s3_match_one_process(tmp_path, s3_url, make_service):
    feeds = {"site-0": {"traffic_from": ["radar"]}}
    # The whole test has to fall within one quarter-hour.
    time.sleep(wait if (wait := -time.time() % 900) < 80 else 0)
    now = int(time.time()) // 900 * 900
    times = range(now - 7200, now, 60)
    batches = [
        ("air", [{"site": site, "time": at, "pm25": 3 * number + at % 11} for number, site in enumerate(SITES)])
        for at in times[::5]
    ] + [("traffic", [{"site": "radar", "time": at, "volume": 2} for at in times])]
    with ExitStack() as stack:
        nodes = stack.enter_context(redis_cluster(tmp_path / "redis"))
        receiver = stack.enter_context(Receiver())
        config = f'sites.site-0.traffic_from = ["radar"]\n{webhook_table(receiver)}'
        shared = {"DUSTCAST_REDIS_URL": nodes[0].url, "DUSTCAST_STORAGE_URL": s3_url}
        *apis, _, _ = (
            stack.enter_context(Served(tmp_path / f"{role}{number}", config, "--role", role, **shared))
            for role in ("api", "worker")
            for number in range(2)
        )
        eventually(lambda: all(api.ready().http.get("/readyz").json()["workers"] == 2 for api in apis), 60)
        eventually(lambda: 'dustcast_cycles_total{outcome="ok"} 1' in apis[0].http.get("/metrics").text, 60)
        single = make_service(clock=time.time, sites=feeds)
        for number, (kind, readings) in enumerate(batches):
            apis[number % 2].post(readings, kind).raise_for_status()
            single.post(readings, kind).raise_for_status()
        with ThreadPoolExecutor() as callers:
            list(callers.map(Served.cycle, [*apis, *apis]))
        single.cycle()

        assert results(apis[0]) == results(apis[1]) == results(single)
        alerts = apis[0].alerts()
        receiver.wait(len(alerts))
        assert alerts
        assert sorted(event["data"]["id"] for event in receiver.events()) == sorted(alert["id"] for alert in alerts)
        assert all(node.client.dbsize() for node in nodes)
        assert not list(tmp_path.glob("[aw]*/**/*.parquet"))


@pytest.mark.parametrize("server", ["redis-server", "valkey-server"])
def test_a_sentinel_failover_loses_no_acknowledged_reading(tmp_path, server):
    """Redis 7.0 has only WAIT; Valkey has WAITAOF."""
    with (
        redis_sentinel(tmp_path, program(server)) as (url, primary, replica),
        serving(runtime_for(tmp_path / "data", url)) as service,
    ):

        def post(number):
            return service.post({"site": "a", "time": NOON - number, "volume": 1}, "traffic")

        for number in range(1, 4):
            post(number).raise_for_status()
        replica.popen.send_signal(signal.SIGSTOP)
        assert post(4).status_code == 503, "a write that no replica has is not acknowledged"
        primary.kill()
        replica.popen.send_signal(signal.SIGCONT)
        eventually(lambda: post(4).is_success, 60)
        assert [bucket["volume"] for bucket in service.buckets("a")] == [4]


def test_the_kubernetes_manifests_build():
    built = subprocess.check_output([program("kubectl"), "kustomize", Path(__file__).parents[2] / "deploy/kubernetes"])
    objects = list(yaml.safe_load_all(built))
    pods = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]
        for each in objects
        if "template" in each.get("spec", {})
    }
    assert pods.keys() == {"dustcast-api", "dustcast-worker", "dustcast-redis"}
    assert all(pod["securityContext"]["runAsNonRoot"] for pod in pods.values())
    for role in ("api", "worker"):
        assert f"--role={role}" in pods[f"dustcast-{role}"]["containers"][0]["args"]
    [config] = [each["data"]["dustcast.toml"] for each in objects if "dustcast.toml" in each.get("data", {})]
    assert Settings(**tomllib.loads(config)).host == "0.0.0.0"
