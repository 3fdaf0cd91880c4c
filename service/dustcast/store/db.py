"""The connection to Redis, and how keys are named."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from redis import RedisCluster
from redis.exceptions import RedisClusterException, RedisError

from dustcast.store.connections import Address, Node
from dustcast.store.durability import Confirmation, hazards_of

SHARDS = 16
PREFIX = "dustcast:1"  # ends with the format version

# What a call raises when Redis is down, loading, full or read-only.
REDIS_ERRORS = (RedisError, RedisClusterException)


def shard_of(site: str) -> int:
    return zlib.crc32(site.encode()) % SHARDS


def by_shard(sites: Iterable[str]) -> dict[int, list[str]]:
    grouped = defaultdict(list)
    for site in sites:
        grouped[shard_of(site)].append(site)
    return grouped


def shard_key(shard: int, name: str) -> str:
    """The braces keep a shard's keys in one cluster slot, so one script or transaction can change them all."""
    return f"{PREFIX}:{{{shard}}}:{name}"


def global_key(name: str) -> str:
    return f"{PREFIX}:{{all}}:{name}"


class Database:
    """Connects on first use. Replies are bytes, in RESP2 shapes."""

    def __init__(self, url: str, min_replicas: int = 0) -> None:
        self.address, self.min_replicas = Address(url), min_replicas

    @cached_property
    def client(self) -> Any:
        return self.address.connect()

    @property
    def clustered(self) -> bool:
        return isinstance(self.client, RedisCluster)

    def reachable(self) -> bool:
        try:
            self.client.exists(global_key("reachable"))
        except REDIS_ERRORS:
            return False
        return True

    def primaries(self) -> list[Any]:
        """A plain client for each server that takes writes."""
        if not self.clustered:
            return [self.client]
        return [self.client.get_redis_connection(node) for node in self.client.get_primaries()]

    def shard_nodes(self) -> list[Node | None]:
        """Asks which node of the cluster holds each shard now; None if there is no cluster."""
        if not self.clustered:
            return [None] * SHARDS
        self.client.nodes_manager.initialize()
        nodes = (self.client.get_node_from_key(shard_key(shard, "")) for shard in range(SHARDS))
        return [(node.host, node.port) for node in nodes]

    def confirm(self, shard: int) -> None:
        """Returns once all that has been written to a shard, by anyone, would survive a failover."""
        key = shard_key(shard, "confirmed")
        server = self.client.get_redis_connection(self.client.get_node_from_key(key)) if self.clustered else self.client
        confirmation = Confirmation.for_server(server.info(), self.min_replicas)
        if confirmation.commands:
            # Redis waits only for the connection's own last write, and so for everything before it.
            pipeline = server.pipeline(transaction=False).incr(key)
            for command in confirmation.commands:
                pipeline.execute_command(*command)
            confirmation.check(pipeline.execute())

    def hazards(self) -> dict[str, str]:
        """The ways in which this Redis could lose acknowledged readings, by name."""
        return {name: hazard for server in self.primaries() for name, hazard in hazards_of(server).items()}
