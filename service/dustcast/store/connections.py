"""Redis clients from a URL, for one server, Sentinel or Cluster."""

import re
from typing import Any
from urllib.parse import urlsplit

import redis
import redis.asyncio
import redis.asyncio.retry
import redis.retry
from redis.backoff import ConstantBackoff, NoBackoff
from redis.cluster import ClusterNode

from dustcast_models.errors import DustcastError

_OPTIONS: dict[str, Any] = {"protocol": 2, "socket_connect_timeout": 2, "socket_timeout": 5}
_URL = re.compile(r"(?P<scheme>rediss?|unix)(?P<sentinel>\+sentinel)?://(?P<user>.*@)?(?P<hosts>[^/?]*)(?P<rest>.*)")
_FORMS = "redis://host:6379/0, rediss://..., unix:///path or redis+sentinel://host:26379,host:26379/name"

Node = tuple[str, int]


class Address:
    """A URL may list several hosts: the Sentinels, or some of a cluster's nodes."""

    def __init__(self, url: str) -> None:
        try:
            parts = _URL.fullmatch(url)
            if parts is None:
                raise ValueError
            self._start, self._rest = f"{parts['scheme']}://{parts['user'] or ''}", parts["rest"]
            self._hosts = parts["hosts"].split(",")
            split = [urlsplit(f"//{host}") for host in self._hosts]
            self._nodes = [(host.hostname or "", host.port or (26379 if parts["sentinel"] else 6379)) for host in split]
            self._primary_name = urlsplit(self._rest).path.strip("/") if parts["sentinel"] else None
            self._tls = parts["scheme"] == "rediss"
            self._login: dict[str, Any] = redis.connection.parse_url(self._url(self._hosts[0]))  # type: ignore[no-untyped-call]
        except ValueError:
            # The URL may hold a password, so it is not repeated.
            raise DustcastError(f"redis_url must look like {_FORMS}") from None

    def connect(self) -> Any:
        """Asks the server whether it is part of a cluster, so this fails while Redis is down."""
        if self._primary_name is not None:
            return self._client(redis, redis.retry.Retry, None)
        for node in self._nodes:
            client = self._client(redis, redis.retry.Retry, node if len(self._nodes) > 1 else None)
            try:
                if not client.info("cluster").get("cluster_enabled"):
                    return client
            except redis.RedisError:
                if node == self._nodes[-1]:
                    raise
            else:
                client.close()
                break
        return redis.RedisCluster(
            startup_nodes=[ClusterNode(*node) for node in self._nodes],  # type: ignore[no-untyped-call]
            retry=redis.retry.Retry(ConstantBackoff(0.1), 3),
            require_full_coverage=False,
            dynamic_startup_nodes=False,
            **self._credentials,
            **_OPTIONS,
        )

    def connect_async(self, node: Node | None) -> Any:
        """To one node of a cluster, or else to the primary. The caller limits how long it waits for replies."""
        return self._client(redis.asyncio, redis.asyncio.retry.Retry, node, socket_timeout=None)

    def _client(self, flavour: Any, retrying: Any, node: Node | None, **own: Any) -> Any:
        # The one retry replaces a connection that a restart of Redis has broken.
        options = _OPTIONS | {"retry": retrying(NoBackoff(), 1)} | own
        if self._primary_name is not None:
            asking = options | {"socket_timeout": 1, "password": self._login.get("sentinel_password"), "ssl": self._tls}
            sentinel = flavour.Sentinel(self._nodes, sentinel_kwargs=asking)
            return sentinel.master_for(self._primary_name, **self._credentials, **options)
        if node:
            return flavour.Redis(host=node[0], port=node[1], **self._credentials, **options)
        return flavour.Redis.from_url(self._url(self._hosts[0]), **options)

    @property
    def _credentials(self) -> dict[str, Any]:
        wanted = {
            name: value for name, value in self._login.items() if name.startswith(("username", "password", "ssl_"))
        }
        return wanted | ({"ssl": True} if self._tls else {})

    def _url(self, host: str) -> str:
        return f"{self._start}{host}{self._rest}"
