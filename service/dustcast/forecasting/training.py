"""Trains a model, scores it on held-out history and registers it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from dustcast.core.clock import Clock, utc
from dustcast.forecasting.holdout import boundary, score_held_out
from dustcast.settings.load import Settings
from dustcast.store.model_records import Choices, Reason, Recipe, Version
from dustcast.store.registry import Registry
from dustcast_models import health
from dustcast_models.data.panel import Panel
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.trial import measured_times
from dustcast_models.forecasters import create_forecaster
from dustcast_models.modelling.forecaster import Forecaster, Progress, Spec, no_progress
from dustcast_models.modelling.samples import select_samples
from dustcast_models.search.swarm import Found, Search
from dustcast_models.search.tuning import tune


@dataclass(frozen=True)
class Trained:
    """`serving` is false if another version is pinned."""

    version: Version
    serving: bool
    found: Found | None = None


@dataclass(frozen=True)
class Trainer:
    registry: Registry
    settings: Callable[[], Settings]
    clock: Clock

    def train(
        self,
        panels: Sequence[Panel],
        choices: Choices | None = None,
        *,
        search: Search | None = None,
        device: str = "cpu",
        progress: Progress = no_progress,
    ) -> Trained:
        """What `dustcast train` does for one step: the model serves whatever its scores. Panels are fused, not cleaned.

        It raises DustcastError, having changed nothing, if the history cannot be learnt from.
        """
        choices, step = choices or Choices(), panels[0].grid.step_minutes
        recipe, found = Recipe.of(self.settings().model, step, choices, *(panel.values for panel in panels)), None
        cleaned = [health.clean(panel) for panel in panels]
        targets = select_samples(cleaned, recipe.spec, 1).targets
        until = boundary(measured_times(cleaned, recipe.targets), step)
        # A short history is better spent on learning than on a score.
        if until is not None and learnable(before(cleaned, until), recipe.spec) != targets:
            until = None
        if search:
            journals = self.settings().data_dir / "searches"
            _, found = tune(recipe.model, recipe.spec, before(cleaned, until), search, journals, progress, device)
            choices = choices.model_copy(update={"model": recipe.model, "options": choices.options | found.options})
        version = self.register(panels, cleaned, until, choices, "by_hand", {}, device, progress)
        serving = self.registry.promote(version)
        # The schedule starts again from here, and an earlier failure is no longer news.
        self.registry.note_attempt(step, None)
        return Trained(version, serving, found)

    def register(
        self,
        panels: Sequence[Panel],
        cleaned: Sequence[Panel],
        until: int | None,
        choices: Choices,
        reason: Reason,
        rivals: Mapping[str, Forecaster | None],
        device: str,
        progress: Progress = no_progress,
    ) -> Version:
        """Fits before `until` and scores after it. The weights that are registered are the ones that were scored."""
        recipe = Recipe.of(
            self.settings().model, panels[0].grid.step_minutes, choices, *(panel.values for panel in panels)
        )
        earlier = before(cleaned, until)
        # Checked here too, since a model with nothing to fit would take any history.
        select_samples(earlier, recipe.spec, 1)
        model = create_forecaster(recipe.model, recipe.spec, device)
        model.fit(earlier, progress)
        times = measured_times(earlier, recipe.targets)
        models = {"candidate": model, **rivals}
        version = Version(
            created_at=utc(int(self.clock())),
            reason=reason,
            recipe=recipe,
            choices=choices,
            learnt=model.learnt,
            sites=len({site for panel in earlier for site in panel.sites}),
            trained_from=utc(int(times[0]) - recipe.step_minutes * 60),
            trained_to=utc(int(times[-1])),
            held_out=None if until is None else score_held_out(recipe.spec, models, panels, until, progress),
        )
        version = self.registry.add(model, version)
        self.registry.prune(recipe.step_minutes, self.settings().model.keep_versions)
        return version


def before(panels: Sequence[Panel], time: int | None) -> list[Panel]:
    return [part for panel in panels if (part := panel if time is None else panel.before(time)).length]


def learnable(cleaned: Sequence[Panel], spec: Spec) -> tuple[str, ...]:
    try:
        return select_samples(cleaned, spec, 1).targets
    except DustcastError:
        return ()
