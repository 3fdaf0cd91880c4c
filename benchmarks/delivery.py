"""Times the outbox beside plain posts of the same bodies, with no queue or signature, to the same receiver.

python benchmarks/delivery.py [--alerts 5000]
"""

import argparse
import asyncio
import multiprocessing
import statistics
import tempfile
import time
from pathlib import Path

import httpx

from dustcast.delivery.loop import deliver_forever
from dustcast.delivery.sample import sample_event
from dustcast.operations.runtime import Runtime
from dustcast.settings.load import Settings
from dustcast.store.db import shard_of
from dustcast.store.outbox import encode_event, events_key
from dustcast.store.private_redis import private_redis

CONNECTIONS = 8


def receive(port, count):
    async def answer(reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                count.value += 1
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok")
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def serve():
        server = await asyncio.start_server(answer, "127.0.0.1", 0)
        port.put(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(serve())


def make_events(prefix, count):
    sample = sample_event(time.time(), Settings().defaults)
    names = (f"{prefix}{number}" for number in range(count))
    alerts = (sample.data.model_copy(update={"id": name, "site": name}) for name in names)
    return [sample.model_copy(update={"data": alert}) for alert in alerts]


async def post_plainly(url, events):
    bodies = iter([event.model_dump_json() for event in events])

    async def post_each(client):
        for body in bodies:
            await client.post(url, content=body)

    async with httpx.AsyncClient(trust_env=False) as client:
        await asyncio.gather(*(post_each(client) for _ in range(CONNECTIONS)))


def announce(runtime, events):
    pipeline = runtime.db.client.pipeline(transaction=False)
    for event in events:
        pipeline.xadd(events_key(shard_of(event.data.site)), {"event": encode_event(event)})
    pipeline.execute()


def timed(work):
    """Seconds on the wall, and of this process's CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alerts", type=int, default=5000)
    alerts = parser.parse_args().alerts
    port, count = multiprocessing.Queue(), multiprocessing.Value("q", 0)
    multiprocessing.Process(target=receive, args=(port, count), daemon=True).start()
    url, events = f"http://127.0.0.1:{port.get()}/", make_events("a", alerts)
    plain = timed(lambda: asyncio.run(post_plainly(url, events)))

    with tempfile.TemporaryDirectory() as folder, private_redis(Path(folder)):
        runtime = Runtime(Settings(data_dir=folder, webhooks=[{"url": url, "secret": "whsec_" + "A" * 32}]))
        tasks = runtime.new_supervisor()
        tasks.keep("delivery", lambda: deliver_forever(runtime.outbox, runtime.current, tasks))

        def deliver(events):
            expected = count.value + len(events)
            announce(runtime, events)
            while count.value < expected:
                time.sleep(0.005)

        outbox = timed(lambda: deliver(events))
        waits = []
        for number, event in enumerate(make_events("b", 20)):
            time.sleep(0.05 + number / 80)
            waits.append(timed(lambda event=event: deliver([event]))[0])
        idle = timed(lambda: time.sleep(3))
        runtime.settings = Settings(data_dir=folder, webhooks=[{"url": url, "kind": "slack"}])
        announce(runtime, events)
        digest = timed(lambda: runtime.digests.end_cycle())
        tasks.stop()

    for name, (wall, cpu) in {"plain posts": plain, "outbox": outbox}.items():
        print(f"{name}: {alerts / wall:,.0f} a second, {1000 * cpu / alerts:.2f} ms of CPU each")
    print(f"outbox over plain posts: {outbox[0] / plain[0]:.2f} times the time")
    print(f"from queueing to arrival: median {statistics.median(waits):.2f} s, worst {max(waits):.2f} s")
    print(f"one digest of {alerts:,} alerts: {digest[0]:.2f} s ({digest[1]:.2f} s of CPU)")
    print(f"idle: {idle[1] / idle[0]:.1%} of a core")


if __name__ == "__main__":
    main()
