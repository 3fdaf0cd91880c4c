"""When a step is due an automatic run. It reads nothing itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from dustcast.forecasting.holdout import HELD_DAYS, days_needed
from dustcast.forecasting.skill import Skill
from dustcast.settings.model import ModelSettings
from dustcast.store.model_records import Attempt, Choices, Extent, Reason, Recipe, Version
from dustcast_models.data.grid import DAY

# By step in minutes: the days of live skill that drift is judged on.
DRIFT_DAYS = {15: 2, 60: 2, 1440: 21}
_FEWEST_CASES = {15: 96, 60: 96, 1440: 14}
_LOWEST_COVERAGE = 0.55
_FIRST_RETRY_SECONDS = 60


@dataclass(frozen=True)
class Standing:
    """One step of the registry. `damaged` means that `current` cannot be loaded."""

    step: int
    current: Version | None
    damaged: bool
    attempt: Attempt | None

    @property
    def choices(self) -> Choices:
        return self.current.choices if self.current else Choices()


def reason_to_train(
    settings: ModelSettings, standing: Standing, extent: Extent, now: float, live: Callable[[], Sequence[Skill]]
) -> Reason | None:
    """`live` gives the step's recent skill, and is called only if it matters."""
    step, current, attempt = standing.step, standing.current, standing.attempt
    if extent.latest - extent.earliest < days_needed(step) * DAY - max(step * 60, 3600):
        return None
    recipe = Recipe.of(settings, step, standing.choices)
    same = attempt if attempt and attempt.recipe == recipe else None
    if same and same.outcome in ("running", "failed"):
        return same.reason if abs(now - same.at.timestamp()) >= retry_seconds(same) else None
    if current is None or standing.damaged:
        reason: Reason = "damaged" if standing.damaged else "first"
        return reason if not same or same.reason != reason or _has_news(same, extent) else None
    changed = Recipe.of(settings, step, standing.choices, current.recipe.targets) != current.recipe
    if changed and (not same or (same.outcome == "waiting" and _has_news(same, extent))):
        return "settings"
    if attempt and _grown(attempt.extent, extent):
        return "more_history"
    if attempt and not _has_news(attempt, extent):
        return None
    # A run that found too little new history does not count as the scheduled one.
    tried = attempt.at if attempt and attempt.outcome != "waiting" else current.created_at
    if now - tried.timestamp() >= settings.retrain_days * DAY:
        return "schedule"
    settled = now - current.created_at.timestamp() >= DRIFT_DAYS[step] * DAY
    return "drift" if settled and has_drifted(current, live(), settings.drift_margin) else None


def has_drifted(version: Version, live: Sequence[Skill], margin: float) -> bool:
    """Whether a target's live skill is well below what the version showed when tested, or its band holds too little."""
    tested = version.held_out.skill_over("persistence", ("mae",)) if version.held_out else None
    for target in {row.target for row in live}:
        rows = [row for row in live if row.target == target]
        cases = [row.cases for row in rows]
        if sum(cases) < _FEWEST_CASES[version.recipe.step_minutes]:
            continue
        error, naive = fmean((row.mae for row in rows), cases), fmean((row.persistence_mae for row in rows), cases)
        if error > naive * (1 - (tested or 0) + margin):
            return True
        if fmean((row.coverage for row in rows), cases) < _LOWEST_COVERAGE:
            return True
    return False


def retry_seconds(attempt: Attempt) -> float:
    """After 1, 4 and 16 minutes and so on, up to a day."""
    return float(min(_FIRST_RETRY_SECONDS * 4 ** (attempt.failures - 1), DAY))


def _has_news(attempt: Attempt, extent: Extent) -> bool:
    """Whether another run could end differently."""
    # Waiting costs only a read. A challenger that lost is given a wholly new stretch to be tested on.
    days = HELD_DAYS[attempt.recipe.step_minutes][0] * (1 / 8 if attempt.outcome == "waiting" else 1)
    older = extent.earliest < attempt.extent.earliest - days * DAY
    return older or extent.latest >= attempt.extent.latest + days * DAY or _grown(attempt.extent, extent)


def _grown(then: Extent, now: Extent) -> bool:
    """By half, as after an import or in a service's first weeks."""
    return now.rows > 1.5 * then.rows or now.latest - now.earliest >= 1.5 * (then.latest - then.earliest)
