"""Wrote this folder's data, all of it simulated. It runs only on commit 71252a3, so leave its imports as they are.

Copy this folder into a checkout of that commit and run `python -m tests.release_0_1.write_data` there.
"""
# isort: skip_file

import json
import socket
import tarfile
import tempfile
from pathlib import Path

from dustcast.backup import back_up
from dustcast.clock import iso
from dustcast.lifecycle.records import Choices
from dustcast.lifecycle.training import train
from dustcast.offline.panels import panels_from_history
from dustcast.store.db import SHARDS, shard_key
from dustcast.store.private_redis import private_redis
from dustcast_models.simulation import District, Episode
from tests.release_0_1.replies import HERE, reply_to, settings_for
from tests.support.receiver import Receiver, Reply
from tests.support.service import ADMIN_KEY, NOON, FakeClock, eventually, runtime_for, serving

HOUR, DAY = 3600, 86_400
# Key lifetimes and the age of a webhook message go by Redis's own clock, which a test cannot set.
YEAR_2200_MS = 7_258_118_400_000
DUSTY = ("harbour-road", "west-bridge", "quarry-lane")
DISTRICT = District(size=5, lanes=1, haze=0, episodes=(Episode(NOON - HOUR, sites=DUSTY),))
SITES = (*DUSTY, "market-square", "ring-road-north")


def main():
    socket.gethostname = lambda: "simulated"  # workers leave their host's name in Redis
    with tempfile.TemporaryDirectory() as scratch, private_redis(Path(scratch)), Receiver() as depot:
        runtime = runtime_for(Path(scratch), None, FakeClock(NOON - 2 * HOUR), **settings_for(depot))
        redis = runtime.db.client
        assert redis.info()["redis_version"].startswith("7.0."), "every later Redis and Valkey reads what 7.0 writes"
        runtime.admin_key_file.write_text(ADMIN_KEY + "\n")
        runtime.unarchived_marker.touch()
        for shard in range(SHARDS):
            # A message is as old as its id in this stream, and ids only rise.
            events = shard_key(shard, "outbox:events")
            redis.xdel(events, redis.xadd(events, {"": ""}, id=f"{YEAR_2200_MS}-0"))

        keys = make_keys(runtime)
        runtime.import_readings(DISTRICT.readings(NOON - 9 * DAY, NOON - 2 * HOUR, 900).items())
        train(runtime, panels_from_history(runtime), Choices())
        with serving(runtime) as service:
            alerts = work(service, depot)

        for key in redis.scan_iter():
            if b"}:skill:" in key:
                redis.pexpireat(key, YEAR_2200_MS)
        redis.bgrewriteaof()
        eventually(lambda: redis.info()["aof_rewrites"] and not redis.info()["aof_rewrite_in_progress"])

        with serving(runtime) as service:
            # With no worker, these readings stay in the log, and the job's message is not yet routed.
            send(service, NOON, NOON + 600)
            job = {"reason": "a lorry has spilt soil", "passes": 2, "water_litres": 1500, "by": "Mei"}
            alerts["by_hand"] = service.http.post("/v1/sites/market-square/jobs", json=job).json()["id"]
            act(service, alerts["by_hand"], "assign", assignee="truck-2")
            assert any(runtime.log.backlog())
            expected = {"now": runtime.clock(), "keys": keys, "alerts": alerts, "replies": record(service, alerts)}
            back_up(runtime, HERE / "backup.zip")
            pack(Path(scratch), HERE / "data.tar.xz")
            expected |= go_on(service, depot)
    write(expected, HERE / "expected.json")


def make_keys(runtime):
    keys = {"admin": ADMIN_KEY}
    for role, sites in (("gateway", frozenset({"harbour-road"})), ("read", None), ("operator", None)):
        keys[role] = runtime.keys.create(f"the {role} key", role, sites, runtime.clock())[0]
    keys["revoked"], access = runtime.keys.create("the revoked key", "operator", None, runtime.clock())
    runtime.keys.revoke(access.id)
    return keys


def send(service, start, stop):
    service.clock.now = stop + 30
    for kind, table in DISTRICT.readings(start, stop, 300).items():
        rows = [{name: value for name, value in row.items() if value is not None} for row in table.to_pylist()]
        service.post([row | {"time": row["time"].timestamp()} for row in rows], kind).raise_for_status()


