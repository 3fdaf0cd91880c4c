"""Which model serves each step, and why."""

from datetime import datetime

from pydantic import BaseModel, Field

from dustcast.core.words import say
from dustcast.store.model_records import Outcome, Reason, Version
from dustcast.store.registry import Registry


class Training(BaseModel):
    """The latest automatic run."""

    at: datetime
    reason: Reason
    outcome: Outcome
    message: str


class StepStatus(BaseModel):
    step_minutes: int
    serving: Version | None = Field(description="Null while the simple `recent-pattern` forecaster stands in.")
    pinned: bool
    problem: str | None = Field(description="Why the version that should serve does not.")
    training: Training | None


def step_status(registry: Registry, step: int) -> StepStatus:
    selection, attempt = registry.selection(step), registry.attempt(step)
    serving = registry.version(next((each for each in selection.line if not registry.fault(each)), None))
    fault = selection.current and registry.fault(selection.current)
    stand_in = serving.label if serving else "recent-pattern"
    problem = None
    if fault:
        problem = say(
            "Version {version} cannot be loaded, so {model} stands in: {cause}",
            version=selection.current,
            model=stand_in,
            cause=fault,
        )
    if selection.lost:
        problem = say("The record of which version serves is damaged. Pin a version, or train again.")
    return StepStatus(
        step_minutes=step,
        serving=serving,
        pinned=selection.pinned,
        problem=problem,
        training=Training.model_validate(attempt, from_attributes=True) if attempt else None,
    )
