"""Durable ingest beside InfluxDB, VictoriaMetrics and a plain FastAPI service: python -m benchmarks.ingest"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.load import as_json, as_lines, finish_load, sample_readings, start_load
from dustcast.core.render.tables import Table, print_table
from dustcast.operations.runtime import Runtime
from dustcast.store.db import Database
from dustcast.store.private_redis import private_redis, private_url
from tests.support.deployment import Served
from tests.support.servers import Process, free_port, is_listening
from tests.support.service import eventually

SITES = 500
HISTORY_DAYS = 90


@contextmanager
def dustcast(folder):
    """Gives the address, the encoding, what finishes the work that a load leaves, and what counts the readings."""
    with Served(folder, "model.auto_train = false") as service:
        runtime = Runtime.for_command(None, service.ready().data_dir)

        def count():
            return int(runtime.history.buckets(runtime.roster.all())["air_count"].to_numpy().sum(dtype="float64"))

        yield f"{service.url}/v1/readings/air", as_json, service.cycle, count


@contextmanager
def influxdb(folder):
    port = free_port()
    options = {
        "REPORTING_DISABLED": "true",
        "BIND_ADDRESS": f"127.0.0.1:{free_port()}",
        "HTTP_BIND_ADDRESS": f"127.0.0.1:{port}",
        "HTTP_LOG_ENABLED": "false",
        "MONITOR_STORE_ENABLED": "false",
    } | {name: str(folder / name) for name in ("META_DIR", "DATA_DIR", "DATA_WAL_DIR")}
    env = os.environ | {f"INFLUXDB_{name}": value for name, value in options.items()}

    def query(text):
        return httpx.post(f"http://127.0.0.1:{port}/query", params={"db": "air", "q": text}, timeout=300).json()

    def count():
        return query("SELECT count(pm25) FROM air")["results"][0]["series"][0]["values"][0][1]

    with Process(["influxd", "-config", os.devnull], folder, env=env):
        eventually(lambda: is_listening(port))
        query("CREATE DATABASE air")
        yield f"http://127.0.0.1:{port}/write?db=air&precision=s", as_lines, None, count


@contextmanager
def victoria_metrics(folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def count():
        time.sleep(2)
        httpx.get(f"{url}/internal/force_flush", timeout=300)
        query = {"query": f"sum(count_over_time(air_pm25[{HISTORY_DAYS + 1}d]))", "nocache": 1}
        return int(httpx.get(f"{url}/api/v1/query", params=query, timeout=300).json()["data"]["result"][0]["value"][1])

    with Process(
        ["victoria-metrics", f"-httpListenAddr=127.0.0.1:{port}", "-storageDataPath=.", "-retentionPeriod=12"], folder
    ):
        eventually(lambda: is_listening(port))
        yield f"{url}/write?precision=s", as_lines, None, count


@contextmanager
def plain_fastapi(folder):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "plain_api:app", "--port", port, "--no-access-log"]
    env = os.environ | {"REDIS_URL": private_url(folder), "PYTHONPATH": str(Path(__file__).parent)}
    with private_redis(folder), Process(command, folder, env=env):
        eventually(lambda: is_listening(port))
        client = Database(private_url(folder)).client
        yield f"http://127.0.0.1:{port}/readings", as_json, None, lambda: sum(map(client.zcard, client.keys()))


def rates(peer, batch, seconds):
    """Readings a second as acknowledged, and with the time to smooth and archive them all added."""
    readings, start = sample_readings(SITES), int(time.time()) - HISTORY_DAYS * 86_400
    with tempfile.TemporaryDirectory() as scratch, peer(Path(scratch)) as (url, encode, finish, count):
        warm_up = finish_load(start_load(url, Path(scratch), encode, readings, batch, start, 2))
        if finish:
            finish()
        later = start + 60 * (warm_up.answered * batch // SITES + 100)
        load = finish_load(start_load(url, Path(scratch), encode, readings, batch, later, seconds))
        began = time.perf_counter()
        if finish:
            finish()
        finishing = time.perf_counter() - began
        acknowledged = (warm_up.answered + load.answered) * batch
        assert count() >= acknowledged, f"{peer.__name__} lost readings"
    return load.answered * batch / load.seconds, load.answered * batch / (load.seconds + finishing), load.p99_ms


def main(seconds=30, without=()):
    peers = {500: [dustcast, influxdb, victoria_metrics], 1: [dustcast, plain_fastapi, influxdb, victoria_metrics]}
    for batch, compared in peers.items():
        measured = {peer.__name__: rates(peer, batch, seconds) for peer in compared if peer.__name__ not in without}
        ours = next(iter(measured.values()))[1]
        rows = [[name, round(rate), round(whole), p99, ours / whole] for name, (rate, whole, p99) in measured.items()]
        columns = ["", "Acknowledged/s", "With archiving/s", "p99, ms", "dustcast ÷ this"]
        print_table(Table(columns, rows, f"Ingest of simulated readings, {batch} a request, for {seconds} s"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--without", nargs="+", default=(), help="systems to leave out")
    main(**vars(parser.parse_args()))
