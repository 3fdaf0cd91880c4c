"""Runs a challenge in a process of its own."""

import threading

from dustcast.forecasting.challenge import challenge
from dustcast.operations.runtime import Runtime
from dustcast.server.apart import answer, run_apart
from dustcast.store.db import REDIS_ERRORS
from dustcast.store.model_records import Outcome, Reason
from dustcast_models.errors import DustcastError


def challenge_apart(
    runtime: Runtime, step: int, reason: Reason, device: str, stop: threading.Event
) -> tuple[Outcome, str] | None:
    """None if `stop` ended it."""
    minutes = runtime.settings.model.training_minutes
    reply, status = run_apart(__name__, runtime, (step, reason, device), minutes * 60, stop.wait)
    if reply:
        outcome, message = reply
        return outcome, message
    if stop.is_set():
        return None
    if status is None:
        return "failed", f"Training was stopped after {minutes:g} minutes; model.training_minutes sets that limit."
    return "failed", f"The training process ended with status {status}; see the worker's log."


def challenge_step(runtime: Runtime, step: int, reason: Reason, device: str = "cpu") -> tuple[Outcome, str]:
    loaded = runtime.serving_models(device).loaded(step)
    return challenge(runtime.trainer, runtime.training_history, loaded, runtime.roster.all(), step, reason, device)


def _attempt(runtime: Runtime, step: int, reason: Reason, device: str) -> tuple[Outcome, str]:
    try:
        return challenge_step(runtime, step, reason, device)
    except (DustcastError, OSError, *REDIS_ERRORS) as error:
        return "failed", f"Training failed: {error}"


if __name__ == "__main__":
    answer(_attempt)
