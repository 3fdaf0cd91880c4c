"""Shorthand for metrics whose values are read at each scrape."""

from collections.abc import Collection, Mapping
from heapq import nsmallest
from itertools import filterfalse
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from dustcast.settings.load import Settings

MAX_SITES = 200

Values = float | Mapping[Any, float]
"""One value, or one for each label or tuple of labels."""


def gauge(name: str, meaning: str, values: Values, *labels: str) -> Metric:
    return _fill(GaugeMetricFamily(f"dustcast_{name}", meaning, labels=labels), values)


def counter(name: str, meaning: str, values: Values, *labels: str) -> Metric:
    return _fill(CounterMetricFamily(f"dustcast_{name}", meaning, labels=labels), values)


def watched_sites(settings: Settings, sites: Collection[str]) -> tuple[str, ...]:
    """Those with series of their own. Choosing the worst would, over time, give every site some."""
    configured = nsmallest(MAX_SITES, filter(settings.sites.__contains__, sites))
    return (*configured, *nsmallest(MAX_SITES - len(configured), filterfalse(settings.sites.__contains__, sites)))


def _fill(family: GaugeMetricFamily | CounterMetricFamily, values: Values) -> Metric:
    for labels, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric([labels] if isinstance(labels, str) else labels, value)
    return family
