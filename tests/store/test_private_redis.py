import os
import subprocess
from pathlib import Path

import pytest

from dustcast.store.db import Database
from dustcast.store.private_redis import private_redis, private_url
from tests.support.monitoring import DEPLOY
from tests.support.servers import program


def torn(folder, tail):
    with private_redis(folder):
        Database(private_url(folder)).client.set("kept", "yes")
    [file] = folder.glob("redis/appendonlydir/*.incr.aof")
    whole = file.read_bytes()
    file.write_bytes(whole + tail)
    return file, whole


@pytest.mark.parametrize(
    "tail", [bytes(4096), b"*3\r\n$3\r\nSET\r\n$4\r\nkept\r\n$2\r\n" + bytes(4096)], ids=["zeros", "half a write"]
)
@pytest.mark.parametrize("server", ["redis-server", "valkey-server"])
def test_a_torn_append_only_file_is_kept_and_cut(tmp_path, monkeypatch, caplog, server, tail):
    monkeypatch.setattr("dustcast.store.private_redis.server_program", lambda: program(server))
    _, whole = torn(tmp_path, tail)
    with private_redis(tmp_path):
        assert Database(private_url(tmp_path)).client.get("kept") == b"yes"
    assert [copy.read_bytes() for copy in tmp_path.glob("damaged/redis/*")] == [whole + tail]
    assert f"last {len(tail)} bytes" in caplog.text


def test_the_containers_script_cuts_it_too(tmp_path):
    file, whole = torn(tmp_path, bytes(4096))
    path = {"PATH": f"{Path(program('redis-check-aof')).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["sh", DEPLOY / "kubernetes/start-redis.sh", "redis-server", "--version"]
    assert b"server v=" in subprocess.check_output(command, cwd=tmp_path / "redis", env=path)
    assert (file.read_bytes(), len(list(tmp_path.glob("redis/torn-*.aof")))) == (whole, 1)
