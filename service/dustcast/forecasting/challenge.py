"""One automatic run: trains a challenger, and promotes it only if it wins."""

from dustcast.forecasting.holdout import HELD_DAYS, boundary, days_needed
from dustcast.forecasting.serving_models import Loaded
from dustcast.forecasting.training import Trainer, before
from dustcast.forecasting.training_history import TrainingHistory, air_sites_by_step
from dustcast.store.model_records import Choices, HeldOut, Outcome, Reason, Recipe
from dustcast.store.roster import Latest
from dustcast_models import health
from dustcast_models.errors import DustcastError
from dustcast_models.evaluation.trial import measured_times
from dustcast_models.modelling.samples import select_samples


def challenge(
    trainer: Trainer, stored: TrainingHistory, loaded: Loaded, latest: Latest, step: int, reason: Reason, device: str
) -> tuple[Outcome, str]:
    """`loaded` is what serves now. Returns how it ended, and a sentence that says why. Only a failure raises."""
    registry, settings = trainer.registry, trainer.settings()
    wanted, rival = registry.version(loaded.wanted), registry.version(loaded.version)
    choices = wanted.choices if wanted else Choices()
    sites = air_sites_by_step(settings, latest).get(step)
    if not sites:
        return "waiting", "No site has air-quality history."
    try:
        panels = stored.panels(step, sites)
        spec = Recipe.of(settings.model, step, choices, *(panel.values for panel in panels)).spec
        cleaned = [health.clean(panel) for panel in panels]
        select_samples(cleaned, spec, 1)
        seen_until = rival.trained_to.timestamp() if rival else None
        until = boundary(measured_times(cleaned, spec.targets), step, seen_until, brief=reason == "drift")
        if until is None:
            return "waiting", _too_little(step, rival is not None)
        select_samples(before(cleaned, until), spec, 1)
    except DustcastError as error:
        return "waiting", str(error)
    version = trainer.register(panels, cleaned, until, choices, reason, {"current": loaded.model}, device)
    if version.held_out is None:
        return "rejected", f"{version.label} could not be scored, for lack of sound recent readings."
    verdict = f"{version.label} had {_standing(version.held_out)} on held-out data"
    if not wins(version.held_out):
        return "rejected", f"{verdict}, so it does not serve."
    if registry.selection(step).current != loaded.wanted or not registry.promote(version):
        return "rejected", f"{verdict}, but someone chose another version meanwhile."
    return "promoted", f"{verdict}, and now serves."


def wins(held_out: HeldOut) -> bool:
    return all((held_out.skill_over(role) or 0) > 0 for role in ("current", "persistence"))


def _standing(held_out: HeldOut) -> str:
    def against(role: str, name: str) -> str:
        skill = held_out.skill_over(role) or 0
        return f"{abs(skill):.1%} {'less' if skill >= 0 else 'more'} error than {name}"

    serving = held_out.of("current")[0].model
    return f"{against('current', f'the {serving} that was serving')} and {against('persistence', 'persistence')}"


def _too_little(step: int, has_rival: bool) -> str:
    if has_rival:
        return (
            f"A fair test takes {HELD_DAYS[step][0] * 24} hours of readings that the serving model did not learn from."
        )
    return f"Training and testing take at least {days_needed(step)} days of usable readings."
