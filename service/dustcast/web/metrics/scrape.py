"""One scrape. All that is read from Redis is the same from every API process."""

import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import get_args

import numpy as np
from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from dustcast.forecasting.weather.standing import WeatherStanding
from dustcast.operations.runtime import Runtime
from dustcast.planning.alert import Action, AlertKind, EventType
from dustcast.planning.fleet.positions import FRESH_SECONDS
from dustcast.planning.freshness import Status, are_recent
from dustcast.planning.passes import PassState
from dustcast.store.damage import damaged_files
from dustcast.store.db import SHARDS
from dustcast.web.metrics import models
from dustcast.web.metrics.series import counter, gauge, watched_sites
from dustcast_models.data.arrays import Bools
from dustcast_models.data.channels import KINDS, Kind

log = logging.getLogger(__name__)


@dataclass
class _Gathered(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def scrape(runtime: Runtime, redis_up: bool) -> bytes:
    """A part that cannot be read is left out, and never shown as zeros."""
    metrics = [
        *REGISTRY.collect(),
        gauge("redis_up", "Whether this process reaches Redis.", redis_up),
        gauge("settings_ok", "0 while an edit of the configuration is refused.", runtime.current.error is None),
    ]
    # These are generators, so nothing is read before the loop.
    parts = {"the disk": _disk(runtime), "storage": _storage(runtime), "the models": models.serving(runtime)}
    if redis_up:
        times = cache(runtime.roster.times)
        watched = cache(lambda: watched_sites(runtime.settings, times("air") | times("traffic")))
        parts |= {
            "Redis": _redis(runtime),
            "sites": _sites(runtime, times, watched),
            "skill": models.skill(runtime, watched),
            "cycles": _cycles(runtime),
            "the weather": _weather(runtime),
            "alerts": _alerts(runtime),
            "passes": _passes(runtime),
            "the outbox": _outbox(runtime),
        }
    failed = 0
    for name, part in parts.items():
        try:
            metrics += list(part)
        except Exception as error:
            failed += 1
            log.warning("the metrics of %s could not be read: %r", name, error)
    metrics.append(gauge("metrics_failed_parts", "Parts of this scrape that could not be read.", failed))
    return generate_latest(_Gathered(metrics))


def _disk(runtime: Runtime) -> Iterator[Metric]:
    if runtime.settings.data_dir.is_dir():
        usage = shutil.disk_usage(runtime.settings.data_dir)
        yield gauge("disk_free_bytes", "Free space where the data folder is.", usage.free)
        yield gauge("disk_size_bytes", "All the space where the data folder is.", usage.total)


def _storage(runtime: Runtime) -> Iterator[Metric]:
    damaged = None
    with suppress(OSError):
        runtime.blobs.require_folders()
        damaged = len(damaged_files(runtime.blobs))
    yield gauge("storage_up", "Whether this process reaches the stored files.", damaged is not None)
    if damaged is not None:
        yield gauge("damaged_files", "Files found damaged since the last `dustcast check --clear`.", damaged)


def _redis(runtime: Runtime) -> Iterator[Metric]:
    hazards, backlog = runtime.db.hazards(), runtime.log.backlog()
    servers = [server.info("memory") for server in runtime.db.primaries()]
    full = max(server["used_memory"] / server["maxmemory"] if server.get("maxmemory") else 0 for server in servers)
    yield gauge(
        "redis_unsafe", "1 for each way in which Redis could lose readings.", dict.fromkeys(hazards, 1), "hazard"
    )
    yield gauge("redis_memory_bytes", "Memory that Redis uses.", sum(server["used_memory"] for server in servers))
    yield gauge("redis_memory_ratio", "The fullest server's memory over its limit; 0 with no limit.", full)
    yield gauge("backlog_bytes", "Acknowledged readings that are not yet archived.", sum(backlog))
    fullest = max(backlog) * SHARDS / runtime.settings.limits.backlog_bytes
    yield gauge("backlog_ratio", "The fullest shard's backlog over its cap. At 1, ingest answers 503.", fullest)


def _sites(
    runtime: Runtime, times: Callable[[Kind], dict[str, float]], watched: Callable[[], tuple[str, ...]]
) -> Iterator[Metric]:
    now, counts, ages = runtime.clock(), dict[tuple[str, str], int](), {}
    for kind in KINDS:
        alike, heard = runtime.settings.alike(list(times(kind))), np.array(list(times(kind).values()))
        working = ~alike.each(lambda own: own.maintenance, bool)
        recent = are_recent(alike.rules, alike.of_row, heard, now)
        statuses: dict[Status, Bools] = {"ok": working & recent, "stale": working & ~recent, "maintenance": ~working}
        counts |= {(kind, status): int(chosen.sum()) for status, chosen in statuses.items()}
        if len(heard):
            ages[kind] = now - heard.max()
    yield gauge("sites", "Sites that have sent readings of each kind, by status.", counts, "kind", "status")
    yield gauge("data_age_seconds", "The age of the newest reading from any site.", ages, "kind")
    own_ages = {(site, kind): now - times(kind)[site] for site in watched() for kind in KINDS if site in times(kind)}
    yield gauge("site_data_age_seconds", "The age of a site's newest reading.", own_ages, "site", "kind")


def _cycles(runtime: Runtime) -> Iterator[Metric]:
    figures = runtime.stats.all()

    def one(name: str) -> float:
        return figures.get((name,), 0)

    def labelled(name: str, *expected: Iterable[str]) -> dict[tuple[str, ...], float]:
        # A counter that first appears at 1 shows Prometheus no increase.
        zeros = dict.fromkeys(product(*expected), 0.0) if expected else {}
        return zeros | {key[1:]: value for key, value in figures.items() if key[0] == name}

    yield gauge("workers", "Workers that are alive.", len(runtime.stats.workers()))
    yield gauge("task_failing", "1 for each task that is failing.", dict.fromkeys(runtime.stats.failing(), 1), "task")
    yield counter("cycles", "Cycles, by outcome.", labelled("cycles", ("ok", "failed")), "outcome")
    yield gauge("cycle_seconds", "How long the last successful cycle took.", one("cycle_seconds"))
    yield gauge("cycle_last_success_timestamp_seconds", "When it ended; 0 for never.", one("cycle_succeeded_at"))
    yield counter("forecasts", "Sites forecast, by the model that served them.", labelled("forecasts"), "model")
    yield counter("model_fallbacks", "Failures of a model that a simpler one made up for.", one("model_failures"))
    yield gauge("osrm_failing", "1 if the OSRM server failed when it was last asked.", one("osrm_failing"))
    yield counter("trainings", "Automatic trainings, by outcome.", labelled("trainings"), "outcome")
    reports = labelled("reports", ("made", "refused", "failed"))
    yield counter("reports", "Reports and replays that were asked for on the console, by outcome.", reports, "outcome")
    yield gauge("reports_pending", "Reports not yet made.", sum(r.pending for r in runtime.reports.all()))
    failures = labelled("site_failures", ["decide"])
    yield counter("site_failures", "Sites that a stage of a cycle could not handle.", failures, "stage")
    yield counter("damaged_records", "Records in Redis that were damaged, and dropped.", one("damaged_records"))
    yield gauge("retention_held", "1 while nothing expires, because the clock has leapt.", one("retention_held"))
    requests = labelled("weather_requests", ("ok", "failed"))
    yield counter("weather_requests", "Polls of the weather provider, by outcome.", requests, "outcome")
    yield counter("weather_read_failures", "Weather forecasts that could not be read.", one("weather_read_failures"))
    kinds = (*get_args(AlertKind), "job")
    changes = labelled("alert_events", kinds, (name.partition(".")[2] for name in get_args(EventType)))
    yield counter("alert_events", "Changes that cycles made to alerts.", changes, "kind", "change")


def _weather(runtime: Runtime) -> Iterator[Metric]:
    standing = WeatherStanding.of(runtime.weather_poller, runtime.stats)
    yield gauge("weather_sites", "Sites whose weather forecast is current, or has lapsed.", standing.sites, "status")
    if standing.provider:
        up, succeeded_at = standing.cells > 0 and not standing.state.failures, standing.state.succeeded_at
        yield gauge("weather_provider_up", "0 while the provider fails, or no site has a position.", up)
        yield gauge("weather_last_success_timestamp_seconds", "When it last answered; 0 for never.", succeeded_at)


def _alerts(runtime: Runtime) -> Iterator[Metric]:
    sorts = [*product(("exceedance", "job"), get_args(Action)), ("maintenance", "")]
    counts: dict[tuple[str, ...], float] = {(*sort, state): 0 for sort in sorts for state in ("open", "acknowledged")}
    counts |= {tuple(tally): count for tally, count in runtime.alerts.counts().items()}
    yield gauge("alerts", "Alerts that are not resolved.", counts, "kind", "action", "state")


def _passes(runtime: Runtime) -> Iterator[Metric]:
    counts = dict.fromkeys((*get_args(PassState), "late", "no_truck", "held"), 0) | runtime.passes.counts()
    yield gauge("passes", "Passes that are open, or ended in the last day.", counts, "state")
    if (fleet := runtime.settings.fleet) is None:
        return
    now, out = runtime.clock(), runtime.trucks.out_of_service()
    latest = runtime.trucks.latest(fleet.trucks, now - 3600 * runtime.settings.retention.position_hours)
    trucks = dict.fromkeys(("tracked", "untracked", "out_of_service"), 0)
    for name in fleet.trucks:
        tracked = name in latest and now - latest[name].time <= FRESH_SECONDS
        trucks["out_of_service" if name in out else "tracked" if tracked else "untracked"] += 1
    yield gauge("trucks", "The fleet's trucks.", trucks, "status")
    yield gauge(
        "routes_failed", "1 if the last attempt to plan the routes failed.", runtime.stats.get("routes_failed") or 0
    )


def _outbox(runtime: Runtime) -> Iterator[Metric]:
    webhooks = {webhook.label: webhook for webhook in runtime.settings.webhooks}
    status = runtime.outbox.status(list(webhooks))
    queues = status.queues.items()
    # The empty name is for events that no worker has yet routed to the webhooks.
    depths = {"": status.unrouted} | {label: queue.depth for label, queue in queues}
    ages = {"": status.unrouted_seconds} | {label: queue.oldest_seconds for label, queue in queues}
    gone = {label: queue.gone == webhooks[label].fingerprint for label, queue in queues}
    outcomes = {(label, outcome): count for label, queue in queues for outcome, count in queue.outcomes.items()}
    yield gauge("outbox_depth", "Messages that wait to be delivered.", depths, "webhook")
    yield gauge("outbox_oldest_seconds", "How long the oldest has waited.", ages, "webhook")
    yield gauge("webhook_gone", "1 while a webhook is off after answering 410.", gone, "webhook")
    yield counter("deliveries", "Messages delivered, retried and given up.", outcomes, "webhook", "outcome")
