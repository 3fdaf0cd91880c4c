"""Starts the automatic runs that are due, one at a time among all the workers."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from dustcast.core.clock import utc
from dustcast.forecasting.retrain_policy import DRIFT_DAYS, Standing, reason_to_train
from dustcast.forecasting.skill import Skill, overall_skill
from dustcast.forecasting.training_history import air_sites_by_step
from dustcast.operations.runtime import Runtime
from dustcast.store.leases import BusyError
from dustcast.store.model_records import Attempt, Extent, Outcome, Reason, Recipe

log = logging.getLogger(__name__)

Run = Callable[[int, Reason], tuple[Outcome, str] | None]
"""Challenges a step's model. It gives None if it was told to stop."""


class RetrainScheduler:
    def __init__(self, runtime: Runtime, run: Run) -> None:
        self._runtime, self._run = runtime, run
        self._registry = runtime.registry
        self._seen: Extent | None = None
        self._skill: dict[int, tuple[float, list[Skill]]] = {}

    def look(self) -> None:
        """Returns when what was due has been done."""
        runtime = self._runtime
        if not runtime.settings.model.auto_train:
            return
        with suppress(BusyError), runtime.leases.hold("training", wait=0, fenced=False):
            earlier, self._seen = self._seen, runtime.training_history.extent()
            if self._seen and earlier and not _filling(earlier, self._seen):
                for step in air_sites_by_step(runtime.settings, runtime.roster.all()):
                    self._tend(step, self._seen)

    def _tend(self, step: int, extent: Extent) -> None:
        runtime, registry = self._runtime, self._registry
        selection, last = registry.selection(step), registry.attempt(step)
        if selection.pinned:
            return
        damaged = selection.lost or bool(selection.current and registry.fault(selection.current))
        standing, settings = Standing(step, registry.version(selection.current), damaged, last), runtime.settings.model
        reason = reason_to_train(settings, standing, extent, runtime.clock(), partial(self._live_skill, step))
        if reason is None:
            return
        # Counted as a failure until it ends, so that a run that takes its worker down is not repeated at once.
        attempt = Attempt(
            at=utc(runtime.clock()),
            reason=reason,
            outcome="running",
            failures=1 + (last.failures if last else 0),
            recipe=Recipe.of(settings, step, standing.choices),
            extent=extent,
        )
        registry.note_attempt(step, attempt)
        log.info("training %s for the %d-minute step (%s)", attempt.recipe.model, step, reason.replace("_", " "))
        if (result := self._run(step, reason)) is None:
            registry.note_attempt(step, last)
            return
        outcome, message = result
        failures = attempt.failures if outcome == "failed" else 0
        ended = {"at": utc(runtime.clock()), "outcome": outcome, "message": message, "failures": failures}
        registry.note_attempt(step, attempt.model_copy(update=ended))
        log.log(logging.ERROR if failures else logging.INFO, "training, %d-minute step: %s", step, message)
        runtime.stats.add({("trainings", outcome): 1})

    def _live_skill(self, step: int) -> list[Skill]:
        hour = self._runtime.clock() // 3600
        if step not in self._skill or self._skill[step][0] != hour:
            rows = overall_skill(self._runtime.skill, self._runtime.clock(), DRIFT_DAYS[step])
            self._skill[step] = hour, [row for row in rows if row.step_minutes == step]
        return self._skill[step][1]


def _filling(earlier: Extent, now: Extent) -> bool:
    """Whether history is arriving much faster than time passes. A run would then see only part of it."""
    return (now.latest - now.earliest) - (earlier.latest - earlier.earliest) > 3600
