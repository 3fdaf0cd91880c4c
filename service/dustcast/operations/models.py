"""Which model serves each step and each site, and what a site still needs."""

from pydantic import BaseModel, Field

from dustcast.buckets.panels import window_at
from dustcast.core.words import say
from dustcast.core.words.formats import sentences
from dustcast.forecasting.holdout import days_needed
from dustcast.forecasting.status import StepStatus, step_status
from dustcast.operations.runtime import Runtime
from dustcast_models.data.panel import LOOKBACK
from dustcast_models.modelling.readiness import readiness


class SiteModel(BaseModel):
    site: str
    site_name: str
    model: str | None = Field(description="The forecaster that made the site's latest forecast; null if it has none.")
    version: str | None = Field(description="The registered version that serves it, if one does.")
    inputs: list[str] = Field(description="The channels with a usable value in the day before that forecast's origin.")
    history_hours: dict[str, float] = Field(description="For each target, the recent hours that have a usable value.")
    needs: list[str] = Field(description="What must still happen before a trained model serves it; empty if nothing.")
    problem: str | None = Field(description="Why another forecaster stands in for a model that should serve.")


def steps_in_use(runtime: Runtime) -> list[int]:
    """Those that a site is set to, or that have a model."""
    settings, registry = runtime.settings, runtime.registry
    configured = {site.step_minutes for site in (settings.defaults, *settings.sites.values())}
    return [step for step in LOOKBACK if step in configured or registry.selection(step).line]


def site_model(runtime: Runtime, site: str) -> SiteModel:
    step, stored = runtime.settings.site(site).step_minutes, runtime.forecasts.latest(site)
    status = step_status(runtime.registry, step)
    serving = status.serving
    panel = window_at(runtime.history, site, stored.origin if stored else runtime.clock())
    [ready] = readiness(
        runtime.settings.model.spec(step, panel.values), panel, serving.learnt if serving else None, say
    )
    served = bool(stored and serving and serving.recipe.model in stored.model.split("+"))
    needs = list(ready.needs)
    if serving is None and needs and any(ready.history_hours.values()):
        needs[0] = _awaiting_model(runtime, status)
    elif served and stored and "+" not in stored.model:
        # Some kinds of model need no warming up.
        needs = []
    problem = status.problem
    if failure := runtime.skill.failure(site):
        problem = say("The model failed here, so {model} stands in: {cause}", model="recent-pattern", cause=failure)
    return SiteModel(
        site=site,
        site_name=runtime.settings.name(site),
        model=stored.model if stored else None,
        version=serving.id if serving and served else None,
        inputs=list(ready.inputs),
        history_hours=ready.history_hours,
        needs=needs,
        problem=problem,
    )


def _awaiting_model(runtime: Runtime, status: StepStatus) -> str:
    if status.problem:
        return say("A trained model that can be loaded.")
    if not runtime.settings.model.auto_train:
        return say("A trained model. Automatic training is off, so run `dustcast train`.")
    if status.training is None:
        days = days_needed(status.step_minutes)
        return say("A trained model. Training starts by itself once any site has {days} days.", days=days)
    if status.training.outcome == "running":
        return say("A trained model. One is being trained.")
    waiting = say(
        "A trained model. {last_attempt} Training will run again by itself.", last_attempt=status.training.message
    )
    rejected = status.training.outcome == "rejected"
    return sentences([waiting, say("`dustcast train` makes one serve regardless.") if rejected else ""])
