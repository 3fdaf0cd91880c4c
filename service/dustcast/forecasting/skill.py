"""How the issued forecasts have fared lately."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from dustcast.store.db import SHARDS, by_shard
from dustcast.store.skill import LEADS, SUMS, SkillStore
from dustcast_models.data.grid import DAY

RECENT_DAYS = 7


class Skill(BaseModel):
    """A case is one issued forecast whose bucket was then measured by a sound sensor."""

    target: str
    step_minutes: int
    lead_minutes: int
    cases: int
    mae: float = Field(description="The mean absolute error of `expected`.")
    rmse: float
    bias: float = Field(description="The mean of `expected` less what was measured.")
    persistence_mae: float = Field(description="That of repeating the last measured value, on the same cases.")
    persistence_rmse: float
    skill: float | None = Field(description="1 - mae / persistence_mae; above 0 beats persistence.")
    coverage: float = Field(description="The share of cases between q10 and q90, which should be near 0.8.")
    hits: int = Field(description="Cases over the site's fixed threshold where `cautious` was over it too.")
    misses: int = Field(description="Cases over the threshold where `cautious` was not.")
    false_alarms: int = Field(description="Cases not over the threshold where `cautious` was.")


@dataclass(frozen=True)
class Scoreboard:
    """`overall` pools every site that was read."""

    overall: list[Skill]
    sites: dict[str, list[Skill]]


def site_skill(store: SkillStore, now: float, site: str, days: int = RECENT_DAYS) -> list[Skill]:
    return scoreboard(store, now, [site], days, by_shard([site])).sites.get(site, [])


def overall_skill(store: SkillStore, now: float, days: int = RECENT_DAYS) -> list[Skill]:
    return scoreboard(store, now, (), days).overall


def scoreboard(
    store: SkillStore,
    now: float,
    sites: Collection[str],
    days: int = RECENT_DAYS,
    shards: Iterable[int] = range(SHARDS),
) -> Scoreboard:
    """Over today and the `days` before it, in UTC. Sites and leads with no case are left out."""
    wanted = set(sites)
    pooled: dict[tuple[str, int], np.ndarray] = {}
    own: dict[str, list[Skill]] = {}
    for sums in store.sums(now - days * DAY, shards):
        place = sums.target, sums.step_minutes
        pooled[place] = pooled.get(place, 0) + sums.values.sum(axis=0, dtype=np.float64)
        for slot, site in enumerate(sums.sites):
            if site in wanted and (rows := skill_rows(*place, sums.values[slot])):
                own.setdefault(site, []).extend(rows)
    return Scoreboard([row for place, values in pooled.items() for row in skill_rows(*place, values)], own)


def skill_rows(target: str, step: int, values: np.ndarray) -> list[Skill]:
    """`values` is [leads, SUMS]."""
    rows = []
    for lead, numbers in zip(LEADS[step], values.tolist(), strict=True):
        sums = dict(zip(SUMS, numbers, strict=True))
        if cases := sums["cases"]:
            naive = sums["persistence_absolute"]
            rows.append(
                Skill(
                    target=target,
                    step_minutes=step,
                    lead_minutes=lead,
                    cases=round(cases),
                    mae=round(sums["absolute"] / cases, 4),
                    rmse=round(math.sqrt(sums["squared"] / cases), 4),
                    bias=round(sums["error"] / cases, 4),
                    persistence_mae=round(naive / cases, 4),
                    persistence_rmse=round(math.sqrt(sums["persistence_squared"] / cases), 4),
                    skill=round(1 - sums["absolute"] / naive, 4) if naive else None,
                    coverage=round(sums["covered"] / cases, 4),
                    hits=round(sums["hits"]),
                    misses=round(sums["misses"]),
                    false_alarms=round(sums["false_alarms"]),
                )
            )
    return rows
