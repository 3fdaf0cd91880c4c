"""POST /v1/readings/air and /traffic."""

import json
from collections.abc import Awaitable, Callable, Mapping
from hashlib import sha256
from typing import Any

from fastapi import APIRouter, Depends, Request

from dustcast.core.identity import MAX_ID_LENGTH
from dustcast.operations.runtime import Runtime
from dustcast.readings.admission import Sender
from dustcast.readings.bodies import CSV, NDJSON, body_of
from dustcast.readings.faults import Receipt
from dustcast.readings.intake import Attempt, Intake
from dustcast.readings.parsing import MAX_BATCH
from dustcast.web.api.context import authorise, bearer
from dustcast.web.errors import problems
from dustcast_models.data.channels import CHANNELS, FIELDS, KINDS, Channel, Kind

router = APIRouter(tags=["readings"])


_DESCRIPTION = """Takes one reading or an array, and answers 200 once the usable ones are on disk.

A bad value drops that field only, and is listed. Sending the same identity again replaces the fields that are given
and is never counted twice, so after a 429, a 503 or a lost reply, send the whole batch again. If its readings have
no `time`, give the request an `Idempotency-Key` header, and send that again too.

NDJSON has one reading a line; CSV has a header line of field names. In both, a bad line costs only itself, and
`index` counts readings from 0. Any body may be sent with `Content-Encoding: gzip`."""

_TIME = "2026-03-01T08:00:00+08:00"
_EXAMPLES: dict[Kind, dict[str, object]] = {
    "air": {"site": "moon-bay", "time": _TIME}
    | dict(zip(FIELDS["air"], (31.5, 64, 28, 6, 41, 0.7, 21.4, 63, 101.2, 2.1, 135, 24000, 210, 0, 118), strict=True)),
    "traffic": {"site": "west-bridge", "lane": "1", "time": _TIME}
    | dict(zip(FIELDS["traffic"], (42, 14, 1, 9, 2, 1, 1, 18.5, 31, 2.7, 3), strict=True)),
}


def attempt_of(headers: Mapping[str, str], body: bytes) -> Attempt | None:
    """A key that comes again with another body belongs to another request, so that nothing is lost to a clash."""
    key = headers.get("idempotency-key")
    return Attempt(key.encode() + b"\n" + sha256(body).digest()) if key else None


async def store_readings(
    runtime: Runtime,
    intake: Intake,
    kind: Kind,
    headers: Mapping[str, str],
    body: bytes | Callable[[], Awaitable[bytes]],
) -> Receipt:
    """A `body` that has yet to arrive is read only once the key has been checked."""
    scheme, _, key = headers.get("authorization", "").partition(" ")
    access = await authorise(runtime, key.strip() if scheme.lower() == "bearer" else None, "gateway")
    body = body if isinstance(body, bytes) else await body()
    limit, sender = runtime.settings.limits.body_bytes, Sender(access.id, access.sites)
    return await intake.submit(kind, body_of(body, headers, limit), sender, attempt_of(headers, body))


def _endpoint(kind: Kind) -> Callable[[Request], Awaitable[Receipt]]:
    async def post(request: Request) -> Receipt:
        state = request.app.state
        return await store_readings(state.runtime, state.intake, kind, request.headers, request.body)

    return post


def channel_schema(channel: Channel) -> dict[str, object]:
    bounds = {"minimum": channel.low, "maximum": channel.high}
    return {"type": ["number", "null"], "description": f"{channel.label}, {channel.unit}", **bounds}


def _request_body(kind: Kind) -> dict[str, Any]:
    name = {"type": ["string", "integer"], "maxLength": MAX_ID_LENGTH}
    time = "ISO 8601 with an offset, or epoch seconds or milliseconds. By default, the time of receipt."
    properties: dict[str, object] = {
        "site": name | {"minLength": 1, "description": "Any text. An unknown site is created."},
        "time": {"type": ["string", "number", "null"], "description": time},
    }
    if kind == "traffic":
        properties["lane"] = name | {"description": "Counts are of vehicles since this lane's last reading."}
    properties |= {name: channel_schema(CHANNELS[name]) for name in FIELDS[kind]}
    reading = {"title": f"{kind.title()}Reading", "type": "object", "required": ["site"], "properties": properties}
    schema = {"oneOf": [reading, {"type": "array", "items": reading, "minItems": 1, "maxItems": MAX_BATCH}]}
    example = _EXAMPLES[kind]
    examples = {"one": {"value": example}, "batch": {"value": [example, example | {"time": 1772323260}]}}
    lines = {
        NDJSON[0]: f"{json.dumps(example)}\n",
        CSV[0]: f"{','.join(example)}\n{','.join(map(str, example.values()))}\n",
    }
    content = {name: {"schema": {"type": "string"}, "example": text} for name, text in lines.items()}
    return {"required": True, "content": {"application/json": {"schema": schema, "examples": examples}, **content}}


# The app answers these itself, since FastAPI's routing would cost more than the rest of a one-reading request.
PATHS: dict[str, Kind] = {f"/v1/readings/{kind}": kind for kind in KINDS}

for _path, _kind in PATHS.items():
    router.post(
        _path,
        summary=f"Store {_kind} readings",
        operation_id=f"post_{_kind}_readings",
        description=_DESCRIPTION,
        response_model=Receipt,
        dependencies=[Depends(bearer)],
        openapi_extra={"requestBody": _request_body(_kind)},
        responses=problems(
            {
                400: "The body cannot be parsed, or is nested too deeply.",
                413: "The body, before or after gzip, or the batch is too large.",
                415: "The Content-Encoding is not gzip.",
                422: "No reading was usable; `rejected` says why.",
                429: "A site has sent too many readings this minute. See Retry-After.",
            }
        ),
    )(_endpoint(_kind))
