import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from dustcast.settings.load import load_settings
from tests.support.monitoring import DEPLOY, ROOT, read_yaml, rules
from tests.support.servers import program

REQUIRED = {"REDIS_PASSWORD": "r3dis", "GRAFANA_PASSWORD": "gr4fana", "PAGER_URL": "https://pager.example.org/hook"}


def compose_config(variables, *overrides):
    files = [part for name in ("docker-compose.yml", *overrides) for part in ("--file", name)]
    command = [program("docker-compose"), "--env-file", os.devnull, *files, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


def test_the_rules_pass_their_tests(tmp_path):
    """Each test is given only the rules that it asks about, since promtool would work out all of them every minute."""
    suite, files = read_yaml(DEPLOY / "prometheus/rules.test.yml"), []
    subprocess.run([program("promtool"), "check", "rules", *suite["rule_files"]], cwd=DEPLOY / "prometheus", check=True)
    every_rule = rules()
    for number, test in enumerate(suite["tests"]):
        asked = {case["alertname"] for case in test["alert_rule_test"]}
        group = {"name": "asked", "rules": [rule for rule in every_rule if rule["alert"] in asked]}
        (tmp_path / f"{number}.yml").write_text(yaml.safe_dump({"groups": [group]}))
        files.append(tmp_path / f"{number}.test.yml")
        files[-1].write_text(yaml.safe_dump(suite | {"rule_files": [f"{number}.yml"], "tests": [test]}))
    result = subprocess.run([program("promtool"), "test", "rules", *files], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_rule_has_a_test_and_a_runbook_entry():
    cases = [
        case for test in read_yaml(DEPLOY / "prometheus/rules.test.yml")["tests"] for case in test["alert_rule_test"]
    ]
    entries = re.findall(r"^### (Dustcast\w+)$", (ROOT / "docs/operators/monitoring.md").read_text(), re.M)
    names = [rule["alert"] for rule in rules()]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == set(names)
    assert entries == names
    assert [rule["annotations"]["runbook"] for rule in rules()] == [
        f"docs/operators/monitoring.md#{n.lower()}" for n in names
    ]


def test_the_dashboard_is_provisioned_with_the_data_source_that_it_uses():
    dashboard = json.loads((DEPLOY / "grafana/dashboards/dustcast.json").read_text())
    [source] = read_yaml(DEPLOY / "grafana/provisioning/datasources/prometheus.yml")["datasources"]
    [provider] = read_yaml(DEPLOY / "grafana/provisioning/dashboards/dustcast.yml")["providers"]
    users = [*dashboard["templating"]["list"], *(panel for panel in dashboard["panels"] if "targets" in panel)]
    assert {user["datasource"]["uid"] for user in users} == {source["uid"]}
    mounts = read_yaml(ROOT / "docker-compose.yml")["services"]["grafana"]["volumes"]
    assert f"./deploy/grafana/dashboards:{provider['options']['path']}:ro" in mounts


def test_compose_keeps_data_checks_health_and_listens_on_loopback():
    services = json.loads(compose_config(REQUIRED).stdout)["services"]
    assert services.keys() == {"dustcast", "redis", "metrics-key", "prometheus", "alertmanager", "grafana"}
    for name, service in services.items():
        assert name == "metrics-key" or service["healthcheck"]["test"]
        assert any(mount["type"] == "volume" for mount in service["volumes"])
        assert all((ROOT / mount["source"]).exists() for mount in service["volumes"] if mount["type"] == "bind")
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
    assert "--appendonly yes --appendfsync always" in " ".join(services["redis"]["command"])
    assert load_settings(DEPLOY / "dustcast/dustcast.toml").webhooks == ()


@pytest.mark.parametrize("missing", REQUIRED)
def test_compose_has_no_default_password_or_pager(missing):
    result = compose_config(REQUIRED | {missing: ""})
    assert result.returncode != 0
    assert f"set {missing} in .env" in result.stderr


def test_the_cuda_override_builds_with_cuda_and_asks_for_a_gpu():
    service = json.loads(compose_config(REQUIRED, "docker-compose.cuda.yml").stdout)["services"]["dustcast"]
    assert (service["build"]["args"], service["environment"]["DUSTCAST_DEVICE"]) == ({"TORCH_INDEX": ""}, "cuda")
    assert service["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


def test_the_image_gets_what_it_copies_and_does_not_run_as_root():
    dockerfile = (ROOT / "Dockerfile").read_text()
    copied = {
        source for sources in re.findall(r"^COPY (?!--)(.*) \S+$", dockerfile, re.M) for source in sources.split()
    }
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / source).exists() for source in copied)
    assert int(re.findall(r"^USER (\d+)", dockerfile, re.M)[-1]) > 0


def test_systemd_accepts_the_unit(tmp_path):
    unit = (DEPLOY / "systemd/dustcast.service").read_text()
    (tmp_path / "dustcast.service").write_text(unit.replace("/opt/dustcast", sys.prefix))
    command = [program("systemd-analyze"), "verify", "dustcast.service"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "dustcast" not in result.stderr
