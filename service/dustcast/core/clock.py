"""Time is passed in, as epoch seconds, so that tests and replays can set it."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], float]

CYCLE_SECONDS = 900
# Gateways send the last readings of a quarter-hour a little after it has ended, so its cycle waits for them.
CYCLE_DELAY_SECONDS = 20


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def iso(seconds: float) -> str:
    return utc(seconds).isoformat().replace("+00:00", "Z")
