"""What is kept about each trained model, and about the latest automatic run."""

import math
from collections.abc import Collection
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, JsonValue

from dustcast.settings.model import ModelSettings
from dustcast_models.modelling.forecaster import Spec

Reason = Literal["by_hand", "first", "schedule", "drift", "more_history", "settings", "damaged"]
Outcome = Literal["running", "promoted", "rejected", "waiting", "failed"]


class Choices(BaseModel):
    """What a user chose over the settings. Automatic runs inherit it from the version that they challenge."""

    model: str | None = None
    under_penalty: float | None = None
    options: dict[str, JsonValue] = {}


class Recipe(BaseModel):
    model: str
    step_minutes: int
    targets: tuple[str, ...]
    under_penalty: float
    options: dict[str, JsonValue]

    @classmethod
    def of(cls, settings: ModelSettings, step_minutes: int, choices: Choices, *measured: Collection[str]) -> Self:
        model = choices.model or settings.name
        return cls(
            model=model,
            step_minutes=step_minutes,
            targets=settings.targets_for(*measured),
            under_penalty=choices.under_penalty or settings.under_penalty,
            options=(settings.options if model == settings.name else {}) | choices.options,
        )

    @property
    def spec(self) -> Spec:
        return Spec(self.step_minutes, self.targets, under_penalty=self.under_penalty, options=self.options)


class Score(BaseModel):
    """One forecaster's errors for one target, over every lead."""

    role: Literal["candidate", "current", "persistence"]
    model: str
    target: str
    cases: int
    mae: float
    rmse: float
    coverage: float = Field(description="The share of measured values between q10 and q90.")


class HeldOut(BaseModel):
    """Scores on the same cases, from a period that none of the forecasters was trained on."""

    start: datetime
    end: datetime
    scores: list[Score]

    def of(self, role: str) -> list[Score]:
        return [score for score in self.scores if score.role == role]

    def skill_over(self, role: str, errors: tuple[str, ...] = ("mae", "rmse")) -> float | None:
        """1 less the candidate's error as a share of that rival's: a geometric mean over targets and `errors`."""
        pairs = zip(self.of("candidate"), self.of(role), strict=False)
        ratios = [
            (getattr(own, name) + 1e-6) / (getattr(rival, name) + 1e-6) for own, rival in pairs for name in errors
        ]
        return 1 - math.prod(ratios) ** (1 / len(ratios)) if ratios else None


class Version(BaseModel):
    """It never changes once it is registered."""

    id: str = ""
    created_at: datetime
    reason: Reason
    recipe: Recipe
    choices: Choices
    learnt: tuple[str, ...] = Field(description="The targets that it had enough history for.")
    sites: int
    trained_from: datetime
    trained_to: datetime
    held_out: HeldOut | None = Field(description="Null if the history was too short to hold any out.")

    @property
    def label(self) -> str:
        return f"{self.recipe.model} {self.id}"


class Extent(BaseModel):
    """Roughly how much air-quality history is stored. Times are epoch seconds."""

    earliest: float
    latest: float
    rows: int


class Attempt(BaseModel):
    """An automatic run. `failures` counts those in a row that failed or were cut short."""

    at: datetime
    reason: Reason
    outcome: Outcome
    message: str = ""
    failures: int = 0
    recipe: Recipe
    extent: Extent
