"""The faults. To add one, write a function of the world and mark it.

It is called while a round is under way. It mends what an operator would have to, and asserts what is special to it.
"""

import gzip
import os
import resource
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from dustcast.operations.backup import back_up
from dustcast.operations.check import check
from dustcast.operations.restore import restore
from dustcast.server.upkeep import tidy
from dustcast.settings.load import load_settings
from dustcast.store.db import SHARDS, shard_key, shard_of
from dustcast.store.outbox import events_key
from dustcast_models.simulation import District
from tests.support.deployment import COMMAND, descendants, dustcast
from tests.support.monitoring import DEPLOY
from tests.support.receiver import Reply
from tests.support.servers import Process, RedisServer, program
from tests.support.service import ADMIN_KEY, NOON, eventually, runtime_for
from tests.system.chaos.world import EVER

QUICK, LONG = [], []


def fault(make):
    """Made in every run."""
    QUICK.append(make)
    return make


def long_fault(make):
    """Made once `--faults` asks for more than the quick ones."""
    LONG.append(make)
    return make


# Processes die, and resources run out.


@fault
def kill_api(world):
    world.api.kill()
    world.api.start()


@fault
def kill_worker(world):
    world.worker.kill()
    world.worker.start()


@fault
def kill_redis(world):
    world.redis.kill()
    time.sleep(world.chance.uniform(0, 0.5))
    world.redis.start()


@fault
def fill_redis(world):
    world.redis.client.config_set("maxmemory", 1)
    time.sleep(1)
    world.redis.client.config_set("maxmemory", 0)


@fault
def fill_disk(world):
    """A limit on file size fails the worker's writes part-way, as a full disk does."""
    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(world.worker.popen.pid, resource.RLIMIT_FSIZE, (world.chance.randrange(6000), hard))
    time.sleep(1.5)
    resource.prlimit(world.worker.popen.pid, resource.RLIMIT_FSIZE, (hard, hard))


@fault
def step_clock(world):
    now = world.clock()
    world.clock.set(now + world.chance.choice([-7200, -1200, 1200]))
    time.sleep(1)
    world.clock.set(now + 1)


@fault
def stall_receiver(world):
    world.receiver.replies.append(Reply(stall=True))


@fault
def kill_training(world):
    """First the trainer that the worker starts by itself, and after that one that is started by hand."""
    if world.runtime.roster.of("history"):
        with Process([*COMMAND, "train", "--config", world.worker.config], world.worker.folder, **world.worker.options):
            time.sleep(world.chance.uniform(1, 6))
        return
    air = District(size=1, haze=0, lanes=0).readings(NOON - 20 * 86_400, NOON - 86_400, every=300)["air"]
    world.runtime.import_readings([("air", air.set_column(0, "site", [["history"] * len(air)]))])
    eventually(
        lambda: any("training_process" in command for command in descendants(world.worker.popen.pid).values()), 90
    )
    time.sleep(world.chance.uniform(0, 3))
    kill_worker(world)


# No command or clock destroys data.


@long_fault
def tidy_twenty_years_ahead(world):
    later = world.clock() + 20 * 365 * 86_400
    retention = dict.fromkeys(("raw_days", "bucket_days", "alert_days"), 400)
    runtime = runtime_for(world.folder / "data", world.redis.url, lambda: later, retention=retention)
    runtime.settings = runtime.settings.model_copy(update={"defaults": load_settings(world.api.config).defaults})
    for shard in range(SHARDS):
        tidy(runtime, shard, later)


def _damage(world, pattern):
    """Cuts a file short, and has it found by the service and then by `check`, whose result it gives."""
    world.await_round()
    path = world.chance.choice(sorted((world.folder / "data/archive/v1").glob(pattern)))
    with suppress(FileNotFoundError):
        os.truncate(path, world.chance.randrange(path.stat().st_size))
    for site in world.sent:
        assert world.api.buckets(site, **EVER)
    world.insist("/v1/cycles")
    return check(world.runtime, clear=True)[1]


@long_fault
def damage_buckets(world):
    _damage(world, f"buckets/{shard_of(world.dusty[-1]):02}/*.parquet")


@long_fault
def damage_readings(world):
    """Not the radar's, since lost readings could not make up for lost buckets."""
    site = next(name for number in count() if shard_of(name := f"lost {number}") != shard_of("radar"))
    world.insist("/v1/readings/traffic", [{"site": site, "time": world.clock() - 60, "volume": 7}])
    world.insist("/v1/cycles")
    _damage(world, f"traffic/{shard_of(site):02}/*.parquet")
    assert world.api.buckets(site)[-1]["volume"] >= 7


@long_fault
def damage_a_checkpoint(world):
    assert not _damage(world, "ledgers/*.json").lost