def act(service, alert, action, **body):
    service.http.post(f"/v1/alerts/{alert}/{action}", json=body | {"by": "Mei"}).raise_for_status()


def await_delivery(service):
    redis = service.runtime.db.client
    eventually(lambda: not any(redis.xlen(shard_key(shard, "outbox:events")) for shard in range(SHARDS)))
    eventually(lambda: not service.http.get("/v1/deliveries").json()["webhooks"][0]["pending"])


def work(service, depot):
    """Two hours of a dispatcher's day. Gives the ids of the alerts."""
    http = service.http
    send(service, NOON - 2 * HOUR, NOON - 1.5 * HOUR)
    service.cycle()
    http.post("/v1/sites/market-street/rename", json={"to": "market-square"}).raise_for_status()
    http.put("/v1/sites/ring-road-north/maintenance", json={"on": True}).raise_for_status()
    exclusion = {"channels": ["pm10"], "from": iso(NOON - 1800), "to": iso(NOON - 900), "reason": "a blocked inlet"}
    http.post("/v1/sites/ring-road-north/exclusions", json=exclusion).raise_for_status()

    send(service, NOON - 1.5 * HOUR, NOON - 0.5 * HOUR)
    service.cycle()
    ids = [service.alerts(site=site, kind="exceedance")[0]["id"] for site in DUSTY]
    alerts = dict(zip(("open", "acknowledged", "resolved"), ids, strict=True))
    act(service, alerts["resolved"], "dismiss", reason="a barbecue beside the sensor")
    act(service, alerts["acknowledged"], "acknowledge", note="on our way")

    send(service, NOON - 0.5 * HOUR, NOON)
    act(service, alerts["acknowledged"], "complete", note="both lanes watered")
    await_delivery(service)
    depot.default, heard = Reply(503), len(depot.requests)
    service.cycle()
    depot.wait(heard + 2)
    return alerts


def record(service, alerts):
    paths = {
        "readings": [f"/v1/export/{table}" for table in ("air", "traffic", "buckets")],
        "sites": ["/v1/sites", *(f"/v1/sites/{site}/diagnostics" for site in SITES)],
        "series": [f"/v1/sites/{site}/series?from={iso(NOON - 2700)}" for site in SITES],
        "alerts": ["/v1/alerts", f"/v1/alerts/{alerts['resolved']}"],
        "routes": ["/v1/routes"],
        "models": ["/v1/models"],
        "forecasts": ["/v1/export/forecasts", "/v1/sites/harbour-road/forecast"],
        "skill": ["/v1/skill", "/v1/sites/harbour-road/skill"],
    }
    replies = {topic: {path: reply_to(service.http, path) for path in each} for topic, each in paths.items()}
    for reply in replies["sites"].values():
        reply.pop("timing", None)  # it compares the simulated clock with Redis's
    return replies


def go_on(service, depot):
    """What this version does next with the data: the messages that it delivers, and its next forecast."""
    depot.default, heard = Reply(), len(depot.requests)
    service.start_worker()
    await_delivery(service)
    messages = {request.id: request.json for request in depot.requests[heard:]}
    service.clock.now = NOON + 930
    service.cycle()
    forecast = reply_to(service.http, "/v1/sites/harbour-road/forecast")
    return {"messages": messages, "later": service.clock(), "later_forecast": forecast}


def pack(folder, file):
    """The folder as a crash would leave it."""

    def anonymous(member):
        if Path(member.name).name in ("redis.log", "lock"):
            return None
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=NOON, deep=False)

    with tarfile.open(file, "w:xz") as archive:
        archive.add(folder, "data", filter=anonymous)


def write(expected, file):
    def lines(value, depth):
        if depth == 4 or not isinstance(value, dict) or not value:
            return json.dumps(value, ensure_ascii=False)
        items = [f"{' ' * (depth + 1)}{json.dumps(name)}: {lines(each, depth + 1)}" for name, each in value.items()]
        return "{\n" + ",\n".join(items) + f"\n{' ' * depth}}}"

    file.write_text(lines(expected, 0) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
