"""How the issued forecasts have fared."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from dustcast.core.clock import utc
from dustcast.forecasting.skill import RECENT_DAYS, Skill, overall_skill, site_skill
from dustcast.store.skill import KEPT_DAYS
from dustcast.web.api.context import KnownSite, Reader
from dustcast.web.api.sites import NO_SITE
from dustcast.web.context import Running
from dustcast_models.data.grid import DAY

router = APIRouter(prefix="/v1", tags=["models"])

Days = Annotated[int, Query(ge=0, le=KEPT_DAYS, description="Whole UTC days before today; today always counts.")]


class SkillReport(BaseModel):
    since: datetime
    skill: list[Skill] = Field(description="By target and lead. One with no scored forecast is left out.")


@router.get("/skill", summary="Live skill, over all sites")
def skill(_access: Reader, runtime: Running, days: Days = RECENT_DAYS) -> SkillReport:
    """Each issued forecast is scored once, when its bucket has been measured. Faulty readings are left out."""
    return SkillReport(since=_since(runtime.clock(), days), skill=overall_skill(runtime.skill, runtime.clock(), days))


@router.get("/sites/{site:path}/skill", summary="A site's live skill", responses=NO_SITE)
def skill_of_site(site: KnownSite, runtime: Running, days: Days = RECENT_DAYS) -> SkillReport:
    return SkillReport(
        since=_since(runtime.clock(), days), skill=site_skill(runtime.skill, runtime.clock(), site, days)
    )


def _since(now: float, days: int) -> datetime:
    return utc((now // DAY - days) * DAY)
