"""The outside programs that these tests run, and where the deployment's files are."""

import math
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from dustcast.core.clock import iso

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def rules():
    return [rule for group in read_yaml(DEPLOY / "prometheus/rules.yml")["groups"] for rule in group["rules"]]


def scraped(service):
    """By name, then by the values of its labels in the order of their names."""
    found = {}
    for family in text_string_to_metric_families(service.http.get("/metrics").raise_for_status().text):
        for sample in family.samples:
            labels = tuple(value for _, value in sorted(sample.labels.items()))
            found.setdefault(sample.name.removeprefix("dustcast_"), {})[labels] = sample.value
    return found


def air(site, until, level, minutes=60):
    """Mild, dry weather with PM2.5 about `level`. It wanders, or it would be taken for a stuck sensor."""
    times = [until - 60 * ago for ago in range(minutes, 0, -1)]
    return [{"site": site, "time": iso(at), "pm25": level + 3 * math.sin(at / 2000), "temperature": 20} for at in times]