@long_fault
def move_the_archive(world):
    archive = world.folder / "data/archive"
    world.await_round()
    world.api.buckets("radar")
    archive.rename(world.folder / "moved")
    assert world.api.http.get("/readyz").status_code == 503
    time.sleep(1)
    (world.folder / "moved").rename(archive)


@long_fault
def back_up_and_restore_on_valkey(world):
    sent, folder = dict(world.sent), world.folder / world.new_site("restored")
    back_up(world.runtime, world.folder / "city.zip")
    with RedisServer(folder, program=program("valkey-server")) as valkey:
        runtime = runtime_for(folder / "data", valkey.url, world.clock)
        assert not restore(runtime, world.folder / "city.zip").lost
        for site, readings in sent.items():
            column = runtime.history.buckets([site])["volume" if site == "radar" else "air_count"]
            assert sum(filter(None, column.to_pylist())) >= readings, site


# Redis can be lost.


@long_fault
def tear_the_append_only_file(world):
    """It starts again as in the shipped containers."""
    world.redis.kill()
    with max(world.redis.folder.glob("appendonlydir/*.incr.aof"), key=os.path.getmtime).open("ab") as file:
        file.write(bytes(4096))
    script = ["sh", DEPLOY / "kubernetes/start-redis.sh", world.redis.command[0], "--version"]
    subprocess.run(script, cwd=world.redis.folder, check=True, capture_output=True)
    world.redis.start()


@long_fault
def empty_redis(world):
    """Once all is archived and delivered: what has only been in Redis goes with it."""
    world.await_round()
    world.await_deliveries()
    eventually(lambda: not any(world.runtime.log.backlog()))
    before = {alert["id"] for alert in world.api.alerts(kind="exceedance", limit=500)}
    world.redis.client.flushall()
    world.insist("/v1/cycles")
    assert {alert["id"] for alert in world.api.alerts(kind="exceedance", limit=500)} == before


# One site's trouble is that site's alone.


@long_fault
def scatter_history(world):
    site, years = world.new_site("scattered"), range(NOON - 24 * 365 * 86_400, NOON - 30 * 86_400)
    world.insist(
        "/v1/readings/traffic", [{"site": site, "time": at, "speed": 5} for at in world.chance.sample(years, 500)]
    )
    world.insist("/v1/cycles")


@long_fault
def refuse_one_sites_messages(world):
    refused, other = world.new_site("refused"), world.new_site("taken")
    world.receiver.default = lambda request: Reply(400 if request.json["data"]["site"] == refused else 200)
    for site in (refused, other):
        times = range(int(world.clock()) - 3600, int(world.clock()), 60)
        world.insist("/v1/readings/air", [{"site": site, "time": at, "pm25": 80 + at % 7} for at in times])
        world.insist("/v1/cycles")
        eventually(lambda site=site: any(each.json["data"]["site"] == site for each in [*world.receiver.requests]))
    world.receiver.default = Reply()


@long_fault
def damage_an_event(world):
    world.redis.client.xadd(events_key(shard_of(world.dusty[-1])), {"event": "{"})
    world.await_round()
    world.await_deliveries()


# Nothing dies quietly.


@long_fault
def break_one_queue(world):
    world.await_round()
    world.await_deliveries()
    [webhook] = load_settings(world.api.config).webhooks
    key, client = shard_key(shard_of("radar"), f"outbox:{webhook.label}:due"), world.redis.client
    eventually(lambda: client.set(key, "not a queue", nx=True), 90)
    eventually(lambda: "sending messages" in world.api.http.get("/readyz").json()["failing"])
    assert 'dustcast_task_failing{task="sending messages"} 1' in world.api.http.get("/metrics").text
    client.delete(key)
    eventually(lambda: "sending messages" not in world.api.http.get("/readyz").json()["failing"])


# A command gives the same numbers as the service.


@long_fault
def export_from_elsewhere_after_a_bad_edit(world):
    good, site, out = world.api.config.read_text(), world.dusty[-1], world.folder / "buckets.csv"
    world.api.config.write_text("no_such_key = 1\n" + good)
    world.await_round()
    done = dustcast("export", "buckets", "--site", site, "--out", out, cwd="/", env=world.api.options["env"])
    world.api.config.write_text(good)
    assert done.returncode == 0, done.stderr
    served = [bucket["pm25"] for bucket in world.api.buckets(site, **EVER) if bucket["air_count"]]
    assert pd.read_csv(out).pm25.tolist() == pytest.approx(served)


# A truck goes only on evidence, and a site's step follows its data.


@long_fault
def spoil_sensors(world):
    frozen, erring, now = world.new_site("frozen"), world.new_site("erring"), int(world.clock()) - 60
    readings = [{"site": frozen, "time": now - 60 * ago, "pm25": 87.3, "pm10": 140.2} for ago in range(240)]
    readings += [
        {"site": erring, "time": now - 60 * ago, "pm10": 985 if ago < 30 else world.chance.uniform(25, 35)}
        for ago in range(240)
    ]
    world.insist("/v1/readings/air", readings)
    world.insist("/v1/cycles")
    for site in (frozen, erring):
        assert "dispatch" not in [alert["action"] for alert in world.api.alerts(site=site)]


