"""The one place where errors become HTTP: a status, and RFC 9457 problem details."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from dustcast.core.errors import (
    Conflict,
    Forbidden,
    Invalid,
    Malformed,
    NotFound,
    RequestError,
    TooFrequent,
    TooLarge,
    Unavailable,
    Unsupported,
)
from dustcast.core.words import say, translatable
from dustcast.readings.meters import PROBLEMS
from dustcast.store.db import REDIS_ERRORS
from dustcast_models.errors import DustcastError

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_RETRY_SECONDS = 5


class Unauthenticated(RequestError):
    """There is no valid key or session. `challenge` tells the client which kind to send."""

    def __init__(self, reason: str, challenge: str | None = None) -> None:
        super().__init__(reason)
        self.challenge = challenge


_STATUSES = {
    Malformed: 400,
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    Unsupported: 415,
    Invalid: 422,
    TooFrequent: 429,
    Unavailable: 503,
}


@dataclass(frozen=True)
class Problem:
    status: int
    detail: str
    headers: Mapping[str, str] | None = None
    members: Mapping[str, object] = field(default_factory=dict)


class ProblemDetails(BaseModel, extra="allow"):
    """An error, as in RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problems(meanings: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    """Describes a route's errors for the OpenAPI document."""
    content = {MEDIA_TYPE: {"schema": ProblemDetails.model_json_schema()}}
    return {status: {"description": meaning, "content": content} for status, meaning in meanings.items()}


def as_problem(error: Exception) -> Problem:
    if isinstance(error, (*REDIS_ERRORS, OSError)):
        what = "Redis" if isinstance(error, REDIS_ERRORS) else translatable("the archive")
        log.error("%s is unavailable: %s", what, error)
        error = Unavailable(say("{store} is unavailable; send the whole request again shortly", store=say(what)))
    if isinstance(error, RequestError):
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return Problem(status, str(error), _headers(error), error.details)
    if isinstance(error, DustcastError):
        return Problem(422, str(error))
    if isinstance(error, HTTPException):
        return Problem(error.status_code, str(error.detail), error.headers)
    if isinstance(error, RequestValidationError):
        return Problem(422, "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()))
    log.error("a request failed", exc_info=error)
    return Problem(500, say("an unexpected error, which is in the service's log"))


def _headers(error: RequestError) -> dict[str, str]:
    if isinstance(error, TooFrequent | Unavailable):
        return {"Retry-After": str(error.retry_after or _RETRY_SECONDS)}
    if isinstance(error, Unauthenticated) and error.challenge:
        return {"WWW-Authenticate": error.challenge}
    return {"Accept-Encoding": "gzip"} if isinstance(error, Unsupported) else {}


def problem_response(error: Exception) -> Response:
    problem = as_problem(error)
    PROBLEMS.labels(problem.status).inc()
    title = HTTPStatus(problem.status).phrase
    body = {
        "type": "about:blank",
        "title": title,
        "status": problem.status,
        "detail": problem.detail,
        **problem.members,
    }
    return Response(json.dumps(body), problem.status, problem.headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    async def handler(_request: Request, error: Exception) -> Response:
        return problem_response(error)

    for kind in (DustcastError, HTTPException, RequestValidationError, OSError, *REDIS_ERRORS, Exception):
        app.add_exception_handler(kind, handler)
