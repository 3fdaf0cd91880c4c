"""The files in deploy/, run by a real Prometheus and Alertmanager. Only addresses and waits are changed."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml

from dustcast.server.app import create_app
from dustcast.server.serve import listening
from dustcast.store.private_redis import private_redis
from tests.forecasting.weather.provider_mocks import Provider
from tests.support.monitoring import DEPLOY, air, read_yaml, rules
from tests.support.receiver import Receiver
from tests.support.servers import Process, free_port, program
from tests.support.service import FakeClock, eventually, runtime_for, serving

DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/dustcast.json").read_text())
VARIABLES = {"__rate_interval": "5m", "site": ".+", "target": "pm25", "lead": "360"}
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
FLEET = {
    "depots": {"yard": {"latitude": 22.5, "longitude": 114}},
    "trucks": {"one": {"depot": "yard", "tank_litres": 8000}},
    "solve_seconds": 0,
}
SITES = {"dusty": {"latitude": 22.51, "longitude": 114}}


def adapt(folder, service, alertmanager):
    config = read_yaml(folder / "prometheus/prometheus.yml")
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [service]
    config["scrape_configs"][0]["authorization"]["credentials_file"] = str(folder / "key")
    (folder / "prometheus/prometheus.yml").write_text(yaml.safe_dump(config))
    for name, wait, shorter in [
        ("prometheus/rules.yml", r"(DustcastDown\n.*\n *for:) .*", r"\1 0s"),
        ("alertmanager/alertmanager.yml", r"(group_wait|group_interval): .*", r"\1: 1s"),
    ]:
        (folder / name).write_text(re.sub(wait, shorter, (folder / name).read_text()))


def live_through_a_dusty_day(service):
    """Ends at the present, with forecasts of each lead old enough to have been scored."""
    present = service.clock.now
    for hours_ago in (11, 10, 6, 1, 0):
        service.clock.now = present - 3600 * hours_ago
        service.post([*air("dusty", service.clock(), 80, 360), *air("clean", service.clock(), 10, 360)])
        service.cycle()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    prometheus, alertmanager = program("prometheus"), program("alertmanager", "prometheus-alertmanager")
    folder = shutil.copytree(DEPLOY, tmp_path_factory.mktemp("stack") / "deploy")
    data, port = folder / "data", free_port()
    queries_at, pages_at = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    with ExitStack() as running:
        depot, pager = running.enter_context(Receiver()), running.enter_context(Receiver())
        running.enter_context(private_redis(data))
        clock = FakeClock(time.time())
        provider = running.enter_context(Provider(clock))
        running.callback(provider.shutdown)
        weather = {"provider": "open-meteo", "url": provider.url}
        runtime = runtime_for(data, None, clock, webhooks=[depot.webhook()], weather=weather, fleet=FLEET, sites=SITES)
        service = running.enter_context(serving(runtime))
        runtime.weather_poller.poll()
        live_through_a_dusty_day(service)
        # Prometheus scrapes a second API process, which can die without the worker's going too.
        watched = running.enter_context(ExitStack())

        def revive():
            watched.enter_context(listening(create_app(runtime), "127.0.0.1", port))

        revive()
        adapt(folder, f"127.0.0.1:{port}", pages_at)
        variables = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DUSTCAST_DATA_DIR": str(data),
            "PAGER_URL": f"{pager.url}?a=1&b=#",
            "TMPDIR": str(folder),
        }
        subprocess.run(["sh", folder / "prometheus/make-key.sh", folder / "key"], env=variables, check=True)
        paging = ["sh", "start.sh", alertmanager, f"--web.listen-address={pages_at}"]
        paging += ["--cluster.listen-address=", "--storage.path=pages"]
        scraping = [prometheus, "--config.file=prometheus.yml", f"--web.listen-address={queries_at}"]
        scraping += ["--storage.tsdb.path=series"]
        running.enter_context(Process(paging, folder / "alertmanager", env=variables))
        running.enter_context(Process(scraping, folder / "prometheus"))
        api = running.enter_context(httpx.Client(base_url=f"http://{queries_at}/api/v1"))

        def query(expression):
            expression = re.sub(r"\$(\w+)", lambda name: VARIABLES[name[1]], expression)
            return api.get("/query", params={"query": expression}).raise_for_status().json()["data"]["result"]

        def seen(expression):
            with suppress(httpx.HTTPError):
                return query(expression)

        eventually(lambda: seen("up == 1"), 60)
        for _ in range(2):
            service.post([{"site": "clean", "pm25": 12, "pm10": -999}, {"site": "clean", "pm25": 11}])
            service.http.get("/v1/sites/nowhere/forecast")
            [newest] = query("timestamp(up)")
            eventually(lambda newest=newest: seen(f"timestamp(up == 1) > {newest['value'][1]} + 1.5"))
        yield SimpleNamespace(query=query, pager=pager, kill=watched.close, revive=revive)


@pytest.mark.parametrize("expression", QUERIES)
def test_every_query_of_the_dashboard_gives_numbers(stack, expression):
    values = [series["value"][1] for series in stack.query(expression)]
    assert values
    assert "NaN" not in values


def test_every_variable_of_the_dashboard_has_choices(stack):
    for variable in DASHBOARD["templating"]["list"]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        choices = {series["metric"].get(label, "") for series in stack.query(metric)}
        assert any(re.fullmatch(VARIABLES[variable["name"]], choice) for choice in choices)


def test_the_rules_read_metrics_that_exist_and_find_no_cause_to_page(stack):
    used = {name for rule in rules() for name in re.findall(r"dustcast_\w+", rule["expr"])}
    in_trouble, only_with_a_broker = {"dustcast_redis_unsafe", "dustcast_task_failing"}, {"dustcast_mqtt_connected"}
    assert {name for name in used if not stack.query(name)} == in_trouble | only_with_a_broker
    assert [
        rule["alert"] for rule in rules() if rule["labels"]["severity"] == "page" and stack.query(rule["expr"])
    ] == [
        # Its counter has not moved since Prometheus started, which the rule's long wait allows for.
        "DustcastNoForecasts"
    ]


def test_a_dead_service_pages_and_its_return_ends_the_page(stack):
    def heard(status):
        # Before its first scrape the service is rightly taken for absent, and that alert names no instance.
        alerts = [(request, alert) for request in stack.pager.requests for alert in request.json["alerts"]]
        return [pair for pair in alerts if pair[1]["status"] == status and "instance" in pair[1]["labels"]]

    stack.kill()
    try:
        page, alert = eventually(lambda: heard("firing"))[0]
    finally:
        stack.revive()
    assert (alert["labels"]["alertname"], alert["labels"]["severity"]) == ("DustcastDown", "page")
    assert alert["annotations"]["runbook"] == "docs/operators/monitoring.md#dustcastdown"
    assert page.path == "/alerts?a=1&b="
    eventually(lambda: heard("resolved"))
