"""What moved a site's latest forecast. A worker computes it on request, since only workers hold the models."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from dustcast.buckets.history import History
from dustcast.buckets.panels import window_at
from dustcast.core.clock import utc
from dustcast.core.words import formats, say, translatable
from dustcast.forecasting.live_surroundings import SurroundedPanels
from dustcast.forecasting.serving_models import ServingModels
from dustcast_models.errors import DustcastError
from dustcast_models.serving.causes import COMPASS, Cause, Kind
from dustcast_models.serving.explaining import GROUPS, explain

_CAUSES: dict[Kind, str] = {
    "wind": translatable("wind"),
    "light_wind": translatable("light wind"),
    "rain": translatable("rain"),
    "rising_upwind": translatable("rising upwind"),
    "falling_upwind": translatable("falling upwind"),
    "dirtier_upwind": translatable("dirtier upwind"),
    "cleaner_upwind": translatable("cleaner upwind"),
    "rising_nearby": translatable("rising nearby"),
    "falling_nearby": translatable("falling nearby"),
    "dirtier_nearby": translatable("dirtier nearby"),
    "cleaner_nearby": translatable("cleaner nearby"),
}
_WINDS = {
    "north": translatable("north wind"),
    "north-east": translatable("north-east wind"),
    "east": translatable("east wind"),
    "south-east": translatable("south-east wind"),
    "south": translatable("south wind"),
    "south-west": translatable("south-west wind"),
    "west": translatable("west wind"),
    "north-west": translatable("north-west wind"),
}


class Effect(BaseModel):
    group: str = Field(description=f"One of {', '.join(GROUPS)}.")
    effect: float = Field(description="How much the group raised `expected`, in the target's unit.")
    cause: Kind | None = Field(None, description="What stands out in the neighbours or the weather forecast.")
    since: datetime | None = Field(None, description="When that weather sets in, if it has not already.")
    direction: str | None = Field(None, description=f"Where the wind comes from: {', '.join(COMPASS)}.")
    detail: str | None = Field(
        None, description="Those three in words and local time, such as `north wind from 15:00`."
    )

    def in_words(self, timezone: str, now: float) -> str | None:
        if self.cause is None:
            return None
        what = say(_WINDS[self.direction] if self.direction else _CAUSES[self.cause])
        if self.since is None:
            return what
        return say("{weather} from {time}", weather=what, time=formats.clock(self.since, timezone, now))


class ExplainedPoint(BaseModel):
    """`usual` and the `effects` add up to `expected`."""

    target: str
    lead_minutes: int
    usual: float = Field(description="The site's recent mean.")
    expected: float
    effects: list[Effect] = Field(description="The largest first; a group that moved nothing is left out.")


class Explained(BaseModel):
    site: str
    origin: datetime
    model: str
    points: list[ExplainedPoint]


def explain_site(
    history: History, live: Callable[[float], SurroundedPanels], models: ServingModels, site: str, origin: int
) -> dict[str, Any]:
    """The worker's job. It uses the readings and the model as they are now, as a repeated cycle would."""
    panel = live(origin).around(window_at(history, site, origin))
    spec = history.settings.model.spec(panel.grid.step_minutes, panel.values)
    if not panel.values.keys() & spec.targets:
        raise DustcastError("the readings behind the site's latest forecast are no longer stored")
    found = explain(models.loaded(spec.step_minutes).model, spec, panel, 0, panel.length - 1)
    points = [
        ExplainedPoint(
            target=target,
            lead_minutes=lead,
            usual=round(usual, 3),
            expected=round(expected, 3),
            effects=[
                _effect(group, effect, found.cause(group, target, lead), panel.grid.timezone, origin)
                for group, effect in found.ranked(target, lead)
            ],
        )
        for target, usual, path in zip(found.targets, found.usual.tolist(), found.expected.tolist(), strict=True)
        for lead, expected in zip(found.leads, path, strict=True)
        if math.isfinite(usual + expected)
    ]
    return Explained(site=site, origin=utc(origin), model=found.model, points=points).model_dump(mode="json")


def _effect(group: str, size: float, cause: Cause | None, timezone: str, origin: int) -> Effect:
    effect = Effect(group=group, effect=round(size, 3))
    if cause:
        effect.cause, effect.direction = cause.kind, cause.direction
        effect.since = None if cause.since is None else utc(cause.since)
        effect.detail = effect.in_words(timezone, origin)
    return effect
