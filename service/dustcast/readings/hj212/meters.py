"""This process's HJ 212 metrics."""

from prometheus_client import Counter, Gauge

_OUTCOMES = (
    *("stored", "repeated", "empty", "other"),
    *("refused", "malformed", "bad_crc", "unknown_device", "wrong_password", "wrong_key"),
)
_REASONS = ("idle", "garbage", "full", "superseded", "error")

_packets = Counter("dustcast_hj212_packets", "HJ 212 packets, by what became of them.", ["outcome"])
_closed = Counter("dustcast_hj212_closed", "HJ 212 connections that the service closed.", ["reason"])

CONNECTIONS = Gauge("dustcast_hj212_connections", "Open HJ 212 connections.")
CONNECTION_LIMIT = Gauge("dustcast_hj212_connection_limit", "The most HJ 212 connections; 0 if there is no listener.")
PACKETS = {outcome: _packets.labels(outcome) for outcome in _OUTCOMES}
CLOSED = {reason: _closed.labels(reason) for reason in _REASONS}
