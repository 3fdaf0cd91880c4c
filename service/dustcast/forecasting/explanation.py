"""What moved a site's latest forecast. A worker computes it on request, since only workers hold the models."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from dustcast.buckets.history import History
from dustcast.buckets.panels import window_at
from dustcast.core.clock import utc
from dustcast.forecasting.live_surroundings import SurroundedPanels
from dustcast.forecasting.serving_models import ServingModels
from dustcast_models.errors import DustcastError
from dustcast_models.serving.causes import COMPASS, Cause, Kind
from dustcast_models.serving.explaining import GROUPS, explain


class Effect(BaseModel):
    group: str = Field(description=f"One of {', '.join(GROUPS)}.")
    effect: float = Field(description="How much the group raised `expected`, in the target's unit.")
    cause: Kind | None = Field(None, description="What stands out in the neighbours or the weather forecast.")
    since: datetime | None = Field(None, description="When that weather sets in, if it has not already.")
    direction: str | None = Field(None, description=f"Where the wind comes from: {', '.join(COMPASS)}.")
    detail: str | None = Field(
        None, description="Those three in words and local time, such as `north wind from 15:00`."
    )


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
                _effect(group, effect, found.cause(group, target, lead), panel.grid.timezone)
                for group, effect in found.ranked(target, lead)
            ],
        )
        for target, usual, path in zip(found.targets, found.usual.tolist(), found.expected.tolist(), strict=True)
        for lead, expected in zip(found.leads, path, strict=True)
        if math.isfinite(usual + expected)
    ]
    return Explained(site=site, origin=utc(origin), model=found.model, points=points).model_dump(mode="json")


def _effect(group: str, effect: float, cause: Cause | None, timezone: str) -> Effect:
    if cause is None:
        return Effect(group=group, effect=round(effect, 3))
    since = None if cause.since is None else utc(cause.since)
    words = (
        cause.direction,
        cause.kind.replace("_", " "),
        since and f"from {since.astimezone(ZoneInfo(timezone)):%H:%M}",
    )
    detail = " ".join(filter(None, words))
    return Effect(
        group=group, effect=round(effect, 3), cause=cause.kind, since=since, direction=cause.direction, detail=detail
    )
