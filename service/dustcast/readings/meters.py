"""This process's ingest metrics, in prometheus_client's default registry."""

from prometheus_client import Counter, Histogram

from dustcast_models.data.channels import KINDS

CAUSES = (
    "bad_id",
    "bad_time",
    "too_old",
    "in_future",
    "not_a_number",
    "out_of_range",
    "likely_unit",
    "flagged",
    "disagreement",
    "unknown_field",
    "not_a_reading",
    "forbidden_site",
    "too_many_sites",
    "too_many_readings",
    "retired_site",
)

_accepted = Counter("dustcast_readings_accepted", "Readings stored durably.", ["kind"])
_rejected = Counter("dustcast_readings_rejected", "Readings or single values that were dropped.", ["kind", "cause"])
_seconds = Histogram(
    "dustcast_ingest_seconds",
    "Time from a request's body to its readings being durable.",
    ["kind"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5),
)
PROBLEMS = Counter("dustcast_http_problems", "Requests answered with an error, by status.", ["status"])

ACCEPTED = {kind: _accepted.labels(kind) for kind in KINDS}
REJECTED = {(kind, cause): _rejected.labels(kind, cause) for kind in KINDS for cause in CAUSES}
SECONDS = {kind: _seconds.labels(kind) for kind in KINDS}
