"""Storing weather forecasts, and whether the sites have them."""

from collections.abc import Sequence

from dustcast.core.errors import Forbidden, Invalid
from dustcast.operations.runtime import Runtime
from dustcast.readings.intake import Receipt
from dustcast.weather.rows import posted_rows


def add_forecasts(runtime: Runtime, rows: Sequence[object], allowed: frozenset[str] | None = None) -> Receipt:
    """Returns once the usable rows are durable. `allowed` is the sites that the key may write, or None for all."""
    now = runtime.clock()
    table, rejected, forbidden = posted_rows(rows, runtime.settings, allowed, now)
    if not len(table):
        detail = f"no row was usable: {rejected[0]['reason'] if rejected else 'the batch is empty'}"
        raise (Forbidden if forbidden else Invalid)(detail, accepted=0, rejected=rejected)
    runtime.weather.add(table, now)
    return {"accepted": len(table), "rejected": rejected}
