"""Simulated HJ 212 monitors, each on its own connection: python -m benchmarks.hj212"""

import argparse
import asyncio
import random
import tempfile
import time
from pathlib import Path

import numpy as np

from dustcast.core.render.tables import Table, print_table
from dustcast.operations.runtime import Runtime
from dustcast.server.connections import allow_more_files
from tests.support.deployment import Served
from tests.support.monitors import record
from tests.support.servers import free_port, is_listening
from tests.support.service import eventually

FACTORS = {"a34004": 35_000, "a34002": 80_000, "a34001": 178_000, "a01001": 21.4, "a01002": 63, "a01006": 101.2}


def configuration(port, count):
    sites = "".join(f'm{number}.hj212 = {{ mn = "M{number}", password = "secret" }}\n' for number in range(count))
    return f"model.auto_train = false\n[hj212]\nport = {port}\nconnections = {2 * count}\n[sites]\n{sites}"


def usage(pid):
    """The process's CPU seconds, and its resident memory in MB."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / 100, int(fields[21]) * 4096 / 1e6


async def upload(link, frames, delay):
    """Seconds from sending the frames until the last is acknowledged."""
    await asyncio.sleep(delay)
    (reader, writer), began = link, time.perf_counter()
    writer.write(b"".join(frames))
    for _ in frames:
        assert b"CN=9014" in await reader.readline()
    return time.perf_counter() - began


async def rounds(port, pid, count, spread, backlog):
    now, idle, rows = int(time.time()) // 60 * 60, usage(pid)[1], []
    links = [await asyncio.open_connection("127.0.0.1", port) for _ in range(count)]
    cases = {
        "A first record from each, all at once": ([now - 120], 2011, 0),
        "Another from each, all at once": ([now - 60], 2011, 0),
        f"One from each, spread over {spread} s": ([now], 2011, spread),
        f"A backlog of {backlog} from each, all at once": ([now - 3600 - 60 * n for n in range(backlog)], 2051, 0),
    }
    for name, (times, command, seconds) in cases.items():
        frames = [[record(each, command, mn=f"M{number}", **FACTORS) for each in times] for number in range(count)]
        began, cpu = time.perf_counter(), usage(pid)[0]
        uploads = (upload(link, own, random.uniform(0, seconds)) for link, own in zip(links, frames, strict=True))
        waits = await asyncio.gather(*uploads)
        took, (spent, memory) = time.perf_counter() - began, usage(pid)
        costs = (spent - cpu) / count / len(times) * 1e6, round(memory - idle)
        rows.append([name, took, *(np.quantile(waits, [0.5, 0.99]) * 1000).tolist(), *costs])
    for _, writer in links:
        writer.close()
    return rows


def main(monitors=5000, spread=30, backlog=30):
    allow_more_files()
    port = free_port()
    with tempfile.TemporaryDirectory() as scratch, Served(Path(scratch), configuration(port, monitors)) as service:
        service.ready()
        eventually(lambda: is_listening(port))
        rows = asyncio.run(rounds(port, service.popen.pid, monitors, spread, backlog))
        runtime = Runtime.for_command(None, service.data_dir)
        assert len(runtime.history.readings("air", runtime.roster.all())) == monitors * (3 + backlog), "lost readings"
    columns = ["", "Seconds", "Median wait, ms", "p99, ms", "API's CPU a record, µs", "Memory added, MB"]
    print_table(Table(columns, rows, f"{monitors:,} simulated monitors, until their records are acknowledged"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=5000)
    parser.add_argument("--spread", type=int, default=30, help="the seconds over which one round is spread")
    parser.add_argument("--backlog", type=int, default=30, help="minute records from each monitor")
    main(**vars(parser.parse_args()))
