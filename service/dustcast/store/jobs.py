"""Work for the workers, through a Redis Streams consumer group. A dead worker's job is taken over by another."""

import json
import math
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from redis import ResponseError

from dustcast.core.errors import Unavailable
from dustcast.store.db import Database, global_key
from dustcast.store.leases import LEASE_SECONDS, renewing
from dustcast.store.stats import Stats

_STREAM, _GROUP = global_key("jobs"), "workers"
_REPLY_SECONDS = 60
# A worker that is told to stop notices within this time.
_WAIT_MILLISECONDS = 150

# A job that is gone from the stream was given up by its caller, or already answered.
_FINISH = """
redis.call('XACK', KEYS[1], ARGV[1], ARGV[2])
if redis.call('XDEL', KEYS[1], ARGV[2]) == 1 then
  redis.call('RPUSH', KEYS[2], ARGV[3])
  redis.call('EXPIRE', KEYS[2], ARGV[4])
end
"""


class JobError(Unavailable):
    """A job failed, or no worker did it in time."""


class Jobs:
    def __init__(self, db: Database) -> None:
        self._db = db

    def call(self, name: str, timeout: float = 60, **arguments: object) -> Any:
        """Has a worker run one job, and returns its result."""
        [result] = self.call_each(name, [arguments], timeout)
        if isinstance(result, JobError):
            raise result
        return result

    def call_each(
        self, name: str, calls: Sequence[Mapping[str, object]], timeout: float, patience: float = math.inf
    ) -> list[Any]:
        """Each job's JSON result, or a JobError in its place.

        Once most have answered, the rest get `patience` seconds after each answer, or as long again as it has taken.
        """
        client, replies = self._db.client, global_key(f"replies:{secrets.token_hex(8)}")
        pipeline = client.pipeline(transaction=False)
        for position, arguments in enumerate(calls):
            job = {"name": name, "arguments": arguments, "replies": replies, "position": position}
            pipeline.xadd(_STREAM, {"job": json.dumps(job)})
        ids = pipeline.execute()
        results: dict[int, Any] = {}
        began, allowed, lost = time.monotonic(), timeout, False
        while len(results) < len(calls):
            if popped := client.blpop([replies], timeout=1):
                reply = json.loads(popped[1])
                results[reply["position"]] = JobError(reply["error"]) if "error" in reply else reply["result"]
                if len(results) > len(calls) / 2:
                    taken = time.monotonic() - began
                    allowed = min(timeout, taken + max(taken, patience))
            elif lost or time.monotonic() - began > allowed:
                client.xdel(_STREAM, *ids)
                break
            else:
                lost = not (client.xrange(_STREAM, ids[0], ids[-1], count=1) and Stats(self._db).workers())
        unanswered = JobError(f"no worker finished the {name} job in time; check that one is running")
        return [results.get(position, unanswered) for position in range(len(calls))]

    def serve_one(self, consumer: str, run: Callable[[str, dict[str, Any]], dict[str, Any]]) -> None:
        """Waits briefly for a job. `run` returns {"result": ...} or {"error": text}."""
        client = self._db.client
        for job_id, fields in self._take(consumer):
            if not fields:
                client.xack(_STREAM, _GROUP, job_id)
                continue
            job = json.loads(fields[b"job"])
            with renewing(partial(client.xclaim, _STREAM, _GROUP, consumer, 0, [job_id], justid=True)):
                reply = run(job["name"], job["arguments"]) | {"position": job["position"]}
            client.eval(_FINISH, 2, _STREAM, job["replies"], _GROUP, job_id, json.dumps(reply), _REPLY_SECONDS)

    def forget_idle_consumers(self) -> None:
        with suppress(ResponseError):
            for consumer in self._db.client.xinfo_consumers(_STREAM, _GROUP):
                if consumer["idle"] > 3_600_000 and not consumer["pending"]:
                    self._db.client.xgroup_delconsumer(_STREAM, _GROUP, consumer["name"])

    def _take(self, consumer: str) -> list[tuple[bytes, dict[bytes, bytes] | None]]:
        client = self._db.client
        try:
            if fresh := client.xreadgroup(_GROUP, consumer, {_STREAM: ">"}, count=1, block=_WAIT_MILLISECONDS):
                return list(fresh[0][1])
            return list(client.xautoclaim(_STREAM, _GROUP, consumer, LEASE_SECONDS * 1000, count=1)[1])
        except ResponseError as error:
            if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                raise
            with suppress(ResponseError):
                client.xgroup_create(_STREAM, _GROUP, id="0", mkstream=True)
            return []