@long_fault
def report_hourly(world):
    site, hour = world.new_site("hourly"), int(world.clock()) // 3600 * 3600
    world.insist(
        "/v1/readings/air",
        [{"site": site, "time": hour - 3600 * ago, "pm25": world.chance.uniform(5, 15)} for ago in range(1, 49)],
    )

    def leads():
        world.insist("/v1/cycles")
        return [point["lead_minutes"] for point in world.api.site(site, "forecast").json().get("points", ())]

    eventually(lambda: leads()[:2] == [60, 120], 60)


# Every input has a limit.


@long_fault
def crowd_the_api(world):
    post = b"POST /v1/readings/air HTTP/1.1\r\nauthorization: Bearer %s\r\n" % ADMIN_KEY.encode()
    answers = {
        b"": b"",
        b"POST /v1/rea": b"HTTP/1.1 408",
        post + b"content-length: 99\r\n\r\n[": b"HTTP/1.1 408",
        post + b"content-length: 999999999\r\n\r\n[": b"HTTP/1.1 413",
    }
    with ExitStack() as stack:
        address = world.api.http.base_url.host, world.api.http.base_url.port
        clients = [(stack.enter_context(socket.create_connection(address, 30)), said) for said in [*answers] * 50]
        for client, said in clients:
            client.sendall(said)
        for client, said in clients:
            assert b"".join(iter(partial(client.recv, 4096), b""))[:12] == answers[said]


def _gateway(world, name):
    key, _ = world.runtime.keys.create(world.new_site(name), "gateway", None, world.clock())
    headers = {"Authorization": f"Bearer {key}"}
    eventually(lambda: world.api.http.post("/v1/readings/air", json=[], headers=headers).status_code != 401, 30)
    return partial(world.api.http.post, "/v1/readings/traffic", headers=headers)


@long_fault
def use_up_one_keys_share(world):
    """First of the room for sites, and then of one shard's backlog, which the worker is kept from emptying."""
    greedy, modest, now = _gateway(world, "greedy"), _gateway(world, "modest"), int(world.clock()) - 60
    world.await_round()
    eventually(lambda: not any(world.runtime.log.backlog()) or world.insist("/v1/cycles"), 60)
    sites = [world.new_site(f"junk {number}") for number in range(50)]
    receipt = greedy(json=[{"site": site, "time": now, "volume": 1} for site in sites]).json()
    assert receipt["accepted"] == 5 and "sites_per_key" in receipt["rejected"][0]["reason"]
    flood = [{"site": sites[0], "lane": lane, "time": now, "volume": 1} for lane in range(100)]
    beside = next(name for n in count() if shard_of(name := world.new_site(f"modest {n}")) == shard_of(sites[0]))
    world.worker.kill()
    assert next((code for _ in range(500) if (code := greedy(json=flood).status_code) != 200), None) == 503
    assert modest(json=[{"site": beside, "time": now, "volume": 7}]).json()["accepted"] == 1
    world.worker.start()
    assert world.api.buckets(beside)[-1]["volume"] == 7
    eventually(lambda: greedy(json=flood).is_success, 90)


@long_fault
def send_past_the_limits(world):
    """With the API's memory capped at 600 MiB more than it has."""
    pid, mib = world.api.popen.pid, 2**20
    bodies = [
        (b" " * (8 * mib + 1), {}),
        (gzip.compress(bytes(8 * mib)) * 128, {"Content-Encoding": "gzip"}),
        (b"[" + b"{}," * 2 * mib + b"{}]", {}),
        (b"[" * 4 * mib, {}),
        (b"{}\n" * 2 * mib, {"Content-Type": "application/x-ndjson"}),
        (b"site\n" + b"a\n" * 3 * mib, {"Content-Type": "text/csv"}),
        (b"site" + b",a" * 3 * mib, {"Content-Type": "text/csv"}),
    ]
    used = 1024 * int(Path(f"/proc/{pid}/status").read_text().partition("VmData:")[2].split()[0])
    before = resource.prlimit(pid, resource.RLIMIT_DATA)
    resource.prlimit(pid, resource.RLIMIT_DATA, (used + 600 * mib, before[1]))
    for body, headers in bodies:
        headers = {"Content-Type": "application/json"} | headers
        reply = world.api.http.post("/v1/readings/air", content=body, headers=headers, timeout=30)
        assert reply.status_code in (400, 413, 422) and reply.json()["detail"], body[:20]
        assert len(reply.content) < mib / 8
    resource.prlimit(pid, resource.RLIMIT_DATA, before)
