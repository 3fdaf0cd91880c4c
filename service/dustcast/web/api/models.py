"""The registry, which model serves a site, and what moved its forecast."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from dustcast.forecasting.explanation import Explained
from dustcast.forecasting.status import StepStatus, step_status
from dustcast.operations.forecasts import explanation_of
from dustcast.operations.models import SiteModel, site_model, steps_in_use
from dustcast.store.model_records import Version
from dustcast.web.api.context import KnownSite, Reader
from dustcast.web.api.sites import NO_SITE
from dustcast.web.context import Running
from dustcast.web.errors import problems

router = APIRouter(prefix="/v1", tags=["models"])


class Models(BaseModel):
    steps: list[StepStatus]
    versions: list[Version] = Field(description="Newest first, challengers that lost included.")


@router.get("/models", summary="What serves each step, and every registered version")
def models(_access: Reader, runtime: Running) -> Models:
    registry = runtime.registry
    return Models(steps=[step_status(registry, step) for step in steps_in_use(runtime)], versions=registry.versions())


@router.get("/sites/{site:path}/model", summary="Which model serves a site, and what it needs", responses=NO_SITE)
def model_of_site(site: KnownSite, runtime: Running) -> SiteModel:
    return site_model(runtime, site)


@router.get(
    "/sites/{site:path}/explanation",
    summary="Which groups of inputs moved a site's latest forecast",
    responses=problems({404: "There is no such site, or it has no forecast yet.", 503: "No worker answered."}),
)
def explanation(site: KnownSite, runtime: Running) -> Explained:
    """A worker computes it for each request. It describes the model, and is no proof of what causes the dust."""
    return explanation_of(runtime, site)
