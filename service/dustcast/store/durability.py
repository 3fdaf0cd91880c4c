"""What must happen, after Redis has answered a write, before it can be relied on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from redis import RedisError, ResponseError

_WAIT_MILLISECONDS = 2000


@dataclass(frozen=True)
class Confirmation:
    """Commands to send after writes, on the same connection; none if the server's answer is all there is."""

    commands: tuple[tuple[str | int, ...], ...]
    needed: tuple[int, ...]

    @classmethod
    def for_server(cls, info: Mapping[str, Any], min_replicas: int) -> Self:
        """A failover promotes the most advanced replica, so by default one is waited for, if there is any."""
        online = any(
            info[f"slave{at}"]["state"] == "online"
            for at in range(info.get("connected_slaves", 0))
            if f"slave{at}" in info
        )
        replicas = max(min_replicas, int(online))
        version = tuple(int(part) for part in str(info["redis_version"]).split(".")[:2])
        received = (("WAIT", replicas, _WAIT_MILLISECONDS),) if replicas else ()
        if version >= (7, 2) and info.get("aof_enabled"):
            # Asked at once, a replica answers before it has synced, and is not heard from again for a second.
            return cls((*received, ("WAITAOF", 1, replicas, _WAIT_MILLISECONDS)), (1, replicas))
        return cls(received, (replicas,))

    def check(self, replies: list[Any]) -> None:
        """Takes the replies to the writes and to the commands."""
        if self.commands:
            reached = replies[-1] if isinstance(replies[-1], list) else replies[-1:]
            if any(count < needed for count, needed in zip(reached, self.needed, strict=True)):
                raise RedisError(f"{self.commands[-1][0]} timed out: a replica is behind, or keeps no append-only file")


def hazards_of(server: Any) -> dict[str, str]:
    """The ways in which a server could lose acknowledged readings, by name."""
    info = server.info()
    found = {}
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        found["evicts_keys"] = "it evicts keys when full; set maxmemory-policy noeviction"
    if not info.get("aof_enabled"):
        return found | {"no_persistence": "it keeps no append-only file; set appendonly yes and appendfsync always"}
    try:
        if server.config_get("appendfsync").get("appendfsync") != "always":
            found["lazy_fsync"] = "it does not sync each write to disk at once; set appendfsync always"
    except ResponseError:
        found["unknown_fsync"] = "it refuses CONFIG GET, so appendfsync always cannot be confirmed"
    return found
