"""Figures that workers produce and any API process reports, which workers are alive, and which tasks are failing."""

import json
from collections.abc import Mapping, Sequence

from dustcast.store.db import Database, global_key

_FIGURES, _WORKERS, _FAILING = global_key("stats"), global_key("workers"), global_key("failing")
_WORKER_SECONDS, _FAILING_SECONDS = 20, 4
_NOTE_FAILING = """
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', ARGV[1])
for i = 3, #ARGV do redis.call('ZADD', KEYS[1], ARGV[2], ARGV[i]) end
"""

Name = str | tuple[str, ...]
"""A figure's name, alone or followed by the values of its labels, of which there must be few."""


class Stats:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, counts: Mapping[Name, float]) -> None:
        pipeline = self._db.client.pipeline(transaction=False)
        for name, amount in counts.items():
            pipeline.hincrbyfloat(_FIGURES, _field(name), amount)
        pipeline.execute()

    def set(self, values: Mapping[Name, float]) -> None:
        self._db.client.hset(_FIGURES, mapping={_field(name): value for name, value in values.items()})

    def get(self, name: Name) -> float | None:
        value = self._db.client.hget(_FIGURES, _field(name))
        return None if value is None else float(value)

    def all(self) -> dict[tuple[str, ...], float]:
        return {tuple(json.loads(field)): float(value) for field, value in self._db.client.hgetall(_FIGURES).items()}

    def beat(self, worker: str, device: str) -> None:
        """Timed by Redis, so that the clocks of the processes need not agree."""
        now = self._db.client.time()[0]
        self._db.client.zadd(_WORKERS, {f"{worker} {device}": now})
        self._db.client.zremrangebyscore(_WORKERS, "-inf", now - _WORKER_SECONDS)

    def leave(self, worker: str, device: str) -> None:
        self._db.client.zrem(_WORKERS, f"{worker} {device}")

    def workers(self) -> dict[str, str]:
        """The device of each live worker."""
        alive = self._db.client.zrangebyscore(_WORKERS, self._db.client.time()[0] - _WORKER_SECONDS, "+inf")
        return dict(member.decode().split() for member in alive)

    def note_failing(self, tasks: Sequence[str]) -> None:
        """They count as failing for as long as some process goes on saying so."""
        now = self._db.client.time()[0]
        # A script that begins with a removal may write to a full Redis.
        self._db.client.eval(_NOTE_FAILING, 1, _FAILING, now - _FAILING_SECONDS, now, *tasks)

    def failing(self) -> list[str]:
        since = self._db.client.time()[0] - _FAILING_SECONDS
        return sorted(task.decode() for task in self._db.client.zrangebyscore(_FAILING, since, "+inf"))


def _field(name: Name) -> str:
    return json.dumps([name] if isinstance(name, str) else name)
