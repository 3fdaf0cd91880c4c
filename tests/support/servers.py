"""Real servers on loopback ports, for tests and benchmarks."""

import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
import redis

from dustcast.core.children import start_tied
from dustcast.store.private_redis import server_program
from tests.support.service import eventually


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on PATH")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A program that can be killed and started again. It ends with the test run."""

    def __init__(self, command, folder, **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.command, self.folder, self.options = [str(part) for part in command], folder, options
        self.log = folder / "output.log"
        self.popen = None

    def start(self):
        with self.log.open("ab") as log:
            self.popen = start_tied(self.command, cwd=self.folder, stdout=log, stderr=subprocess.STDOUT, **self.options)
        return self

    def kill(self):
        self.popen.kill()
        self.popen.wait()
        self.popen.stdin.close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class RedisServer(Process):
    def __init__(self, folder, *arguments, program=None, config=""):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, protocol=2, decode_responses=True, retry=None)
        super().__init__([program or server_program(), "redis.conf", *arguments], folder)
        durable = "appendonly yes\nappendfsync always\nsave ''\nrepl-diskless-sync-delay 0"
        (folder / "redis.conf").write_text(f"port {self.port}\nbind 127.0.0.1\n{config or durable}\n")

    def start(self):
        super().start()
        eventually(lambda: is_listening(self.port))
        return self


@contextmanager
def redis_cluster(folder):
    """Three primaries."""
    with ExitStack() as stack:
        buses = [free_port() for _ in range(3)]
        options = ["--cluster-enabled", "yes", "--cluster-node-timeout", "3000", "--cluster-port"]
        nodes = [stack.enter_context(RedisServer(folder / str(bus), *options, bus)) for bus in buses]
        for node, slots in zip(nodes, [(0, 5460), (5461, 10922), (10923, 16383)], strict=True):
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, buses[0])
        eventually(lambda: all("cluster_state:ok" in node.client.execute_command("CLUSTER", "INFO") for node in nodes))
        yield nodes


@contextmanager
def redis_sentinel(folder, program=None):
    """Gives the URL and the primary, which has one replica."""
    with ExitStack() as stack:
        primary = stack.enter_context(RedisServer(folder / "primary", program=program))
        replica = RedisServer(folder / "replica", "--replicaof", "127.0.0.1", primary.port, program=program)
        stack.enter_context(replica)
        eventually(lambda: primary.client.info().get("slave0", {}).get("state") == "online")
        config = f"sentinel monitor main 127.0.0.1 {primary.port} 1\nsentinel down-after-milliseconds main 1500"
        sentinel = stack.enter_context(RedisServer(folder / "sentinel", "--sentinel", program=program, config=config))
        eventually(
            lambda: [each for each in sentinel.client.sentinel_slaves("main") if each["master-link-status"] == "ok"]
        )
        yield f"redis+sentinel://127.0.0.1:{sentinel.port}/main", primary, replica
