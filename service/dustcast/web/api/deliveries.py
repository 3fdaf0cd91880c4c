"""How the webhooks are doing, and the resending of what failed. Addresses are neither shown nor set here."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from dustcast.delivery import records
from dustcast.web.api.context import Operator, Reader
from dustcast.web.context import Running

router = APIRouter(prefix="/v1/deliveries", tags=["deliveries"])


class Deliveries(BaseModel):
    webhooks: list[records.WebhookStatus]


class Failures(BaseModel):
    failures: list[records.Failure]


class Resend(BaseModel, extra="forbid"):
    ids: list[str] = Field(default=[], max_length=10_000, description="If empty, all that are not superseded.")
    webhook: str | None = Field(default=None, description="Only the webhook of this name.")


class Resent(BaseModel):
    queued: int


@router.get("", summary="Each webhook, and what waits for it")
def list_webhooks(_access: Reader, runtime: Running) -> Deliveries:
    return Deliveries(webhooks=records.statuses(runtime.outbox, runtime.settings.webhooks))


@router.get("/failed", summary="Deliveries that were given up, newest first")
def list_failures(
    _access: Reader,
    runtime: Running,
    webhook: Annotated[str | None, Query(description="Only the webhook of this name.")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Failures:
    return Failures(failures=records.failures(runtime.outbox, runtime.settings.webhooks, webhook, limit))


@router.post("/resend", summary="Queue failed deliveries again, under their old ids")
def resend(_access: Operator, runtime: Running, chosen: Resend) -> Resent:
    return Resent(queued=records.resend(runtime.outbox, runtime.settings.webhooks, chosen.ids, chosen.webhook))
