"""Storing weather forecasts."""

from collections.abc import Sequence

from dustcast.operations.runtime import Runtime
from dustcast.readings.faults import Receipt
from dustcast.weather.rows import posted_rows


def add_forecasts(runtime: Runtime, rows: Sequence[object], allowed: frozenset[str] | None = None) -> Receipt:
    """Returns once the usable rows are durable. `allowed` is the sites that the key may write, or None for all."""
    now = runtime.clock()
    table, faults = posted_rows(rows, runtime.settings, allowed, now)
    if not len(table):
        raise faults.refusal("row")
    runtime.weather.add(table, now)
    return faults.receipt(len(table))
